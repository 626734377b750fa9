from concurrent.futures import ThreadPoolExecutor

import mapbox_vector_tile
import mercantile
import numpy as np
import pytest
from ground import roads
from sqlalchemy import text
from test_storage import add_road

from roadstream.optimizer.grid import Bounds

TILE = "/tiles/16/32768/32767.mvt"  # 0 to 611 on both axes


def ids(response):
    assert response.status_code in (200, 204)
    return (
        [f["id"] for f in mapbox_vector_tile.decode(response.content)["roads"]["features"]] if response.content else []
    )


def test_tile_bounds_agree_with_mercantile():
    for z, x, y in [(0, 0, 0), (14, 8400, 5400), (22, 4194303, 17)]:
        assert Bounds.of_tile(z, x, y) == pytest.approx(mercantile.xy_bounds(x, y, z), abs=1e-6)


def test_a_tile_holds_the_roads_with_their_ids_and_properties(web, store):
    assert web.get(TILE).status_code == 204
    add_road(store, (0, 0), (305.75, 152.87))
    response = web.get(TILE)
    assert response.headers["content-type"] == "application/vnd.mapbox-vector-tile"
    (feature,), (road,) = mapbox_vector_tile.decode(response.content)["roads"]["features"], roads(store)
    assert feature["id"] == road["id"]
    assert feature["geometry"]["coordinates"] == [[0, 0], [2048, 1024]]
    assert feature["properties"] == {
        k: v
        for k, v in road["properties"].items()
        if k not in ("control_points", "parents", "length_m", "locked", "source_id")
    }
    plain = web.get(TILE.replace("mvt", "pbf"), headers={"accept-encoding": "gzip;q=0"})
    assert (plain.content, plain.headers.get("content-encoding")) == (response.content, None)


def test_a_commit_drops_only_the_tiles_that_it_touches_buffers_included(web, store):
    add_road(store, (100, 100), (200, 200))
    etag = web.get(TILE).headers["etag"]
    with store.engine.begin() as connection:  # behind the cache's back, to tell a cached tile from a rendered one
        connection.execute(text("UPDATE road_versions SET width_m = 9"))
    add_road(store, (700, 100), (800, 200))
    assert web.get(TILE, headers={"if-none-match": etag}).status_code == 304
    add_road(store, (615, 100), (800, 300))
    assert ids(web.get(TILE, headers={"if-none-match": etag})) == [1, 3]


def test_a_new_epoch_clears_the_cache(web, store):
    add_road(store, (100, 100), (200, 200))
    assert ids(web.get(TILE)) == [1]
    with store.engine.begin() as connection:
        connection.execute(text("DELETE FROM road_versions; UPDATE head SET epoch = gen_random_uuid()"))
    assert ids(web.get(TILE)) == []


def test_two_busy_servers_show_every_commit_at_once(serve, store):
    servers, rng, done = [serve(store.settings), serve(store.settings)], np.random.default_rng(0), []

    def keep_asking(server):
        for _ in range(5000):
            if done:
                return
            server.get(TILE)

    with ThreadPoolExecutor(4) as pool:
        for server in servers * 2:
            pool.submit(keep_asking, server)
        try:
            for count in range(1, 30):
                add_road(store, rng.uniform(0, 250, 2), rng.uniform(300, 600, 2))
                assert [len(ids(server.get(TILE))) for server in servers] == [count, count]
        finally:
            done.append(True)


def test_past_tiles_are_immutable_only_once_their_changeset_exists(web, store):
    add_road(store, (100, 100), (200, 200))
    add_road(store, (300, 100), (400, 200))
    past, future = web.get(f"{TILE}?at=1"), web.get(f"{TILE}?at=3")
    assert (ids(past), ids(web.get(f"{TILE}?at=2000-01-01"))) == ([1], [])
    assert "immutable" in past.headers["cache-control"]
    assert future.headers["cache-control"] == web.get(TILE).headers["cache-control"] == "no-cache"


@pytest.mark.parametrize("path", ["3/8/0.mvt", "3/0/-1.mvt", "99/0/0.mvt", "0/0/0.mvt?at=soon"])
def test_a_bad_tile_request_says_why(web, path):
    response = web.get(f"/tiles/{path}")
    assert response.status_code == 400
    assert path.split(".")[0] in response.text or "soon" in response.text


def test_tilejson_and_the_style_lead_to_the_tiles(web, store):
    add_road(store, (100, 100), (200, 200))
    described = web.get(web.get("/style.json").json()["sources"]["roadstream"]["url"]).json()
    assert described["tilejson"] == "3.0.0"
    assert [layer["id"] for layer in described["vector_layers"]] == ["roads", "proposed"]
    response = web.get(
        described["tiles"][0].format(**mercantile.tile(*described["center"])._asdict()),
        headers={"origin": "http://a.test"},
    )
    assert ids(response) == [1]
    assert response.headers["access-control-allow-origin"] == "*"
