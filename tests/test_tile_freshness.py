"""Cached, and never stale."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import mercantile
import numpy as np
import pytest
import shapely
from ground import GRID, Ground, eventually, load, save_geojson
from servers import Reply, serving
from sqlalchemy import text
from test_storage import HERE, add_road, random_edit
from tiling import add_lines, apply, bounds_of, features, ids, metrics, name_of, with_settings

from roadstream.db.embedded import EmbeddedDatabase
from roadstream.db.roads import roads_in
from roadstream.db.tiles import rendering
from roadstream.optimizer.errors import BadInput
from roadstream.tileserver import backups
from roadstream.tileserver.http import tile_cache
from roadstream.tileserver.settings import Settings, load_settings
from roadstream.tileserver.store import open_store

TILE = "/tiles/16/32768/32767.mvt"  # 0 to 611 on both axes
STORED = "/tiles/14/8192/8191.mvt"


def sources(web):
    return {name: count for name, count in metrics(web).items() if count and not name.startswith("roadstream")}


def test_two_busy_servers_show_every_commit_at_once_also_across_restarts_of_the_database(serve, tmp_path):
    with open_store(Settings(home=tmp_path)) as store, ThreadPoolExecutor(4) as pool:
        settings = with_settings(store, database_url=Settings(database_url=store.conninfo).database_url)
        servers, rng, done = [serve(settings), serve(settings)], np.random.default_rng(0), threading.Event()
        paths, elsewhere = [TILE, STORED, f"/tiles/{name_of(1, 1, 9)}.mvt"], f"/tiles/{name_of(9e5, 9e5, 14)}.mvt"
        add_road(store, (9e5, 9e5), (9e5 + 99, 9e5))
        etag = servers[0].get(elsewhere).headers["etag"]

        def keep_asking(server, seed):
            for path in np.random.default_rng(seed).choice(paths, 5000):
                if done.is_set():
                    return
                server.get(path)

        for seed, server in enumerate(servers * 2):
            pool.submit(keep_asking, server, seed)
        try:
            for count in range(1, 21):
                time.sleep(rng.exponential(0.01))
                add_road(store, rng.uniform(0, 250, 2), rng.uniform(300, 600, 2))
                if count in (7, 14):  # between a commit and the first request that must show it
                    (database := EmbeddedDatabase(tmp_path)).stop()
                    database.start()
                assert {len(ids(server.get(path))) for server in servers for path in paths} == {count}
                assert {each.get(elsewhere, headers={"if-none-match": etag}).status_code for each in servers} == {304}
        finally:
            done.set()


@pytest.mark.parametrize(("seed", "recent"), [(0, 1000), (1, 0)])
def test_a_changeset_makes_stale_exactly_the_tiles_that_it_lists(serve, store, monkeypatch, seed, recent):
    monkeypatch.setattr(tile_cache, "RECENT", recent)
    monkeypatch.setattr(rendering, "FEW_ROADS", 2)
    rng = np.random.default_rng(seed)
    web, uncached = serve(store.settings), serve(with_settings(store, tile_cache_mb=0, tile_store_zoom=-1))
    add_lines(store, [rng.uniform(100, 900, (4, 2)).tolist()])
    for _ in range(4):
        with store.engine.connect() as connection:
            revision = random_edit(stored := roads_in(connection, HERE), rng)
        ends = np.array([road.curve[0] for road in revision.roads + stored])[:2]
        # Tiles on the changed road, and beside it at about the reach of a buffer.
        places = [(end + rng.normal(0, 2**24 / 2**zoom, 2), zoom) for end in ends for zoom in range(1, 23)]
        names = {name_of(*xy, zoom) for xy, zoom in places} | {"0/0/0"}
        before = {name: web.get(f"/tiles/{name}.mvt").content for name in names}
        changeset = apply(store, revision)
        listed, renders = set(web.get(f"/changesets/{changeset}/tiles").json()["tiles"]), metrics(web)["rendered"]
        after = {name: web.get(f"/tiles/{name}.mvt").content for name in names}
        assert metrics(web)["rendered"] - renders == len(names & listed) < len(names)
        assert after == {name: uncached.get(f"/tiles/{name}.mvt").content for name in names} != before
        assert before == {name: web.get(f"/tiles/{name}.mvt?at={changeset - 1}").content for name in names}


def test_the_list_has_the_tiles_whose_buffers_a_line_crosses_and_comes_in_pages(web, store):
    line = shapely.LineString(ends := [(-50, 9700), (130, 9850)])  # through the corner of four zoom-12 tiles
    add_road(store, *ends)
    everything, box = web.get("/changesets/1/tiles").json(), line.buffer(700_000).bounds
    assert (everything["complete"], everything["next"]) == (True, None)

    def crossed(zoom, slack):
        reach = line.buffer(2 * 20037508.35 / 2**zoom / 32 + 1).bounds if zoom else box
        near = mercantile.tiles(*mercantile.lnglat(*reach[:2]), *mercantile.lnglat(*reach[2:]), zoom)
        for name in (f"{tile.z}/{tile.x}/{tile.y}" for tile in near):
            bounds = bounds_of(name)
            buffer = (bounds.right - bounds.left) / 4096 * (64 + slack) + 0.051 * slack
            if line.intersects(shapely.box(*bounds).buffer(buffer, join_style="mitre")):
                yield name

    least, most = ({name for zoom in range(23) for name in crossed(zoom, slack)} for slack in (0, 1))
    assert least <= set(everything["tiles"]) <= most

    paged, link = [], "/changesets/1/tiles?limit=17"
    while link:
        page = web.get(link).json()
        paged, link = paged + page["tiles"], page["next"]
    assert paged == everything["tiles"] and len(set(paged)) == len(paged)
    some = web.get("/changesets/1/tiles?minzoom=11&maxzoom=14").json()["tiles"]
    assert some == [name for name in paged if 11 <= int(name.split("/")[0]) <= 14]
    bad = ("2/tiles", "0/tiles", "1/tiles?minzoom=9&maxzoom=8", "1/tiles?after=x", "1/tiles?maxzoom=23")
    assert [web.get(f"/changesets/{path}").status_code for path in bad] == [404, 404, 400, 400, 422]


def test_stored_tiles_serve_other_servers_but_never_stale_nor_with_other_settings(serve, store, tmp_path):
    def refresh(lanes):
        fields = [{"id": 1, "lanes": lanes}]
        load(store, save_geojson(tmp_path / "a.geojson", Ground(0.002, 0.002), GRID[:1], fields), id_field="id")

    def first_request(fields):
        web = serve(with_settings(store, tile_fields=fields))
        return features(web.get(STORED))[0]["properties"].get("lanes"), *sources(web)

    refresh(2)
    assert first_request("lanes") == (2, "rendered")
    add_road(store, (9000, 0), (9100, 0))
    assert [first_request(""), first_request("lanes")] == [(None, "rendered"), (2, "stored")]
    refresh(4)
    assert first_request("lanes") == (4, "rendered")


def test_a_new_epoch_clears_every_cache(web, store):
    add_road(store, (100, 100), (200, 200))
    paths = (TILE, STORED, f"{TILE}?at=1")
    assert [ids(web.get(path)) for path in paths] == [[1]] * 3
    with store.engine.begin() as connection:
        connection.execute(text("DELETE FROM tile_roads; UPDATE head SET epoch = gen_random_uuid()"))
    assert [ids(web.get(path)) for path in paths] == [[]] * 3


def test_simultaneous_requests_share_a_render_that_holds_up_no_cached_tile(web, store):
    add_road(store, (100, 100), (200, 200))
    cached = f"{STORED}?at=1"
    web.get(cached)
    with ThreadPoolExecutor(6) as pool, store.engine.connect() as connection:
        connection.execute(text("LOCK tile_roads"))  # renders wait for it
        replies = [pool.submit(web.get, TILE) for _ in range(6)]
        eventually(lambda: metrics(web)["shared"] == 5, 20)
        assert ids(web.get(cached)) == [1]
    assert [ids(reply.result()) for reply in replies] == [[1]] * 6
    assert sources(web) == {"rendered": 2, "shared": 5, "memory": 1}


def test_memory_keeps_the_most_recently_used_tiles_that_fit():
    rng, memory, used = np.random.default_rng(0), tile_cache.Memory(20_000), {}
    for key in rng.integers(30, size=500).tolist():
        if (tile := memory.get(key)) is None or rng.random() < 0.3:
            memory.put(key, tile := tile_cache.Tile(bytes(int(rng.integers(3000))), b"", 0))
        used.pop(key, None)
        used[key] = len(tile.gzipped) + tile_cache.ENTRY_BYTES
        while sum(used.values()) > 20_000:
            del used[next(iter(used))]
        assert memory.bytes == sum(used.values())
    assert [key for key in range(30) if memory.get(key)] == sorted(used)


def accepting_slowly(_):
    time.sleep(0.1)  # long enough for another server to try the same changeset
    return Reply(204)


def with_webhook(store, webhook):
    hook = Settings(purge_url=f"{webhook.url}/purge?key=hush", purge_token="secret")
    return with_settings(store, purge_url=hook.purge_url, purge_token=hook.purge_token)


def test_the_webhook_gets_each_changeset_once_and_in_order_despite_refusals(serve, store, caplog):
    add_road(store, (0, 0), (9, 9))  # before the webhook's time
    with serving(accepting_slowly) as webhook:
        webhook.fail("/purge", Reply(500), Reply(503))
        web, _ = serve(with_webhook(store, webhook)), serve(with_webhook(store, webhook))
        for x in (100, 200, 300, 400):  # by a writer that knows nothing of it
            add_road(store, (x, 0), (x, 90))
        eventually(lambda: metrics(web)["roadstream_purge_backlog"] == 0, 30)
    expected = [web.get(f"/changesets/{id}/tiles").json() for id in (2, 2, 2, 3, 4, 5)]
    assert [json.loads(request.body) | {"next": None} for request in webhook.requests] == expected
    assert {request.headers["authorization"] for request in webhook.requests} == {"Bearer secret"}
    assert "failed (503)" in caplog.text and "hush" not in caplog.text


def test_after_a_restore_the_webhook_is_told_to_purge_everything(serve, store, tmp_path):
    backups.back_up(store, tmp_path / "backup")
    add_road(store, (0, 0), (9, 9))
    with serving(accepting_slowly) as webhook, backups.opened(tmp_path / "backup") as backup:
        web = serve(with_webhook(store, webhook))
        backups.restore(store, backup, replace=True)
        eventually(lambda: metrics(web)["roadstream_purge_backlog"] == 0, 30)
        add_road(store, (0, 0), (9, 9))
        eventually(lambda: metrics(web)["roadstream_purge_backlog"] == 0, 30)
    posts = [json.loads(request.body) for request in webhook.requests]
    assert [(post["changeset"], post["complete"], "reset" in post) for post in posts] == [
        (0, False, True),
        (1, True, False),
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PURGE_URL", "cdn.example"),
        ("PURGE_TOKEN", "a\nb"),
        ("TILE_CACHE_CONTROL", "a\r\nb"),
        ("TILE_STORE_ZOOM", "23"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"ROADSTREAM_{name}", value)
    with pytest.raises(BadInput, match=f"ROADSTREAM_{name}"):
        load_settings()


def test_several_processes_are_all_fresh_and_their_metrics_add_up(cli, store):
    process = cli.start("serve", "--port", 0, "--workers", 2)
    try:
        url = process.stdout.readline().split()[-1]
        with httpx.Client(base_url=url, timeout=60, headers={"connection": "close"}) as web:

            def answers():
                with suppress(httpx.TransportError):
                    return web.get("/healthz").is_success

            eventually(answers)
            add_road(store, (100, 100), (200, 200))
            asked = []
            # Each process renders the tile once, so this ends when both have answered.
            eventually(lambda: asked.append(ids(web.get(TILE))) or metrics(web)["rendered"] == 2)
            add_road(store, (300, 100), (400, 200))
            assert [ids(web.get(TILE)) for _ in range(10)] == [[1, 2]] * 10
            assert {sum(sources(web).values()) for _ in range(6)} == {len(asked) + 10}
            assert metrics(web)["roadstream_changeset"] == 2
    finally:
        process.terminate()
        process.wait(30)
