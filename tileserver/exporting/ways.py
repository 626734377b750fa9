"""The network as it is exported: each imported feature whole, then each road from imagery."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import shapely
from sqlalchemy import Connection

from ...db import exports
from ...db.filters import Filters, Moment
from ...db.road_queries import road_features
from ...optimizer.grid import to_lonlat
from ...optimizer.precision import DIGITS
from ...optimizer.revision import Origin, Status
from .rows import Row

OWN_COLUMNS = {
    **{"road": "int", "from_node": "int", "to_node": "int", "length_m": "float", "width_m": "float"},
    **{"confidence": "float", "status": "text", "origin": "text", "locked": "bool", "changeset": "int"},
    "source_id": "text",
}


class Vertex(NamedTuple):
    at: list[float]  # longitude, latitude and perhaps height
    node: int | None = None  # ours, if a road ends here
    osm_node: int | None = None
    number: int | None = None  # among an imported feature's vertices


@dataclass
class Way:
    id: int  # of its first road
    lines: list[list[Vertex]]
    properties: dict[str, Any]
    fields: dict[str, Any]  # imported
    multi: bool = False
    name: str | None = None
    road_class: str | None = None
    osm_id: int | None = None
    first_id: int | None = None  # that its first road had before any split

    def row(self) -> Row:
        lines = [[vertex.at for vertex in line] for line in self.lines]
        return Row(self.id, lines, self.multi or len(lines) > 1, self.properties | self.fields)


def columns(field_types: Sequence[dict[str, str]]) -> dict[str, str]:
    """Where imports disagree on a field's type, it is text."""
    merged: dict[str, str] = {}
    for types in field_types:
        merged |= {name: kind if merged.get(name, kind) == kind else "text" for name, kind in types.items()}
    return OWN_COLUMNS | merged


def ways(connection: Connection, filters: Filters, at: Moment | None) -> Iterator[Way]:
    joined = exports.nodes_of_extracted(connection, filters, at)
    junctions: dict[int, Vertex] = {}
    for way in imported(exports.imported_roads(connection, filters, at), joined):
        junctions |= {
            vertex.node: vertex for line in way.lines for vertex in line if vertex.node and vertex.node in joined
        }
        yield way
    yield from extracted(connection, filters, at, junctions)


def imported(roads: Iterable[exports.AnyRow], joined: set[int]) -> Iterator[Way]:
    """With their own vertices, plus one at each of the nodes `joined`."""
    for _, rows in itertools.groupby(roads, lambda row: row.feature):
        yield _whole(list(rows), joined)


def extracted(
    connection: Connection, filters: Filters, at: Moment | None, junctions: dict[int, Vertex]
) -> Iterator[Way]:
    """Where one ends on an imported vertex, it takes that vertex's exact coordinates."""
    for id, text in road_features(connection, replace(filters, origin=Origin.IMAGERY), at):
        feature = json.loads(text)
        properties, line = feature["properties"], [Vertex(at) for at in feature["geometry"]["coordinates"]]
        for end, node in ((0, properties["from_node"]), (-1, properties["to_node"])):
            shared = junctions.get(node, Vertex(line[end].at, node))
            line[end] = shared._replace(at=shared.at[:2])
        yield Way(id, [line], properties, {})


def _whole(roads: list[exports.AnyRow], joined: set[int]) -> Way:
    first = roads[0]
    shape = shapely.from_wkb(first.wkb)
    source = shapely.get_coordinates(shape, include_z=shape.has_z)
    points = source.tolist()
    osm_nodes = np.frombuffer(first.osm_nodes, "<i8").tolist() if first.osm_nodes else [None] * len(points)

    def vertex(position: float, node: int, x: float, y: float) -> Vertex:
        if position % 1 == 0:
            return Vertex(points[int(position)], node, osm_nodes[int(position)], int(position))
        before, after = source[int(position) : int(position) + 2, 2:]
        return Vertex(
            [*to_lonlat(np.array([x, y])).round(DIGITS).tolist(), *(before + position % 1 * (after - before)).tolist()],
            node,
        )

    lines: list[list[Vertex]] = []
    for earlier, road in itertools.pairwise([None, *roads]):
        assert road
        start, end = road.span
        if not earlier or earlier.span[1] != start:  # another part, or a piece has been rejected
            lines.append([vertex(start, road.from_node, road.x0, road.y0)])
        elif start % 1 and road.from_node not in joined:
            lines[-1].pop()
        lines[-1] += [
            Vertex(points[index], None, osm_nodes[index], index)
            for index in range(math.floor(start) + 1, math.ceil(end))
        ]
        lines[-1].append(vertex(end, road.to_node, road.x1, road.y1))

    properties = {
        "from_node": first.from_node,
        "to_node": roads[-1].to_node,
        "length_m": round(sum(road.length_m for road in roads), 2),
        "width_m": None,
        "confidence": min(road.confidence for road in roads),
        "status": Status.DOUBTFUL if any(road.status == Status.DOUBTFUL for road in roads) else first.status,
        "origin": Origin.IMPORT,
        "locked": all(road.locked for road in roads),
        "source_id": first.source_id,
        "changeset": max(road.since for road in roads),
    }
    osm_id = int(first.source_id) if first.osm_nodes else None
    return Way(
        first.id,
        lines,
        properties,
        json.loads(first.fields),
        shape.geom_type != "LineString",
        first.name,
        first.road_class,
        osm_id,
        min(first.ancestors, default=first.id),
    )
