"""Each kind of source, against a real server that misbehaves."""

import json
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import numpy as np
import pytest
import rasterio.shutil
import shapely
from buckets import KEY, SECRET, new_bucket
from ground import GRID, STREET, Ground, assert_matches, draw, eventually, roads, run
from released import as_released
from servers import CUT, HANG_UP, Reply, as_file, as_json, busy, passing_on, serving
from sqlalchemy import func, select
from tile_files import bbox_of, cut_up, save_folder

from roadstream.db import jobs, schema, sources
from roadstream.optimizer.errors import BadInput
from roadstream.optimizer.grid import HALF_WORLD, Bounds, Grid, to_mercator
from roadstream.tileserver.sources import folder, tile_service, web
from roadstream.tileserver.sources.definition import Definition
from roadstream.tileserver.sources.poll import ITEMS, poll
from roadstream.tileserver.sources.polling import polling
from roadstream.tileserver.store import open_store

GROUND = Ground()
PAUSE_S = 0.3  # far more than the first pause between attempts
FAULTS = (busy(PAUSE_S), Reply(500), CUT, HANG_UP)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(web, "FIRST_PAUSE_S", 0.01)


def add(store, location, **options):
    definition = Definition.of(str(location), **{"is_mask": True} | options)
    with store.engine.begin() as connection:
        sources.add(connection, "it", definition.model_dump(mode="json"))


def look(store):
    return poll(store, "it", threading.Event())


def state(store):
    with store.engine.connect() as connection:
        (source,) = sources.named(connection, "it")
        return source, *sources.tally(connection, source.id)


def count(store, table):
    with store.engine.connect() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def notes(store, job):
    with store.engine.connect() as connection:
        return jobs.get(connection, job).notes


def mask_bytes(tmp_path, lines=GRID, **options):
    return GROUND.mask(tmp_path / "scratch.tif", lines, **options).read_bytes()


def paused(requests):
    return requests[1].time - requests[0].time


@pytest.fixture
def inbox(tmp_path):
    (path := tmp_path / "Lieferung für 2026").mkdir()
    return path


def test_a_folders_file_is_taken_once_and_again_when_it_changes(store, inbox):
    add(store, inbox, settle_s=0)
    assert look(store).taken == 0
    GROUND.mask(inbox / "A.TIF", GRID)
    GROUND.mask(inbox / ".half-copied.tif", GRID, seed=1)
    (job,) = look(store).jobs
    assert run(store, job).author == "source it"
    assert_matches(GROUND.lines(roads(store)), GRID)
    with open_store(store.settings) as restarted:
        assert look(restarted).jobs == []
    GROUND.mask(inbox / "A.TIF", [*GRID, STREET])
    run(store, *look(store).jobs)
    assert_matches(GROUND.lines(roads(store)), [*GRID, STREET])


def test_a_file_that_is_still_being_copied_waits(store, inbox, tmp_path):
    add(store, inbox, settle_s=0.3)
    data = mask_bytes(tmp_path)
    GROUND.mask(inbox / "whole.tif", GRID, seed=1)
    with (inbox / "growing.tif").open("wb", buffering=0) as file, ThreadPoolExecutor() as pool:
        report = pool.submit(look, store)
        while not report.done():
            file.write(data[file.tell() :][:10])
            time.sleep(0.01)
        assert (report.result().taken, report.result().problems) == (1, [])
        file.write(data[file.tell() :])
    assert look(store).taken == 1


def test_bad_files_are_refused_once_and_alone_until_they_change(store, inbox, tmp_path):
    add(store, inbox, settle_s=0, crs=GROUND.crs)
    good = GROUND.mask(inbox / "good.tif", GRID)
    rasterio.shutil.copy(good, inbox / "disguised.tif", driver="VRT")
    (inbox / "cut.tif").write_bytes(good.read_bytes()[:99_000])
    (inbox / "late.png").write_bytes(cut_up(np.zeros((256, 256), "uint8"), 0, 0, 0)[0, 0, 0])
    report = look(store)
    causes = ["cut off", "VRT", "no georeference"]
    assert [cause in problem for cause, problem in zip(causes, report.problems, strict=True)] == [True] * 3
    assert (report.taken, look(store).problems, len(state(store)[2])) == (1, [], 3)
    (inbox / "late.pgw").write_text("1\n0\n0\n-1\n0.5\n499.5\n")
    (inbox / "cut.tif").write_bytes(mask_bytes(tmp_path, seed=2))
    (inbox / "disguised.tif").unlink()
    assert (look(store).taken, *state(store)[1:]) == (2, 3, [])


def test_of_a_folder_of_tiles_only_the_cells_that_changed_are_taken_again(store, inbox):
    add(store, inbox, settle_s=0)
    save_folder(inbox, cut_up(np.zeros((256, 512), "uint8"), 17, 67359, 43200) | {(3, 4, 2): b""}, from_south=True)
    assert (look(store).taken, state(store)[2]) == (2, [])
    save_folder(inbox, cut_up(np.full((256, 256), 9, "uint8"), 17, 67360, 2**17 - 1 - 43200))
    assert look(store).taken == 1
    with store.engine.connect() as connection:
        assert set(connection.scalars(select(schema.job_cells.c.y))) == {43200 // 8}


def test_a_file_that_cannot_be_read_for_a_while_is_not_given_up(store, inbox, monkeypatch):
    add(store, inbox, settle_s=0)
    GROUND.mask(inbox / "a.tif", GRID)
    list_items = folder.items

    def unmounted_after_listing(visit):
        found = list_items(visit)
        inbox.rename(inbox.with_name("away"))
        return found

    with monkeypatch.context() as patch:
        patch.setitem(ITEMS, "folder", unmounted_after_listing)
        assert "No such file" in look(store).error
    assert "no such folder" in look(store).error
    inbox.with_name("away").rename(inbox)
    assert look(store).taken == 1


def test_a_full_queue_holds_a_poll_back_and_loses_nothing(store, inbox):
    add(store, inbox, settle_s=0)
    tight = replace(store, settings=store.settings.model_copy(update={"max_queued_cells": 1}))
    GROUND.mask(inbox / "a.tif", GRID)
    (job,) = look(tight).jobs
    GROUND.mask(inbox / "b.tif", GRID, seed=1)
    assert "ROADSTREAM_MAX_QUEUED_CELLS" in look(tight).error
    run(store, job)
    assert (look(tight).taken, state(store)[0].error) == (1, None)


def test_many_pollers_take_each_file_once_and_stop_promptly(store, inbox):
    add(store, inbox, settle_s=0.5, every_s=1)
    for seed in range(3):
        GROUND.mask(inbox / f"{seed}.tif", GRID, seed=seed)
    with polling(store), polling(store), polling(store):
        eventually(lambda: state(store)[1] == 3, 20)
        GROUND.mask(inbox / "later.tif", GRID, seed=9)
        eventually(lambda: state(store)[1] == 4, 20)
    assert (count(store, schema.jobs), count(store, schema.job_captures)) == (2, 4)


def test_a_poll_that_is_stopped_leaves_the_source_due_and_free(store, inbox):
    add(store, inbox, settle_s=3600)
    GROUND.mask(inbox / "a.tif", GRID)
    stopping = threading.Event()
    with sources.sole_poller(store.engine, "it") as (_, held):
        assert held
        assert look(store) is None
    threading.Timer(0.2, stopping.set).start()
    assert eventually(lambda: poll(store, "it", stopping)).taken == 0
    assert state(store)[0].is_due


def test_a_map_of_the_first_release_takes_sources(store, inbox):
    GROUND.mask(inbox / "a.tif", GRID)
    with as_released(store) as settings, open_store(settings) as upgraded:
        add(upgraded, inbox, settle_s=0)
        assert look(upgraded).taken == 1


def test_a_worker_polls_what_the_command_line_adds(cli, store, inbox):
    GROUND.mask(inbox / "a.tif", GRID)
    (inbox / "b.sid").write_bytes(b"msid")
    cli.here("source", "add", inbox, "--mask", "--every", "1s", "--settle", "0.1", "--captured", "31 May 2026")
    with cli.start("worker") as worker:
        try:
            eventually(lambda: roads(store))
        finally:
            worker.terminate()
    assert worker.returncode == 0
    (listed,) = json.loads(cli.here("source", "list", "--json").stdout)
    assert (listed["name"], listed["taken"], listed["captured"]) == (inbox.name, 1, "2026-05-31")
    assert "MrSID" in listed["problems"][0]
    cli.here("source", "remove", inbox.name)
    assert (count(store, schema.source_items), count(store, schema.captures)) == (0, 1)


# XYZ services


def test_a_tile_service_through_faults_and_changes(store, monkeypatch):
    tiles = cut_up((draw(GRID, (0, 0, 768, 512)) * 255).astype("uint8"), 17, 67358, 43200)
    area = bbox_of(tiles)
    del tiles[17, 67360, 43201]

    def answer(request):
        if request.url.params["key"] != "s3cr/et":
            return Reply(403)
        return as_file(request, tiles.get(tuple(map(int, request.url.path.removesuffix(".png").split("/")[1:]))))

    with serving(answer) as server:
        add(store, server.url + "/{z}/{x}/{y}.png?key=${MAP_KEY}", bbox=area, rate=50)
        assert "MAP_KEY is not set" in look(store).error
        monkeypatch.setenv("MAP_KEY", "s3cr/et")
        server.fail("67358/43200", *FAULTS)
        report = look(store)
        assert (report.taken, report.problems, server.faults_left) == (2, [], 0)
        assert paused(server.asked("67358/43200")) >= PAUSE_S
        assert run(store, *report.jobs).changesets
        grid = Grid(*Bounds.of_tile(17, 67358, 43200)[::3], 2 * HALF_WORLD / 2**25, (512, 768))
        lines = (grid.to_px(to_mercator(np.array(road["geometry"]["coordinates"]))) for road in roads(store))
        assert_matches((shapely.LineString(line * (1, -1) + (0, 512)) for line in lines), GRID)

        server.requests.clear()
        assert look(store).jobs == []
        assert [bool(request.headers.get("if-none-match")) for request in server.requests].count(True) == 5
        assert len(server.requests) == 6

        server.fail("67359/43200", Reply(200), Reply(200))  # these leave a hole, which the next poll fills
        assert [look(store).taken for _ in range(3)] == [1, 1, 0]
        tiles |= cut_up(np.full((256, 256), 3, "uint8"), 17, 67360, 43201)
        assert look(store).taken == 1
    assert count(store, schema.captures) == 4


def test_a_tile_service_is_asked_no_faster_than_the_rate(store):
    tiles = cut_up(np.zeros((512, 1024), "uint8"), 17, 67360, 43200)
    with serving(lambda _: Reply(body=tiles[17, 67360, 43200])) as server:
        add(store, server.url + "/{z}/{x}/{-y}", bbox=bbox_of(tiles), rate=10)
        began = time.time()
        assert look(store).taken == 1
        assert server.requests[-1].time - began >= 0.7  # seven gaps
        assert server.asked(f"/17/67360/{2**17 - 1 - 43200}")
        assert look(store).taken == 0  # with no ETag, the bytes are compared


def test_a_long_retry_after_ends_the_poll_and_delays_the_next(store):
    later = datetime.now(UTC) + timedelta(hours=2)
    with serving(lambda _: busy(format_datetime(later, usegmt=True))) as server:
        add(store, server.url + "/{z}/{x}/{y}", bbox=(5, 52, 5.1, 52.1), every_s=1)
        assert "429" in look(store).error
    assert len(server.requests) <= tile_service.AT_ONCE
    assert abs(state(store)[0].next_poll - later) < timedelta(minutes=1)


# STAC


class Catalogue:
    """A STAC API with one item on each page, and an empty page between each two."""

    def __init__(self, method):
        self.items, self.files, self.method = {}, {}, method

    def put(self, id, data, day, href=None, **properties):
        self.files[f"/files/{id}.tif"] = data
        visual = {"href": href or f"files/{id}.tif", "type": "image/tiff; application=geotiff", "roles": ["visual"]}
        assets = {"preview": {"href": "x.tif", "roles": ["overview"]}, "nir": {"href": "nir.tif"}, "rgb": visual}
        self.items[id] = {"id": id, "properties": {"datetime": f"{day}T10:00:00Z"} | properties, "assets": assets}

    def __call__(self, request):
        if request.url.path == "/":
            links = [{"rel": "search", "href": "form", "type": "text/html"}]
            links.append({"rel": "search", "href": "search", "method": self.method})
            return Reply(400) if "limit" in request.url.params else as_json({"type": "Catalog", "links": links})
        if request.url.path != "/search":
            return as_file(request, self.files.get(request.url.path))
        assert request.method == self.method
        asked = json.loads(request.body) if request.body else request.url.params
        assert asked["collections"] in ("aerial", ["aerial"])
        page = int(asked.get("page", 0))
        link = {"rel": "next", "href": f"search?collections=aerial&page={page + 1}"}
        if self.method == "POST":
            link = {"rel": "next", "href": "search", "method": "POST", "body": {"page": page + 1}, "merge": True}
        features = [] if page % 2 else list(self.items.values())[page // 2 :][:1]
        return as_json({"features": features, "links": [link] if page < 2 * len(self.items) else []})


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_stac_search_through_faults_and_changes(store, tmp_path, method):
    catalogue = Catalogue(method)
    catalogue.put("new", mask_bytes(tmp_path, [*GRID, STREET]), "2025-06-01", updated="1")
    catalogue.put("coarse", b"", "2024-01-01", gsd=10)
    catalogue.put("old", mask_bytes(tmp_path), "2021-06-01")
    with serving(catalogue) as server:
        add(store, server.url, collections=["aerial"], rate=1000)
        server.fail("/search", *FAULTS, Reply(200))
        server.fail("new.tif", Reply(500), CUT, CUT)
        report = look(store)
        assert (report.taken, server.faults_left) == (2, 0)
        assert report.problems == ["coarse: 10 m per pixel is too coarse; roads need 5 m"]
        assert paused(server.asked("/search")) >= PAUSE_S
        assert server.asked("new.tif")[-1].headers["range"] != "bytes=0-"
        assert [run(store, job).notes for job in report.jobs] == [
            [f"Captured {day}, from the STAC item's datetime."] for day in ("2021-06-01", "2025-06-01")
        ]
        assert_matches(GROUND.lines(roads(store)), [*GRID, STREET])

        assert (look(store).jobs, look(store).problems) == ([], [])
        catalogue.files["/files/old.tif"] = mask_bytes(tmp_path, seed=1)  # the item does not say so
        assert look(store).taken == 1
        catalogue.put("new", catalogue.files["/files/new.tif"], "2025-07-01", updated="2")
        assert "2025-07-01" in notes(store, *look(store).jobs)[0]
    assert not list((store.settings.home / "downloads").iterdir())


def test_a_collection_gives_its_own_items_even_if_every_page_has_the_same_next_link(store, tmp_path):
    catalogue = Catalogue("GET")
    for seed in range(3):
        catalogue.put(f"{seed}", mask_bytes(tmp_path, seed=seed), "2020-01-01", href=f"/files/{seed}.tif")
    pages = [[item] for item in catalogue.items.values()]

    def answer(request):
        if request.url.path == "/aerial":
            return as_json({"links": [{"rel": "search", "href": "search"}, {"rel": "items", "href": "aerial/items"}]})
        if request.url.path != "/aerial/items":
            return catalogue(request)
        if "collections" in request.url.params:
            return Reply(400)
        cursor = {"rel": "next", "href": "items?cursor=1", "headers": {"X-Scroll": ["a", "b"]}}
        return as_json({"features": pages.pop() if pages else [], "links": [cursor]})

    with serving(answer) as server:
        add(store, f"{server.url}/aerial", collections=["aerial"], rate=1000)
        report = look(store)
    assert (report.taken, report.problems) == (3, [])
    assert server.asked("cursor")[0].headers["x-scroll"] == "a, b"


def test_a_static_catalogue_is_walked_within_the_area_dates_and_collections(store, tmp_path):
    here, far, data = [4.9, 51.9, 0, 5.1, 52.1, 9], [170, 50, -170, 60], mask_bytes(tmp_path)

    def node(id, box, **links):
        links = [{"rel": rel, "href": f"/{name}"} for rel, names in links.items() for name in names.split()]
        return {"stac_version": "1.1.0", "id": id, "extent": {"spatial": {"bbox": [box]}}, "links": links}

    def item(box, day):
        facts = {"type": "Feature", "id": f"{box[0]} {day}", "bbox": box, "assets": {"visual": {"href": "a.tif"}}}
        return facts | {"properties": {"datetime": f"{day}T10:00:00Z"}}

    files = {
        "root": node("root", here, child="aerial other"),
        "other": node("other", here, item="unasked"),
        "aerial": node("aerial", here, child="flight abroad root"),
        "abroad": node("abroad", far, item="unasked"),
        "flight": node("flight", here, item="good old outside lost"),
        "good": item(here, "2025-06-01"),
        "old": item(here, "2025-05-31"),
        "outside": item(far, "2025-06-01"),
    }
    bodies = {f"/{name}": json.dumps(body).encode() for name, body in files.items()} | {"/a.tif": data}
    with serving(lambda request: as_file(request, bodies.get(request.url.path))) as server:
        options = {"collections": ["aerial"], "bbox": (5, 52, 6, 53), "captured_from": "2025-06-01", "rate": 1000}
        add(store, f"{server.url}/root", **options)
        report = look(store)
        assert (report.taken, report.problems) == (1, ["/lost: the server answers 404 Not Found"])
        assert (len(server.asked("root")), server.asked("unasked"), look(store).taken) == (1, [], 0)
    assert "2025-06-01" in notes(store, *report.jobs)[0]


def test_an_asset_in_another_region_names_it(store):
    catalogue = Catalogue("GET")
    catalogue.put("a", b"", "2020-01-01")
    with serving(catalogue) as server:
        server.fail("a.tif", Reply(301, headers=(("x-amz-bucket-region", "us-west-2"),)))
        add(store, server.url, collections=["aerial"], rate=1000)
        assert "'us-west-2', which --region" in look(store).error


def test_items_that_cannot_be_fetched_block_no_others_and_are_tried_again(store, tmp_path):
    catalogue = Catalogue("GET")
    for index in range(4):
        catalogue.put(f"gone{index}", None, "2020-01-01", updated="1")
    catalogue.put("local", b"", "2021-01-01", href=GROUND.mask(tmp_path / "private.tif", GRID).as_uri())
    catalogue.put("good", mask_bytes(tmp_path), "2022-01-01")
    with serving(catalogue) as server:
        add(store, f"{server.url}/search?collections=aerial", rate=1000, every_s=86400)
        assert "404" in look(store).error
        assert state(store)[0].next_poll < datetime.now(UTC) + timedelta(minutes=5)
        assert look(store).taken == 1
        catalogue.files |= {f"/files/gone{index}.tif": mask_bytes(tmp_path, seed=index + 1) for index in range(4)}
        assert look(store).taken == 4
    source, taken, problems = state(store)
    assert (source.error, taken, problems) == (None, 5, ["local: its asset is not at an http, https or s3 address"])


def test_a_secret_reaches_only_its_own_server_and_is_neither_stored_nor_logged(store, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("API_KEY", "hush-hush")
    caplog.set_level(logging.DEBUG, "roadstream")
    catalogue, data = Catalogue("GET"), mask_bytes(tmp_path)
    with serving(lambda request: as_file(request, data)) as elsewhere, serving(catalogue) as server:
        catalogue.put("far", None, "2020-01-01", href=f"{elsewhere.url}/a.tif?sig=hush-hush")
        catalogue.put("moved", None, "2020-01-01", updated="1")
        catalogue.put("refused", None, "2020-01-01", href="files/none.tif?sig=hush-hush")
        server.fail("moved.tif", Reply(302, headers=(("Location", f"{elsewhere.url}/b.tif"),)))
        options = {"collections": ["aerial"], "headers": {"X-API-Key": "${API_KEY}"}, "rate": 1000}
        add(store, server.url + "/?token=${API_KEY}", **options)
        assert look(store).taken == 2
    assert {(each.headers["x-api-key"], each.url.params["token"]) for each in server.requests} == {("hush-hush",) * 2}
    assert not any("x-api-key" in each.headers or "token" in each.url.params for each in elsewhere.requests)
    with store.engine.connect() as connection:
        stored = [connection.execute(select(table)).all() for table in schema.metadata.sorted_tables]
    assert "404" in caplog.text
    assert "hush" not in f"{stored} {caplog.text}"


# Buckets


@pytest.fixture
def credentials(bucket, monkeypatch):
    for name, value in bucket.env.items():
        monkeypatch.setenv(name, value)
    return bucket


def test_a_bucket_through_faults_and_changes(store, credentials, tmp_path):
    objects = credentials.objects
    objects.put("2026/été a+b%20[1]#.tif", mask_bytes(tmp_path))
    objects.put("2026/.upload/a.tif", mask_bytes(tmp_path, seed=2))
    objects.put("2026-other/b.tif", mask_bytes(tmp_path, seed=1))
    true_answer = passing_on(credentials.endpoint)

    def answer(request):
        """The listing begins with an empty page, and goes on with the true first one."""
        if "list-type" in request.url.params and "continuation-token" not in request.url.params:
            first_pages.append(true_answer(request))
            more = b"<IsTruncated>true</IsTruncated><NextContinuationToken>more</NextContinuationToken>"
            return Reply(body=b"<ListBucketResult>%s</ListBucketResult>" % more)
        return first_pages[-1] if "list-type" in request.url.params else true_answer(request)

    first_pages = []
    with serving(answer) as server:
        add(store, f"{credentials.url}/2026/", endpoint=server.url, settle_s=0)
        server.fail("list-type", busy(1), Reply(500), CUT)
        server.fail(".tif", *FAULTS)
        report = look(store)
        assert (report.taken, report.problems, server.faults_left) == (1, [], 0)
        assert paused(server.asked(".tif")) >= PAUSE_S
        run(store, *report.jobs)
        assert_matches(GROUND.lines(roads(store)), GRID)
        assert look(store).jobs == []
        objects.put("2026/été a+b%20[1]#.tif", mask_bytes(tmp_path, [*GRID, STREET]))
        run(store, *look(store).jobs)
    assert_matches(GROUND.lines(roads(store)), [*GRID, STREET])


def test_a_public_buckets_side_cars_and_tiles_are_read(store, credentials, seaweed, tmp_path):
    public = new_bucket(seaweed, "public")
    pixels = (draw(GRID, (0, 0, 512, 512)) * 255).astype("uint8")
    public.objects.put("a.png", cut_up(pixels, 0, 0, 0, side=512)[0, 0, 0])
    public.objects.put("a.pgw", b"1\n0\n0\n-1\n0.5\n511.5\n")
    public.objects.put("a.prj", rasterio.CRS.from_string(GROUND.crs).to_wkt().encode())
    for (z, x, y), data in cut_up(0 * pixels, 17, 800, 43200).items():
        public.objects.put(f"tiles/{z}/{x}/{y}.png", data)
    add(store, public.url, anonymous=True, settle_s=0)
    report = look(store)
    assert (report.taken, report.problems) == (2, [])
    run(store, *report.jobs)
    assert_matches(GROUND.lines(roads(store)), GRID)


def test_a_buckets_refusal_is_named_without_the_keys(store, credentials, monkeypatch):
    add(store, credentials.url)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-" + SECRET)
    error = look(store).error
    assert "SignatureDoesNotMatch" in error
    assert KEY not in error and SECRET not in error


# Definitions


@pytest.mark.parametrize(
    ("location", "options", "cause"),
    [
        ("no/such/place", {}, "no such folder"),
        ("ftp://127.0.0.1/a", {}, "http or https"),
        ("s3://key:hush@bucket/a", {}, "AWS_"),
        ("http://me:hush@127.0.0.1/stac", {}, "secret"),
        ("http://127.0.0.1/{z}/{x}/{y}?access_token=hush", {}, "secret"),
        ("http://127.0.0.1/stac", {"headers": {"Authorization": "Bearer hush"}}, "secret"),
        ("s3://bucket", {"zoom": 17}, "--zoom: is for a source of the kind xyz"),
        ("http://127.0.0.1/{s}/{z}/{x}/{y}", {"bbox": (0, 0, 1, 1)}, "no other field"),
        ("http://127.0.0.1/{z}/{x}/{y}", {}, "--bbox"),
        ("http://127.0.0.1/{z}/{x}/{y}", {"bbox": (-180, -90, 180, 90)}, "over the limit"),
    ],
)
def test_a_definition_that_cannot_work_or_holds_a_secret_is_refused(location, options, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        tile_service.patches(Definition.of(location, **options))
    assert "hush" not in str(refusal.value)


def test_an_area_across_the_antimeridian_has_tiles_on_both_sides():
    patches = tile_service.patches(
        Definition.of("http://127.0.0.1/{z}/{x}/{y}", bbox=(179.999, -17, -179.999, -16.999))
    )
    assert {x for patch in patches for x, _ in patch.places} == {0, 2**18 - 1}
