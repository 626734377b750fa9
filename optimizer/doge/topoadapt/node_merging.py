"""Node merging."""

import numpy as np
from scipy.spatial import KDTree

from ... import bezier
from ...arrays import norm
from ..draft import Draft
from ..settings import DogeSettings


def merge_nodes(draft: Draft, settings: DogeSettings) -> int:
    """Merge nodes closer than ε, and junctions that a short edge links, the nearest first."""
    degree, pinned, free = draft.degree(), draft.pinned(), draft.free_edges
    nodes = np.flatnonzero(degree)
    close = nodes[KDTree(draft.xy[nodes]).query_pairs(settings.merge_m, output_type="ndarray")]
    short = draft.ends[free[bezier.lengths(draft.curves[free]) < settings.crossing_m]]
    pairs = np.vstack([close, short[(degree[short] > 2).all(1)]])
    pairs = pairs[~pinned[pairs].all(1)]
    merged: set[int] = set()
    for a, b in pairs[np.argsort(norm(draft.xy[pairs[:, 0]] - draft.xy[pairs[:, 1]]), kind="stable")].tolist():
        if not {a, b} & merged and draft.merge(a, b):
            merged |= {a, b}
    return len(merged) // 2
