"""The five losses, the five operators, and the loop. Coordinates are pixels."""

import math

import numpy as np
import pytest
import shapely
import torch
from ground import assert_matches, draw
from scipy import ndimage
from skimage import morphology
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from roadstream.optimizer import bezier
from roadstream.optimizer.doge import raster
from roadstream.optimizer.doge.diffalign import align, priors
from roadstream.optimizer.doge.diffalign.image_losses import _weighted, image_loss
from roadstream.optimizer.doge.diffalign.rasterizer import Canvas
from roadstream.optimizer.doge.draft import Draft
from roadstream.optimizer.doge.loop import optimize
from roadstream.optimizer.doge.settings import DogeSettings
from roadstream.optimizer.doge.topoadapt.collinear_merging import merge_collinear_edges
from roadstream.optimizer.doge.topoadapt.node_merging import merge_nodes
from roadstream.optimizer.doge.topoadapt.pruning import prune_fragments, prune_invalid_edges
from roadstream.optimizer.doge.topoadapt.t_junctions import create_t_junctions

SETTINGS = DogeSettings()


def add(draft, *lines, width_m=7.0):
    for line in lines:
        points = np.array(line, float)
        nodes = draft.add_nodes(points)
        inner = bezier.straight(points[:-1], points[1:])[:, 1:3]
        draft.add_edges(np.column_stack([nodes[:-1], nodes[1:]]), inner, width_m)
    return draft


def stored(*lines):
    return Draft(add(Draft(), *lines).graph())


def degrees(draft):
    return sorted(draft.degree()[draft.degree() > 0].tolist())


def lines_of(draft):
    return shapely.linestrings(bezier.evaluate(draft.graph().curves, np.linspace(0, 1, 50)))


def fit(draft, lines, may_add=False):
    target = (draw(lines, (0, 0, 200, 200))[::-1].ravel() / (2 * SETTINGS.road_probability)).clip(0, 1)
    return optimize(draft, np.ones((200, 200), bool), target, np.full((200, 200), may_add), SETTINGS)


def test_losses_have_the_papers_values():
    rendered = torch.tensor([0.0, 0.5, 1.75], requires_grad=True)
    assert image_loss(rendered, torch.ones(3), 1.0, 0.0) == 1.25
    assert image_loss(rendered, torch.ones(3), 0.0, 1.0) == 0.75
    bend, corner = [[-1, 0], [math.cos(0.3), math.sin(0.3)]], [[-1, 0], [0, 1]]
    assert priors.g1_loss(torch.tensor([bend, corner]), 45) == pytest.approx(1 - math.cos(0.3), abs=1e-6)
    assert priors.offset_loss(torch.tensor([[-8.0, 2]]), torch.tensor([[10.0]]), 0.5) == pytest.approx(math.expm1(0.3))
    assert priors.spacing_loss(torch.tensor([[1 / 3, 1 / 6]])) == pytest.approx(0.25)


@pytest.mark.parametrize("scale", [1, 3])
def test_the_image_losses_agree_with_autograd_in_both_their_forms(scale):
    rendered, target = torch.rand(2, 999, generator=torch.Generator().manual_seed(0)) * torch.tensor([[2], [1]])
    rendered.requires_grad_()
    plain = (rendered.clamp(max=1) - target).square().sum() + 0.3 * (rendered - 1).relu().sum()
    fused, (slopes,) = image_loss(rendered, target, 1.0, 0.3), torch.autograd.grad(plain, rendered)
    torch.testing.assert_close(fused, plain, rtol=1e-5, atol=0)
    torch.testing.assert_close(torch.autograd.grad(fused * scale, rendered)[0], slopes * scale)
    torch.testing.assert_close(_weighted(rendered, target, 1.0, 0.3)[1], slopes)


def test_near_nodes_merge_at_their_midpoint():
    draft = add(Draft(), [(0, 0), (50, 0)], [(53, 0), (100, 30)], [(105, 30), (150, 30)])
    assert merge_nodes(draft, SETTINGS) == 1
    assert draft.xy[draft.degree() == 2].tolist() == [[51.5, 0]]


def test_a_frozen_node_does_not_move_to_meet_a_new_one():
    draft = add(stored([(0, 0), (50, 0)]), [(53, 0), (100, 30)])
    assert merge_nodes(draft, SETTINGS) == 1
    assert draft.xy[draft.degree() == 2].tolist() == [[50, 0]]


def test_a_t_junction_splits_a_frozen_edge_without_bending_it():
    draft = add(stored([(0, 0), (100, 0)]), [(40, 3), (40, 60)], [(70, 6), (70, 60)])
    assert create_t_junctions(draft, SETTINGS) == 1
    np.testing.assert_allclose(draft.xy[draft.degree() == 3], [[40, 0]])
    parts = draft.alive & (draft.source == 0)
    assert draft.frozen[parts].tolist() == [True, True]
    assert not draft.curves[parts][..., 1].any()


def test_collinear_edges_merge_but_corners_and_stored_edges_do_not():
    draft = add(stored([(0, 90), (50, 90), (100, 90)]), [(0, 0), (50, 1), (100, 0), (100, 50)])
    assert merge_collinear_edges(draft, SETTINGS) == 1
    assert len(draft.edges) == 4
    assert sorted(draft.xy[draft.degree() == 2].tolist()) == [[50, 90], [100, 0]]


def test_pruning_takes_spurs_thin_edges_twins_and_fragments_but_nothing_stored():
    draft = add(stored([(0, 150), (6, 150)]), [(0, 0), (50, 0), (100, 0)], [(0, 50), (20, 50)])
    (tip,) = draft.add_nodes(np.array([[50.0, 3]]))
    draft.add_edges(np.array([[3, tip], draft.ends[1]]), np.array([[[50, 1], [50, 2]], draft.inner[1] + 1]), 7)
    add(draft, [(0, 100), (90, 100)], width_m=1)
    assert prune_invalid_edges(draft, SETTINGS) == 3
    assert prune_fragments(draft, SETTINGS) == 1
    assert draft.edges.tolist() == [0, 1, 2]


def test_diffalign_bends_an_edge_onto_a_curved_road_and_stops_early():
    road = bezier.evaluate(np.array([[20, 100], [70, 107], [130, 107], [180, 100.0]]), np.linspace(0, 1, 50))
    draft = add(Draft(), [(25, 102), (175, 100)], width_m=6)
    steps = fit(draft, [road])
    assert_matches(lines_of(draft), [road], within_m=0.7)
    assert draft.graph().width_m == pytest.approx(8, abs=1)
    assert steps < SETTINGS.max_steps


def test_road_addition_grows_a_network_from_nothing():
    truth, draft = [[(20, 60), (180, 60)], [(90, 60), (120, 180)]], Draft()
    fit(draft, truth, may_add=True)
    assert_matches(lines_of(draft), truth)
    assert [degree for degree in degrees(draft) if degree != 2] == [1, 1, 1, 3]
    assert len(draft.edges) <= 5


def test_frozen_edges_stay_put_however_the_evidence_pulls():
    draft = add(stored([(20, 57), (180, 57)]), [(100, 60), (100, 170)])
    fit(draft, [[(20, 60), (180, 60)], [(100, 60), (100, 180)]])
    np.testing.assert_allclose(draft.curves[draft.alive & draft.frozen][..., 1], 57)
    assert degrees(draft) == [1, 1, 1, 3]


def test_a_step_never_meets_the_host_so_that_a_cuda_graph_can_record_it(monkeypatch):
    """Meta tensors take the GPU's branches, and have no values for the host to read."""
    devices = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            devices.update(tensor.device.type for tensor in tree_leaves((args, kwargs)) if torch.is_tensor(tensor))
            return operation(*args, **(kwargs or {}))

    def record(step, *_):
        with Recorder():
            step()
        raise StopIteration

    monkeypatch.setattr(align, "repeat", record)
    monkeypatch.setattr(Canvas, "launch", lambda *_: None)
    draft = add(stored([(20, 60), (100, 60)]), [(100, 60), (170, 70)], [(170, 70), (190, 90)])
    canvas = Canvas(np.ones((200, 200), bool), "meta")
    with pytest.raises(StopIteration):
        align.DiffAlign(draft, canvas, np.zeros(canvas.size), SETTINGS).run(1, 0.5)
    assert devices == {"meta"}


@pytest.mark.parametrize("seed", range(3))
def test_thinning_agrees_with_scikit_image_on_thick_blobs(seed):
    mask = np.pad(ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(90, 120)), 4) > 0, 1)
    expected, flat = morphology.thin(mask), mask.ravel()
    raster.thin(flat, mask.shape[1], np.flatnonzero(flat))
    np.testing.assert_array_equal(mask, expected)
