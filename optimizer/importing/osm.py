"""Read OpenStreetMap PBF and XML."""

import itertools
import struct
from pathlib import Path

import numpy as np
import osmium
import osmium.filter
import osmium.index

from ..errors import BadInput
from .source import Feature, SourceNetwork, served_name, to_json

SUFFIXES = (".pbf", ".osm", ".osm.xml", ".osm.bz2", ".osm.gz")
MAIN_ROADS = ("motorway", "trunk", "primary", "secondary", "tertiary")
DRIVABLE = {*MAIN_ROADS, *(f"{road}_link" for road in MAIN_ROADS)}
DRIVABLE |= {"unclassified", "residential", "living_street", "service", "road", "busway"}
COLUMNS = ("highway", "name", "ref", "oneway", "maxspeed", "lanes", "surface", "access", "service", "bridge", "tunnel")

# What the model may take for a road, and how far from its line. A pavement's reach must stop short of its street.
LOOK_ALIKES_M = {
    "highway": dict.fromkeys(("footway", "path", "cycleway", "bridleway", "pedestrian", "track", "raceway"), 4.0),
    "railway": dict.fromkeys(("rail", "light_rail", "narrow_gauge", "subway", "disused", "preserved"), 6.0),
    "aeroway": {"runway": 30.0, "taxiway": 15.0},
}


def read_osm(path: Path) -> SourceNetwork:
    network = SourceNetwork([], dict.fromkeys(COLUMNS, "text"), "© OpenStreetMap contributors")
    suffix = next(suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix))
    file = osmium.io.File(str(path.absolute()), suffix[1:].removesuffix(".xml"))
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    try:
        # Nodes have a pass of their own, since Overpass lists them after the ways.
        with osmium.io.Reader(file, osmium.osm.NODE) as reader:
            osmium.apply(reader, locations)
        # An editor saves new nodes with negative ids, which osmium's index does not hold.
        nodes = osmium.FileProcessor(file, osmium.osm.NODE) if suffix != ".pbf" else ()
        drafts = {n.id: (0, n.location.x, n.location.y) for n in nodes if isinstance(n, osmium.osm.Node) and n.id < 0}
        wanted = osmium.filter.KeyFilter(*LOOK_ALIKES_M)
        ways = osmium.FileProcessor(file, osmium.osm.WAY).with_filter(wanted)
        for way in ways if _ways_hold_places(file) else ways.with_filter(locations):
            assert isinstance(way, osmium.osm.Way)
            _take_way(network, way, drafts)
        restrictions = osmium.filter.TagFilter(("type", "restriction"))
        for relation in osmium.FileProcessor(file, osmium.osm.RELATION).with_filter(restrictions):
            assert isinstance(relation, osmium.osm.Relation)
            members = [(member.type, member.ref, member.role) for member in relation.members]
            network.restrictions.append({"id": relation.id, "members": members, "tags": dict(relation.tags)})
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise BadInput(f"{path}: not a whole OpenStreetMap file ({error})") from error
    return network


def _ways_hold_places(file: osmium.io.File) -> bool:
    """As after Overpass's `out geom`. The index of nodes would overwrite them."""
    for way in osmium.FileProcessor(file, osmium.osm.WAY):
        assert isinstance(way, osmium.osm.Way)
        return any(node.location.valid() for node in way.nodes)
    return False


def _take_way(network: SourceNetwork, way: osmium.osm.Way, drafts: dict[int, tuple[int, int, int]]) -> None:
    tags = dict(way.tags)
    drivable = tags.get("highway") in DRIVABLE and tags.get("area") != "yes"
    in_sight = tags.get("tunnel", "no") == "no"
    reach_m = max(kinds.get(tags.get(key, ""), 0) for key, kinds in LOOK_ALIKES_M.items()) if in_sight else 0.0
    if not (drivable or reach_m):
        return
    # An extract lacks the nodes beyond its border.
    nodes = [(node.ref, at.x, at.y) if (at := node.location).valid() else drafts.get(node.ref) for node in way.nodes]
    runs = [run for known, group in itertools.groupby(nodes, bool) if known and len(run := list(group)) > 1]
    if not runs:
        network.skipped += drivable
        return
    arrays = [np.array(run, "<i8") for run in runs]
    lines = [struct.pack("<BII", 1, 2, len(run)) + (run[:, 1:] / 1e7).tobytes() for run in arrays]
    wkb = lines[0] if len(lines) == 1 else struct.pack("<BII", 1, 5, len(lines)) + b"".join(lines)
    if not drivable:
        network.barriers.append((wkb, reach_m))
        return
    fields = to_json({served_name(key, tags): value for key, value in tags.items()})
    ids = b"".join(run[:, 0].tobytes() for run in arrays)
    network.features.append(Feature(str(way.id), wkb, fields, str(way.id), tags.get("name"), tags["highway"], ids))
