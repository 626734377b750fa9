"""Extraction with no database: tracing, blocks, warm starts, and the two commands."""

import json

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from conftest import CommandLine
from ground import Ground, assert_matches, degrees, draw

from roadstream.optimizer import bezier, extraction
from roadstream.optimizer.errors import BadInput
from roadstream.optimizer.extraction import extract
from roadstream.optimizer.file_extraction import extract_files, segment_file

MAIN, SIDE = [(0, 200), (500, 200)], [(250, 200), (250, 400)]


def lines_of(graph):
    """With y up, as `draw` has it."""
    return [
        shapely.LineString(curve * (1, -1) + (0, 500)) for curve in bezier.evaluate(graph.curves, np.linspace(0, 1, 20))
    ]


def junctions(graph):
    return sorted(degree for degree in np.bincount(graph.ends.ravel()).tolist() if degree != 2)


def street_grid(seed):
    rng = np.random.default_rng(seed)
    places = np.arange(70, 500, 120) + rng.uniform(-25, 25, (4, 4))
    return [[(0, a), (500, b)] for a, b in places[:2].T] + [[(a, 0), (b, 500)] for a, b in places[2:].T]


@pytest.mark.parametrize("block_px", [4608, 260])
@pytest.mark.parametrize("seed", range(3))
def test_a_street_grid_comes_out_whole_however_it_is_cut_into_blocks(seed, block_px, monkeypatch):
    monkeypatch.setattr(extraction, "BLOCK_PX", block_px)
    graph = extract(draw(streets := street_grid(seed), seed=seed), mask=True)
    assert_matches(lines_of(graph), streets)
    assert junctions(graph) == [1] * 16 + [4] * 16
    assert np.isnan(graph.width_m).all()


def test_a_road_is_carried_under_a_tree_but_not_across_a_real_end():
    under_tree = draw(
        [[(0, 200), (225, 200)], [(225, 200), (260, 200)], [(260, 200), (500, 200)]], level=[0.95, 0.1, 0.95]
    )
    assert_matches(lines_of(extract(under_tree, mask=True)), [MAIN])
    barred = draw([[(0, 200), (230, 200)], [(255, 200), (500, 200)]]) > 0.5
    assert junctions(extract(barred, mask=True)) == [1] * 4


def test_a_short_dead_end_must_be_sure_and_a_long_one_may_be_faint():
    long, short = [(100, 200), (100, 450)], [(400, 200), (400, 245)]
    assert_matches(lines_of(extract(draw([MAIN, long, short], level=[0.95, 0.5, 0.5]), mask=True)), [MAIN, long], 5)
    assert_matches(lines_of(extract(draw([MAIN, short]), mask=True)), [MAIN, short])


def test_a_narrow_fork_has_its_junction_where_the_centrelines_meet():
    graph = extract(draw([MAIN, [(200, 200), (500, 280)]]), mask=True)
    (junction,) = graph.xy[np.bincount(graph.ends.ravel()) == 3]
    assert junction == pytest.approx((200, 300), abs=6)  # the roads' sides part 27 m further on


def test_carriageways_stay_apart_and_a_roundabout_stays_round():
    carriageways = [[(0, 100), (500, 100)], [(0, 110), (500, 110)]]
    ring = [tuple(point) for point in shapely.Point(250, 350).buffer(16).exterior.coords]
    truth = [*carriageways, ring, [(0, 350), (234, 350)], [(266, 350), (500, 350)]]
    graph = extract(draw(truth), mask=True)
    assert_matches(lines_of(graph), truth)
    assert junctions(graph) == [1] * 6 + [3, 3]


def test_a_warm_start_keeps_its_roads_and_joins_the_new_ones():
    start = extract(draw([[(0, 202), (500, 202)]]), mask=True)
    graph = extract(draw([MAIN, SIDE]), mask=True, start=start)
    assert junctions(graph) == [1, 1, 1, 3]
    assert shapely.union_all(lines_of(graph)).buffer(0.05).contains(shapely.union_all(lines_of(start)))


def test_nothing_and_unseen_ground_give_the_empty_graph():
    for mask in (np.zeros((50, 60)), np.full((50, 60), np.nan), np.ones((1, 1))):
        assert extract(mask, mask=True).curves.shape == (0, 4, 2)


@pytest.mark.parametrize(
    ("array", "mask", "cause"),
    [
        (np.zeros((9, 9)), False, "mask=True"),
        (np.zeros((9, 9, 3)), True, "shape"),
        (np.full((9, 9), 200), True, "uint8"),
    ],
)
def test_an_array_of_the_wrong_form_is_refused(array, mask, cause):
    with pytest.raises(BadInput, match=cause):
        extract(array, mask=mask)


def test_the_command_joins_files_and_needs_no_database(tmp_path):
    ground, cli = Ground(), CommandLine(tmp_path, home=tmp_path / "home")
    halves = [ground.mask(tmp_path / f"{left}.tif", [MAIN, SIDE], (left, 0, left + 300, 500)) for left in (0, 300)]
    assert "0.70 km" in cli("extract", *halves, "--mask", "-o", "roads.geojson").stdout
    features = json.loads((tmp_path / "roads.geojson").read_text())["features"]
    assert_matches(ground.lines(features), [MAIN, SIDE])
    assert degrees(features) == {1: 3, 3: 1}
    assert not (tmp_path / "home").exists()

    cli("extract", *halves, "--mask", "-o", "roads.gpkg", "--out-crs", "EPSG:28992")
    assert pyogrio.read_info(tmp_path / "roads.gpkg")["crs"] == "EPSG:28992"
    (tmp_path / "bad.tif").write_text("no picture")
    assert "bad.tif" in cli("extract", *halves, "bad.tif", "--mask", "-o", "roads.geojson", code=1).stderr
    assert json.loads((tmp_path / "roads.geojson").read_text())["features"] == features


def test_a_segmented_file_lies_on_its_images_grid_and_gives_the_same_roads(data, tmp_path):
    window = rasterio.windows.Window(300, 300, 440, 400)
    with rasterio.open(data / "town/imagery/10678735_15.tif") as file:
        pixels, crs = file.read(window=window, out_shape=(3, 800, 880)), file.crs
        place = file.window_transform(window) @ rasterio.Affine.scale(0.5)
    pixels[:, :, :80] = 0
    with rasterio.open(image := tmp_path / "a.tif", "w", "GTiff", 880, 800, 3, crs, place, "uint8") as file:
        file.write(pixels)
    segment_file(image, out := tmp_path / "mask.tif")
    with rasterio.open(out) as file:
        assert (file.crs, file.transform, file.shape) == (crs, place, (800, 880))
        assert not file.read_masks(1)[:, :70].any() and file.read_masks(1)[:, 90:].all()
    direct, through_mask = extract_files(image), extract_files(out, mask=True)
    assert bezier.lengths(direct.curves).sum() > 1000
    assert bezier.lengths(through_mask.curves).sum() == pytest.approx(bezier.lengths(direct.curves).sum(), rel=0.08)
    assert 4 < np.nanmedian(direct.width_m) < 12
