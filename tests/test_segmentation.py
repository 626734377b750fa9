"""The shipped models, their windows and their cache."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import rasterio
import torch
from safetensors.torch import load_file, save_file

from roadstream.optimizer.errors import BadInput
from roadstream.optimizer.segmentation import exported
from roadstream.optimizer.segmentation.sam import FastNetwork, SamNetwork
from roadstream.optimizer.segmentation.segmenter import Segmenter
from roadstream.optimizer.segmentation.tiling import predict
from roadstream.optimizer.segmentation.weights import load_for_inference, load_network, model_file, save_network
from roadstream.optimizer.training.judging import f1
from roadstream.tileserver.settings import Settings

export_once = cache(exported._export)


@pytest.fixture(scope="module")
def suburb(data):
    """Bytes, and where the labels have road."""
    window = ((300, 940), (300, 740))
    with (
        rasterio.open(data / "town/imagery/10678735_15.tif") as image,
        rasterio.open(data / "town/labels/10678735_15.tif") as labels,
    ):
        return image.read(window=window), labels.read(1, window=window) == 255


@pytest.fixture
def one_export(monkeypatch):
    """An export takes seconds, so the tests of the cache share the first."""
    monkeypatch.setattr(exported, "_export", export_once)


@pytest.mark.parametrize("tiling", [SamNetwork.tiling, FastNetwork.tiling])
@pytest.mark.parametrize("shape", [(1, 1), (154, 225), (449, 877), (1500, 769)])
def test_windows_cover_all_that_is_seen_and_blend_without_seams(tiling, shape):
    rgb, seen = torch.rand(3, *shape), np.ones(shape, bool)
    seen[100:300], seen[:, 500:510] = False, False
    sides, shares = set(), []

    def red(crops):
        sides.update(crops.shape[2:])
        return crops[:, 0]

    found = predict(red, tiling, rgb, seen, shares.append).numpy()
    np.testing.assert_allclose(found, np.where(seen, rgb[0].sigmoid(), np.nan), atol=1e-6)
    assert all(side % tiling.unit_px == 0 and side <= tiling.largest_px for side in sides)
    assert shares[-1] == 1


def test_ground_that_is_not_seen_costs_nothing():
    seen = np.zeros((2000, 2000), bool)
    assert SamNetwork.tiling.windows(seen) == []
    seen[100:254, 100:254] = seen[1500:1654, 900:1054] = True
    assert SamNetwork.tiling.windows(seen) == [np.s_[100:324, 100:324], np.s_[1500:1724, 900:1124]]


def test_the_encoder_is_transformers_own():
    from transformers import Sam2HieraDetConfig, Sam2HieraDetModel

    ours, theirs = load_for_inference(model_file(None)).encoder, Sam2HieraDetModel(Sam2HieraDetConfig()).eval()
    theirs.load_state_dict({name: ours.state_dict()[name] for name in theirs.state_dict()})
    image = torch.randn(1, 3, 448, 448)
    with torch.inference_mode():
        torch.testing.assert_close(ours(image), list(theirs(image).intermediate_hidden_states), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("model", ["default", "fast"])
def test_an_exported_model_finds_the_roads_as_pytorch_does(suburb, model):
    (rgb, road), network = suburb, load_for_inference(model_file(model))
    seen = np.ones(road.shape, bool)
    found = Segmenter(model)(rgb / 255, seen) > 0.5
    assert f1([(found, predict(network, network.tiling, torch.from_numpy(rgb), seen).numpy() > 0.5)]) > 97
    assert f1([(found, road)]) > 77


def test_the_export_is_kept_shared_and_mended(tmp_path, monkeypatch, one_export):
    monkeypatch.setattr(exported.platformdirs, "user_cache_path", lambda _: tmp_path)
    rgb, seen = np.random.default_rng(0).integers(0, 255, (3, 64, 64), "uint8"), np.ones((64, 64), bool)
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: Segmenter("fast")(rgb, seen), range(2))
    np.testing.assert_array_equal(first, second)
    (cached,) = (tmp_path / "models").iterdir()
    cached.write_bytes(cached.read_bytes()[:1000])
    np.testing.assert_array_equal(Segmenter("fast")(rgb, seen), first)
    monkeypatch.delattr(exported, "_export")
    np.testing.assert_array_equal(Segmenter("fast")(rgb, seen), first)


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch, caplog, one_export):
    (blocked := tmp_path / "file").touch()
    monkeypatch.setattr(exported.platformdirs, "user_cache_path", lambda _: blocked)
    assert Segmenter("fast").name.startswith("roads-fast@")
    assert "exported again at each start" in caplog.text


@pytest.mark.parametrize("model", ["default", "fast"])
def test_a_model_file_survives_loading_and_saving(model, tmp_path):
    save_network(load_network(model_file(model)), tmp_path / "again")
    assert type(load_network(tmp_path / "again")) is {"default": SamNetwork, "fast": FastNetwork}[model]
    torch.testing.assert_close(load_file(tmp_path / "again"), load_file(model_file(model)), atol=0, rtol=0)


def test_a_model_that_is_absent_or_of_another_kind_is_named(tmp_path):
    with pytest.raises(BadInput, match="quick: no such model file; the shipped models are default and fast"):
        Segmenter("quick")
    save_file({"weight": torch.zeros(3)}, other := tmp_path / "other.safetensors")
    shutil.copy(model_file("fast"), cut := tmp_path / "cut.safetensors")
    with cut.open("r+b") as file:
        file.truncate(100_000)
    for path in (other, cut):
        with pytest.raises(BadInput, match=f"{path.name}: not a Roadstream road model"):
            Segmenter(path)


def test_the_setting_takes_a_shipped_models_name(monkeypatch):
    monkeypatch.setenv("ROADSTREAM_MODEL", "fast")
    assert model_file(Settings().model) == model_file("fast")
