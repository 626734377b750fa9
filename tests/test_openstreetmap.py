"""From an OpenStreetMap file, through imagery and review, to an editor and a router."""

import itertools
from xml.etree import ElementTree

import osmium
import pyroutelib3
import pytest
from ground import DRAWN, GRID, STREET, Ground, assert_matches, exported, having, ingest, load, roads

from roadstream.db.filters import Filters
from roadstream.optimizer.network.review import Verdict
from roadstream.optimizer.revision import Status
from roadstream.tileserver.reviewing import review_roads

GROUND = Ground(lon=5.003)
RAILWAY = [(150, 250), (170, 400)]
WAYS = [
    [DRAWN[0][1], (215, 100), *DRAWN[0][2:]],
    *DRAWN[1:3],
    DRAWN[3][1:],
    DRAWN[4],
    RAILWAY,
    DRAWN[3][:2],
    DRAWN[0][:2],
]
NODE = dict(zip(sorted({at for way in WAYS for at in way}), itertools.count(1)))


@pytest.fixture
def proposed(store, tmp_path):
    """Ways come first, as Overpass writes them."""
    text = ""
    for id, way in enumerate(WAYS, 1):
        tag = '<tag k="railway" v="rail"/>' if way is RAILWAY else '<tag k="highway" v="residential"/>'
        text += f'<way id="{id}">' + "".join(f'<nd ref="{NODE[at]}"/>' for at in way) + tag + "</way>"
    text += "".join(
        '<node id="{}" lon="{:.7f}" lat="{:.7f}"/>'.format(id, *GROUND.lonlat(*at)) for at, id in NODE.items()
    )
    text += f"""<relation id="1">
        <member type="way" ref="7" role="from"/><member type="node" ref="{NODE[100, 100]}" role="via"/>
        <member type="way" ref="8" role="to"/><tag k="type" v="restriction"/><tag k="restriction" v="no_left_turn"/>
    </relation>"""
    (path := tmp_path / "town.osm").write_text(f'<osm version="0.6">{text}</osm>')
    load(store, path)
    ingest(store, GROUND.mask(tmp_path / "a.tif", [*GRID, STREET, RAILWAY]))
    return having(roads(store), status="proposed")


def test_a_railway_is_neither_imported_nor_proposed(store, proposed):
    assert_matches(GROUND.lines(proposed), [STREET])
    assert_matches(GROUND.lines(roads(store)), [*GRID, STREET])


def test_josm_gets_the_missing_way_tied_to_an_existing_node(store, proposed, tmp_path):
    assert ElementTree.parse(exported(store, tmp_path / "none.osm", purpose="josm")).findall("way") == []
    root = ElementTree.parse(exported(store, tmp_path / "new.osm", (Status.PROPOSED,), purpose="josm")).getroot()
    (way,), nodes = root.findall("way"), {int(node.get("id")): node for node in root.findall("node")}
    refs = sorted(int(nd.get("ref")) for nd in way.findall("nd"))
    assert (root.get("upload"), int(way.get("id")) < 0) == ("never", True)
    assert refs == sorted(nodes)
    assert [ref for ref in refs if ref > 0] == [NODE[215, 100]]
    assert [tag.get("k") for node in nodes.values() for tag in node] == ["fixme"]  # its other end has no node near


def test_a_router_takes_a_confirmed_street_and_obeys_the_turn_restriction(store, proposed, tmp_path):
    def route_m(path, start, end):
        with path.open("rb") as file:
            graph = pyroutelib3.osm.Graph.from_file(pyroutelib3.osm.CarProfile(), file, format="pbf")
        route = [
            graph.get_node(id).position
            for id in pyroutelib3.find_route_without_turn_around(graph, NODE[start], NODE[end])
        ]
        return 1000 * sum(pyroutelib3.haversine_earth_distance(*pair) for pair in itertools.pairwise(route))

    before = exported(store, tmp_path / "before.osm.pbf", purpose="router")
    review_roads(store, Verdict.CONFIRM, [road["id"] for road in proposed], Filters())
    after = exported(store, tmp_path / "after.osm.pbf", purpose="router")
    assert route_m(before, (215, 100), (480, 250)) == pytest.approx(415, abs=3)
    assert route_m(after, (215, 100), (480, 250)) == pytest.approx(374, abs=6)
    assert route_m(after, (100, 20), (20, 100)) > 400

    old, new = ({(item.type_str(), item.id) for item in osmium.FileProcessor(path)} for path in (before, after))
    assert old < new
    assert min(id for _, id in new) > 0
