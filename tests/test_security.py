"""Tokens and roles, private reads, limits, and input that tries to be more than data."""

import csv
import json
import os
import random
import re
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import osmium
import pyarrow.parquet
import pyogrio
import pytest
import rasterio
from conftest import TOKEN, CommandLine
from ground import DRAWN, GRID, STREET, Ground, exported, having, head, ingest, load, roads, run, save_geojson
from test_storage import add_road
from tiling import features, ids, metrics, with_settings

from roadstream.db.tokens import Role
from roadstream.optimizer.errors import Refused
from roadstream.tileserver import access, logs
from roadstream.tileserver.status import faults_of

GROUND, TILE = Ground(), "/tiles/16/32768/32767.mvt"


def bearer(token):
    return {"authorization": f"Bearer {token}"}


@pytest.fixture
def keys(store):
    """A header for each role."""
    return {role.value: bearer(access.issue(store, f"{role} key", role)) for role in Role}


def operations(web):
    """Each route in the API's description, with a value for each part of its path."""
    values = {"verdict": "lock", "name": "roads"}
    for template, methods in web.get("/openapi.json").json()["paths"].items():
        path = re.sub(r"{(\w+)}", lambda part: values.get(part[1], "1"), template)
        yield from ((method.upper(), path) for method in methods)


def test_no_write_works_without_a_token_from_any_origin(web, store, keys):
    add_road(store, (10, 10), (200, 200))
    writes = [(method, path) for method, path in operations(web) if method != "GET" and path != "/changes/search"]
    assert len(writes) >= 7
    origins = [{"origin": origin} for origin in (str(web.base_url), "https://elsewhere.example", "null")]
    others = [{"cookie": f"token={TOKEN}"}, {"authorization": f"Basic {TOKEN}"}, {"authorization": "Bearer"}]
    for method, path in writes:
        for headers in (*origins, *others, {"x-forwarded-for": "127.0.0.1"}, bearer(TOKEN[:-1])):
            assert web.request(method, path, params={"token": TOKEN}, headers=headers).status_code == 401
        assert web.request(method, path, headers=keys["read"]).status_code == 403
    assert head(store) == 1


def test_each_role_does_its_part_and_is_named_in_the_history(web, store, keys, tmp_path):
    body = GROUND.mask(tmp_path / "a.tif", GRID).read_bytes()
    refused = web.post("/imagery?mask=true", content=body, headers=keys["review"])
    assert (refused.status_code, "needs a write token" in refused.text) == (403, True)
    run(store, web.post("/imagery?mask=true&survey=s", content=body, headers=keys["write"]).json()["job"])
    assert web.get("/changes/1/evidence", headers=keys["read"]).is_success
    assert web.post("/roads/1/lock", headers=keys["review"]).json()["changeset"] == 2
    assert web.post("/changesets/2/revert", headers=keys["review"]).json()["changeset"] == 3
    for path in ("/changesets/1/revert", "/surveys/s/revert", "/jobs/1/retry"):
        assert web.post(path, headers=keys["review"]).status_code == 403
    web.post("/roads/2/lock", headers=bearer(TOKEN)).raise_for_status()
    authors = ["write key", "review key", "review key", "owner"]
    assert [changeset["author"] for changeset in web.get("/changesets").json()["changesets"]] == authors
    assert web.get("/changes").json()["features"][-1]["properties"]["author"] == "owner"


def test_tokens_are_stored_hashed_and_revoked_at_once(serve, store, tmp_path):
    cli = CommandLine(tmp_path, home=store.settings.home, database_url=store.conninfo)
    at_home = replace(store, settings=with_settings(store, token=None))
    web = serve(at_home.settings)

    def role_of(token):
        return web.get("/imagery/access", headers=bearer(token)).json()["role"]

    owners = (store.settings.home / "token").read_text().strip()
    anns = cli.here("token", "add", "ann's", "--role", "review").stdout.strip()
    assert (role_of(owners), role_of(anns)) == ("write", "review")
    assert re.search(r"review .* ann's", cli.here("token", "list").stdout)
    with store.engine.connect() as connection:
        assert anns not in str(connection.exec_driver_sql("SELECT * FROM named_tokens").all())
    with pytest.raises(Refused, match="already"):
        access.issue(store, "ann's", Role.WRITE)
    cli.here("token", "revoke", "ann's")
    access.revoke(at_home, "owner")
    assert (role_of(owners), role_of(anns)) == (None, None)
    assert (role_of(cli.here("token").stdout.strip()), role_of(owners)) == ("write", None)


def test_private_reads_close_every_route_and_every_cache(serve, store, keys):
    add_road(store, (10, 10), (200, 200))
    web = serve(with_settings(store, private_reads=True, tile_cache_control="public, max-age=60", root_path="/maps"))
    tiles = [TILE, TILE, f"{TILE}?at=1", f"/maps{TILE}", "/collections/roads/tiles/WebMercatorQuad/16/32767/32768?at=1"]
    for path in tiles:  # the second is answered from memory, before ASGI
        tile = web.get(path, headers=keys["read"])
        assert (ids(tile), tile.headers["cache-control"]) == ([1], "private, no-cache")
    answered = set()
    for method, path in [*operations(web), *(("GET", path) for path in tiles), ("HEAD", TILE), ("GET", "/metrics")]:
        for headers in ({}, bearer("wrong"), {"if-none-match": "*"}):
            if (response := web.request(method, path, headers=headers)).status_code != 401:
                answered.add(path)
            assert response.headers["cache-control"] == "private, no-cache"
    assert answered == {"/", "/healthz", "/imagery/access"}
    assert web.get("/healthz").json() == {"status": "ok"}
    assert web.get("/viewer/%2e%2e/roads").status_code == 404
    assert web.get("/docs").is_success

    asking = {"origin": "https://elsewhere.example", "access-control-request-method": "GET"}
    allowed = web.options(TILE, headers=asking | {"access-control-request-headers": "authorization"})
    assert allowed.headers["access-control-allow-headers"] == "authorization"
    assert web.get("/roads").headers["access-control-allow-origin"] == "*"

    with web.stream("GET", "/events", headers=keys["read"]) as events:
        access.revoke(store, "read key")
        assert web.get(TILE, headers=keys["read"]).status_code == 401
        add_road(store, (20, 10), (300, 200))
        assert b"data" not in events.read()


def test_a_refused_body_is_not_read_to_its_end(web):
    with socket.create_connection((web.base_url.host, web.base_url.port)) as connection:
        head = f"POST /imagery HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {10**15}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")
        with pytest.raises(ConnectionError):
            while True:
                connection.sendall(bytes(1 << 16))


def test_a_full_queue_refuses_uploads_until_it_has_room(serve, store, tmp_path):
    web = serve(with_settings(store, max_queued_cells=1))

    def send(lines):
        body = GROUND.mask(tmp_path / "a.tif", lines).read_bytes()
        return web.post("/imagery?mask=true", content=body, headers=bearer(TOKEN))

    job, refused = send(GRID).json()["job"], send([STREET])
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "60")
    assert "ROADSTREAM_MAX_QUEUED_CELLS" in refused.text
    assert len(list(store.settings.imagery.iterdir())) == metrics(web)["roadstream_cells_waiting"] == 1
    run(store, job)
    assert send([STREET]).status_code == 202


def test_a_search_area_has_limits(web):
    zigzag = [[-180 + 360 * (step % 2), step / 10] for step in range(200)]
    refused = web.post("/changes/search", json={"type": "Polygon", "coordinates": [[*zigzag, zigzag[0]]]})
    assert (refused.status_code, "degrees" in refused.text) == (413, True)
    assert web.post("/changes/search", json={"padding": " " * (17 << 20)}).status_code == 413


def test_damaged_bodies_get_no_server_error(web, tmp_path):
    rings = ["[]", "[[0,0]]", "[[0,0],[1,1],[0,0]]", "[[0,0],[NaN,1],[1,1],[0,0]]", "[[0,0],[1e999,1],[1,1],[0,0]]"]
    rings += [
        "[[0,0],[0,0],[0,0],[0,0]]",
        "[[0,0],[1,1],[1,0],[0,1],[0,0]]",
        "[[0,89],[1,89],[1,90],[0,89]]",
        '"\\ud800"',
    ]
    bodies = [f'{{"type": "Polygon", "coordinates": [{ring}]}}' for ring in rings]
    nested = '{"type": "GeometryCollection", "geometries": ['
    bodies += [nested * depth + "]}" * depth for depth in (3, 90, 5000, 20_000)]
    for body in [
        *bodies,
        '{"type": "Feature", "geometry": null}',
        '{"type": "\\ud800"}',
        '["\\ud800", NaN]',
        '{"geometry": 1}',
    ]:
        reply = web.post("/changes/search?bbox=0,0,1,1", content=body, headers={"content-type": "application/json"})
        assert reply.status_code < 500, body[:99]
    whole, rng = GROUND.mask(tmp_path / "a.tif", GRID, box=(0, 0, 64, 64)).read_bytes(), random.Random(0)
    for _ in range(int(os.environ.get("SCHEMATHESIS_EXAMPLES", 4)) * 10):
        damaged = bytearray(whole)
        for place in rng.sample(range(len(whole) - 64 * 64), 3):  # in the header
            damaged[place] = rng.choice([0, 255, rng.randrange(256)])
        assert web.post("/imagery", content=bytes(damaged), headers=bearer(TOKEN)).status_code < 500


def test_an_upload_makes_the_server_read_nothing_else(web, store, tmp_path):
    """Opening the pipe would block the server, and connecting would leave a connection to accept."""
    pipe = tmp_path / "secret.tif"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/secret.tif"
        bodies = [f"<GDAL_WMS><Service name='TMS'><ServerUrl>{url}</ServerUrl></Service></GDAL_WMS>".encode()]
        for target in (str(pipe), f"/vsicurl/{url}"):
            band = f"<VRTRasterBand dataType='Byte'><SimpleSource><SourceFilename>{target}</SourceFilename>"
            vrt = f"<VRTDataset rasterXSize='9' rasterYSize='9'>{band}</SimpleSource></VRTRasterBand></VRTDataset>"
            stand_in = "x" * len(target)  # GDAL opens what it is given
            with rasterio.open(path := GROUND.mask(tmp_path / "a.tif", GRID), "r+") as file:
                file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=stand_in)
            pointing = path.read_bytes().replace(stand_in.encode(), target.encode())
            bodies += [vrt.encode(), b"II*\0\x08\0\0\0" + vrt.encode(), pointing]
        os.mkfifo(pipe)
        for body in bodies:
            assert web.post("/imagery?mask=true", content=body, headers=bearer(TOKEN)).status_code == 400
            assert web.put("/imagery/17/1/1", content=body, headers=bearer(TOKEN)).status_code == 400

        body = GROUND.mask(tmp_path / "b.tif", GRID).read_bytes()
        job = web.post("/imagery?mask=true", content=body, headers=bearer(TOKEN)).json()["job"]
        (kept,) = store.settings.imagery.iterdir()
        for suffix in (".aux.xml", ".aux", ".ovr", ".msk", ".tfw", ".wld", ".prj"):
            kept.with_suffix(suffix).symlink_to(pipe)
        assert run(store, job).changesets == [1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


TEXTS = ["<img src=x onerror=alert(1)>&amp;", "x'); DROP TABLE head; --", '"%s" %(at)s :id \\', "=1+1", "@A1", "-2+3"]


def test_tags_stay_text_in_sql_tiles_and_exports(serve, store, tmp_path):
    tags = {text: text for text in TEXTS}
    fields = [{"name": text, **tags} for text in TEXTS[: len(DRAWN)]]
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN, fields), name=TEXTS[1])
    web = serve(with_settings(store, tile_fields=",".join(TEXTS)))
    assert len(having(roads(store), **tags)) == len(roads(store)) > 0
    assert tags.items() <= features(web.get("/tiles/14/8419/5411.mvt"))[0]["properties"].items()
    assert [len(web.get("/changesets", params={"survey": text}).json()["changesets"]) for text in TEXTS[:3]] == [
        0,
        1,
        0,
    ]

    assert len(having(exported(store, tmp_path / "out.geojson"), **tags)) == len(DRAWN)
    tables = [pyogrio.read_arrow(exported(store, tmp_path / f"out.{suffix}"))[1] for suffix in ("gpkg", "fgb")]
    for table in (*tables, pyarrow.parquet.read_table(exported(store, tmp_path / "out.parquet"))):
        assert tags.items() <= table.to_pylist()[0].items()
    with exported(store, tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        shown = {f"'{text}" if text[0] in "=@-" else text for text in TEXTS}
        assert {(text, text) for text in shown} <= next(csv.DictReader(file)).items()
    routed = exported(store, tmp_path / "out.pbf", purpose="router")
    assert {way.tags["name"] for way in osmium.FileProcessor(routed, osmium.osm.WAY)} == set(TEXTS[: len(DRAWN)])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://me:p@ss@host/db", "postgresql://***@host/db"),
        ("https://host/a.tif?sig=a%2Fb&b=2: not found", "https://host/a.tif?***: not found"),
        ("host=db password='a \\' b' user=me", "host=db password=*** user=me"),
        ("{'authorization': 'Bearer abc'}", "{'authorization': 'Bearer ***'}"),
        ("the key aws-secret-key", "the key ***"),
        ("is its CRS right? x=1", "is its CRS right? x=1"),
    ],
)
def test_secrets_are_hidden_wherever_they_stand(monkeypatch, text, shown):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "aws-secret-key")
    assert logs.redacted(text) == shown


MOMENTS = ["0", "2", "9" * 18, "1800-01-01", "2999-12-31T23:59-23:59"]
LIKELY = dict.fromkeys(["at", "since", "until", "captured", "captured_from", "captured_to"], MOMENTS) | {
    "collection": ["roads", "changes"],
    "tms": ["WebMercatorQuad", "WorldCRS84Quad", "UPSArcticWGS84Quad"],
    "id": [1, 2],
    "z": [0, 14, 24],
    "x": [0, 8419],
    "y": [0, 5411],
    "bbox": ["-180,-90,180,90", "5,52,5,52", "170,0,-170,0"],
    "datetime": ["../..", "2026-01-01T00:00:00Z/..", "0001-01-01T00:00:00Z"],
}


def test_schemathesis_finds_no_server_error(web, store, tmp_path):
    """SCHEMATHESIS_EXAMPLES makes it a longer search."""
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN))
    ingest(store, GROUND.mask(tmp_path / "a.tif", [*GRID, STREET]), captured="2025-05-01")
    description = web.get("/openapi.json").json()
    # The tile route is in front of FastAPI, which describes one with the same path parameters.
    tiles = description["paths"]["/changes/tiles/{z}/{x}/{y}.mvt"]["get"]
    parameters = [each for each in tiles["parameters"] if each["in"] == "path"]
    parameters.append({"name": "at", "in": "query", "schema": {"type": "string"}})
    description["paths"]["/tiles/{z}/{x}/{y}.mvt"] = {"get": tiles | {"parameters": parameters, "operationId": "tile"}}
    # Random values would nearly all be refused before they reach a query.
    for operation in (operation for methods in description["paths"].values() for operation in methods.values()):
        for parameter in operation.get("parameters", []):
            if likely := LIKELY.get(parameter["name"]):
                parameter["schema"] = (
                    {"enum": likely}
                    if parameter["name"] in ("collection", "tms")
                    else {"anyOf": [{"enum": likely}, parameter["schema"]]}
                )
    (tmp_path / "api.json").write_text(json.dumps(description))
    examples = os.environ.get("SCHEMATHESIS_EXAMPLES")
    options = {"url": web.base_url, "header": f"Authorization: Bearer {TOKEN}", "checks": "not_a_server_error"}
    options |= {"exclude-path": "/events", "seed": 1, "max-examples": examples or 4}  # the stream has no end
    options |= {"phases": "coverage,fuzzing" if examples else "fuzzing", "suppress-health-check": "all"}
    command = [Path(sys.executable).with_name("schemathesis"), "run", "api.json"]
    result = subprocess.run(
        [*command, *(f"--{name}={value}" for name, value in options.items())],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    assert faults_of(store) == []
