"""Server-sent events."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import shapely
from ground import DRAWN, Ground, eventually, load, save_geojson

from roadstream.db.embedded import EmbeddedDatabase
from roadstream.db.filters import Filters
from roadstream.optimizer.network.review import Verdict
from roadstream.tileserver.http import feed
from roadstream.tileserver.http.server import claim_port, running_server, url_of
from roadstream.tileserver.reviewing import review_roads
from roadstream.tileserver.settings import Settings
from roadstream.tileserver.store import open_store

GROUND = Ground()


@pytest.fixture
def county(tmp_path):
    return save_geojson(tmp_path / "a.geojson", GROUND, DRAWN)


def write(store, count, road=1):
    for verdict in itertools.islice(itertools.cycle([Verdict.LOCK, Verdict.UNLOCK]), count):
        review_roads(store, verdict, [road], Filters())


@contextmanager
def listening(web, path="/events", **options):
    """Yields the events as a browser would fire them."""

    def parse(lines):
        fields = {}
        for line in lines:
            if line:
                fields.update([line.split(": ", 1)])
                continue
            if "data" in fields:
                yield fields | {"id": int(fields["id"]), "data": json.loads(fields["data"])}
            fields = {}

    with web.stream("GET", path, **options) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        yield parse(response.iter_lines())


def ids(events, count):
    return [event["id"] for event in itertools.islice(events, count)]


def test_each_changeset_comes_with_its_bounds(web, store, county):
    with listening(web) as events:
        load(store, county)
        event = next(events)
    assert event == {"id": 1, "data": web.get("/changesets/1").json()}
    assert shapely.box(*event["data"]["bbox"]).contains(shapely.Point(GROUND.lonlat(250, 250)))
    with web.stream("GET", "/events") as response:  # a browser that is cut off now resumes from here
        assert next(response.iter_lines()) == "id: 1"


def test_none_is_missed_or_repeated_among_writers_and_reconnections(web, store, county, monkeypatch):
    monkeypatch.setattr(feed, "BATCH", 3)
    load(store, county)
    got = [0]
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, store, 8, road) for road in (1, 2, 3)]
        for _ in range(5):
            with listening(web, "/events?after=0", headers={"last-event-id": str(got[-1])}) as events:
                got += ids(events, 5)
    assert [writer.result() for writer in writers] == [None] * 3
    assert got == list(range(26))
    with listening(web, "/events?after=10") as events:
        assert ids(events, 15) == got[11:]
    assert web.get("/events", headers={"last-event-id": "soon"}).status_code == 422


def test_a_replaced_history_is_announced(web, store, county):
    load(store, county)
    with listening(web, "/events?after=9") as events:
        assert next(events) == {"id": 1, "event": "reset", "data": {"id": 1}}
        with store.engine.begin() as connection:
            connection.exec_driver_sql("UPDATE head SET epoch = gen_random_uuid()")
        write(store, 1)
        assert next(events)["event"] == "reset"


def test_clients_share_the_database_connections(web, store, county):
    with ExitStack() as stack:
        clients = [stack.enter_context(listening(web)) for _ in range(60)]
        load(store, county)
        assert [next(events)["id"] for events in clients] == [1] * 60
        with store.engine.connect() as connection:
            count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            assert connection.exec_driver_sql(count).scalar() < 20


def test_a_stream_outlives_a_restart_of_the_database(county, tmp_path):
    with (
        open_store(Settings(home=tmp_path / "map")) as store,
        claim_port("127.0.0.1", 0) as listener,
        running_server(store.settings, listener),
        httpx.Client(base_url=url_of(listener), timeout=60) as web,
        listening(web) as events,
    ):
        load(store, county)
        assert ids(events, 1) == [1]
        assert EmbeddedDatabase(store.settings.home).stop()
        eventually(lambda: web.get("/healthz").is_success)
        write(store, 2)
        assert ids(events, 2) == [2, 3]


def test_a_stopping_server_ends_its_streams(store):
    with ExitStack() as stack, claim_port("127.0.0.1", 0) as listener:
        web = stack.enter_context(httpx.Client(base_url=url_of(listener), timeout=60))
        with running_server(store.settings, listener):
            events = stack.enter_context(listening(web))
        assert list(events) == []  # a stream that is cut off raises


def test_a_signal_ends_them_too(cli):
    with cli.start("serve", "--port", 0) as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().split()[-1], timeout=60) as web:
                eventually(lambda: answers(web))
                with listening(web) as events:
                    server.terminate()
                    assert list(events) == []
        finally:
            server.terminate()


def answers(web):
    try:
        return web.get("/healthz").is_success
    except httpx.ConnectError:
        return False
