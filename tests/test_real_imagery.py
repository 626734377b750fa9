"""The real model on real ground, measured with the project's yardsticks, which lie beside the data."""

import json
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from ground import ingest, roads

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
    assert (found & expected).sum() / (found | expected).sum() > 0.88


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
