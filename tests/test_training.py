"""`roadstream train` with the real models. A clock that ticks once a call gives each run a fixed number of steps."""

import itertools
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import torch
from affine import dumpsw
from ground import GRID, Ground, draw, having, load, roads, save_geojson
from PIL import Image

from roadstream.db.filters import Filters
from roadstream.optimizer.errors import BadInput, Refused
from roadstream.optimizer.imagery.finding import all_sources
from roadstream.optimizer.network.review import Verdict
from roadstream.optimizer.segmentation.sam import FastNetwork
from roadstream.optimizer.segmentation.weights import architecture, load_network, model_file
from roadstream.optimizer.training import adaptation, loop, losses, run
from roadstream.optimizer.training.crops import Batch, Crops
from roadstream.optimizer.training.examples import Example, distance_from_labels, distance_to, hold_back
from roadstream.optimizer.training.reading import LabelRasters, Picture, read_examples
from roadstream.optimizer.training.teaching import reconciled
from roadstream.tileserver.cli import training as command
from roadstream.tileserver.cli.training import train
from roadstream.tileserver.reviewing import review_roads

STEPS = 7


@pytest.fixture(autouse=True)
def small_runs(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(adaptation, "CPU_VIEWS", 2)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    monkeypatch.setattr(run, "recipe_for", lambda *_: loop.Recipe(STEPS, 1e-3, 448**2, (448,), augmentation=0))


@pytest.fixture
def odd(tmp_path):
    """Ground that no model has seen the like of: noise, with roads that are only greener."""
    road = draw(GRID) > 0.5
    rgb = np.random.default_rng(0).integers(60, 200, (3, 500, 500), "uint8")
    rgb[1][road], rgb[0][road] = 250, 5
    for folder, pixels in (("imagery", rgb), ("labels", road * np.uint8(255))):
        (tmp_path / folder).mkdir()
        Ground().write(tmp_path / folder / "odd.tif", pixels, **({"nodata": 0} if folder == "labels" else {}))
    return tmp_path


def trained(folder, capsys, **options):
    """The scores before and after."""
    train([str(folder / "imagery")], folder / "model", model="fast", device="cpu", **options)
    before, after = capsys.readouterr().out.split("ground: ")[1].split(" after")[0].split(" before, ")
    return float(before), float(after)


def striped(rows, side=200):
    lines = np.zeros((side, side), bool)
    lines[rows] = True
    rgb = np.stack([(distance_to(lines) < 3.5) * np.uint8(255)] * 3)
    return Example("stripes", rgb, np.ones(lines.shape, bool), distance_to(lines))


def test_labels_teach_the_model_and_it_can_teach_another(odd, capsys):
    before, after = trained(odd, capsys, labels=odd / "labels")
    assert after > max(before + 10, 60)
    assert (
        architecture(odd / "model") is FastNetwork and (odd / "model").read_bytes() != model_file("fast").read_bytes()
    )
    assert (odd / "model.html").read_text().count("data:image/jpeg") == 3
    assert not (odd / "model.checkpoint").exists()

    before, after = trained(odd, capsys, teacher=str((odd / "model").rename(odd / "teacher")))
    assert after > max(before + 10, 60)


def test_centrelines_teach_the_model(odd, capsys):
    before, after = trained(odd, capsys, labels=save_geojson(odd / "roads.geojson", Ground(), GRID))
    assert after > max(before + 10, 60)


def test_the_stored_map_gives_its_roads_and_denies_a_rejected_one(odd, store, monkeypatch):
    load(store, save_geojson(odd / "roads.geojson", Ground(), [*GRID, [(150, 320), (350, 320)]]))
    review_roads(store, Verdict.REJECT, [road["id"] for road in having(roads(store), name="Street 5")], Filters())
    monkeypatch.setattr(command, "the_store", lambda: nullcontext(store))
    pictures = [Picture(str(odd / "imagery/odd.tif"), "odd.tif")]
    (example,) = read_examples(pictures, command._stored_map(pictures), 1, lambda _: None)
    guide = example.road.astype("float32")
    guide[177:184, 160:340] = guide[327:334, 160:340] = 1  # the rejected road, and one that the map lacks
    lesson = reconciled(replace(example, guide=guide))
    assert (lesson.rgb[1][lesson.road] > 200).mean() > 0.8
    assert lesson.known[180, 160:340].all() and not lesson.road[180, 160:340].any()
    assert not lesson.known[330, 160:340].any()


def test_an_untrained_model_learns_from_rasters_and_not_from_itself(odd, monkeypatch):
    monkeypatch.setattr(run, "recipe_for", lambda *_: loop.Recipe(4, 0, 224**2, (224,), augmentation=0))
    train([str(odd / "imagery")], odd / "model", odd / "labels", model="untrained", device="cpu")
    assert load_network(odd / "model").encoder.blocks[0].attn.qkv.up.any()
    with pytest.raises(BadInput, match="an untrained model needs label rasters or a teacher"):
        train([str(odd / "imagery")], odd / "model", model="untrained")


def test_self_training_takes_its_lessons_from_the_model(data):
    with rasterio.open(data / "town/imagery/10678735_15.tif") as image:
        rgb = image.read(window=((300, 684), (300, 684)))
    with rasterio.open(data / "town/labels/10678735_15.tif") as labels:
        road = labels.read(1, window=((300, 684), (364, 684))) == 255
    example, network = Example.unlabelled("town", rgb, np.ones((384, 384), bool)), load_network(model_file("fast"))
    (lesson,), (held,) = adaptation._lessons([example], adaptation.Labels.NONE, network, None, lambda *_: None)
    assert (lesson.road == road)[lesson.known].mean() > 0.95
    assert lesson.road[road].mean() > 0.7
    assert held.seen.shape == (384, 64)


def test_a_worse_model_is_not_promoted(odd, monkeypatch):
    (odd / "model").write_bytes(good := model_file("fast").read_bytes())
    monkeypatch.setattr(run, "recipe_for", lambda *_: loop.Recipe(2, 1e6, 448**2, (448,)))
    with pytest.raises(Refused, match="validates no better"):
        train([str(odd / "imagery")], odd / "model", odd / "labels", model=str(odd / "model"), device="cpu")
    assert (odd / "model").read_bytes() == good


def test_a_stopped_run_resumes_and_a_bad_checkpoint_is_named(odd, capsys, monkeypatch):
    steps, real_step = [], loop.Trainer._step

    def step(trainer, crops):
        steps.append(trainer.steps)
        if len(steps) == 6:
            raise KeyboardInterrupt
        return real_step(trainer, crops)

    monkeypatch.setattr(loop.Trainer, "_step", step)
    monkeypatch.setattr(adaptation, "CHECKPOINT_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        trained(odd, capsys, labels=odd / "labels")
    monkeypatch.setattr(adaptation, "CHECKPOINT_EVERY_S", 1000)
    saved = (checkpoint := odd / "model.checkpoint").read_bytes()
    with pytest.raises(BadInput, match=r"model\.checkpoint: the checkpoint is of a run with other inputs"):
        trained(odd, capsys)
    checkpoint.write_bytes(saved[:5000])
    with pytest.raises(BadInput, match=r"model\.checkpoint: the checkpoint is damaged"):
        trained(odd, capsys, labels=odd / "labels")
    checkpoint.write_bytes(saved)
    before, after = trained(odd, capsys, labels=odd / "labels")
    assert steps == [*range(6), *range(5, STEPS + 1)]
    assert after > before


def test_bad_input_is_named(odd, capsys):
    (empty := odd / "empty").mkdir()
    (elsewhere := odd / "elsewhere").mkdir()
    Ground(lon=6).write(elsewhere / "odd.tif", np.full((500, 500), 255, "uint8"))
    (blank := odd / "blank").mkdir()
    Ground().write(blank / "odd.tif", np.zeros((500, 500), "uint8"))
    for options, message in [
        ({"labels": save_geojson(odd / "far.geojson", Ground(lon=6), GRID)}, "far.geojson: .* do not overlap"),
        ({"labels": elsewhere}, "elsewhere: no label raster has both the name and the ground"),
        ({"labels": blank}, "the labels show too little road"),
        ({"labels": empty}, "empty: the folder holds neither"),
        ({"labels": odd / "absent.gpkg"}, "absent.gpkg: no such file"),
        ({"labels": blank, "from_map": True}, "--from-map: give either this or --labels"),
        ({"minutes": 0}, "--minutes: 0 is not a positive number"),
    ]:
        with pytest.raises(BadInput, match=message):
            trained(odd, capsys, **options)
    for imagery, message in [(empty, "empty: the folder holds no imagery"), (blank, "holds no stretch of ground")]:
        with pytest.raises(BadInput, match=message):
            train([str(imagery)], odd / "model", model="fast")


def test_deepglobes_layout_is_read_at_one_metre_with_its_surfaces_thinned(tmp_path):
    surface = np.zeros((400, 400, 3), "uint8")
    surface[180:220] = 255
    Image.fromarray(surface).save(labels := tmp_path / "7_mask.png")
    Image.fromarray(surface // 2 + 50).save(image := tmp_path / "7_sat.jpg")
    picture = Picture(str(image), image.name)
    rasters = LabelRasters("labels", [Picture(str(labels), labels.name), picture])
    with pytest.raises(BadInput, match=r"7_sat\.jpg: the image has no georeference; .* --resolution"):
        read_examples([picture], rasters, 1, lambda _: None)
    (example,) = read_examples([replace(picture, pixel_m=0.5)], rasters, 1, lambda _: None)
    assert example.seen.shape == (200, 200)
    assert np.flatnonzero(example.road[:, 100]) == pytest.approx(np.arange(97, 104), abs=1)


def test_a_world_file_places_an_image_once_its_crs_is_given(odd, capsys):
    with rasterio.open(tiff := odd / "imagery/odd.tif") as image:
        Image.fromarray(np.dstack(image.read())).save(tiff.with_suffix(".png"))
        tiff.with_suffix(".pgw").write_text(dumpsw(image.transform))
        crs = image.crs.to_wkt()
    tiff.unlink()
    with pytest.raises(BadInput, match=r"odd\.png: .* give it with --crs"):
        trained(odd, capsys, labels=odd / "labels")
    picture = Picture(str(tiff.with_suffix(".png")), "odd.png", crs=crs)
    (example,) = read_examples([picture], command._labels(odd / "labels"), 1, lambda _: None)
    assert (example.rgb[1][example.road] > 200).mean() > 0.8


def test_a_tile_set_is_read_as_imagery_and_refused_as_labels(tmp_path):
    for x in (39000, 39001):
        (column := tmp_path / f"17/{x}").mkdir(parents=True)
        Image.new("RGB", (256, 256), (90, 120, 60)).save(column / "48000.png")
    sources = all_sources([str(tmp_path)])
    examples = read_examples([Picture(**vars(source)) for source in sources], None, 1, lambda _: None)
    assert sum(example.seen.sum() for example in examples) == pytest.approx(2 * 223**2, rel=0.05)  # 223 m a tile
    with pytest.raises(BadInput, match="labels cannot be XYZ tiles"):
        command._labels(tmp_path)


def test_a_band_of_labels_is_kept_as_it_is():
    road = striped([50, 58, 120]).road
    assert ((distance_from_labels(road, np.ones_like(road)) < 3.5) == road).all()


def test_an_old_map_is_moved_onto_the_roads_and_its_omissions_left_open():
    lesson = reconciled(replace(striped([53, 103]), guide=striped([50, 100, 150]).road.astype("float32")))
    assert (lesson.road == striped([50, 100]).road).all()
    assert not lesson.known[147:154].any()
    assert lesson.known[60:90].all()


def test_no_date_of_a_held_back_place_is_trained_on():
    examples = [replace(striped([5], 10), name=f"{year}", place=f"{place}") for year in range(3) for place in range(12)]
    training, held = hold_back(examples)
    assert (len(training), len(held)) == (30, 6)
    assert not {example.place for example in training} & {example.place for example in held}


def test_crops_keep_labels_on_their_roads_and_the_band_one_width():
    batch = Crops([striped(slice(10, None, 40), 400)], "cpu").draw(64, 96)
    known, white = batch.known > 0, batch.rgb[:, :1] > 0.5
    assert white[known & (batch.distance_px < 2)].all()
    assert not white[known & (batch.distance_px > 8)].any()
    assert (batch.distance_px[known & white] > 5).any()  # an enlarged road is wider than its band


def test_a_short_gap_costs_more_than_the_same_pixels_off_a_roads_edge():
    distance = torch.from_numpy(striped([48], 96).distance_m)[None, None]
    ones, whole = torch.ones_like(distance), torch.where(distance < 3.5, 5.0, -5.0)
    batch, cut, frayed = Batch(ones, ones, distance, ones, ones, 0 * ones), whole.clone(), whole.clone()
    cut[..., 45:52, 40:48], frayed[..., 45, :56] = -5, -5
    assert losses.cross_entropy(cut, batch) == pytest.approx(losses.cross_entropy(frayed, batch))
    assert losses.gaps(cut, batch) > 100 * losses.gaps(frayed, batch)
    assert losses.gaps(-5 * ones, batch) < losses.gaps(cut, batch) / 10  # a road that does not show is no gap
