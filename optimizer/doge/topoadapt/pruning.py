"""Invalid edge pruning. It removes new edges only: one capture never takes a stored road away."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ... import bezier
from ...arrays import Bools, Ints
from ..draft import NEW, Draft
from ..settings import DogeSettings


def prune_invalid_edges(draft: Draft, settings: DogeSettings) -> int:
    """Remove dead ends that are too thin or are short spurs, and edges that double another."""
    edges = draft.edges
    curves, ends = draft.curves[edges], draft.ends[edges]
    degree = draft.degree()[ends]
    dead_end, attached = degree.min(1) == 1, (degree > 2).any(1) | draft.pinned()[ends].any(1)
    thin = draft.width_m[edges] < settings.min_width_m
    spur = attached & (bezier.lengths(curves) < settings.stub_m)

    middles = bezier.evaluate(curves, np.array([0.5]))[:, 0]
    twins = KDTree(middles).query_pairs(settings.merge_m, output_type="ndarray")
    doubled = np.zeros(len(edges), bool)
    twins = twins[(np.sort(ends[twins[:, 0]]) == np.sort(ends[twins[:, 1]])).all(1)]
    # Of two twins the later goes, unless it is a part of a stored road.
    doubled[np.where(draft.source[edges[twins[:, 1]]] == NEW, twins[:, 1], twins[:, 0])] = True
    return _remove(draft, edges, (dead_end & (thin | spur)) | doubled)


def prune_fragments(draft: Draft, settings: DogeSettings) -> int:
    """Remove networks too small to be roads. This waits for the end, since every added edge starts as one."""
    edges = draft.edges
    ends = draft.ends[edges]
    links = sparse.coo_array((np.ones(len(edges)), tuple(ends.T)), shape=(len(draft.xy),) * 2)
    part = connected_components(links, directed=False)[1][ends[:, 0]]
    return _remove(draft, edges, np.bincount(part, bezier.lengths(draft.curves[edges]))[part] < settings.island_m)


def _remove(draft: Draft, edges: Ints, invalid: Bools) -> int:
    doomed = edges[invalid & (draft.source[edges] == NEW)]
    draft.alive[doomed] = False
    return len(doomed)
