"""TOPO, APLS and the pixel metrics, on arrays."""

import csv
import math

import networkx as nx
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from roadstream.optimizer.metrics.evaluation import evaluate
from roadstream.optimizer.metrics.graphs import published_means, score_graphs
from roadstream.optimizer.metrics.line_graph import LineGraph
from roadstream.optimizer.metrics.paths import Paths
from roadstream.optimizer.metrics.pixels import Masks, score_pixels
from roadstream.optimizer.metrics.presets import CITYSCALE, SPACENET
from roadstream.optimizer.metrics.topo_matching import count_matches

SEEDS = range(5)
NOTHING = np.empty((0, 2, 2))


def streets(seed):
    """(S, 2, 2) segments of a crooked grid, with some left out."""
    random = np.random.default_rng(seed)
    corners = 70.0 * np.indices((6, 6)).transpose(1, 2, 0) + random.uniform(5, 25, (6, 6, 2))
    sides = [np.stack([grid[:-1], grid[1:]], 2).reshape(-1, 2, 2) for grid in (corners, corners.transpose(1, 0, 2))]
    return random.permutation(np.concatenate(sides))[:48]


def score(reference, proposal, **options):
    return score_graphs(LineGraph.of_segments(reference), LineGraph.of_segments(proposal), SPACENET, **options)


def test_scores_agree_with_the_official_scripts(data):
    cases, gaps = data / "metric-cases", {}
    for row in csv.DictReader((cases / "official.csv").read_text().splitlines()):
        files = [cases / f"{row['case']}-{side}.json" for side in ("reference", "proposal")]
        scores = evaluate(*files, row["preset"]).scores
        gaps[row["case"]] = max(abs(scores[name] - float(row[name])) for name in ("topo_f1", "apls"))
    assert len(gaps) == 18
    assert sum(gap <= 1 for gap in gaps.values()) >= 17, gaps


@pytest.mark.parametrize("seed", SEEDS)
def test_a_graph_matches_itself_in_any_order(seed):
    scores = score(streets(seed), streets(seed)[::-1, ::-1])
    assert scores["topo_f1"] == pytest.approx(100, abs=0.1)
    assert scores["apls"] == pytest.approx(100, abs=0.1)


@pytest.mark.parametrize("seed", SEEDS)
def test_missing_roads_cost_recall_and_false_ones_precision(seed):
    whole = streets(seed)
    few, many, extra = score(whole, whole[4:]), score(whole, whole[16:]), score(whole[16:], whole)
    assert 0 < many["topo_recall"] < few["topo_recall"] < 99
    assert 0 < many["apls"] < few["apls"] < 99
    assert extra["topo_precision"] < 90 < many["topo_precision"]
    assert extra["apls"] == pytest.approx(many["apls"])
    assert score(whole, whole[4:]) == few


def test_a_gap_costs_the_paths_across_it():
    road, broken = np.array([[[0, 0], [300, 0]]]), np.array([[[0, 0], [148, 0]], [[152, 0], [300, 0]]])
    scores = score(road, broken)
    assert scores["apls_to_reference"] > 95
    assert 35 < scores["apls_to_proposal"] < 50  # a little over half of the pairs lie on opposite sides
    assert scores["topo_precision"] > 95 > 75 > scores["topo_recall"]


def test_a_tile_leaves_its_border_out_of_apls():
    inner, border = np.array([[[50, 100], [300, 100]]]), np.array([[[50, 380], [300, 380]]])
    both = np.concatenate([inner, border])
    assert score(both, inner, on_tile=True)["apls"] == pytest.approx(100)
    assert score(both, inner)["apls"] < 70


def test_nothing_found_scores_zero_and_nothing_to_find_is_undefined():
    for proposal in (NOTHING, streets(0) + 1000):
        scores = score(streets(0), proposal)
        assert (scores["topo_f1"], scores["apls"]) == (0, 0)
    for proposal in (NOTHING, streets(0)):
        scores = score(NOTHING, proposal)
        assert math.isnan(scores["topo_f1"]) and math.isnan(scores["apls"])


def test_only_spacenets_published_mean_forgives_an_empty_tile():
    tiles = [score(streets(0), streets(0)), score(streets(1), NOTHING)]
    for preset, expected in ((SPACENET, 100), (CITYSCALE, 50)):
        means = published_means(tiles, preset)
        assert (means["topo_f1"], means["apls"]) == pytest.approx((expected, expected), abs=0.1)


def test_lines_are_counted_between_their_ends_and_junctions():
    through, side = [(0, 0), (50, 5), (100, 0), (150, 5), (200, 0)], [(100, 0), (100, 50), (100, 50), (100, 99)]
    onward = [(200, 0), (300, 0)]
    graph = LineGraph.of_lines(np.array(through + side + onward), np.repeat([0, 1, 2], [5, 4, 2]))
    assert graph.size == (5, 4)
    assert graph.length_km == pytest.approx(0.4, abs=0.001)


@pytest.mark.parametrize("seed", SEEDS)
def test_path_lengths_equal_a_plain_search(seed):
    ring = np.array([[(500, 0), (560, 0)], [(560, 0), (500, 80)], [(500, 80), (500, 0)]])
    graph = LineGraph.of_segments(np.concatenate([streets(seed)[:36], ring])).densified
    plain = nx.Graph()
    plain.add_weighted_edges_from((a, b, math.dist(*graph.xy_m[[a, b]])) for a, b in graph.segments)
    nodes = np.r_[np.random.default_rng(seed).choice(len(graph.xy_m), 30), len(graph.xy_m) - np.array([1, 45, 110])]
    reached = [nx.single_source_dijkstra_path_length(plain, node) for node in nodes]
    expected = [[lengths.get(node, np.inf) for node in nodes] for lengths in reached]
    np.testing.assert_allclose(Paths(graph).lengths_m(nodes, nodes), expected, rtol=0.007)  # 1 cm in each 1.5 m


@pytest.mark.parametrize("seed", SEEDS)
def test_matchings_are_as_large_as_scipys(seed):
    random = np.random.default_rng(seed)
    angles, twin = random.uniform(0, np.pi, 500), (0.8, -1.1)
    samples = np.column_stack([random.uniform(-60, 60, (500, 2)), np.cos(angles), np.sin(angles)])
    marbles, holes = samples[:280], samples[280:]

    def largest(holes):
        near = np.linalg.norm(marbles[:, None, :2] - holes[:, :2], axis=2) < 11
        fits = near & (1 - abs(marbles[:, 2:] @ holes[:, 2:].T) < 0.29)
        return (maximum_bipartite_matching(csr_array(fits)) >= 0).sum()

    twinned = np.concatenate([holes, holes + np.r_[twin, 0, 0]])
    assert count_matches(marbles, holes, 11.0, 0.29, twin) == (largest(holes), largest(twinned))


def test_pixel_scores_of_a_broken_road():
    reference, proposal = np.zeros((2, 10, 10), bool)
    reference[2], reference[8, :5] = True, True
    proposal[2, :6], proposal[2, 8:], proposal[5, :4] = True, True, True
    entropy = -(0.75 * math.log(0.75) + 0.25 * math.log(0.25))
    expected = {
        "accuracy": 89 / 100,
        "precision": 8 / 12,
        "recall": 8 / 15,
        "f1": 16 / 27,
        "iou": 8 / 19,
        "miou": (8 / 19 + 81 / 92) / 2,
        "ecm": (0.8 * math.exp(-entropy) + 0) / 2,
        "cc": 6 / 12,
        "scored": 1,
    }
    scores = score_pixels(Masks(reference, proposal, np.ones((10, 10), bool)))
    assert scores == pytest.approx({name: 100 * share for name, share in expected.items()})


def test_empty_masks():
    blank, road = np.zeros((5, 5), bool), np.eye(5, dtype=bool)
    nothing_found, nothing_there = score_pixels(Masks(road, blank, ~blank)), score_pixels(Masks(blank, blank, ~blank))
    assert [nothing_found[name] for name in ("precision", "recall", "f1", "iou", "ecm")] == [0] * 5
    assert nothing_there["accuracy"] == 100
    assert math.isnan(nothing_there["iou"])
