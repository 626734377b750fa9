"""Read an optimized draft as a revision. Ids follow the draft's record of its edits, not geometry."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import bezier
from ..arrays import Floats, sample
from ..doge.draft import NEW, Draft
from ..graph import graph_of
from ..grid import HALF_WORLD, Grid
from ..revision import Change, Kind, Revision, Road
from .comparison import Comparison
from .rules import Rules

EDGE_OF_WORLD = HALF_WORLD - 0.01


def revision_of(draft: Draft, stored: Sequence[Road], grid: Grid, view: Comparison, rules: Rules) -> Revision:
    graph, node_ids = graph_of(stored)
    # A curve stays within its control points, so this keeps it from crossing the antimeridian.
    xy, inner = (grid.to_map(points).clip(-EDGE_OF_WORLD, EDGE_OF_WORLD) for points in (draft.xy, draft.inner))
    # A node that did not move keeps its stored coordinates to the bit.
    unmoved = np.flatnonzero((draft.xy[: len(graph.xy)] == draft.base.xy).all(1))
    xy[unmoved] = graph.xy[unmoved]
    node_ids = np.r_[node_ids, -np.arange(len(graph.xy), len(xy)) - 1]

    revision = Revision()
    parts: dict[int, list[int]] = {}
    for edge in draft.edges.tolist():
        source, whole = int(draft.source[edge]), edge < len(stored)
        if whole and draft.frozen[edge]:
            continue
        start, end = draft.ends[edge]
        points = bezier.points_along(draft.curve(edge)[None], 2.0)[0]
        road = Road(
            id=stored[edge].id if whole else -edge - 1,
            from_node=int(node_ids[start]),
            to_node=int(node_ids[end]),
            curve=np.vstack([xy[start], inner[edge], xy[end]]),
            width_m=round(float(draft.width_m[edge]), 1),
            confidence=round(float(np.nan_to_num(sample(view.latest, points, np.nan)).mean()), 2),
        )
        if source == NEW:
            revision.changes.append(
                Change(road.id, Kind.ADDED, _why_added(points, view, rules), view.capture_at(points))
            )
        else:
            old = stored[source]
            parents = old.parents if whole else (old.id,)
            road = replace(
                old, id=road.id, from_node=road.from_node, to_node=road.to_node, curve=road.curve, parents=parents
            )
            if not whole:
                parts.setdefault(source, []).append(edge)
            if not draft.frozen[edge]:
                revision.changes.append(Change(road.id, Kind.RESHAPED, "moved", view.capture_at(points)))
        revision.roads.append(road)

    for source, edges in parts.items():
        edges.sort(key=lambda edge: draft.span[edge, 0])
        capture = view.capture_at(draft.xy[draft.ends[edges[1:], 0]])
        revision.retired.append(stored[source].id)
        revision.changes.insert(
            0, Change(stored[source].id, Kind.SPLIT, "junction", capture, tuple(-e - 1 for e in edges))
        )
    return revision


def _why_added(points: Floats, view: Comparison, rules: Rules) -> str:
    """A road is new if an earlier capture saw most of its ground, and no road there."""
    was_bare = sample(view.before, points, np.nan) < rules.doge.road_probability
    return "new" if was_bare.mean() > 0.5 else "unmapped"
