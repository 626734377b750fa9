"""What tiles hold, and how they are sent."""

import itertools
import re
import socket
import time
from dataclasses import replace

import mercantile
import numpy as np
import pyogrio
import pytest
import shapely
from ground import DRAWN, Ground, load, roads, save_geojson
from released import as_released
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError
from test_storage import HERE, add_road, random_edit
from tiling import add_lines, apply, bounds_of, features, ids, name_of, on_the_ground, with_settings

from roadstream.db.filters import Filters
from roadstream.db.roads import roads_in
from roadstream.db.tiles import copies, rendering, sketches, steps
from roadstream.db.tiles.importance import RANK
from roadstream.optimizer import bezier
from roadstream.optimizer.grid import HALF_WORLD, WORLD, Bounds
from roadstream.optimizer.network.review import Verdict
from roadstream.optimizer.revision import Change, Kind, Revision, Road, Status
from roadstream.tileserver.reverting import revert_changeset
from roadstream.tileserver.reviewing import review_roads
from roadstream.tileserver.store import open_store

TILE = "/tiles/16/32768/32767.mvt"  # 0 to 611 on both axes


@pytest.fixture
def sketched(monkeypatch):
    """Every low-zoom tile counts as crowded."""
    monkeypatch.setattr(rendering, "FEW_ROADS", 0)


def test_tile_bounds_agree_with_mercantile():
    for z, x, y in [(0, 0, 0), (14, 8400, 5400), (22, 4194303, 17)]:
        assert Bounds.of_tile(z, x, y) == pytest.approx(mercantile.xy_bounds(x, y, z), abs=1e-6)


def test_a_tile_holds_the_roads_with_their_ids_and_properties(web, store, tmp_path):
    assert web.get(TILE).status_code == 204
    add_road(store, (0, 0), (305.75, 152.87))
    add_lines(store, [[(9, 300), (90, 300)]], status=Status.PROPOSED)
    response = web.get(TILE)
    assert response.headers["content-type"] == "application/vnd.mapbox-vector-tile"
    (feature,), (road, proposal) = features(response), roads(store)
    assert (feature["id"], ids(response, "proposed")) == (road["id"], [proposal["id"]])
    assert feature["geometry"]["coordinates"] == [[0, 0], [2048, 1024]]
    not_in_tiles = ("control_points", "parents", "length_m", "locked", "source_id")
    assert feature["properties"] == {k: v for k, v in road["properties"].items() if k not in not_in_tiles}

    (path := tmp_path / "16-32768-32767.pbf").write_bytes(response.content)  # GDAL takes its place from the name
    _, table = pyogrio.read_arrow(path, layer="roads")
    assert table["mvt_id"].to_pylist() == [road["id"]]
    line = shapely.from_wkb(table["wkb_geometry"].to_pylist()[0])
    assert shapely.get_coordinates(line) == pytest.approx(np.array([(0, 0), (305.75, 152.87)]), abs=0.1)


def test_gzip_goes_only_to_clients_that_accept_it_and_each_encoding_has_its_etag(web, store):
    add_lines(store, [[(x, 0), (x, 200)] for x in range(0, 600, 10)])
    wishes = {
        "gzip": "gzip",
        "br, GZIP;q=0.5": "gzip",
        "*": "gzip",
        "gzip;q=0, *": None,
        "gzip; q=0.0": None,
        "br": None,
    }
    for path in (TILE.replace("mvt", "pbf"), f"/changes{TILE}"):
        replies = [web.get(path, headers={"accept-encoding": wish}) for wish in wishes]
        assert [reply.headers.get("content-encoding") for reply in replies] == list(wishes.values())
        assert len({reply.content for reply in replies}) == 1
        zipped, plain = (replies[index].headers["etag"] for index in (0, -1))
        assert zipped != plain and zipped[0] == plain[0] == '"'
        statuses = [web.get(path, headers={"if-none-match": tag}).status_code for tag in (f'"a", W/{zipped}', plain)]
        assert statuses == [304, 200]
    assert web.head(TILE).headers["content-length"] == str(web.get(TILE).num_bytes_downloaded)


def test_a_tile_in_memory_skips_asgi_and_is_sent_just_the_same(web, store, monkeypatch):
    """The short cut reads uvicorn's own state, which a new version may change."""
    add_road(store, (100, 100), (200, 200))
    first = web.get(TILE)
    monkeypatch.delattr("roadstream.tileserver.http.tile_route.road_tile")
    again = web.get(TILE)
    del first.headers["date"], again.headers["date"]
    assert (again.status_code, again.headers, again.content) == (200, first.headers, first.content)


def test_requests_around_a_tile_in_memory_are_framed_and_ordered_as_ever(web, store):
    add_road(store, (100, 100), (200, 200))
    web.get(TILE)
    begun = f"GET {TILE} HTTP/1.1\r\nHost: a\r\n"
    tile, last = f"{begun}\r\n", "GET /none HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"

    def statuses(*packets, while_head_waits=False):
        with socket.create_connection(("127.0.0.1", web.base_url.port), 30) as line:
            with store.engine.connect() as connection:
                if while_head_waits:
                    connection.execute(text("LOCK head"))
                for packet in packets:
                    line.sendall(packet.encode())
                    time.sleep(0.03)  # so that each is read by itself
            replies = b"".join(iter(lambda: line.recv(65536), b""))
        return list(map(int, re.findall(rb"HTTP/1.1 (\d+)", replies)))

    assert statuses(tile, tile + tile, last) == [200, 200, 200, 404]
    assert statuses(tile, tile, last, while_head_waits=True) == [200, 200, 404]
    assert statuses(begun, "\r\n", tile, last) == [200, 200, 404]
    assert statuses(f"{begun}Content-Length: {len(tile)}\r\n\r\n", tile, last) == [200, 404]  # the second is a body
    assert statuses(f"{begun}Connection: close\r\n\r\n") == [200]
    assert statuses(f"{begun}No colon\r\n\r\n") == statuses(begun, tile) == [400]


def test_past_tiles_are_immutable_only_once_their_changeset_exists(serve, store):
    web, cdn = serve(store.settings), serve(with_settings(store, tile_cache_control="s-maxage=600"))
    add_road(store, (100, 100), (200, 200))
    add_road(store, (300, 100), (400, 200))
    replies = [cdn.get(TILE, params=query) for query in ("", "at=1", "at=3", "at=2000-01-01")]
    assert [ids(reply) for reply in replies] == [[1, 2], [1], [1, 2], []]
    assert [reply.headers["cache-control"] for reply in (web.get(TILE), *replies)] == [
        "no-cache", "s-maxage=600", "public, max-age=31536000, immutable", "no-cache", "no-cache"
    ]  # fmt: skip


def test_a_bad_tile_request_says_why(web):
    for path in ("3/8/0.mvt", "3/0/-1.mvt", "23/0/0.mvt", f"{10**19}/0/0.mvt", "0/0/0.mvt?at=soon"):
        response = web.get(f"/tiles/{path}")
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (400, "*")
        assert path.split(".")[0] in response.text or "soon" in response.text
    assert web.get("/changes/tiles/3/8/0.mvt").status_code == 400
    assert web.get("/tiles/a/0/0.mvt").status_code == 404


def test_roads_that_meet_at_the_antimeridian_reach_the_edges_of_the_first_and_last_tiles(web, store, sketched):
    north = -2e6
    changeset = add_lines(store, [[(side * (HALF_WORLD - 240), north), (side * HALF_WORLD, north)] for side in (1, -1)])
    stale = web.get(f"/changesets/{changeset}/tiles").json()["tiles"]
    for zoom, side in itertools.product((9, 12, 16, 22), (1, -1)):
        name = name_of(side * (HALF_WORLD - 1), north, zoom)
        (road,) = features(web.get(f"/tiles/{name}.mvt"))
        across = [x for x, _ in road["geometry"]["coordinates"]]
        assert (max(across) if side == 1 else 4096 - min(across)) == pytest.approx(4096, abs=2)
        assert name in stale
    assert max(int(name.split("/")[1]) for name in stale) == 2**22 - 1


def test_curves_stay_smooth_close_up_and_imported_roads_keep_their_vertices(web, store, tmp_path):
    curve = np.array([(10, 10), (40, 20), (40, 40), (10, 50)], float)
    apply(store, Revision([Road(-1, -1, -2, curve, 7, 0.9)], [], [Change(-1, Kind.ADDED, "new")]))
    truth, counts = shapely.LineString(bezier.evaluate(curve, np.linspace(0, 1, 2000))), []
    for zoom in range(13, 23):
        bounds = bounds_of(name := name_of(32.5, 30, zoom))
        unit, line = (bounds.right - bounds.left) / 4096, on_the_ground(features(web.get(f"/tiles/{name}.mvt")), bounds)
        points = shapely.points(shapely.get_coordinates(shapely.segmentize(line, 8 * unit)))
        assert shapely.distance(points, truth).max() < 2.5 * unit  # a pixel is 8 units
        counts.append(shapely.count_coordinates(line))
    assert counts[0] < counts[5] / 2

    ground, zigzag = Ground(), [(0, 0), (2, 0.2), (4, 0), (6, 0.2), (8, 0)]
    load(store, save_geojson(tmp_path / "a.geojson", ground, [zigzag]))
    (road,) = features(web.get("/tiles/{0.z}/{0.x}/{0.y}.mvt".format(mercantile.tile(*ground.lonlat(10, 0), 18))))
    assert len(road["geometry"]["coordinates"]) == len(zigzag)


def test_a_long_road_of_short_edges_stays_whole_at_low_zooms(web, store):
    add_lines(store, [[(x, 1000 + x / 3) for x in range(0, 30_000, 100)]])
    for zoom in (3, 6, 9):
        bounds = bounds_of(name := name_of(1000, 1000, zoom))
        line = shapely.line_merge(on_the_ground(features(web.get(f"/tiles/{name}.mvt")), bounds))
        assert line.geom_type == "LineString" and line.length > 28_000


def town(blocks=36, block=100):
    """Streets that cross the town every twelfth block, and between them stubs that join nothing."""
    places = range(1000, 1001 + blocks * block, block)
    through = [[(x, y) for x in places] for y in places[::12]]
    stubs = [[(x + 10, y + 10), (x + 90, y + 90)] for x in places[:-1] for y in places[:-1]]
    return through + [[(y, x) for x, y in street] for street in through], stubs


def test_a_crowded_tile_keeps_the_long_streets_and_adds_the_rest_as_there_is_room(web, store, sketched, tmp_path):
    through, stubs = town()
    add_lines(store, through + stubs)
    for zoom, wanted in ((9, through), (12, through + stubs)):
        bounds = bounds_of(name := name_of(1000, 1000, zoom))
        response = web.get(f"/tiles/{name}.mvt")
        drawn, pixel = on_the_ground(features(response), bounds), (bounds.right - bounds.left) / 512
        assert shapely.hausdorff_distance(drawn, shapely.MultiLineString(wanted)) < pixel
    assert [feature["properties"] for feature in features(response)] == [
        {"rank": rank, "status": "present", "origin": "imagery"} for rank in (1, 2, 5)
    ]
    (path := tmp_path / f"{name.replace('/', '-')}.pbf").write_bytes(response.content)
    assert pyogrio.read_arrow(path)[1]["rank"].to_pylist() == [1, 2, 5]


def test_class_ranks_before_length_and_a_street_carries_on_across_changesets(web, store, sketched, tmp_path):
    classes = [{"highway": name} for name in ("motorway", "service", "my own", "Primary", "service")]
    load(store, save_geojson(tmp_path / "a.geojson", Ground(), DRAWN, classes))
    found = [feature["properties"] for feature in features(web.get("/tiles/10/526/338.mvt"))]
    assert [(each["rank"], each.get("class")) for each in found] == [
        (0, "motorway"), (1, "Primary"), (4, None), (5, "service")
    ]  # fmt: skip

    add_lines(store, [[(x, 100) for x in range(0, 1401, 200)]])
    with store.engine.connect() as connection:
        last = max(roads_in(connection, Bounds(0, 0, 2000, 200)), key=lambda road: road.curve[3, 0])
    onward = replace(last, id=-1, from_node=last.to_node, to_node=-1, curve=last.curve + np.array([200, 0]))
    aside = replace(onward, id=-2, to_node=-2, curve=bezier.straight(last.curve[3], np.array([1400.0, 200])))
    apply(store, Revision([onward, aside], [], [Change(id, Kind.ADDED, "new") for id in (-1, -2)]))
    assert [each["properties"]["rank"] for each in features(web.get(f"/tiles/{name_of(1, 1, 12)}.mvt"))] == [2, 3, 5]


def test_no_tile_passes_the_limit_and_the_least_important_give_way(web, store, monkeypatch, sketched):
    monkeypatch.setattr(rendering, "MAX_BYTES", limit := 9000)
    monkeypatch.setattr("roadstream.db.tiles.grid.MAX_BYTES", limit)
    monkeypatch.setattr("roadstream.db.tiles.changes.MAX_BYTES", limit)
    through, stubs = town(blocks=40, block=90)
    add_lines(store, stubs)
    add_lines(store, through[:1])
    add_lines(store, [[(500, 500), (520, 500)]], status=Status.PROPOSED)
    for zoom, layer in itertools.product((11, 12, 13), ("", "/changes")):
        response = web.get(f"{layer}/tiles/{name_of(1000, 1000, zoom)}.mvt")
        assert limit / 20 < len(response.content) <= limit
    newest, street = len(stubs) + 41, set(range(len(stubs) + 1, len(stubs) + 41))
    assert ids(response, "changes")[-1] == newest
    response = web.get(f"/tiles/{name_of(1000, 1000, 13)}.mvt")
    assert street < set(ids(response)) and ids(response, "proposed") == [newest]


def test_steps_survive_packing():
    rng = np.random.default_rng(0)
    start = rng.integers(steps.LONGEST, 2**steps.PLACE_BITS - steps.LONGEST, (5000, 2))
    ends = np.stack([start, start + rng.choice([-steps.LONGEST, -1, 0, 7, steps.LONGEST], start.shape)], 1)
    assert (steps.pack(ends) == steps.pack(ends[:, ::-1])).all()
    assert steps.unpack(steps.pack(ends)).tolist() == [sorted(pair) for pair in ends.tolist()]


def test_a_map_of_revision_0002_upgrades_to_the_same_tiles(serve, store, tmp_path, sketched, monkeypatch):
    """The upgrade replays the history, and in other batches than the commits had."""
    load(store, save_geojson(tmp_path / "a.geojson", Ground(0.002, 0.002), DRAWN, [{"highway": "primary"}] + [{}] * 4))
    rng = np.random.default_rng(1)
    for _ in range(12):
        with store.engine.connect() as connection:
            extracted = [road for road in roads_in(connection, HERE) if road.feature is None]
        last = apply(store, random_edit(extracted, rng))

    def everything(store):
        web = serve(store.settings)
        paths = [f"/tiles/{name_of(500, 500, zoom)}.mvt?at={at}" for zoom in (8, 12, 15) for at in range(1, last + 1)]
        return [web.get(path).content for path in paths], web.get("/changesets/1/tiles").json(), roads(store)

    before = everything(store)
    monkeypatch.setattr(sketches, "BATCH", 3)
    with as_released(store) as settings, open_store(settings) as upgraded:
        assert all(before[0]) and everything(upgraded) == before


def test_the_roads_that_tiles_draw_never_differ_from_the_versions(web, store, tmp_path):
    ground = Ground(0.002, 0.002)
    same = """road.id, road.since, road.until, from_node, to_node, feature, width_m, confidence, status, origin,
        name, road_class, geom::text"""
    copied = f"SELECT {same}, curve::text, rank FROM tile_roads AS road ORDER BY 1, 2"
    versions = f"""
        SELECT {same}, CASE WHEN feature IS NULL THEN curve::text END, {RANK}
        FROM road_versions AS road LEFT JOIN features ON features.id = feature ORDER BY 1, 2
    """

    def refresh(lines=DRAWN, **first):
        fields = [{"id": id, "name": "Old", "highway": "service"} | ({} if id else first) for id in range(len(lines))]
        return load(store, save_geojson(tmp_path / "a.geojson", ground, lines, fields), id_field="id").changeset

    def first_road():
        """Its name and class in a tile, and its rank, once every version has been compared."""
        with store.engine.connect() as connection:
            rows, expected = (connection.execute(text(query)).all() for query in (copied, versions))
        assert rows == expected
        shown = {each["id"]: each["properties"] for each in features(web.get("/tiles/14/8192/8191.mvt"))}
        ranks = [row.rank for row in rows if row.id == 1 and row.until is None]
        return (shown[1]["name"], shown[1]["class"], *ranks) if 1 in shown else None

    refresh()
    assert first_road() == ("Old", "service", 5)
    refresh(name="New")
    assert first_road() == ("New", "service", 5)
    refresh(highway="primary")
    assert first_road() == ("Old", "primary", 1)
    unknown_class = refresh(highway="my own")
    assert first_road() == ("Old", "my own", 4)
    revert_changeset(store, unknown_class)
    assert first_road() == ("Old", "primary", 1)
    refresh([*DRAWN[:3], [(100, 20), (100, 100), (120, 250)]], highway="primary")  # one redrawn, and one gone
    assert first_road() == ("Old", "primary", 1)
    add_lines(store, [[(900, 900), (990, 900)]], status=Status.PROPOSED)
    review_roads(store, Verdict.CONFIRM, [roads(store)[-1]["id"]], Filters())
    rejected = review_roads(store, Verdict.REJECT, [1], Filters()).changeset
    assert first_road() is None
    revert_changeset(store, rejected)
    assert first_road() == ("Old", "primary", 1)


def test_a_writer_of_the_release_before_tiles_were_recorded_is_refused(store, monkeypatch):
    for module in (sketches, copies):
        monkeypatch.setattr(module, "record", lambda *_: None)
    with pytest.raises(DBAPIError, match="upgrade this one"):
        add_road(store, (0, 0), (9, 9))
    assert roads(store) == []


def test_a_sketch_forgets_the_roads_that_are_gone(web, store, sketched):
    rng, path = np.random.default_rng(2), f"/tiles/{name_of(500, 500, 11)}.mvt"
    add_lines(store, [rng.uniform(100, 900, (9, 2)).tolist()])
    first = web.get(path)
    add_lines(store, [rng.uniform(100, 900, (9, 2)).tolist()])
    assert web.get(path).content != first.content
    with store.engine.connect() as connection:
        later = [road.id for road in roads_in(connection, WORLD)][8:]
    apply(store, Revision([], later, [Change(id, Kind.REMOVED, "test") for id in later]))
    assert web.get(path).headers["etag"] == first.headers["etag"]


def test_changes_are_a_layer_that_takes_the_filters_and_shows_at_any_zoom(web, store):
    add_road(store, (100, 100), (200, 200))
    apply(store, Revision([], [1], [Change(1, Kind.REMOVED, "absent")]))
    added = {"kind": "added", "road": 1, "changeset": 1, "reason": "new"}
    removed = {"kind": "removed", "road": 1, "changeset": 2, "reason": "absent"}
    wanted = {"": [added, removed], "kind=removed": [removed], "until=1": [added], "bbox=5,5,6,6": []}
    for (query, expected), tile in itertools.product(wanted.items(), (TILE, "/tiles/0/0/0.mvt")):
        assert [each["properties"] for each in features(web.get(f"/changes{tile}?{query}"), "changes")] == expected
    assert "painted" in web.get(f"/changes{TILE}?kind=painted").json()["detail"]
