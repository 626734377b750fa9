import hashlib
import io
import json
import stat
from datetime import UTC, datetime, timedelta

import mercantile
import numpy as np
import pytest
import rasterio.shutil
from conftest import TOKEN
from ground import (
    DRAWN,
    GRID,
    STREET,
    Ground,
    cells,
    changes,
    eventually,
    having,
    ingest,
    kinds,
    load,
    queue,
    roads,
    run,
    save_geojson,
)
from PIL import Image

from roadstream.db import jobs

GROUND, AUTH = Ground(), {"authorization": f"Bearer {TOKEN}"}
ELSEWHERE = {"origin": "https://elsewhere.example"}


@pytest.fixture
def updated(store, tmp_path):
    ingest(store, GROUND.mask(tmp_path / "a.tif", GRID), captured="2024-05-01", survey="it's <b>first</b>")
    return ingest(store, GROUND.mask(tmp_path / "b.tif", [*GRID, STREET]), captured="2025-05-01")


def test_an_upload_is_stored_queued_and_applied(web, store, tmp_path):
    body = GROUND.mask(tmp_path / "a.tif", GRID).read_bytes()
    response = web.post("/imagery?captured=2025-03-01&mask=true", content=body, headers=AUTH | ELSEWHERE)
    assert response.status_code == 202
    assert "Location" in response.headers["access-control-expose-headers"]
    assert [path.name for path in store.settings.imagery.iterdir()] == [hashlib.sha256(body).hexdigest()]
    assert web.get(response.headers["location"]).json()["status"] == "queued"
    run(store, response.json()["job"])
    job = web.get(f"/jobs/{response.json()['job']}").json()
    assert (job["status"], job["progress"]) == ("done", 1)
    changeset = web.get(f"/changesets/{job['changesets'][0]}").json()
    assert (changeset["captured"], changeset["model"]) == ("2025-03-01", "mask")
    assert changeset["summary"]["added"]["count"] > 0


@pytest.mark.parametrize("headers", [{}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer é".encode()}])
def test_writes_and_stored_imagery_need_the_token(web, store, headers):
    assert web.post("/imagery", content=b"x", headers=headers).status_code == 401
    for path in ("/imagery/16/1/1", "/evidence/16/1/1", "/changes/1/evidence"):
        assert web.get(path, headers=headers).status_code == 401
    assert not store.settings.imagery.exists()


def test_the_first_start_makes_a_private_token_and_stores_only_its_hash(serve, store):
    web = serve(store.settings.model_copy(update={"token": None}))
    path = store.settings.home / "token"
    token = path.read_text().strip()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert web.get("/imagery/access", headers={"authorization": f"Bearer {token}"}).json()["token"]
    assert not web.get("/imagery/access", headers=AUTH).json()["token"]
    with store.engine.connect() as connection:
        assert token not in str(connection.exec_driver_sql("SELECT * FROM tokens").all())


def test_bad_uploads_are_refused_with_the_cause_and_not_kept(serve, store, tmp_path):
    web = serve(store.settings.model_copy(update={"max_upload_mb": 1}))
    good = GROUND.mask(tmp_path / "a.tif", GRID)
    rasterio.shutil.copy(good, tmp_path / "a.vrt", driver="VRT")
    with rasterio.open(pointing := GROUND.mask(tmp_path / "b.tif", GRID), "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(good))
    for body, status, cause in [
        (b"", 400, "empty"),
        (b"hello", 400, "not an image"),
        (good.read_bytes()[:99_000], 400, "cut off"),
        ((tmp_path / "a.vrt").read_bytes(), 400, "not an image"),
        (pointing.read_bytes(), 400, "another file"),
        (bytes(1_100_000), 413, "limit of 1 MB"),
        (iter([bytes(600_000)] * 2), 413, "limit of 1 MB"),
    ]:
        response = web.post("/imagery", content=body, headers=AUTH)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True)
    assert list(store.settings.imagery.iterdir()) == []
    assert web.get("/jobs/1").status_code == 404


def test_imagery_tiles_show_the_latest_capture_or_an_earlier_one(web, store, tmp_path):
    for year, grey in ((2025, 200), (2020, 60)):
        path = GROUND.write(tmp_path / f"{year}.tif", np.full((3, 500, 500), grey, "uint8"))
        queue(store, path, captured=f"{year}-01-01", mask=False)
    url = "/imagery/{z}/{x}/{y}".format(**mercantile.tile(*GROUND.lonlat(250, 250), 18)._asdict())
    for query, grey in (("", 200), ("?captured=2021-01-01", 60)):
        assert np.mean(
            Image.open(io.BytesIO(web.get(url + query, headers=AUTH).content)).convert("L")
        ) == pytest.approx(grey, abs=2)
    assert web.get(f"{url}?captured=2001-01-01", headers=AUTH).status_code == 204
    latest, earlier = (web.get(url + query, headers=AUTH) for query in ("", "?captures=2"))
    assert earlier.content == web.get(f"{url}?captured=2021-01-01", headers=AUTH).content != latest.content
    cached = AUTH | {"if-none-match": latest.headers["etag"]}
    assert [web.get(url + query, headers=cached).status_code for query in ("", "?captures=2")] == [304, 200]
    assert web.get(f"{url}?captures=a", headers=AUTH).status_code == 400


def test_evidence_shows_what_each_side_of_a_change_saw(web, store, tmp_path):
    ground = Ground(corner=True)  # four cells, so each survey makes several changesets
    ingest(store, ground.mask(tmp_path / "a.tif", GRID), captured="2024-05-01")
    streets = [[(180, 260), (180, 400)], [(320, 100), (320, 240)]]
    later = ingest(store, ground.mask(tmp_path / "b.tif", [*GRID, *streets]), captured="2025-05-01")
    added = having(changes(store), reason="new")
    assert len({change["properties"]["changeset"] for change in added}) > 1
    for change in added:
        before, after = web.get(f"/changes/{change['id']}/evidence", headers=AUTH).json().values()
        assert (before["captures"], before["captured"], before["has_imagery"]) == ([1], "2024-05-01", False)
        assert (after["captures"], after["captured"]) == ([2], "2025-05-01")
        assert before["profile"][32] < 0.1 < 0.8 < after["profile"][32]
        assert before["probability"] < 0.2 < 0.8 < after["probability"]
    assert web.get("/changes/999/evidence", headers=AUTH).status_code == 404

    def bright(query, headers=AUTH):
        url = "/evidence/{z}/{x}/{y}?".format(**mercantile.tile(*ground.lonlat(180, 330), 19)._asdict())
        content = web.get(url + query, headers=headers).raise_for_status().content
        return content and (np.array(Image.open(io.BytesIO(content)).convert("L")) > 200).mean()

    assert bright("") == bright("captures=2") > 0.02
    assert bright(f"at={later.changesets[0] - 2}") == bright("captures=1") == 0

    with store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE captures SET open_licence = 'CC0' WHERE id = 1")
    assert (bright("", {}), bright("captures=2", {})) == (0, b"")
    before, after = web.get(f"/changes/{added[0]['id']}/evidence").json().values()
    assert (before["captures"], after["captures"], after["probability"]) == ([1], [], None)


def test_the_timeline_groups_surveys_and_runs_of_reviews(web, store, tmp_path):
    def steps(**query):
        found = web.get("/timeline", params=query).json()["steps"]
        return [(step["survey"] or step["action"], step["first"], step["last"]) for step in found]

    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN))
    for path in ("roads/1/lock", "roads/1/unlock", "changesets/3/revert", "roads/1/unlock"):
        web.post(f"/{path}", headers=AUTH).raise_for_status()
    assert steps() == [("county", 1, 1), ("review", 2, 3), ("revert", 4, 4), ("review", 5, 5)]
    assert steps(limit=2) == steps()[2:]
    assert steps(bbox=GROUND.bbox(390, 390, 410, 410)) == [("county", 1, 1)]


def test_changes_filter_by_area_time_kind_and_survey(web, store, updated):
    def found(**query):
        return web.get("/changes", params=query).raise_for_status().json()["features"]

    everything, first = changes(store), updated.changesets[0]
    later = [change for change in everything if change["properties"]["changeset"] >= first]
    earlier = everything[: -len(later)]
    assert found() == everything
    assert kinds(found(bbox=GROUND.bbox(230, 150, 280, 200))) == {("added", "new")}
    assert found(bbox="-170, -10, -160, 10") == found(tile="14/0/0") == found(bbox="170,-90,-170,90") == []
    assert found(bbox="-180,-90,180,90") == found(tile="0/0/0") == everything
    assert (
        found(since=first - 1)
        == found(since=later[0]["properties"]["time"])
        == found(captured_from="2025-01-01")
        == later
    )
    assert found(until=first - 1) == found(until=earlier[-1]["properties"]["time"]) == earlier
    assert found(survey="it's <b>first</b>") == found(captured_to="2024-05-01") == earlier
    made = datetime.fromisoformat(later[-1]["properties"]["time"]).astimezone(UTC).date()
    assert (found(until=made), found(since=made + timedelta(1))) == (everything, [])
    assert {kind for kind, _ in kinds(found(kind="split"))} == {"split"}
    assert found(min_length=100) == [change for change in everything if change["properties"]["length_m"] >= 100]


def test_a_survey_keeps_to_its_own_changes_when_others_lie_between(store, tmp_path):
    for index, name in enumerate(("a", "b", "a")):
        load(store, save_geojson(tmp_path / "a.geojson", GROUND, [[(0, 99 * index), (50, 99 * index)]]), name)
    assert changes(store, survey="a") == having(changes(store), survey="a")
    assert {change["properties"]["changeset"] for change in changes(store, survey="a")} == {1, 3}


def test_a_kept_next_link_resumes_the_feed(web, store, tmp_path):
    def read_on(link):
        features = []
        while (page := web.get(link).json())["next"]:
            features, link = features + page["features"], page["next"]
        return features, link

    ingest(store, GROUND.mask(tmp_path / "a.tif", GRID))
    first, link = read_on("/changes?limit=7")
    ingest(store, GROUND.mask(tmp_path / "b.tif", [*GRID, STREET]))
    second, _ = read_on(link)
    assert second
    assert first + second == changes(store)


def test_roads_by_area_id_and_moment(web, store, updated):
    assert web.get("/roads").json()["features"] == roads(store)
    area = {"bbox": GROUND.bbox(230, 150, 280, 170)}
    (street,) = web.get("/roads", params=area).json()["features"]
    assert web.get(f"/roads/{street['id']}").json() == street
    assert street["properties"]["control_points"][::3] == [street["geometry"]["coordinates"][end] for end in (0, -1)]
    assert web.get("/roads", params=area | {"at": updated.changesets[0] - 1}).json()["features"] == []
    assert [
        changeset["id"] for changeset in web.get("/changesets", params=area).json()["changesets"]
    ] == updated.changesets


def test_bad_queries_name_the_value(web):
    for query in (
        "bbox=1,2,3",
        "bbox=0,nan,1,1",
        "bbox=0,50,1,40",
        "since=05/06/2024",
        "kind=built",
        "tile=1/2",
        "survey=%00",
    ):
        response = web.get(f"/changes?{query}")
        assert (response.status_code, response.json()["detail"].split(":")[0]) == (400, query.split("=")[0])
    assert [web.get(f"/{path}/7").status_code for path in ("roads", "changesets", "jobs")] == [404] * 3
    assert [web.get(path).status_code for path in ("/healthz", "/docs", "/openapi.json", "/style.json")] == [200] * 4


def test_search_summary_surveys_and_a_roads_story(web, store, updated):
    ring = [GROUND.lonlat(*at) for at in [(230, 150), (280, 150), (250, 200), (230, 150)]]
    area = {"type": "Polygon", "coordinates": [ring]}
    found = web.post("/changes/search", json=area).json()["features"]
    assert kinds(found) == {("added", "new")}
    assert (
        web.post("/changes/search", json={"type": "Feature", "geometry": area, "properties": {}}).json()["features"]
        == found
    )
    features = [{"type": "Feature", "geometry": each, "properties": {}} for each in (area, None)]
    as_saved = json.dumps({"type": "FeatureCollection", "features": features}).encode("utf-8-sig")
    assert web.post("/changes/search", content=as_saved).json()["features"] == found
    assert [
        web.post("/changes/search", json=bad).status_code for bad in ({"type": "Point", "coordinates": [0, 0]}, {})
    ] == [400] * 2

    summary = web.get("/changes/summary?period=year&by=captured&kind=added").json()["summary"]
    assert [(row["period"], round(row["km"], 1)) for row in summary] == [("2024", 2.3), ("2025", 0.2)]
    assert [survey["name"] for survey in web.get("/surveys").json()["surveys"]] == ["it's <b>first</b>", updated.survey]
    part = having(changes(store, survey=updated.survey), kind="split")[0]["properties"]["parts"][0]
    story = web.get(f"/roads/{part}/history").json()["features"]
    assert [story[end]["properties"]["kind"] for end in (0, -1)] == ["added", "split"]


def test_review_and_revert(web, store, tmp_path):
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN))
    ingest(
        store,
        GROUND.mask(tmp_path / "a.tif", [*GRID, [(180, 250), (180, 400)], [(300, 400), (300, 490)]]),
        survey="a/b",
    )
    long, short = (road["id"] for road in web.get("/review").json()["features"])
    assert web.get(f"/roads/{long}").json()["properties"]["length_m"] == pytest.approx(150, abs=2)
    for path in (
        f"/roads/{long}/confirm",
        "/review/confirm?min_length=1",
        "/changesets/1/revert",
        "/surveys/a/b/revert",
    ):
        assert web.post(path).status_code == 401
    assert web.post("/review/reject", headers=AUTH).status_code == 400
    confirmed = web.post(f"/roads/{long}/confirm", headers=AUTH).json()["changeset"]
    assert web.post("/review/reject?survey=a/b", headers=AUTH).json() == {"roads": [short], "changeset": confirmed + 1}
    assert [road["id"] for road in having(roads(store), origin="imagery", status="present")] == [long]
    refused = web.post("/surveys/a/b/revert", headers=AUTH)
    assert (refused.status_code, f"{confirmed}, {confirmed + 1}" in refused.text) == (409, True)
    assert web.post(f"/changesets/{confirmed}/revert", headers=AUTH).json() == {"changeset": confirmed + 2}
    assert [road["id"] for road in web.get("/roads?status=proposed").json()["features"]] == [long]


def test_tiles_that_arrive_together_share_a_job(web, store, monkeypatch):
    def put(x, day):
        Image.new("RGB", (256, 256), (x % 200, 99, 99)).save(png := io.BytesIO(), "PNG")
        return web.put(f"/imagery/17/{x}/43000?captured=2025-01-{day}", content=png.getvalue(), headers=AUTH).json()[
            "job"
        ]

    def closed(job):
        with store.engine.begin() as connection:
            return jobs.close_if_quiet(connection, job)

    assert [put(67000, 10), put(67009, 10), put(67002, 11), put(67001, 10)] == [1, 1, 2, 1]
    assert len(cells(store, 1)) == 2
    monkeypatch.setattr(jobs, "QUIET", timedelta(seconds=0.1))
    eventually(lambda: closed(1), 10)
    assert put(67003, 10) == 3
    assert web.put("/imagery/17/1/1", content=b"x").status_code == 401
