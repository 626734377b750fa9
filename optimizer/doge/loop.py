"""Algorithm 1: alternate TopoAdapt and DiffAlign."""

import math

import numpy as np

from .. import bezier
from ..arrays import Bools, Floats, norm
from .diffalign.align import DiffAlign
from .diffalign.rasterizer import Canvas
from .draft import Draft
from .settings import DogeSettings
from .topoadapt.collinear_merging import merge_collinear_edges
from .topoadapt.node_merging import merge_nodes
from .topoadapt.pruning import prune_fragments, prune_invalid_edges
from .topoadapt.road_addition import RoadAddition
from .topoadapt.t_junctions import create_t_junctions


def optimize(
    draft: Draft, pixels: Bools, target: Floats, may_add: Bools, settings: DogeSettings, device: str = "cpu"
) -> int:
    """Fit the draft's free edges to the (M,) target on `pixels`, and return the number of steps taken.

    Other pixels of the (H, W) image pull on nothing. Road addition starts edges only on `may_add`.
    """
    canvas = Canvas(pixels, device)
    diff_align = DiffAlign(draft, canvas, target, settings)
    add_roads = RoadAddition(canvas, target, may_add, settings)

    best, steps, seeded_xy = math.inf, 0, draft.xy.copy()
    while steps < settings.max_steps:
        edits = _connect_and_simplify(draft, settings)
        added = add_roads(draft)
        if not len(draft.free_edges):
            break
        loss = diff_align.run(settings.steps_per_round, settings.rate_m)
        _restore_dead_ends(draft, seeded_xy)
        steps += settings.steps_per_round
        if loss > best * (1 - settings.min_gain) and added + edits <= settings.min_gain * len(draft.free_edges):
            break
        best = loss

    while _connect_and_simplify(draft, settings) + prune_fragments(draft, settings):
        pass
    _cut_long_edges(draft, settings)
    draft.heal()
    return steps


def _connect_and_simplify(draft: Draft, settings: DogeSettings) -> int:
    operators = (merge_nodes, create_t_junctions, prune_invalid_edges, merge_collinear_edges)
    return sum(operator(draft, settings) for operator in operators)


def _restore_dead_ends(draft: Draft, seeded_xy: Floats) -> None:
    """A band's round end reaches half its width past the centreline's, and draws a seeded dead end out."""
    is_tip = (draft.degree()[draft.ends] == 1) & (draft.ends < len(seeded_xy))
    edges, sides = np.nonzero(is_tip & (draft.alive & ~draft.frozen)[:, None])
    tips = draft.ends[edges, sides]
    headings = draft.xy[tips] - draft.inner[edges, sides]
    headings /= norm(headings)[:, None] + 1e-9
    back = headings * ((seeded_xy[tips] - draft.xy[tips]) * headings).sum(1, keepdims=True)
    draft.xy[tips] += back
    draft.inner[edges, sides] += back * 2 / 3
    draft.inner[edges, 1 - sides] += back / 3


def _cut_long_edges(draft: Draft, settings: DogeSettings) -> None:
    while (long := bezier.lengths(draft.curves[draft.free_edges]) > settings.max_length_m).any():
        for edge in draft.free_edges[long]:
            draft.split(edge, 0.5)
