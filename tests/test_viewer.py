"""The page, in real Chromium. Every test also fails on a console error, and on a request to another host."""

import io
import os
import re
import shutil

import numpy as np
import pytest
from conftest import TOKEN, CommandLine
from ground import (
    DRAWN,
    GRID,
    STREET,
    Ground,
    changes,
    eventually,
    having,
    head,
    ingest,
    load,
    queue,
    roads,
    run,
    save_geojson,
)
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from proxy import reverse_proxy
from tiling import add_lines, with_settings

from roadstream.db.filters import Filters
from roadstream.db.tokens import Role
from roadstream.optimizer.network.review import Verdict
from roadstream.tileserver import access
from roadstream.tileserver.http.server import claim_port, running_server, url_of
from roadstream.tileserver.reviewing import review_roads

ROAD, ADDED, PROPOSED, HANDLE = (255, 216, 77), (61, 245, 143), (89, 199, 255), (255, 92, 225)
BACKGROUND, LIKELY_ROAD = (18, 22, 28), (245, 217, 147)
MARKUP = "<img src=x onerror=alert(1)> & co"
GROUND = Ground()
# An emulated GPU for WebGL, but not for the rest of the page, which is quicker without.
SOFTWARE = ["--enable-unsafe-swiftshader", "--disable-gpu-compositing", "--disable-gpu-rasterization"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=SOFTWARE)


@pytest.fixture(scope="module")
def window(browser):
    """A window costs more than a second, and a tab keeps nothing that the next could see."""
    with browser.new_context(viewport={"width": 1000, "height": 640}, reduced_motion="reduce") as context:
        context.set_default_timeout(60_000)
        context.new_page()  # keeps it open
        yield context


@pytest.fixture
def problems():
    return []


@pytest.fixture
def page(window, problems, web):
    """It closes before the server does."""
    with window.new_page() as page:
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", lambda r: r.url.startswith(("http://127.0.0.1", "blob:", "data:")) or problems.append(r.url))
        yield page
    assert problems == []


@pytest.fixture
def updated(store, tmp_path):
    ingest(store, GROUND.mask(tmp_path / "a.tif", GRID), captured="2024-05-01", survey="first")
    ingest(store, GROUND.mask(tmp_path / "b.tif", [*GRID, STREET]), captured="2025-05-01", survey=MARKUP)


@pytest.fixture
def proposals(store, tmp_path):
    """The ids of three proposed roads, longest first."""
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN, [{"name": MARKUP, "lanes": 2}] * len(DRAWN)))
    streets = [[(180, 250), (180, 400)], [(300, 100), (300, 215)], [(300, 400), (300, 490)]]
    ingest(store, GROUND.mask(tmp_path / "a.tif", [*GRID, *streets]), captured="2025-05-01")
    proposed = having(roads(store), status="proposed")
    return [road["id"] for road in sorted(proposed, key=lambda road: -road["properties"]["length_m"])]


def picture(page, selector="#map"):
    """What is drawn there, clear of the controls along its top and bottom."""
    shot = page.screenshot(clip=page.locator(selector).bounding_box())
    return np.array(Image.open(io.BytesIO(shot)).convert("RGB"), int)[45:-45]


def wait_for_tiles(page):
    """Screenshots of a map that is still loading would only slow it down."""
    page.wait_for_function("() => window.map?.loaded?.()", polling=50)


def pixels_of(page, colour, selector="#map"):
    wait_for_tiles(page)
    return int((abs(picture(page, selector) - colour).max(-1) < 25).sum())


def screen(page, lonlat):
    expect(page.locator("#state")).to_contain_text("Live")
    wait_for_tiles(page)
    point, box = page.evaluate("at => map.project(at)", list(lonlat)), page.locator("#map").bounding_box()
    return box["x"] + point["x"], box["y"] + point["y"]


def shows(page, colour, lonlat):
    x, y = screen(page, lonlat)
    patch = Image.open(io.BytesIO(page.screenshot(clip={"x": x - 4, "y": y - 4, "width": 9, "height": 9})))
    return (abs(np.array(patch.convert("RGB"), int) - colour).max(-1) < 40).any()


def deciding_on(page, road):
    expect(page.locator("#open-road")).to_have_text(f"Road {road}")
    expect(page.locator("#confirm")).to_be_enabled()


def drop(page, path):
    make = """([name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.from(bytes, (byte) => byte.charCodeAt(0))], name));
        return transfer;
    }"""
    files = {"dataTransfer": page.evaluate_handle(make, [path.name, path.read_bytes().decode("latin-1")])}
    page.dispatch_event("#map", "dragenter", files)
    expect(page.locator("#drop")).to_be_visible()
    page.dispatch_event("#drop", "drop", files)


def test_an_empty_map_fills_and_changes_without_a_reload(page, web, store, tmp_path):
    page.goto(str(web.base_url))
    expect(page.locator("#empty")).to_contain_text("The map is empty")
    expect(page.locator("#state")).to_have_text("Live · changeset 0")
    ingest(store, GROUND.mask(tmp_path / "a.tif", GRID))
    expect(page.locator("#empty")).to_be_hidden()
    eventually(lambda: pixels_of(page, ROAD) > 1000)
    assert pixels_of(page, ADDED) == 0

    ingest(store, GROUND.mask(tmp_path / "b.tif", [*GRID, STREET]), captured="2026-03-04", survey=MARKUP)
    latest = page.locator(".survey").first
    expect(latest.locator("strong")).to_have_text(MARKUP)
    expect(latest).to_contain_text("captured 2026-03-04")
    expect(latest.locator(".change").first).to_contain_text("addednew road")
    eventually(lambda: pixels_of(page, ADDED) > 100)
    latest.get_by_role("button", name="Before").click()
    eventually(lambda: pixels_of(page, ADDED) == 0)
    latest.get_by_role("button", name="After").click()
    eventually(lambda: pixels_of(page, ADDED) > 100)


def test_it_catches_up_after_the_server_restarts(page, problems, store, tmp_path):
    with claim_port("127.0.0.1", 0) as listener, running_server(store.settings, listener):
        page.goto(url_of(listener))
        port = listener.getsockname()[1]
        expect(page.locator("#state")).to_have_text("Live · changeset 0")
        page.wait_for_selector("#nothing")
    expect(page.locator("#state")).to_have_text("Reconnecting…")
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN))
    with claim_port("127.0.0.1", port) as listener, running_server(store.settings, listener):
        expect(page.locator("#state")).to_have_text("Live · changeset 1")
        eventually(lambda: pixels_of(page, ROAD) > 1000)
        page.close()
    problems[:] = [problem for problem in problems if "ERR_CONNECTION_REFUSED" not in problem]


def test_stored_imagery_shows_only_with_the_token(page, web, store, tmp_path):
    purple = (120, 60, 160)
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN))
    queue(store, GROUND.write(tmp_path / "b.tif", np.tile(np.uint8(purple)[:, None, None], (1, 500, 500))), mask=False)
    page.goto(f"{web.base_url}#token=wrong☃")
    expect(page.locator("#unlock")).to_be_visible()
    eventually(lambda: pixels_of(page, ROAD) > 1000)
    assert pixels_of(page, purple) == 0
    page.goto(f"{web.base_url}#token={TOKEN}")
    eventually(lambda: pixels_of(page, purple) > 50_000 and pixels_of(page, ROAD) > 1000)
    assert TOKEN not in page.url
    page.reload()
    eventually(lambda: pixels_of(page, purple) > 50_000)
    page.get_by_label("Imagery", exact=True).uncheck()
    page.locator("#show-roads").uncheck()
    eventually(lambda: pixels_of(page, purple) == pixels_of(page, ROAD) == 0)


def test_the_slider_goes_back_in_time_and_the_list_follows_the_view(page, web, updated):
    page.goto(str(web.base_url))
    expect(page.locator(".survey strong")).to_have_text([MARKUP, "first"])
    street, old_road = GROUND.lonlat(*STREET[1]), GROUND.lonlat(100, 300)
    eventually(lambda: shows(page, ADDED, street))
    slider = page.get_by_role("slider")
    slider.press("ArrowLeft")
    expect(page.locator("#timeline")).to_contain_text("2024-05-01 after first")
    eventually(lambda: shows(page, ADDED, old_road) and not shows(page, ADDED, street))
    assert not shows(page, ROAD, street)
    slider.press("Home")
    eventually(lambda: pixels_of(page, ROAD) == pixels_of(page, ADDED) == 0)
    slider.press("End")
    expect(page.locator("#moment")).to_have_text("Now")
    eventually(lambda: shows(page, ADDED, street) and shows(page, ROAD, old_road))

    page.evaluate("center => void map.jumpTo({ center, zoom: 19 })", GROUND.lonlat(400, 400))
    expect(page.locator(".survey strong")).to_have_text(["first"])
    page.evaluate("void map.jumpTo({ center: [180, 0], zoom: 5 })")
    expect(page.locator("#nothing")).to_have_text("Nothing has been mapped here.")
    page.get_by_role("button", name="Show the latest work").click()
    expect(page.locator(".survey")).to_have_count(2)


def test_a_long_list_goes_on_when_asked(page, web, store):
    add_lines(store, [[(x, y), (x + 5, y)] for x in range(0, 330, 10) for y in range(0, 330, 10)])
    page.goto(str(web.base_url))
    expect(page.locator(".change")).to_have_count(1000)
    page.locator("#show-more").click()
    expect(page.locator(".change")).to_have_count(33 * 33)
    expect(page.locator("#more")).to_be_hidden()


def test_a_change_shows_before_and_after_with_its_evidence_and_a_link_keeps_it(page, web, updated):
    def is_compared():
        expect(page.locator("#compare h2")).to_contain_text("added new road")
        expect(page.locator("#before figcaption")).to_contain_text("2024-05-01")
        expect(page.locator("#after figcaption")).to_contain_text("2025-05-01")

    page.goto(f"{web.base_url}#token={TOKEN}")
    page.locator(".survey").first.get_by_role("button", name="After").click()
    eventually(lambda: shows(page, ADDED, GROUND.lonlat(*STREET[1])))
    page.mouse.click(*screen(page, GROUND.lonlat(*STREET[1])))
    is_compared()
    before, after = (page.locator(side).bounding_box() for side in ("#before", "#after"))
    assert (before["y"], before["x"] + before["width"]) == pytest.approx((after["y"], after["x"]), abs=3)
    expect(page.locator("#compare-facts")).to_contain_text(re.compile(rf"Confidence[89]\d%.*{re.escape(MARKUP)}"))
    expect(page.locator("#profile")).to_contain_text(re.compile(r"before 1?\d% after [89]\d%"))
    page.keyboard.press("l")

    def road_in_the_middle(side):
        drawn = picture(page, side)
        middle = drawn[len(drawn) // 2 - 20 : len(drawn) // 2 + 20]
        return (abs(middle - LIKELY_ROAD).max(-1) < 40).sum() > 50

    eventually(lambda: road_in_the_middle("#after") and pixels_of(page, LIKELY_ROAD, "#before") > 500)
    assert not road_in_the_middle("#before")

    page.evaluate("void map.jumpTo({ center: [5.003, 52.002], zoom: 16.25 })")
    link = page.url
    assert TOKEN not in link
    page.goto("about:blank")
    page.goto(link)
    is_compared()
    assert page.url == link
    assert page.evaluate("[map.getZoom(), map.getCenter().lng, map.getCenter().lat]") == pytest.approx(
        [16.25, 5.003, 52.002]
    )
    page.keyboard.press("Escape")
    expect(page.locator("#moment")).to_have_text("2025-05-01")
    expect(page.locator('.survey [aria-pressed="true"]').first).to_have_text("After")
    page.locator("#show-roads").uncheck()
    page.keyboard.press("p")
    eventually(lambda: pixels_of(page, LIKELY_ROAD) > 1000)


def test_keys_confirm_reject_undo_and_move_on(page, web, store, proposals):
    def statuses():
        known = {road["id"]: road["properties"]["status"] for road in roads(store)}
        return [known.get(id) for id in proposals]

    page.goto(str(web.base_url))
    expect(page.locator("#waiting")).to_have_text("3")
    page.keyboard.press("j")
    deciding_on(page, proposals[0])
    expect(page.locator("#after figcaption")).to_contain_text("needs the token")
    page.keyboard.press("Control+c")
    expect(page.locator("#sign-in")).to_be_hidden()
    page.keyboard.press("c")
    page.locator("#token").press_sequentially("crack\n")
    expect(page.locator("#wrong-token")).to_be_visible()
    page.locator("#token").press_sequentially(f"{TOKEN}\n")
    deciding_on(page, proposals[1])
    assert statuses() == ["present", "proposed", "proposed"]

    page.keyboard.down("r")
    deciding_on(page, proposals[2])
    page.keyboard.down("r")  # held
    page.keyboard.up("r")
    expect(page.locator("#surveys .badge:visible")).to_have_text(["confirmed", "rejected", "to review"])
    assert statuses() == ["present", None, "proposed"]
    page.keyboard.press("u")
    deciding_on(page, proposals[1])
    assert statuses() == ["present", "proposed", "proposed"]

    page.get_by_role("button", name="To review 2").click()
    page.locator("#queue .change").last.click()
    review_roads(store, Verdict.LOCK, [proposals[2]], Filters())
    expect(page.locator("#standing")).to_have_text("is locked")
    expect(page.locator("#reject")).to_be_disabled()
    review_roads(store, Verdict.UNLOCK, [proposals[2]], Filters())
    for road in proposals[:0:-1]:
        deciding_on(page, road)
        page.keyboard.press("c")
        expect(page.locator("#queue .change")).to_have_count(proposals.index(road) - 1)
    expect(page.locator("#compare")).to_be_hidden()
    expect(page.locator("#nothing")).to_have_text("No road here awaits review.")
    assert statuses() == ["present"] * 3


def test_a_road_shows_its_history_and_its_handles(page, web, proposals):
    page.goto(f"{web.base_url}#survey=")
    eventually(lambda: shows(page, PROPOSED, GROUND.lonlat(180, 330)))
    page.mouse.click(*screen(page, GROUND.lonlat(140, 250)))
    expect(page.locator("#road-name")).to_have_text(MARKUP)
    expect(page.locator("#road-facts")).to_contain_text("lanes2")
    expect(page.locator("#road-history b")).to_have_text(["split", "added"])
    road = web.get(f"/roads/{re.search(r'road=([0-9]+)', page.url)[1]}").json()
    eventually(lambda: all(shows(page, HANDLE, point) for point in road["properties"]["control_points"][1:3]))
    page.get_by_role("slider").press("Home")
    expect(page.locator("#road-facts")).to_contain_text("not in the map at this time")
    eventually(lambda: pixels_of(page, HANDLE) == 0)
    page.locator("#road-history .change").last.click()
    expect(page.locator("#compare h2")).to_contain_text("added by an import")


def test_a_dropped_file_is_ingested_with_its_date_and_progress(page, problems, web, store, tmp_path):
    page.goto(f"{web.base_url}#token={TOKEN}")
    expect(page.locator("#state")).to_contain_text("Live")
    drop(page, GROUND.mask(tmp_path / "<b>a.tif", GRID))
    page.get_by_label("Captured on").fill("2025-06-07")
    page.get_by_label("road probabilities").check()
    page.get_by_role("button", name="Ingest", exact=True).click()
    job = page.locator(".job")
    expect(job).to_contain_text("<b>a.tif")
    expect(job).to_contain_text("Waiting for a worker")
    with store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE job_cells SET status = 'running', progress = 0.5")
    expect(job).to_contain_text("Finding roads, 50%")
    expect(job.locator("progress")).to_have_attribute("value", re.compile(r"0\.6"))
    run(store, 1)
    expect(job).to_contain_text(f"Done: {len(roads(store))} changes")
    assert web.get(f"/changesets/{head(store)}").json()["captured"] == "2025-06-07"
    eventually(lambda: pixels_of(page, ROAD) > 1000)
    job.get_by_label("Dismiss").click()

    page.get_by_role("button", name="Add imagery").click()
    expect(page.get_by_label("Captured on")).to_be_empty()
    page.locator("#files").set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"hello"})
    page.get_by_role("button", name="Ingest", exact=True).click()
    expect(job).to_contain_text(re.compile("notes.txt.*Failed: not an image", re.DOTALL))
    assert "status of 400" in problems.pop()  # the browser logs every refusal


def test_a_private_map_opens_for_a_token_and_each_role_does_its_part(page, problems, serve, store, proposals, tmp_path):
    def sign_in(role):
        page.locator("#token").fill(tokens[role])
        page.locator("#token").press("Enter")

    tokens = {role: access.issue(store, f"{role} {MARKUP}", role) for role in Role}
    page.goto(str(serve(with_settings(store, private_reads=True, max_upload_mb=1)).base_url))
    expect(page.locator("#sign-in")).to_contain_text("This map needs a token")
    sign_in("read")
    eventually(lambda: shows(page, ROAD, GROUND.lonlat(30, 250)))
    page.keyboard.press("j")
    deciding_on(page, proposals[0])
    page.keyboard.press("c")
    sign_in("read")
    expect(page.locator("#wrong-token")).to_have_text("That is a read token.")
    sign_in("review")
    deciding_on(page, proposals[1])
    page.keyboard.press("u")
    deciding_on(page, proposals[0])
    page.evaluate("id => { location.hash = `change=${id}` }", changes(store)[-1]["id"])
    expect(page.locator("#compare-facts")).to_contain_text(f"Byreview {MARKUP}")

    page.get_by_role("button", name="Add imagery").click()
    (tmp_path / "large.tif").write_bytes(bytes(20 << 20))
    page.locator("#files").set_input_files(tmp_path / "large.tif")
    page.get_by_role("button", name="Ingest", exact=True).click()
    expect(page.locator("#sign-in")).to_contain_text("needs a write token")
    sign_in("write")
    expect(page.locator(".job")).to_contain_text("over the limit of 1 MB")
    assert "status of 413" in problems.pop()
    assert problems == []

    access.revoke(store, f"write {MARKUP}")
    review_roads(store, Verdict.LOCK, [proposals[2]], Filters())
    expect(page.locator("#sign-in")).to_contain_text("This map needs a token")
    expect(page.locator(".survey")).to_have_count(0)
    problems.clear()  # the requests that were refused
    page.close()  # before its server does


def test_at_a_phones_width(page, web, store, proposals):
    def fits(*selectors):
        for selector in selectors:
            expect(page.locator(selector).first).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{web.base_url}#token={TOKEN}")
    eventually(lambda: shows(page, ROAD, GROUND.lonlat(30, 250)) and shows(page, ROAD, GROUND.lonlat(470, 250)))
    fits("#layers", "#time", "#tab-review", ".change")
    page.locator(".change").first.click()
    deciding_on(page, proposals[0])
    fits("#before", "#after", "#profile", "#confirm", "#reject", "#close-compare")
    page.locator("#reject").click()
    deciding_on(page, proposals[1])
    assert proposals[0] not in [road["id"] for road in roads(store)]


def test_the_viewer_and_the_docs_work_under_a_prefix(page, serve, store, tmp_path):
    web = serve(with_settings(store, root_path="/gis/map"))
    with reverse_proxy(web.base_url, "/gis/map", strip=True) as public:
        page.goto(public)
        expect(page.locator("#state")).to_contain_text("Live")
        load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN))
        eventually(lambda: pixels_of(page, ROAD) > 1000)
        page.goto(f"{public}docs")
        expect(page.get_by_text("Changes as GeoJSON, oldest first")).to_be_visible()


def test_the_demo_shows_real_imagery_its_roads_and_the_update(page, tmp_path):
    with CommandLine(tmp_path, home=tmp_path / "demo").start("up", "--demo", "--port", 0) as up:
        try:
            page.goto(next(line for line in up.stdout if "is at" in line).split()[-1])
            expect(page.locator(".survey strong")).to_contain_text(["park, real", "simulated"])
            expect(page.locator(".change").first).to_contain_text("addednew road")
            expect(page.locator("#unlock")).to_be_hidden()
            expect(page.locator("#map")).to_contain_text("SpaceNet")
            eventually(lambda: pixels_of(page, ROAD) > 2000 and pixels_of(page, ADDED) > 200)
            eventually(lambda: pixels_of(page, BACKGROUND) < 0.6 * picture(page)[..., 0].size)

            page.locator(".change").first.click()
            expect(page.locator("#after figcaption")).to_contain_text("m imagery")
            page.keyboard.press("l")

            def only_the_street_differs():
                before, after = (picture(page, side)[:, :300] for side in ("#before", "#after"))
                return min(before.std(), after.std()) > 20 and 0.02 < (abs(before - after).max(-1) > 40).mean() < 0.2

            eventually(only_the_street_differs)
            still = picture(page, "#after")
            page.locator("#before canvas").press("ArrowLeft")  # the other side moves with it
            eventually(lambda: abs(picture(page, "#after") - still).mean() > 5 and only_the_street_differs())
            page.close()
        finally:
            up.terminate()
    assert up.returncode == 0
