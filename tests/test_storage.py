"""Commits, versions and the schema."""

import itertools
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import numpy as np
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from ground import changes, roads
from sqlalchemy import text

from roadstream import migrations
from roadstream.db import row_locks
from roadstream.db.commit import Header, Proposal, commit
from roadstream.db.filters import Filters
from roadstream.db.history import change_features
from roadstream.db.roads import roads_in
from roadstream.db.schema import metadata
from roadstream.optimizer import bezier
from roadstream.optimizer.errors import RoadstreamError
from roadstream.optimizer.grid import Bounds
from roadstream.optimizer.revision import Change, Kind, Revision, Road

HERE = Bounds(0, 0, 1000, 1000)


def addition(start, end):
    road = Road(-1, -1, -2, bezier.straight(np.array(start, float), np.array(end, float)), 7, 0.9)
    return Revision([road], [], [Change(-1, Kind.ADDED, "new")])


def add_road(store, start, end):
    return commit(store.engine, lambda _: Proposal(Header("test"), addition(start, end), Bounds(*start, *start)))


def random_edit(stored, rng):
    if not stored or rng.random() < 0.3:
        return addition(*rng.uniform(100, 900, (2, 2)))
    road, choice = stored[rng.integers(len(stored))], rng.random()
    if choice < 0.25:
        return Revision([], [road.id], [Change(road.id, Kind.REMOVED, "test")])
    if choice < 0.6:
        bent = road.curve + np.array([[0], [1], [1], [0]]) * rng.uniform(-9, 9, 2)
        return Revision([replace(road, curve=bent)], [], [Change(road.id, Kind.RESHAPED, "test")])
    head, tail = bezier.section(road.curve, 0, 0.4), bezier.section(road.curve, 0.4, 1)
    head[0], tail[0], tail[3] = road.curve[0], head[3], road.curve[3]
    parts = [replace(road, id=-1, to_node=-1, curve=head), replace(road, id=-2, from_node=-1, curve=tail)]
    return Revision(parts, [road.id], [Change(road.id, Kind.SPLIT, "test", parts=(-1, -2))])


def assert_every_edge_has_its_nodes(store, at):
    with store.engine.connect() as connection:
        standing = "since <= :at AND coalesce(until > :at, true)"
        nodes = connection.execute(text(f"SELECT id, geom::text FROM node_versions WHERE {standing}"), {"at": at})
        ends = f"""
            SELECT from_node, ST_StartPoint(geom)::text FROM road_versions WHERE {standing}
            UNION SELECT to_node, ST_EndPoint(geom)::text FROM road_versions WHERE {standing}
        """
        assert sorted(nodes) == sorted(connection.execute(text(ends), {"at": at}))


def test_racing_writers_leave_a_gapless_history_that_replays_to_every_map(store):
    def write(seed):
        rng = np.random.default_rng(seed)
        return [
            commit(store.engine, lambda c: Proposal(Header("test"), random_edit(roads_in(c, HERE), rng), HERE))
            for _ in range(12)
        ]

    followed = [0]
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, seed) for seed in range(4)]
        while True:
            finished = all(writer.done() for writer in writers)
            with store.engine.connect() as connection:
                followed += [id for id, _ in change_features(connection, Filters(), after=followed[-1])]
            if finished:
                break
    assert sorted(itertools.chain(*(writer.result() for writer in writers))) == list(range(1, 49))
    assert followed[1:] == [change["id"] for change in changes(store)]

    alive = set()
    for change in changes(store):
        facts = change["properties"]
        assert (facts["road"] in alive) == (facts["kind"] != "added")
        alive = alive - {facts["road"]} | (
            {facts["road"]} if facts["kind"] in ("added", "reshaped") else {*facts["parts"]}
        )
        then = {road["id"]: road["geometry"] for road in roads(store, at=facts["changeset"])}
        assert set(then) == alive
        assert then.get(facts["road"], change["geometry"]) == change["geometry"]
        assert_every_edge_has_its_nodes(store, facts["changeset"])


@pytest.mark.parametrize(("rival_at", "attempts"), [((500, 500), 3), ((5000, 5000), 1)])
def test_a_writer_computes_again_only_if_its_area_changed(store, rival_at, attempts):
    calls = []

    def propose(_):
        calls.append(None)
        if len(calls) < 3:
            add_road(store, rival_at, np.add(rival_at, 50))
        return Proposal(Header("test"), addition((0, 0), (9, 9)), HERE)

    assert commit(store.engine, propose) == len(roads(store))
    assert len(calls) == attempts


@pytest.mark.parametrize("within_a_copy", [False, True])
def test_a_writer_that_froze_under_the_lock_holds_up_no_other_for_ever(store, monkeypatch, within_a_copy):
    monkeypatch.setattr(row_locks, "LOOK_EVERY_MS", 20)
    with ThreadPoolExecutor(1) as pool, closing(psycopg.connect(store.conninfo)) as frozen:
        frozen.execute("SELECT FROM head FOR UPDATE")
        if within_a_copy:
            frozen.pgconn.exec_(b"COPY street_lengths FROM STDIN")
        waiting = pool.submit(add_road, store, (0, 0), (9, 9))
        assert not wait([waiting], 0.3).done  # so far it may only be slow
        monkeypatch.setattr(row_locks, "FROZEN", timedelta(0))
        assert waiting.result(60) == 1


def test_a_failure_inside_a_commit_leaves_no_trace(store):
    with pytest.raises(ZeroDivisionError):
        commit(
            store.engine, lambda _: Proposal(Header("test"), addition((0, 0), (9, 9)), HERE, save_also=lambda *_: 1 / 0)
        )
    assert (roads(store), changes(store)) == ([], [])
    assert add_road(store, (0, 0), (9, 9)) == 1


def test_the_migrations_make_the_declared_tables(store):
    def ours(name, kind, _):
        return kind != "table" or name in metadata.tables

    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts={"include_name": ours}), metadata) == []


def test_a_database_from_a_newer_release_is_refused(store):
    with store.engine.begin() as connection:
        connection.execute(text("UPDATE roadstream_version SET version_num = '9999'"))
    with pytest.raises(RoadstreamError, match="newer Roadstream"):
        migrations.upgrade(store.engine)
