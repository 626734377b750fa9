"""Algorithm 1: alternate TopoAdapt and DiffAlign."""

import math

import numpy as np

from .. import bezier
from ..arrays import Bools, Floats, norm, sample
from .diffalign.align import DiffAlign
from .diffalign.rasterizer import Canvas
from .draft import NEW, Draft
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

    best, steps = math.inf, 0
    while steps < settings.max_steps:
        edits = _connect_and_simplify(draft, settings)
        added = add_roads(draft)
        if not len(draft.free_edges):
            break
        loss = diff_align.run(settings.steps_per_round, settings.rate_m)
        steps += settings.steps_per_round
        if loss > best * (1 - settings.min_gain) and added + edits <= settings.min_gain * len(draft.free_edges):
            break
        best = loss

    while _connect_and_simplify(draft, settings) + prune_fragments(draft, settings):
        pass
    _draw_in_dead_ends(draft, pixels)
    _cut_long_edges(draft, settings)
    draft.heal()
    return steps


def _connect_and_simplify(draft: Draft, settings: DogeSettings) -> int:
    operators = (merge_nodes, create_t_junctions, prune_invalid_edges, merge_collinear_edges)
    return sum(operator(draft, settings) for operator in operators)


def _draw_in_dead_ends(draft: Draft, pixels: Bools) -> None:
    """A square end fits a band's round one at π/8 of its width past the centreline's. A cut-off road has none."""
    edges, sides = np.nonzero((draft.degree()[draft.ends] == 1) & (draft.alive & (draft.source == NEW))[:, None])
    tips = draft.ends[edges, sides]
    handles = draft.xy[tips] - draft.inner[edges, sides]
    headings = handles / (norm(handles)[:, None] + 1e-9)
    back_m = np.minimum(draft.width_m[edges] * math.pi / 8, norm(handles) / 2)
    draft.xy[tips] -= headings * (back_m * sample(pixels, draft.xy[tips] + 2 * headings, False))[:, None]


def _cut_long_edges(draft: Draft, settings: DogeSettings) -> None:
    while (long := bezier.lengths(draft.curves[draft.free_edges]) > settings.max_length_m).any():
        for edge in draft.free_edges[long]:
            draft.split(edge, 0.5)
