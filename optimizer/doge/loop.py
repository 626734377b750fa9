"""Algorithm 1: alternate TopoAdapt and DiffAlign."""

import math

import numpy as np
from scipy import ndimage

from .. import bezier
from ..arrays import Bools, Floats
from .diffalign.align import DiffAlign
from .diffalign.rasterizer import Canvas
from .draft import Draft
from .settings import DogeSettings
from .topoadapt.collinear_merging import merge_collinear_edges
from .topoadapt.node_merging import merge_nodes
from .topoadapt.pruning import prune_fragments, prune_invalid_edges
from .topoadapt.road_addition import RoadAddition
from .topoadapt.t_junctions import create_t_junctions


def optimize(draft: Draft, probability: Floats, may_add: Bools, settings: DogeSettings, device: str = "cpu") -> int:
    """Fit the draft's free edges to an (H, W) image of road probability, and return the number of steps taken.

    Pixels that are NaN pull on nothing. Road addition starts edges only on `may_add`.
    """
    # Only pixels near a road can pull on one, and they are a tenth of the image.
    near_road = ndimage.maximum_filter(probability > settings.road_probability / 2, 7)
    canvas = Canvas(near_road & ~np.isnan(probability), device)
    # The L2 optimum puts a road's side where the target is one half: make that the road threshold.
    target = (probability[canvas.mask] / (2 * settings.road_probability)).clip(0, 1)
    diff_align = DiffAlign(draft, canvas, target, settings)
    add_roads = RoadAddition(canvas, target, may_add, settings)

    rate_m, best, steps = settings.rate_m, math.inf, 0
    while steps < settings.max_steps:
        edits = _connect_and_simplify(draft, settings)
        added = add_roads(draft)
        if not len(draft.free_edges):
            break
        loss = diff_align.run(settings.steps_per_round, rate_m)
        steps += settings.steps_per_round
        settled = not added and loss > best * (1 - settings.min_gain)
        if settled and not edits and rate_m < settings.rate_m:
            break
        if settled:
            rate_m *= settings.rate_decay
        best = loss if added else min(best, loss)

    while _connect_and_simplify(draft, settings) + prune_fragments(draft, settings):
        pass
    _cut_long_edges(draft, settings)
    draft.heal()
    return steps


def _connect_and_simplify(draft: Draft, settings: DogeSettings) -> int:
    operators = (merge_nodes, create_t_junctions, prune_invalid_edges, merge_collinear_edges)
    return sum(operator(draft, settings) for operator in operators)


def _cut_long_edges(draft: Draft, settings: DogeSettings) -> None:
    while (long := bezier.lengths(draft.curves[draft.free_edges]) > settings.max_length_m).any():
        for edge in draft.free_edges[long]:
            draft.split(edge, 0.5)
