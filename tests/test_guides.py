"""The guides' commands, programs and pages, run as they are written.

GUIDES_BIN names the folder of another installation's `roadstream` and `python`, such as a wheel's.
"""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from ground import DRAWN, STREET, Ground, eventually, load, save_geojson
from test_viewer import browser, picture  # noqa: F401

GUIDES = Path(__file__).parents[1] / "docs/guides"
BIN = Path(os.environ.get("GUIDES_BIN") or Path(sys.executable).parent).absolute()
SCENE, WINDOW = "town/imagery/10678735_15.tif", rasterio.windows.Window(300, 300, 600, 600)


def blocks(guide, language):
    return re.findall(rf"```{language}\n(.*?)```", (GUIDES / guide).read_text(), re.DOTALL)


def run(cli, *command):
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(command, env=cli.env | {"PATH": path}, cwd=cli.folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def cut_scene(data, path):
    """Write a part of the town, and return its true roads in degrees."""
    path.parent.mkdir()
    with rasterio.open(data / SCENE) as file:
        place, pixels = (file.crs, file.window_transform(WINDOW)), file.read(window=WINDOW)
        area = moved(shapely.box(*file.window_bounds(WINDOW)), file.crs, 4326)
    with rasterio.open(path, "w", "GTiff", WINDOW.width, WINDOW.height, 3, *place, "uint8") as file:
        file.write(pixels)
    parts = shapely.get_parts(
        shapely.get_parts(shapely.from_geojson((data / "town/reference.geojson").read_text())) & area
    )
    return parts[shapely.length(parts) > 0]


def moved(shapes, source, target):
    move = pyproj.Transformer.from_crs(source, target, always_xy=True).transform
    return shapely.transform(shapes, move, interleaved=False)


def test_the_county_finds_the_street_that_its_file_lacks(data, cli, tmp_path):
    lines = moved(cut_scene(data, tmp_path / "flight/scene.tif"), 4326, 2249)
    lacking, *known = sorted(lines, key=lambda line: -line.length)
    fields = [np.arange(len(known)), np.array([f"Street {index}" for index in range(len(known))], object)]
    layout = {"fields": ["SEG_ID", "FULLNAME"], "geometry_type": "LineString", "crs": "EPSG:2249"}
    pyogrio.raw.write(tmp_path / "centrelines.shp", shapely.to_wkb(known), fields, **layout)
    said = run(cli, "bash", "-ec", "".join(blocks("county.md", "sh")))
    assert "0 new, 0 changed, 0 gone" in said

    with (tmp_path / "candidates.csv").open(encoding="utf-8-sig") as file:
        assert any("Street" in row["joins_name"] for row in csv.DictReader(file))
    for name, expected in (("new-streets", lacking), ("network", shapely.union_all(lines))):
        found = shapely.union_all(shapely.from_wkb(pyogrio.raw.read(tmp_path / f"{name}.gpkg")[2]))
        assert (expected & found.buffer(15)).length > 0.85 * expected.length  # in feet


def test_the_researcher_extracts_and_scores(data, cli, tmp_path):
    lines = cut_scene(data, tmp_path / "imagery/scene.tif")
    features = [{"type": "Feature", "properties": {}, "geometry": shapely.geometry.mapping(line)} for line in lines]
    (tmp_path / "reference.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert "topo_f1" in run(cli, "bash", "-ec", "".join(blocks("research.md", "sh")))
    assert (tmp_path / "misses.png").exists()
    said = run(cli, BIN / "python", "-c", "".join(blocks("research.md", "python")))
    against_truth, against_full = map(float, re.findall(r"APLS ([\d.]+)", said))
    assert against_truth > 50 and against_full > 90


@pytest.fixture(scope="module")
def unpkg(tmp_path_factory):
    """Answers for the CDN, from the same packages."""
    if not shutil.which("npm"):
        pytest.skip("npm is not on the PATH")
    folder = tmp_path_factory.mktemp("npm")
    for package in set(re.findall(r"unpkg.com/([^/]+)/", "".join(blocks("web-map.md", "html")))):
        name = subprocess.check_output(["npm", "pack", "--silent", package], cwd=folder, text=True).strip()
        with tarfile.open(folder / name) as archive:
            archive.extractall(folder / package)

    def answer(route):
        package, path = urlsplit(route.request.url).path[1:].split("/", 1)
        route.fulfill(path=folder / package / "package" / path, headers={"access-control-allow-origin": "*"})

    return answer


@pytest.mark.parametrize("library", ["maplibre-gl", "ol", "leaflet"])
def test_each_web_page_draws_the_roads(library, browser, unpkg, web, store, tmp_path):  # noqa: F811
    load(store, save_geojson(tmp_path / "a.geojson", Ground(), DRAWN))
    (html,) = (block for block in blocks("web-map.md", "html") if f"/{library}@" in block)
    (file := tmp_path / "map.html").write_text(html.replace("http://127.0.0.1:8000", str(web.base_url).rstrip("/")))
    with browser.new_context(viewport={"width": 700, "height": 600}) as context:
        context.route("https://unpkg.com/**", unpkg)
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(file.as_uri())

        def drawn_px():
            shown = picture(page)[50:, 60:]
            return (abs(shown - shown[0, 0]).sum(2) > 80).sum()

        eventually(lambda: errors or drawn_px() > 1500, 60)
        if library == "maplibre-gl" and not errors:
            before = eventually(lambda: (settled := drawn_px()) == drawn_px() and settled, 60)
            load(store, save_geojson(tmp_path / "b.geojson", Ground(), [STREET]), "more")
            eventually(lambda: drawn_px() > before + 100, 60)
    assert errors == []


def test_the_web_guides_archive_is_written(cli, store, tmp_path):
    load(store, save_geojson(tmp_path / "a.geojson", Ground(), DRAWN))
    run(cli, "bash", "-ec", "".join(blocks("web-map.md", "sh")))
    assert pyogrio.read_info(tmp_path / "roads.pmtiles", "roads")["features"] >= len(DRAWN)
