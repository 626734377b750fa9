"""OpenStreetMap files: the missing ways for an editor, or the whole network for a router."""

import itertools
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import osmium
from osmium.osm import mutable
from sqlalchemy import Connection

from ...db import exports, imports
from ...db.filters import Filters, Moment
from ...optimizer.arrays import norm
from ...optimizer.grid import metres_per_unit, to_mercator
from ...optimizer.importing.osm import DRIVABLE
from ...optimizer.network.streets import chain
from ...optimizer.revision import Origin
from . import ways
from .ways import Vertex, Way

# Ids of our own start far above OpenStreetMap's, and follow from road and node ids, so that they are stable.
WAY_IDS, JUNCTION_IDS, VERTEX_IDS, VERTICES_PER_WAY = 10**10, 10**11, 10**12, 2**16
TIE_M = 30.0  # moving a junction further than this, to reach an existing node, would misdraw the street
# F and T are "from" and "to", as in Geofabrik's and Esri's street files.
ONE_WAY = dict.fromkeys(("yes", "true", "1", "y", "ft", "f"), "yes") | dict.fromkeys(("-1", "tf", "t"), "-1")


def write_for_router(path: Path, connection: Connection, filters: Filters, at: Moment | None) -> int:
    places: dict[int, tuple[float, float]] = {}
    routed: dict[int, tuple[list[int], dict[str, str]]] = {}
    network = list(ways.ways(connection, filters, at))
    uses = Counter(vertex.node for way in network for line in way.lines for vertex in line)

    def node_id(vertex: Vertex, way_id: int, place: int) -> int:
        if vertex.osm_node:
            return vertex.osm_node
        if vertex.node and (uses[vertex.node] > 1 or vertex.number is None):
            return JUNCTION_IDS + vertex.node
        return VERTEX_IDS + way_id * VERTICES_PER_WAY + (place if vertex.number is None else vertex.number)

    for way in network:
        own_id = way.first_id or way.id
        for part, line in enumerate(way.lines):
            ids = [node_id(vertex, own_id, place) for place, vertex in enumerate(line)]
            places |= {id: (vertex.at[0], vertex.at[1]) for id, vertex in zip(ids, line, strict=True)}
            keeps_id = way.osm_id and way.osm_id > 0 and not part and way.osm_id not in routed
            routed[way.osm_id if way.osm_id and keeps_id else WAY_IDS * (part + 1) + own_id] = ids, _routing_tags(way)
    restrictions = {relation["id"]: relation for row in imports.in_force(connection) for relation in row.restrictions}
    with osmium.SimpleWriter(osmium.io.File(str(path), "pbf")) as writer:
        for id in sorted(places):
            writer.add_node(mutable.Node(id=id, version=1, location=places[id]))
        for id in sorted(routed):
            writer.add_way(mutable.Way(id=id, version=1, nodes=routed[id][0], tags=routed[id][1]))
        for id, relation in sorted(restrictions.items()):
            if all(ref in (places if kind == "n" else routed) for kind, ref, _ in relation["members"]):
                members = [tuple(member) for member in relation["members"]]
                writer.add_relation(mutable.Relation(id=id, version=1, members=members, tags=relation["tags"]))
    return len(routed)


def _routing_tags(way: Way) -> dict[str, str]:
    if way.osm_id:
        return way.fields
    road_class = (way.road_class or "").lower()
    fields = {name.lower().replace("_", ""): str(value).lower() for name, value in way.fields.items()}
    usual_class = "unclassified" if way.properties["origin"] == Origin.IMPORT else "residential"
    tags = {
        "highway": road_class if road_class in DRIVABLE else usual_class,
        "name": way.name and way.name[:255],
        "oneway": ONE_WAY.get(fields.get("oneway", "")),
    }
    return {key: value for key, value in tags.items() if value}


def write_for_josm(path: Path, connection: Connection, filters: Filters, at: Moment | None) -> int:
    """New ways have negative ids. An existing node goes in unmodified, for JOSM to merge with its own copy."""
    ties, untied = _ties(connection, filters, at)
    edges = [way.lines[0] for way in ways.extracted(connection, filters, at, ties)]
    ends = [(edge[0].node or 0, edge[-1].node or 0) for edge in edges]
    fresh = itertools.count(-1, -1)
    junction_ids = defaultdict[int, int](lambda: next(fresh))
    nodes: dict[int, Vertex] = {}
    streets = []
    for street in chain(ends, [to_mercator(np.array([vertex.at for vertex in edge])) for edge in edges]):
        lines = [_without_kinks(edges[index][::-1] if backwards else edges[index]) for index, backwards in street]
        vertices = [lines[0][0], *(vertex for line in lines for vertex in line[1:])]
        ids = [vertex.osm_node or (junction_ids[vertex.node] if vertex.node else next(fresh)) for vertex in vertices]
        nodes |= dict(zip(ids, vertices, strict=True))
        streets.append([id for id, _ in itertools.groupby(ids)])

    root = ElementTree.Element("osm", version="0.6", generator="Roadstream", upload="never")
    for id, vertex in nodes.items():
        state = {"version": "1"} if id > 0 else {"action": "modify"}
        node = ElementTree.SubElement(
            root, "node", state, id=str(id), lon=f"{vertex.at[0]:.7f}", lat=f"{vertex.at[1]:.7f}"
        )
        if vertex.node in untied:
            ElementTree.SubElement(node, "tag", k="fixme", v="join this to the existing road")
    streets = [ids for ids in streets if len(ids) > 1]
    for ids in streets:
        way = ElementTree.SubElement(root, "way", id=str(next(fresh)), action="modify")
        way.extend([ElementTree.Element("nd", ref=str(id)) for id in ids])
        ElementTree.SubElement(way, "tag", k="highway", v="road")  # imagery does not tell the class
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    return len(streets)


def _ties(connection: Connection, filters: Filters, at: Moment | None) -> tuple[dict[int, Vertex], set[int]]:
    """For each junction with an imported way, that way's nearest node; and the junctions that have none near."""
    joined, ties, untied = exports.nodes_of_extracted(connection, filters, at), {}, set()
    met = ways.imported(exports.imported_roads_at(connection, joined, at), joined)
    for line in (line for way in met for line in way.lines):
        for junction in (vertex for vertex in line if vertex.node in joined):
            assert junction.node
            away_m = _distances_m(line, junction) + np.array([0 if vertex.osm_node else np.inf for vertex in line])
            if away_m.min() <= TIE_M:
                ties[junction.node] = line[away_m.argmin()]._replace(node=junction.node)
            else:
                untied.add(junction.node)
    return ties, untied


def _distances_m(line: list[Vertex], to: Vertex) -> np.ndarray:
    xy = to_mercator(np.array([vertex.at[:2] for vertex in [to, *line]]))
    return norm(xy[1:] - xy[0]) * metres_per_unit(xy[0, 1])


def _without_kinks(line: list[Vertex]) -> list[Vertex]:
    """An end that has moved to an existing node takes over from the vertices near its old place."""
    for _ in range(2):
        if line[0].osm_node and len(line) > 2:
            reach_m = _distances_m(line, line[0])[1]
            kept = _distances_m(line, line[1]) > reach_m
            line = [line[0], *itertools.compress(line[1:-1], kept[1:-1]), line[-1]]
        line = line[::-1]
    return line
