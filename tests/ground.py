"""Made-up ground for tests: lines in metres, drawn as masks, ingested, and read back."""

import json
import time
from datetime import date

import networkx
import numpy as np
import pyproj
import rasterio
import shapely
from rasterio.features import rasterize
from scipy import ndimage
from sqlalchemy import select

from roadstream.db import jobs
from roadstream.db.commit import current
from roadstream.db.filters import Filters
from roadstream.db.history import change_features
from roadstream.db.road_queries import road_features
from roadstream.db.schema import job_cells
from roadstream.optimizer.grid import Cell
from roadstream.optimizer.imagery.scene import Source
from roadstream.optimizer.importing.reading import read_network
from roadstream.optimizer.importing.tables import VectorFile
from roadstream.tileserver.exporting.map_files import export
from roadstream.tileserver.importing import import_network
from roadstream.tileserver.ingest.cell_update import CellUpdater
from roadstream.tileserver.ingest.files import deliver
from roadstream.tileserver.ingest.submit import submit

GRID = [[(20, y), (480, y)] for y in (100, 250, 400)] + [[(x, 20), (x, 480)] for x in (100, 400)]
# The same grid as a county would draw it, with a vertex at each crossing.
DRAWN = [[(x, y) for x in (20, 100, 400, 480)] for y in (100, 250, 400)]
DRAWN += [[(x, y) for y in (20, 100, 250, 400, 480)] for x in (100, 400)]
STREET = [(225, 100), (245, 180), (275, 250)]


class Ground:
    """A frame in metres. By default (0, 0) is well inside a cell; `corner` puts (250, 250) where four cells meet."""

    def __init__(self, lon=5.0, lat=52.0, corner=False):
        if corner:
            bounds = Cell(int((lon + 180) / 360 * 2**14), 5400).bounds
            lon, lat = pyproj.Transformer.from_crs(3857, 4326, always_xy=True).transform(bounds.left, bounds.top)
        false = 250 if corner else 0
        self.crs = f"+proj=tmerc +lon_0={lon} +lat_0={lat} +x_0={false} +y_0={false} +datum=WGS84"
        self.project = pyproj.Proj(self.crs)

    def write(self, path, pixels, left=0, top=500, step=1, **profile):
        bands = pixels.reshape(-1, *pixels.shape[-2:])
        count, height, width = bands.shape
        transform = rasterio.Affine(step, 0, left, 0, -step, top)
        with rasterio.open(
            path, "w", "GTiff", width, height, count, self.crs, transform, bands.dtype, **profile
        ) as file:
            file.write(bands)
        return path

    def mask(self, path, lines, box=(0, 0, 500, 500), level=0.95, seed=0, shift=(0, 0), step=1):
        pixels = draw(lines, box, level, seed)[::step, ::step]
        return self.write(path, (pixels * 255).astype("uint8"), box[0] + shift[0], box[3] + shift[1], step)

    def lines(self, features):
        return [shapely.linestrings(*self.project(*np.array(f["geometry"]["coordinates"]).T)) for f in features]

    def lonlat(self, x, y):
        return self.project(x, y, inverse=True)

    def bbox(self, left, bottom, right, top):
        return ",".join(map(str, [*self.lonlat(left, bottom), *self.lonlat(right, top)]))


def draw(lines, box=(0, 0, 500, 500), level=0.95, seed=0):
    """Road probability as the model gives it: 7 m wide, soft, and a little noisy. `level` may be one for each line."""
    left, bottom, right, top = box
    shape, levels = (top - bottom, right - left), np.broadcast_to(level, len(lines))
    shapes = [(shapely.LineString(line).buffer(3.5), value) for line, value in zip(lines, levels, strict=True)]
    image = np.zeros(shape, "float32")
    if shapes:
        rasterize(shapes[::-1], out=image, transform=rasterio.Affine(1, 0, left, 0, -1, top))
    return (ndimage.gaussian_filter(image, 1) + np.random.default_rng(seed).uniform(0, 0.02, shape)).clip(0, 1)


def queue(store, *paths, captured=None, survey=None, mask=True):
    deliveries = [deliver(Source(str(path), path.name, is_mask=mask)) for path in paths]
    return submit(store, deliveries, captured and date.fromisoformat(captured), survey)


def cells(store, job):
    with store.engine.connect() as connection:
        return sorted(
            Cell(*row) for row in connection.execute(select(*job_cells.c["x", "y"]).where(job_cells.c.job == job))
        )


def run(store, job):
    """Run a job's cells in this process, which spares each test the start of a worker."""
    updater = CellUpdater(store)
    for cell in cells(store, job):
        updater(job, cell)
    with store.engine.connect() as connection:
        return jobs.get(connection, job)


def ingest(store, *paths, **options):
    return run(store, queue(store, *paths, **options))


def roads(store, at=None):
    with store.engine.connect() as connection:
        return [json.loads(text) for _, text in road_features(connection, Filters(), at)]


def changes(store, **filters):
    with store.engine.connect() as connection:
        return [json.loads(text) for _, text in change_features(connection, Filters(**filters))]


def kinds(features):
    return {(feature["properties"]["kind"], feature["properties"]["reason"]) for feature in features}


def network(features):
    """Roads joined where they share an end coordinate, as a router would join them."""
    return networkx.MultiGraph([tuple(tuple(f["geometry"]["coordinates"][end]) for end in (0, -1)) for f in features])


def degrees(features):
    """How many dead ends and junctions there are, by degree."""
    counts = np.bincount([degree for _, degree in network(features).degree])
    return {degree: int(count) for degree, count in enumerate(counts) if count and degree != 2}


def assert_matches(found, truth, within_m=2.5):
    """The same lines, once: no gap, stub or double."""
    found, truth = shapely.MultiLineString(list(found)), shapely.MultiLineString(truth)
    ends = truth.boundary.buffer(9)  # a mask runs on past the end of its line
    assert found.difference(truth.buffer(within_m)).difference(ends).length < 8
    assert truth.difference(found.buffer(within_m)).difference(ends).length < 8
    assert abs(found.length - truth.length) < 0.03 * truth.length + 10


def eventually(check, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def save_geojson(path, ground, lines, properties=None):
    """Lines in metres, each with its own properties, by default a name and an id."""
    properties = properties or [{"name": f"Street {index}", "ID": index} for index in range(len(lines))]
    geometries = ({"type": "LineString", "coordinates": [list(ground.lonlat(*at)) for at in line]} for line in lines)
    features = [
        {"type": "Feature", "geometry": g, "properties": p} for g, p in zip(geometries, properties, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def load(store, path, name="county", id_field=None, **options):
    return import_network(store, read_network(VectorFile(path, **options), id_field), name)


def exported(store, path, statuses=(), **options):
    export(store, path, Filters(statuses=statuses), **options)
    return json.loads(path.read_text())["features"] if path.suffix == ".geojson" else path


def head(store):
    with store.engine.connect() as connection:
        return current(connection)


def having(features, **wanted):
    return [feature for feature in features if wanted.items() <= feature["properties"].items()]


def shapes(features):
    """What a revert must restore."""
    return {f["id"]: (f["geometry"], f["properties"] | {"changeset": None}) for f in features}
