import numpy as np
import pytest
import shapely
import torch

from roadstream.optimizer import bezier
from roadstream.optimizer.doge.diffalign.priors import control_points
from roadstream.optimizer.doge.draft import Draft
from roadstream.optimizer.graph import BezierGraph

T = np.linspace(0, 1, 200)


@pytest.fixture(params=range(3))
def curves(request):
    return np.random.default_rng(request.param).uniform(0, 200, (30, 4, 2))


def test_a_section_is_exactly_a_part_of_its_curve(curves):
    for curve, (start, end) in zip(curves, np.sort(np.random.default_rng(0).random((30, 2))), strict=True):
        expected = bezier.evaluate(curve, start + T * (end - start))
        np.testing.assert_allclose(bezier.evaluate(bezier.section(curve, start, end), T), expected, atol=1e-9)


def test_flattening_keeps_its_tolerance_and_the_exact_ends(curves):
    vertices, owner = bezier.flatten(curves, 0.05)
    for index, curve in enumerate(curves):
        line = vertices[owner == index]
        assert (line[[0, -1]] == curve[[0, 3]]).all()
        assert shapely.distance(shapely.points(bezier.evaluate(curve, T)), shapely.LineString(line)).max() <= 0.05


def test_equation_2_inverts(curves):
    rebuilt, _ = control_points(*map(torch.tensor, (curves[:, ::3].copy(), *bezier.chord_frame(curves))))
    np.testing.assert_allclose(rebuilt, curves, atol=1e-4)


def test_fitting_recovers_a_gentle_curve(curves):
    gentle = bezier.straight(np.zeros((30, 2)), np.full((30, 2), 150.0)) + curves / 8
    fitted, errors = bezier.fit(bezier.resample(list(bezier.evaluate(gentle, T))))
    gaps = shapely.hausdorff_distance(*(shapely.linestrings(bezier.evaluate(c, T)) for c in (gentle, fitted)))
    assert gaps.max() < 0.5
    assert errors.max() < 0.5


def test_any_splits_of_frozen_edges_heal_back_to_the_same_rows(curves):
    rng = np.random.default_rng(0)
    draft = Draft(BezierGraph(curves[:, ::3].reshape(-1, 2), np.arange(60).reshape(-1, 2), curves[:, 1:3], np.ones(30)))
    for _ in range(60):
        draft.split(rng.choice(draft.edges), rng.uniform(0.1, 0.9))
    for edge in draft.edges:
        np.testing.assert_allclose(draft.curve(edge), bezier.section(curves[draft.source[edge]], *draft.span[edge]))
    draft.heal()
    assert draft.edges.tolist() == list(range(30))
    assert (draft.curves[:30] == curves).all()
