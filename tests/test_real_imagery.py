"""The real model on real ground, measured with the project's yardsticks, which lie beside the data."""

import json
import subprocess
import sys

import numpy as np
import pyproj
import pytest
import rasterio
from ground import ingest, network, roads

from roadstream.optimizer.errors import BadInput
from roadstream.optimizer.segmentation.segmenter import Segmenter


def yardstick(data, tool, *arguments):
    command = [sys.executable, data.parent / "tools" / tool, *arguments]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout or "null")


def exported(store, path):
    path.write_text(json.dumps({"features": roads(store)}))
    return path


def test_the_model_reproduces_its_published_mask(data):
    window = ((300, 1000), (200, 800))
    with rasterio.open(data / "town/imagery/10528735_15.tif") as file:
        rgb = file.read(window=window, out_dtype="float32") / 255
    with rasterio.open(data / "town/masks/10528735_15.tif") as file:
        expected = file.read(1, window=window) > 127
    found = Segmenter()(rgb, np.ones(expected.shape, bool)) > 0.5
    assert (found & expected).sum() / (found | expected).sum() > 0.85  # other windows, and 8 bits


def test_a_file_that_is_no_model_is_named(tmp_path):
    (path := tmp_path / "model.safetensors").write_text("hello")
    with pytest.raises(BadInput, match=r"model\.safetensors: not a Roadstream road model"):
        Segmenter(path)


def test_the_towns_masks_give_a_connected_accurate_map(data, store, tmp_path):
    ingest(store, *sorted((data / "town/masks").iterdir()))
    score = yardstick(data, "score.py", data / "town/reference.geojson", exported(store, tmp_path / "town.geojson"))
    assert score["apls"] >= 81
    assert score["f1"] >= 91
    assert score["loose_ends"] <= 2


def test_built_streets_are_found_in_real_imagery_and_little_else_changes(data, store, tmp_path):
    scene, built = data / "town/imagery/10678735_15.tif", data / "town/built.geojson"
    yardstick(data, "recapture.py", scene, tmp_path / "earlier.tif", "--erase", built, "--seed", "11")
    ingest(store, tmp_path / "earlier.tif", captured="2020-01-01", mask=False)
    before = exported(store, tmp_path / "before.geojson")
    ingest(store, scene, captured="2024-01-01", mask=False)
    after = exported(store, tmp_path / "after.geojson")
    assert yardstick(data, "changed.py", before, after, built)["total"] <= 1.5
    assert yardstick(data, "changed.py", before, after)["added"] >= 3


def test_a_late_file_of_the_same_date_joins_its_neighbour(data, store, tmp_path):
    with rasterio.open(data / "town/imagery/10678735_15.tif") as file:
        pixels, crs, transform = file.read(), file.crs, file.transform
    for left in (400, 700):
        path, place = tmp_path / f"{left}.tif", transform @ rasterio.Affine.translation(left, 500)
        with rasterio.open(path, "w", "GTiff", 300, 400, 3, crs, place, "uint8") as file:
            file.write(pixels[:, 500:900, left : left + 300])
        ingest(store, path, captured="2024-01-01", mask=False)
    project = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    graph = network(roads(store))
    places = {node: ~transform @ project(*node) for node in graph}
    at_seam = [node for node, (x, y) in places.items() if abs(x - 700) < 10 and 515 < y < 885]
    assert len(at_seam) >= 2
    assert [node for node in at_seam if graph.degree[node] == 1] == []
