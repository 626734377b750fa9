"""T-junction creation."""

import numpy as np
from scipy.spatial import KDTree

from ... import bezier
from ...arrays import norm
from ..draft import Draft
from ..settings import DogeSettings

ON_EDGE_M = 1.5


def create_t_junctions(draft: Draft, settings: DogeSettings) -> int:
    """Snap a node to an edge that it nearly touches, by splitting the edge there.

    A dead end reaches ε. Any other node must lie on the edge, or the arms of a narrow fork would zip together.
    """
    edges, degree, pinned = draft.edges, draft.degree(), draft.pinned()
    xy, index, t = bezier.points_along(draft.curves[edges], 1.0)
    edge_of, nodes = edges[index], np.flatnonzero(degree)
    tree = KDTree(xy, balanced_tree=False, compact_nodes=False)
    near = KDTree(draft.xy[nodes]).sparse_distance_matrix(tree, settings.merge_m, output_type="ndarray")
    near = near[np.argsort(near["v"], kind="stable")]
    node, point = nodes[near["i"]], near["j"]
    wanted = (
        ((degree[node] == 1) | (near["v"] < ON_EDGE_M))
        & (draft.ends[edge_of[point]] != node[:, None]).all(1)
        & ~(pinned[node] & draft.frozen[edge_of[point]])
    )
    joined: set[int] = set()
    tried: set[tuple[int, int]] = set()
    for loose, at in zip(node[wanted].tolist(), point[wanted].tolist(), strict=True):
        edge = edge_of[at]
        if {loose, *draft.ends[edge].tolist()} & joined or (loose, edge) in tried or not draft.alive[edge]:
            continue
        tried.add((loose, edge))
        gaps = norm(draft.xy[draft.ends[edge]] - xy[at])
        if gaps.min() < settings.merge_m:
            target = int(draft.ends[edge, gaps.argmin()])
        elif draft.frozen[edge] and (loose < len(draft.base.xy) or draft.sealed[draft.source[edge]]):
            continue  # a stored node cannot be merged away, and a sealed edge cannot be split
        else:
            target = draft.split(edge, t[at])
        if draft.merge(loose, target):
            joined |= {loose, target}
    return len(joined) // 2
