"""Prune a skeleton by the weight of its evidence. A long faint road stays; a short one must be sure."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.special import logit

from ..arrays import Bools, Floats, Ints, sample
from .settings import DogeSettings
from .skeleton import Skeleton


def prune(skeleton: Skeleton, probability: Floats, mapped: Bools, exits: Bools, settings: DogeSettings) -> Skeleton:
    """`mapped` points stay. `exits` are the dead ends at which a road leaves the imagery."""
    values = np.nan_to_num(sample(probability, skeleton.xy, np.nan)).astype(float)
    odds = logit(values.clip(*settings.odds_range)) - logit(settings.road_probability)
    on_road = odds[(odds > 0) & (skeleton.degree > 0)]
    if not len(on_road):
        return skeleton.only(mapped)
    # In metres of ordinary road, so that a model which always hedges loses no roads.
    support_m = skeleton.shares_m() * odds / min(np.median(on_road), settings.usual_odds)
    support_m[mapped] = settings.island_m
    skeleton = _without_shortcuts(skeleton, support_m, settings)
    while cuts := _weak_tails(skeleton, support_m, exits, settings):
        skeleton = skeleton.without(cuts)
    part = skeleton.components()
    return skeleton.only(np.bincount(part, support_m)[part] >= settings.island_m)


def _weak_tails(skeleton: Skeleton, support_m: Floats, exits: Bools, settings: DogeSettings) -> list[Ints]:
    """Each dead end stops where its support is greatest, or goes if that is little."""
    cuts, weakest = [], dict[int, tuple[float, Ints]]()
    for tail in skeleton.tails:
        gathered, root = support_m[tail[1:]].cumsum(), int(tail[0])
        best = gathered.argmax()
        if exits[tail[-1]] and gathered[-1] > max(0, gathered[best] - settings.spur_m):
            continue
        if best + 2 < len(tail) and gathered[best] >= settings.dead_end_m:
            cuts.append(tail[best + 2 :])
        elif gathered[best] < min(settings.dead_end_m, weakest.get(root, (np.inf,))[0]):
            weakest[root] = gathered[best], tail[1:]  # one at a time: of a forked end, the other prong is the road
    return cuts + [tail for _, tail in weakest.values()]


def _without_shortcuts(skeleton: Skeleton, support_m: Floats, settings: DogeSettings) -> Skeleton:
    """A link that the evidence is against must save a real detour."""
    chains = skeleton.chains
    if not chains:
        return skeleton
    points, starts = np.concatenate(chains), np.cumsum([0, *map(len, chains[:-1])])
    is_inner = skeleton.degree[points] == 2
    total_m = np.add.reduceat(support_m[points] * is_inner, starts)
    length_m = np.add.reduceat(skeleton.shares_m()[points] * is_inner, starts) + 1
    ends = np.column_stack([points[starts], np.r_[points[starts[1:] - 1], points[-1]]])
    is_weak = (total_m < 0) & (skeleton.degree[ends] > 2).all(1)
    is_weak &= length_m > settings.crossing_m
    nodes, ends = np.unique(ends, return_inverse=True)
    # A node in the middle of each chain keeps parallel chains apart.
    firm = np.flatnonzero(~is_weak)
    halves = (length_m[firm].repeat(2) / 2, (ends[firm].ravel(), len(nodes) + firm.repeat(2)))
    roads = sparse.csr_array(halves, shape=(len(nodes) + len(chains),) * 2)
    roads, needless = roads + roads.T, []
    for index in np.flatnonzero(is_weak).tolist():
        limit_m = settings.detour * length_m[index] + settings.detour_m
        if np.isfinite(dijkstra(roads, indices=ends[index, 0], limit=limit_m)[ends[index, 1]]):
            needless.append(chains[index][1:-1])
    return skeleton.without(needless)
