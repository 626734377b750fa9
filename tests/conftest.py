"""Real parts: one embedded PostGIS for the run, with a fresh database for each test."""

import os
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, chdir
from pathlib import Path

import httpx
import psycopg
import pytest
from buckets import bucket, seaweed  # noqa: F401
from psycopg.conninfo import make_conninfo
from typer.testing import CliRunner

from roadstream import migrations
from roadstream.db.connection import engine_for
from roadstream.db.embedded import EmbeddedDatabase
from roadstream.tileserver.cli import app
from roadstream.tileserver.http.server import claim_port, running_server, url_of
from roadstream.tileserver.settings import Settings
from roadstream.tileserver.store import open_store

TOKEN = "test-token"
ROADSTREAM = str(Path(sys.executable).with_name("roadstream"))

for name in [name for name in os.environ if name.startswith("ROADSTREAM_") and name != "ROADSTREAM_TEST_DATA"]:
    del os.environ[name]  # tests must never reach the developer's own map


def pytest_configure(config):
    if "PYTEST_XDIST_WORKER" in os.environ:
        return
    # Whatever the tests and their programs leave lies here, and goes. To keep the tests' own files, give --basetemp.
    scratch = tempfile.TemporaryDirectory(prefix="rs-", ignore_cleanup_errors=True)
    config.add_cleanup(scratch.cleanup)
    os.environ["TMPDIR"] = os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = tempfile.tempdir = scratch.name
    # Idle threads would spin on the cores that other tests need.
    os.environ.update(OMP_WAIT_POLICY="PASSIVE", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("ROADSTREAM_TEST_DATA")):
        pytest.skip("ROADSTREAM_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    database = EmbeddedDatabase(tmp_path_factory.mktemp("cluster"))
    with database.in_use(), psycopg.connect(database.conninfo, autocommit=True) as admin:
        admin.execute("ALTER SYSTEM SET fsync = off")  # no test cuts the power
        admin.execute("SELECT pg_reload_conf()")
        admin.execute("CREATE DATABASE migrated")
        engine = engine_for(make_conninfo(database.conninfo, dbname="migrated"))
        migrations.upgrade(engine)
        engine.dispose()
        yield database.conninfo, admin


@pytest.fixture
def new_store(cluster, tmp_path):
    conninfo, admin = cluster
    with ExitStack() as stack:

        def make(migrated=True):
            name = f"test_{uuid.uuid4().hex}"
            template = "migrated" if migrated else "template1"
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
            stack.callback(admin.execute, f"DROP DATABASE {name} WITH (FORCE)")
            settings = Settings(home=tmp_path / name, database_url=make_conninfo(conninfo, dbname=name), token=TOKEN)
            return stack.enter_context(open_store(settings, migrate=migrated))

        yield make


@pytest.fixture
def store(new_store):
    return new_store()


@pytest.fixture
def serve():
    """Start a real server, and return a client for it."""
    with ExitStack() as stack:

        def start(settings):
            listener = stack.enter_context(claim_port("127.0.0.1", 0))
            client = httpx.Client(base_url=url_of(listener), timeout=60)
            stack.enter_context(running_server(settings, listener))
            return stack.enter_context(client)

        yield start


@pytest.fixture
def web(serve, store):
    return serve(store.settings)


class CommandLine:
    def __init__(self, folder, **settings):
        self.folder = folder
        self.env = os.environ | {f"ROADSTREAM_{name.upper()}": str(value) for name, value in settings.items()}

    def __call__(self, *arguments, code=0):
        command = [ROADSTREAM, *map(str, arguments)]
        result = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=900)
        assert result.returncode == code, result.stderr
        assert "Traceback" not in result.stderr
        return result

    def here(self, *arguments):
        """In this process, which saves a second or more where a command succeeds and starts no worker."""
        with chdir(self.folder):
            result = CliRunner().invoke(app, list(map(str, arguments)), env=self.env, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result

    def start(self, *arguments):
        command = [ROADSTREAM, *map(str, arguments)]
        return subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=subprocess.PIPE, text=True)


@pytest.fixture
def cli(store, tmp_path):
    """The installed command, on the same map as `store`."""
    return CommandLine(tmp_path, home=store.settings.home, database_url=store.conninfo, token=TOKEN)
