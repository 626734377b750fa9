"""The Compose file, as Compose reads it. No engine runs: its commands run natively, on a PostGIS with a password."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import psycopg
from chaos import Site
from conftest import TOKEN
from ground import GRID, Ground, assert_matches, eventually, roads
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from roadstream.db.connection import engine_for
from roadstream.db.embedded import EmbeddedDatabase
from roadstream.db.programs import conda_programs
from roadstream.tileserver.settings import Settings
from roadstream.tileserver.store import Store

PASSWORD, GROUND = "p@ss/word:1", Ground()


def compose(folder, **env):
    shutil.copy(Path(__file__).parents[1] / "docker/compose.yaml", folder)  # away from the developer's own .env
    command = [conda_programs(["docker-compose"]) / "docker-compose", "--profile=cuda", "config", "--format=json"]
    return subprocess.run(command, cwd=folder, env={"PATH": os.defpath} | env, capture_output=True, text=True)


def test_it_has_no_default_password_and_publishes_only_the_server_on_loopback(tmp_path):
    assert "put a password" in compose(tmp_path).stderr
    services = json.loads(compose(tmp_path, POSTGRES_PASSWORD=PASSWORD).stdout)["services"]
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert published == [("server", "127.0.0.1")]
    stages = (Path(__file__).parents[1] / "docker/Dockerfile").read_text().split("\nFROM ")
    for target in {service["build"]["target"] for service in services.values() if "build" in service}:
        (stage,) = (stage for stage in stages if stage.startswith(f"base AS {target}\n"))
        assert "\nUSER 1000\n" in stage


def test_its_commands_map_an_upload_log_no_secret_and_stop_cleanly(tmp_path):
    services = json.loads(compose(tmp_path, POSTGRES_PASSWORD=PASSWORD).stdout)["services"]
    made, given = services["postgis"]["environment"], services["server"]["environment"]
    database = EmbeddedDatabase(tmp_path)
    with database.in_use(), psycopg.connect(database.conninfo, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {made['POSTGRES_DB']}")
        admin.execute(f"ALTER ROLE {made['POSTGRES_USER']} PASSWORD '{made['POSTGRES_PASSWORD']}'")
        (database.data / "pg_hba.conf").write_text("local postgres all trust\nlocal all all scram-sha-256\n")
        admin.execute("SELECT pg_reload_conf()")
        url = make_conninfo(given["ROADSTREAM_DATABASE_URL"], host=conninfo_to_dict(database.conninfo)["host"])
        engine = engine_for(make_conninfo(url, password=PASSWORD))
        store = Store(Settings(home=tmp_path / "home", database_url=url), url, engine)
        with Site(tmp_path, store, log_level="debug") as site:
            site.cli.env["PGPASSWORD"] = given["PGPASSWORD"]
            site.serve(*services["server"]["command"], "--host", "127.0.0.1")
            site.start(*services["worker"]["command"])
            body = GROUND.mask(tmp_path / "a.tif", GRID).read_bytes()
            job = site.until_accepted("POST", f"/imagery?mask=true&token={TOKEN}", content=body)["job"]
            eventually(lambda: site.web.get(f"/jobs/{job}").json()["status"] == "done")
            assert_matches(GROUND.lines(roads(store)), GRID)
            _, _, flag, probe = services["server"]["healthcheck"]["test"]
            subprocess.run([sys.executable, flag, probe.replace(":8000", f":{site.port}")], check=True)

            database.stop()  # so that the logs hold errors too
            assert site.web.get("/healthz").status_code == 503
            eventually(lambda: "reconnecting" in site.log.read_text())
            database.start()
            site.until_accepted("GET", "/healthz")
            children = [
                child for process in site.started for child in psutil.Process(process.pid).children(recursive=True)
            ]
        engine.dispose()
    assert [process.returncode for process in site.started] == [0, 0]
    assert psutil.wait_procs(children, 10)[1] == []
    log = site.log.read_text()
    events = [json.loads(line) for line in log.splitlines()]
    assert {(event["event"], event["job"]) for event in events if "job" in event} == {
        ("upload accepted", job),
        ("cell done", job),
    }
    assert TOKEN not in log
    assert PASSWORD not in log + (database.data / "server.log").read_text()
