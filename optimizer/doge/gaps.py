"""Carry a skeleton's dead ends across gaps in the mask, such as tree crowns and shadows."""

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from skimage.graph import MCP_Geometric

from ..arrays import Bools, Floats, Ints, norm
from .settings import DogeSettings
from .skeleton import Skeleton


def bridge_gaps(skeleton: Skeleton, probability: Floats, where: Bools, settings: DogeSettings) -> Skeleton:
    """Join each dead end among the points `where` to a road ahead, if some path through the probabilities is cheap."""
    tree, bridged = KDTree(skeleton.xy), skeleton
    tails = [c for chain in skeleton.chains() for c in (chain, chain[::-1]) if skeleton.degree[c[-1]] == 1]
    for tail in tails:
        tip = tail[-1]
        if not where[tip]:
            continue
        near = np.array(tree.query_ball_point(skeleton.xy[tip], settings.gap_m))
        heading, towards = skeleton.xy[tip] - skeleton.xy[tail[-15:][0]], skeleton.xy[near] - skeleton.xy[tip]
        near = near[(towards @ heading > 0.5 * norm(towards) * norm(heading)) & (skeleton.degree[near] > 0)]
        if not len(near):
            continue
        # A road that is already a short drive away needs no second link.
        drive_m = dijkstra(bridged.matrix, indices=tip, limit=4 * settings.gap_m)[near]
        goals = near[drive_m > 4 * norm(skeleton.xy[near] - skeleton.xy[tip]) + 20]
        if len(goals) and (found := _cheapest_path(probability, skeleton.xy[tip], skeleton.xy[goals], settings)):
            bridged = bridged.extended(tip, found[0], to=goals[found[1]])
    return bridged


def _cheapest_path(
    probability: Floats, start: Floats, goals: Floats, settings: DogeSettings
) -> tuple[Floats, int] | None:
    """The points between `start` and the cheapest goal, and which goal that is."""
    points: Ints = np.vstack([start, goals]).astype(int)[:, ::-1]
    corner, far = (points.min(0) - 8).clip(0), points.max(0) + 9
    patch = np.nan_to_num(probability[corner[0] : far[0], corner[1] : far[1]])
    search, points = MCP_Geometric(-np.log(patch.clip(0.01, 0.8))), points - corner
    costs = search.find_costs(points[:1], points[1:], find_all_ends=False)[0][tuple(points[1:].T)]
    best = int(costs.argmin())
    if costs[best] > settings.gap_cost:
        return None
    return (np.array(search.traceback(points[1 + best]))[1:-1] + corner)[:, ::-1] + 0.5, best
