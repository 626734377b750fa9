"""Backup, restore, check and migrate."""

import json
import stat
import zipfile

import httpx
import psycopg
import pytest
from conftest import TOKEN, CommandLine
from ground import DRAWN, GRID, STREET, Ground, changes, having, head, ingest, load, roads, run, save_geojson
from released import as_released
from sqlalchemy import text
from test_storage import add_road
from tiling import ids

from roadstream import migrations
from roadstream.db import checks, dumps, queue
from roadstream.db.connection import snapshot
from roadstream.db.tokens import Role
from roadstream.optimizer.errors import BadInput, Refused
from roadstream.tileserver import access, backups
from roadstream.tileserver.http.server import claim_port, running_server, url_of
from roadstream.tileserver.reverting import revert_survey
from roadstream.tileserver.settings import Settings
from roadstream.tileserver.status import faults_of
from roadstream.tileserver.store import open_store

GROUND, AUTH = Ground(), {"authorization": f"Bearer {TOKEN}"}


def upload(web, path, query=""):
    return web.post(f"/imagery?mask=true&{query}", content=path.read_bytes(), headers=AUTH).json()["job"]


@pytest.fixture
def used(store, web, tmp_path):
    """An import, an upload, a verdict, a reverted survey, and an upload that still waits."""
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN))
    run(store, upload(web, GROUND.mask(tmp_path / "a.tif", [*GRID, STREET]), "captured=2024-05-01"))
    web.post(f"/roads/{having(roads(store), status='proposed')[0]['id']}/confirm", headers=AUTH).raise_for_status()
    ingest(store, GROUND.mask(tmp_path / "b.tif", [*GRID, STREET, [(300, 400), (300, 490)]]), survey="mistake")
    revert_survey(store, "mistake")
    upload(web, GROUND.mask(tmp_path / "c.tif", [*GRID, STREET, [(180, 250), (180, 400)]]), "captured=2025-05-01")
    return store


def contents(store):
    """Every row of the map, and every upload."""
    with snapshot(store.engine) as connection:
        rows = {
            name: sorted(connection.scalars(text(f"SELECT CAST(every_column AS text) FROM {name} AS every_column")))
            for name in dumps.tables(connection).keys() - {"head"}
        }
    return rows, head(store), {path.name: path.read_bytes() for path in store.settings.imagery.glob("*")}


def restore(store, path, **options):
    with backups.opened(path) as backup:
        backups.restore(store, backup, **options)


def test_a_backup_restores_into_an_empty_home_whose_work_goes_on(cli, used, tmp_path):
    access.issue(used, "ann", Role.REVIEW)
    assert "with 2 uploads" in cli.here("db", "backup", "map.backup").stdout
    assert stat.S_IMODE((tmp_path / "map.backup").stat().st_mode) == 0o600
    with open_store(Settings(home=tmp_path / "new"), migrate=False) as new:
        cli_there = CommandLine(tmp_path, home=tmp_path / "new")
        cli_there("db", "restore", "map.backup")
        assert contents(new) == contents(used)
        assert "sound" in cli_there.here("db", "check").stdout
        with pytest.raises(Refused, match="--replace"):
            restore(new, tmp_path / "map.backup")
        status = json.loads(cli_there.here("status", "--json").stdout)
        assert (status["roads"], status["cells_waiting"], status["uploads"]) == (len(roads(used)), 1, 2)

        for each in (used, new):
            assert run(each, 3).changesets == [6]
        assert roads(new) == roads(used)
        assert [change["id"] for change in changes(new)] == [change["id"] for change in changes(used)]


def test_a_backup_of_the_released_revision_is_migrated_as_it_is_restored(used, new_store, tmp_path):
    with as_released(used) as settings, open_store(settings, migrate=False) as old:
        assert backups.back_up(old, tmp_path / "old.backup").revision == "0002"
        said = CommandLine(tmp_path, home=settings.home, database_url=old.conninfo).here("db", "migrate").stdout
        assert f"{migrations.revisions()[-1]}, from 0002" in said
        assert faults_of(old) == []
        with pytest.raises(Refused, match="new home"):
            restore(old, tmp_path / "old.backup", replace=True)
        restore(new := new_store(migrated=False), tmp_path / "old.backup")
        assert contents(new) == contents(old)
        assert roads(new) == roads(used)
        assert faults_of(new) == []


def test_the_released_token_file_and_imagery_folder_still_serve(used):
    (used.settings.home / "token").write_text("made-by-the-release\n")
    with as_released(used) as settings:
        with psycopg.connect(settings.database_url.get_secret_value()) as connection:
            connection.execute("INSERT INTO tokens VALUES ('another:/home', encode(sha256('of-another-home'), 'hex'))")
        with open_store(settings := settings.model_copy(update={"token": None})) as store:
            assert access.write_token(store) == "made-by-the-release"
            with claim_port("127.0.0.1", 0) as listener, running_server(settings, listener):
                for token in ("made-by-the-release", "of-another-home"):
                    headers = {"authorization": f"Bearer {token}"}
                    assert httpx.post(f"{url_of(listener)}roads/1/lock", headers=headers).is_success
            assert run(store, 3).changesets


def test_a_restore_reaches_every_servers_tiles_and_brings_back_no_revoked_token(new_store, store, serve, tmp_path):
    other = new_store()
    add_road(other, (9e5, 9e5), (9e5 + 99, 9e5))  # changeset 1 too, but elsewhere
    backups.back_up(other, tmp_path / "other")
    add_road(store, (10, 10), (200, 200))
    token = access.issue(store, "ann", Role.READ)
    backups.back_up(store, tmp_path / "own")
    access.revoke(store, "ann")
    servers = [serve(store.settings), serve(store.settings)]
    paths = [f"/tiles/{tile}.mvt{query}" for tile in ("14/8192/8191", "16/32768/32767") for query in ("", "?at=1")]
    for backup, expected in ((None, 1), ("other", 0), ("own", 1)):
        if backup:
            restore(store, tmp_path / backup, replace=True)
        assert {len(ids(server.get(path))) for server in servers for path in paths * 2} == {expected}
    assert not servers[0].get("/imagery/access", headers={"authorization": f"Bearer {token}"}).json()["token"]
    assert add_road(store, (20, 10), (300, 200)) == 2


def test_a_damaged_backup_is_refused_and_changes_nothing(used, new_store, tmp_path):
    backups.back_up(used, path := tmp_path / "map.backup")
    whole, target = path.read_bytes(), new_store()
    add_road(target, (10, 10), (200, 200))
    before = contents(target)[:2]
    with zipfile.ZipFile(path) as file:
        members = [file.getinfo("tables/road_versions"), file.getinfo("tables/evidence"), file.filelist[-2]]
    places = [member.header_offset + 100 + member.compress_size // 2 for member in members]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places[::-1]]
    for damaged in (b"", whole[:-200], *flipped):
        path.write_bytes(damaged)
        with pytest.raises(BadInput, match="damaged"):
            restore(target, path, replace=True)
        assert contents(target)[:2] == before


DAMAGE = {
    "changesets are missing": "DELETE FROM changesets WHERE id = 2",
    "changesets do not have": "DELETE FROM changes WHERE id = 1",
    "roads have versions": "UPDATE road_versions SET until = 99 WHERE until IS NOT NULL",
    "nodes have versions": "INSERT INTO node_versions SELECT id, 3, 4, geom FROM node_versions WHERE id = 1",
    "roads are in a change": "UPDATE changes SET road = 999 WHERE id = 1",
    "no change brought": "DELETE FROM changes WHERE kind = 'added'",
    "do not end at": "UPDATE node_versions SET geom = ST_Translate(geom, 1, 0) WHERE id = 1",
    "nodes have no road": "INSERT INTO node_versions SELECT 999, 1, NULL, geom FROM node_versions LIMIT 1",
    "twice": "UPDATE road_versions SET origin = 'imagery', curve = (SELECT curve FROM road_versions LIMIT 1)",
    "lost their feature": "DELETE FROM features WHERE id = 1",
    "tiles are drawn from": "DELETE FROM tile_roads WHERE id = 1",
    "more changesets than": "UPDATE changesets SET job = 1",
    "no evidence": "DELETE FROM evidence",
    "not in the queue": f"DELETE FROM procrastinate_jobs WHERE task_name = '{queue.TASK}'",
    "cannot be decoded": "UPDATE evidence SET data = substring(data for 99)",
}


def test_check_finds_each_kind_of_damage(cli, used):
    assert faults_of(used) == []
    for fault, damage in DAMAGE.items():
        with used.engine.connect() as connection:  # and rolled back
            connection.exec_driver_sql(damage)
            assert fault in str(list(checks.faults(connection)))
    for path in used.settings.imagery.iterdir():
        path.unlink()
    assert "1 uploads that waiting jobs need" in cli("db", "check", code=1).stderr


def test_nothing_is_backed_up_from_a_database_without_a_map(store, tmp_path):
    with psycopg.connect(store.conninfo, autocommit=True) as connection:
        connection.execute("DROP TABLE roadstream_version")
    with pytest.raises(Refused, match="no map here"):
        backups.back_up(store, tmp_path / "map.backup")
    assert not (tmp_path / "map.backup").exists()
