"""How benchmarks/datasets.py reads the layouts of SpaceNet and City-Scale."""

import json
import pickle
import runpy
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from roadstream.optimizer.errors import BadInput


@pytest.fixture(scope="module")
def script():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "datasets.py")))


@pytest.mark.parametrize("number", [int, float, np.float64, np.int64])
def test_a_pickled_graph_has_y_first(script, tmp_path, number):
    start, end = (number(10), number(20)), (number(10), number(90))
    (path := tmp_path / "graph.p").write_bytes(pickle.dumps({start: [end], end: [start]}))
    graph = script.read_graph(path)
    assert graph.xy_m[graph.segments].tolist() == [[[20, 10], [90, 10]]]


def test_a_pickle_that_names_a_class_is_refused(script, tmp_path):
    (path := tmp_path / "graph.p").write_bytes(pickle.dumps({(Fraction(1), 2): []}))
    with pytest.raises(BadInput, match=r"graph\.p: .* names fractions\.Fraction"):
        script.read_graph(path)


def test_each_layout_gives_its_test_tiles(script, tmp_path):
    for name in ("city/20cities/region_0_sat.png", "space/RGB_1.0_meter/a__rgb.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    preset, tiles = script.find_tiles(tmp_path / "city")
    assert (preset.name, len(tiles), tiles["region_8"][1].name) == ("cityscale", 27, "region_8_graph_gt.pickle")
    with pytest.raises(BadInput, match="lists the test tiles"):
        script.find_tiles(tmp_path / "space")
    (tmp_path / "space" / "data_split.json").write_text(json.dumps({"train": ["b"], "test": ["a"]}))
    preset, tiles = script.find_tiles(tmp_path / "space")
    assert (preset.name, list(tiles)) == ("spacenet", ["a"])
    assert script.to_benchmark_frame(np.array([10.5, 30.5]), preset).tolist() == [10, 370]
