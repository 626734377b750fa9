"""The embedded database's life. As root, pytest's folders have mode 0700, which PostgreSQL's user cannot enter."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest
from conftest import CommandLine
from ground import GRID, Ground, eventually
from psycopg.conninfo import conninfo_to_dict

from roadstream.db.embedded import EmbeddedDatabase
from roadstream.optimizer.errors import RoadstreamError


@pytest.fixture
def home(tmp_path):
    return tmp_path / ("a long, long name with an é " * 5 + "in it")


def test_commands_that_start_together_share_one_server_and_the_last_stops_it(home, tmp_path):
    cli = CommandLine(tmp_path, home=home)
    with ThreadPoolExecutor(3) as pool:
        assert len({result.stdout for result in pool.map(cli, ["token"] * 3)}) == 1
    assert not (home / "postgres/postmaster.pid").exists()
    assert "not running" in cli.here("db", "stop").stdout

    database = EmbeddedDatabase(home.rename(tmp_path / "moved"))
    with database.in_use(), psycopg.connect(database.conninfo) as connection:
        assert connection.execute("SHOW listen_addresses").fetchone() == ("",)
        assert "Roads: 0" in CommandLine(tmp_path, home=database.home).here("status").stdout
        assert connection.execute("SELECT count(*) FROM tokens").fetchone() == (1,)


def test_up_restarts_a_database_that_dies_and_goes_on_working(home, tmp_path):
    cli = CommandLine(tmp_path, home=home)
    with cli.start("up", "--port", 0) as up:
        try:
            announced = up.stdout.readline()
            assert "token" not in announced  # this is no terminal
            web = httpx.Client(base_url=announced.split()[-1], timeout=60)
            assert web.get("/tiles/0/0/0.mvt").status_code == 204
            server = psutil.Process(int((home / "postgres/postmaster.pid").read_text().split()[0]))
            for process in [server, *server.children()]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            eventually(lambda: web.get("/healthz").is_success)
            assert "has stopped" in cli("db", "stop").stdout
            eventually(lambda: web.get("/healthz").is_success)
            auth = {"authorization": f"Bearer {cli.here('token').stdout.strip()}"}
            body = Ground().mask(tmp_path / "a.tif", GRID).read_bytes()
            job = web.post("/imagery?mask=true", content=body, headers=auth).json()["job"]
            eventually(lambda: web.get(f"/jobs/{job}").json()["status"] == "done")
            assert web.get("/tiles/10/526/338.mvt").status_code == 200
        finally:
            up.send_signal(signal.SIGINT)
    assert up.returncode == 0
    assert not (home / "postgres/postmaster.pid").exists()


def test_a_server_that_died_leaves_no_socket_folder(tmp_path):
    database = EmbeddedDatabase(tmp_path)
    database.data.mkdir()  # no cluster, so it dies at its start
    with pytest.raises(RoadstreamError, match="pg_ctl failed"), database.in_use():
        pass
    assert not Path(conninfo_to_dict(database.conninfo)["host"]).exists()


def test_a_socket_folder_that_others_can_enter_is_refused(tmp_path):
    database = EmbeddedDatabase(tmp_path)
    folder = Path(conninfo_to_dict(database.conninfo)["host"])
    folder.mkdir()
    try:
        folder.chmod(0o777)
        with pytest.raises(RoadstreamError, match="not a private folder"):
            database.start()
    finally:
        folder.rmdir()
