"""T-junction creation."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ... import bezier
from ...arrays import Floats, Ints, norm
from ..draft import Draft
from ..settings import DogeSettings

ON_EDGE_M = 1.5


class _Passes(NamedTuple):
    """The points of edges that lie near a node of other edges, the nearest first."""

    node: Ints
    edge: Ints
    t: Floats
    xy: Floats
    away_m: Floats


def create_t_junctions(draft: Draft, settings: DogeSettings) -> int:
    """Snap a node to an edge that it nearly touches, by splitting the edge there.

    A dead end reaches ε. Any other node must lie on the edge, or the arms of a narrow fork would zip together.
    """
    degree, pinned = draft.degree(), draft.pinned()
    # Few edges pass near another's node, and points far apart are enough to find them.
    suspects = np.unique(_near(draft, draft.edges, 2 * settings.merge_m, 2 * settings.merge_m).edge)
    near = _near(draft, suspects, 1.0, settings.merge_m)
    wanted = ((degree[near.node] == 1) | (near.away_m < ON_EDGE_M)) & ~(pinned[near.node] & draft.frozen[near.edge])
    joined: set[int] = set()
    tried: set[tuple[int, int]] = set()
    for loose, edge, t, xy, _ in zip(*(column[wanted] for column in near), strict=True):
        if {loose, *draft.ends[edge].tolist()} & joined or (loose, edge) in tried or not draft.alive[edge]:
            continue
        tried.add((loose, edge))
        gaps = norm(draft.xy[draft.ends[edge]] - xy)
        if gaps.min() < settings.merge_m:
            target = int(draft.ends[edge, gaps.argmin()])
        elif draft.frozen[edge] and (loose < len(draft.base.xy) or draft.sealed[draft.source[edge]]):
            continue  # a stored node cannot be merged away, and a sealed edge cannot be split
        else:
            target = draft.split(edge, t)
        if draft.merge(loose, target):
            joined |= {loose, target}
    return len(joined) // 2


def _near(draft: Draft, edges: Ints, spacing_m: float, within_m: float) -> _Passes:
    xy, index, t = bezier.points_along(draft.curves[edges], spacing_m)
    nodes, tree = np.flatnonzero(draft.degree()), KDTree(xy, balanced_tree=False, compact_nodes=False)
    near = KDTree(draft.xy[nodes]).sparse_distance_matrix(tree, within_m, output_type="ndarray")
    near = near[(draft.ends[edges[index[near["j"]]]] != nodes[near["i"], None]).all(1)]
    near = near[np.argsort(near["v"], kind="stable")]
    return _Passes(nodes[near["i"]], edges[index[near["j"]]], t[near["j"]], xy[near["j"]], near["v"])
