"""The installed command, with real workers."""

import csv
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import psutil
import pytest
import shapely
from chaos import miss_heartbeats
from conftest import CommandLine
from ground import (
    DRAWN,
    GRID,
    STREET,
    Ground,
    assert_matches,
    changes,
    eventually,
    head,
    ingest,
    queue,
    roads,
    save_geojson,
)
from PIL import Image

from roadstream.db import jobs
from roadstream.tileserver.http.server import claim_port

GROUND = Ground()


def job_state(store, job):
    with store.engine.connect() as connection:
        return jobs.get(connection, job)


@pytest.fixture
def bad_files(tmp_path):
    folder = tmp_path / "imágenes 1"
    folder.mkdir()
    (folder / "notes.tif").write_text("not a picture")
    whole = GROUND.mask(tmp_path / "whole.tif", [STREET]).read_bytes()
    (folder / "cut.tif").write_bytes(whole[: len(whole) // 2])
    Image.fromarray(np.zeros((64, 64), "uint8")).save(folder / "photo.tif")
    return folder, {"cut.tif": "cut off", "notes.tif": "not an image", "photo.tif": "no georeference"}


def test_each_bad_input_gets_one_message_and_the_map_is_unchanged(cli, store, bad_files):
    folder, causes = bad_files
    for name, cause in (causes | {"missing.tif": "no such file"}).items():
        (message,) = cli("ingest", folder / name, code=1).stderr.splitlines()
        assert name in message
        assert cause in message
    assert changes(store) == []


def test_a_folders_good_files_are_ingested_and_its_bad_ones_listed(cli, store, bad_files):
    folder, causes = bad_files
    GROUND.mask(folder / "GOOD.TIF", GRID)
    result = cli("ingest", folder, "--mask", "--captured", "2025-06-01", "--survey", "june", code=1)
    assert [cause in line for line, cause in zip(result.stderr.splitlines(), causes.values(), strict=True)] == [
        True
    ] * 3
    assert "june: " in result.stdout
    assert_matches(GROUND.lines(roads(store)), GRID)


def test_history_and_export(cli, store, tmp_path):
    first = ingest(store, GROUND.mask(tmp_path / "a.tif", GRID)).changesets[-1]
    ingest(store, GROUND.mask(tmp_path / "b.tif", [*GRID, STREET]))
    assert json.loads(cli.here("history", "--json", "--since", first).stdout)["features"] == changes(store, since=first)
    assert len(cli.here("history").stdout.splitlines()) == len(changes(store)) + 1
    cli.here("export", "then.GeoJSON", "--at", first)
    assert json.loads((tmp_path / "then.GeoJSON").read_text())["features"] == roads(store, at=first)
    assert "extension" in cli("export", "roads.docx", code=1).stderr
    assert "does not exist" in cli("export", "nowhere/roads.geojson", code=1).stderr


def test_a_dry_run_touches_nothing(tmp_path):
    cli = CommandLine(tmp_path, home=tmp_path / "home")
    report = cli("ingest", GROUND.mask(tmp_path / "a.tif", GRID), "--dry-run", "--captured", "2025-06-01").stdout
    assert all(fact in report for fact in ("0.25 km²", "2025-06-01", "Expected time"))
    assert not (tmp_path / "home").exists()


def test_a_worker_outlives_a_bad_job_and_the_death_of_its_computing_process(cli, store, tmp_path):
    queue(store, doomed := GROUND.mask(tmp_path / "gone.tif", [STREET]))
    doomed.unlink()
    assert "Queued job 2" in cli.here("ingest", GROUND.mask(tmp_path / "a.tif", GRID), "--mask", "--no-wait").stdout
    assert job_state(store, 2).status == "queued"
    with cli.start("worker") as worker:
        try:
            computing = eventually(
                lambda: [p for p in psutil.Process(worker.pid).children() if "spawn_main" in str(p.cmdline())]
            )
            computing[0].kill()
            eventually(lambda: job_state(store, 2).finished)
            children = psutil.Process(worker.pid).children()
        finally:
            worker.terminate()
    assert worker.returncode == 0
    assert psutil.wait_procs(children, 10)[1] == []
    assert (job_state(store, 1).status, job_state(store, 2).status) == ("failed", "done")
    assert job_state(store, 1).reason.startswith("gone.tif: cannot be read: No such file or directory; the worker on ")


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_an_interrupted_ingest_is_finished_by_sending_it_again(cli, store, tmp_path, stop):
    path = GROUND.mask(tmp_path / "a.tif", GRID)
    with cli.start("ingest", path, "--mask") as first:
        eventually(lambda: psutil.Process(first.pid).children())
        getattr(first, stop)()
    assert first.returncode != 0
    miss_heartbeats(store)
    cli("ingest", path, "--mask")
    assert job_state(store, 1).status == "done"
    assert_matches(GROUND.lines(roads(store)), GRID)


def test_a_url_is_read_where_it_lies(cli, store, tmp_path):
    body = GROUND.mask(tmp_path / "a.tif", GRID).read_bytes()

    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/a.tif?"):
                return self.send_error(404)
            first, last = map(int, self.headers.get("Range", f"bytes=0-{len(body)}")[6:].split("-"))
            part = body[first : last + 1]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(body)}")
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            return self.wfile.write(part if self.command == "GET" else b"")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base = f"http://127.0.0.1:{server.server_port}"
        result = cli("ingest", f"{base}/a.tif?key=secret", f"{base}/b.tif?key=secret", "--mask", code=1)
        server.shutdown()
    assert "b.tif" in result.stderr
    assert "404" in result.stderr
    assert "secret" not in result.stderr
    assert_matches(GROUND.lines(roads(store)), GRID)


def test_mistakes_in_settings_get_one_line(cli, tmp_path):
    with claim_port("127.0.0.1", 0) as taken:
        taken.listen()
        assert "Address already in use" in cli("up", "--port", taken.getsockname()[1], code=1).stderr
    assert "--captured" in cli("ingest", "a.tif", "--captured", "01/02/2024", code=1).stderr
    for url in (f"postgresql://me:secret@/map?host={tmp_path}", "secret"):
        (line,) = CommandLine(tmp_path, home=tmp_path, database_url=url)("status", code=1).stderr.splitlines()
        assert "ROADSTREAM_DATABASE_URL" in line
        assert "secret" not in line


@pytest.mark.parametrize("workers", [1, 2])
def test_serve_answers_as_soon_as_it_gives_its_address(cli, workers):
    with cli.start("serve", "--port", 0, "--workers", workers) as server:
        try:
            assert httpx.get(f"{server.stdout.readline().split()[-1]}healthz", timeout=60).is_success
        finally:
            server.terminate()
    assert server.returncode == 0


def test_help_and_serving_never_import_torch():
    code = """
import sys
import roadstream.tileserver.cli
roadstream.tileserver.cli.app(["--help"], standalone_mode=False)
assert not {"numpy", "rich", "sqlalchemy"} & set(sys.modules)
import roadstream.tileserver.http.app, roadstream.tileserver.ingest.worker
assert not {"rasterio", "scipy"} & set(sys.modules)
import roadstream.tileserver.demo
assert not {"torch", "numba"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_countys_walk_from_import_to_a_list_of_new_streets(cli, store, tmp_path):
    fields = [{"SEG_ID": 70 + index, "FULLNAME": f"=Rue {index}, É"} for index in range(5)]
    save_geojson(tmp_path / "county.geojson", GROUND, DRAWN, fields)
    assert "5 new" in cli.here("import", "county.geojson", "--dry-run").stdout
    assert roads(store) == []
    cli.here("import", "county.geojson", "--id-field", "seg_id")
    bent = [(300, 250), (300, 320), (350, 320), (350, 400)]
    ingest(store, GROUND.mask(tmp_path / "a.tif", [*GRID, STREET, bent]), captured="2026-04-01")
    assert "proposed roads were left out" in cli.here("export", "roads.gpkg").stdout

    cli.here("export", "new.csv", "--changes")
    with (tmp_path / "new.csv").open(encoding="utf-8-sig") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["joins_id"])
    assert [(row["kind"], row["captured"], row["joins_id"]) for row in rows] == [
        ("added", "2026-04-01", "70; 71"),
        ("added", "2026-04-01", "71; 72"),
    ]
    assert rows[0]["joins_name"] == "'=Rue 0, É; =Rue 1, É"
    assert [float(row["length_m"]) for row in rows] == pytest.approx([158, 200], abs=8)

    area = shapely.geometry.mapping(shapely.box(*GROUND.lonlat(200, 110), *GROUND.lonlat(290, 240)))
    (tmp_path / "area.geojson").write_text(json.dumps(area))
    waiting = len(json.loads(cli.here("review", "list", "--json").stdout)["features"])
    assert "confirmed" in cli.here("review", "confirm", "--within", "area.geojson").stdout
    assert len(cli.here("review", "list").stdout.splitlines()) - 1 == waiting - len(json.loads(rows[0]["roads"]))
    cli.here("review", "reject", *json.loads(rows[1]["roads"]))
    assert "1 streets" in cli.here("export", "new.geojson", "--changes").stdout
    assert "rejected" in cli.here("history", "--summary").stdout
    assert "depend on it" in cli("revert", 1, code=1).stderr
    assert "added" in cli.here("revert", head(store)).stdout
