"""The page, in real Chromium."""

import io
import os
import shutil

import numpy as np
import pytest
from conftest import TOKEN, CommandLine
from ground import GRID, STREET, Ground, eventually, ingest, queue
from PIL import Image
from playwright.sync_api import expect, sync_playwright

ROAD, ADDED = (255, 216, 77), (61, 245, 143)
GROUND = Ground()
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"]).new_page()
        problems = []
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith(("http://127.0.0.1", "blob:", "data:")) or problems.append(r.url))
        yield page
        assert problems == []


def pixels_of(page, colour):
    picture = np.array(Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB"), int)
    return int((abs(picture - colour).max(-1) < 25).sum())


def test_roads_and_then_a_change_appear_without_a_reload(page, web, store, tmp_path):
    page.goto(str(web.base_url))
    expect(page.locator("#nothing")).to_contain_text("The map is empty")
    assert pixels_of(page, ROAD) == 0
    ingest(store, GROUND.mask(tmp_path / "a.tif", GRID))
    eventually(lambda: pixels_of(page, ROAD) > 1000, 30)
    assert pixels_of(page, ADDED) == 0

    name = "<img src=x onerror=alert(1)>"
    ingest(store, GROUND.mask(tmp_path / "b.tif", [*GRID, STREET]), captured="2026-03-04", survey=name)
    latest = page.locator(".survey").first
    expect(latest.locator("strong")).to_have_text(name)
    expect(latest).to_contain_text("captured 2026-03-04")
    expect(latest.locator(".change").first).to_contain_text("addednew road")
    eventually(lambda: pixels_of(page, ADDED) > 100, 30)
    latest.get_by_role("button", name="Before").click()
    eventually(lambda: pixels_of(page, ADDED) == 0, 30)


def test_stored_imagery_shows_only_with_the_token(page, web, store, tmp_path):
    purple = (120, 60, 160)
    ingest(store, GROUND.mask(tmp_path / "a.tif", GRID))
    queue(store, GROUND.write(tmp_path / "b.tif", np.tile(np.uint8(purple)[:, None, None], (1, 500, 500))), mask=False)
    page.goto(str(web.base_url))
    expect(page.locator("#unlock")).to_be_visible()
    eventually(lambda: pixels_of(page, ROAD) > 1000, 30)
    assert pixels_of(page, purple) == 0
    page.goto("about:blank")
    page.goto(f"{web.base_url}#token={TOKEN}")
    eventually(lambda: pixels_of(page, purple) > 50_000, 30)
    assert TOKEN not in page.url


def test_the_demo_shows_real_imagery_its_roads_and_the_update(page, tmp_path):
    with CommandLine(tmp_path, home=tmp_path / "demo").start("up", "--demo", "--port", 0) as up:
        try:
            page.goto(next(line for line in up.stdout if "is at" in line).split()[-1])
            expect(page.locator(".survey strong")).to_contain_text(["park, real", "simulated"])
            expect(page.locator(".change").first).to_contain_text("addednew road")
            expect(page.locator("#unlock")).to_be_hidden()
            eventually(lambda: pixels_of(page, ROAD) > 2000 and pixels_of(page, ADDED) > 200, 30)
            canvas = page.locator("#map").bounding_box()
            eventually(lambda: pixels_of(page, (23, 28, 34)) < 0.8 * canvas["width"] * canvas["height"], 30)
            page.goto("about:blank")
        finally:
            up.terminate()
    assert up.returncode == 0
