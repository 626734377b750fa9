"""Made-up roads for the tests of tiles, and tiles read back."""

import mapbox_vector_tile
import mercantile
import numpy as np
import shapely
from prometheus_client.parser import text_string_to_metric_families

from roadstream.db.commit import Header, Proposal, commit
from roadstream.optimizer import bezier
from roadstream.optimizer.grid import WORLD
from roadstream.optimizer.revision import Change, Kind, Revision, Road


def apply(store, revision):
    return commit(store.engine, lambda _: Proposal(Header("test"), revision, WORLD))


def add_lines(store, lines, **options):
    """A straight road for each segment of each line in EPSG:3857. They meet where they share a point."""
    nodes, added = {}, []
    for line in lines:
        for ends in zip(line[:-1], line[1:], strict=True):  # noqa: RUF007
            start, end = (nodes.setdefault(tuple(xy), -1 - len(nodes)) for xy in ends)
            added.append(Road(-1 - len(added), start, end, bezier.straight(*np.array(ends, float)), 7, 0.9, **options))
    return apply(store, Revision(added, [], [Change(road.id, Kind.ADDED, "new") for road in added]))


def name_of(x, y, zoom):
    """z/x/y of the tile that holds a point in EPSG:3857."""
    return "{0.z}/{0.x}/{0.y}".format(mercantile.tile(*mercantile.lnglat(x, y), zoom))


def bounds_of(name):
    z, x, y = map(int, name.split("/"))
    return mercantile.xy_bounds(x, y, z)


def features(response, layer="roads"):
    assert response.status_code in (200, 204), response.text
    return mapbox_vector_tile.decode(response.content).get(layer, {}).get("features", [])


def ids(response, layer="roads"):
    return [feature["id"] for feature in features(response, layer)]


def on_the_ground(found, bounds):
    """The lines of a tile's features, in the coordinates of its bounds."""
    corner, size = np.array(bounds[:2]), np.subtract(bounds[2:], bounds[:2])
    lines = shapely.get_parts([shapely.geometry.shape(feature["geometry"]) for feature in found])
    return shapely.transform(shapely.multilinestrings(lines), lambda xy: corner + xy / 4096 * size)


def metrics(web):
    """By name, or for the count of tiles by source."""
    families = text_string_to_metric_families(web.get("/metrics").text)
    return {sample.labels.get("source", sample.name): sample.value for family in families for sample in family.samples
            if not sample.name.endswith("_created")}  # fmt: skip


def with_settings(store, **settings):
    return store.settings.model_copy(update=settings)
