"""Carry an optimized draft over to the stored roads. Ids follow the draft's record of its edits, not geometry."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import bezier
from ..arrays import Bools, Floats, sample
from ..doge.draft import NEW, Draft
from ..graph import graph_of
from ..grid import HALF_WORLD, Grid
from ..network.cutting import cut_at, with_ends
from ..network.edit import Edit
from ..revision import Kind, Road, Status
from .comparison import Comparison
from .rules import Rules

EDGE_OF_WORLD = HALF_WORLD - 0.01


def apply_draft(
    edit: Edit, draft: Draft, stored: Sequence[Road], grid: Grid, view: Comparison, needs_review: Bools, rules: Rules
) -> None:
    graph, stored_ids = graph_of(stored)
    # A curve stays within its control points, so this keeps it from crossing the antimeridian.
    xy, curves = (grid.to_map(points).clip(-EDGE_OF_WORLD, EDGE_OF_WORLD) for points in (draft.xy, draft.curves))
    # A node that did not move keeps its stored coordinates to the bit.
    unmoved = np.flatnonzero((draft.xy[: len(graph.xy)] == draft.base.xy).all(1))
    xy[unmoved] = graph.xy[unmoved]
    node_ids = dict(enumerate(stored_ids.tolist()))

    def curve(edge: int) -> Floats:
        return with_ends(curves[edge], *xy[draft.ends[edge]])

    def points(edge: int) -> Floats:
        return bezier.points_along(draft.curve(edge)[None], 2.0)[0]

    touched = draft.alive & (draft.source != NEW) & (~draft.frozen | (np.arange(len(draft.ends)) >= len(stored)))
    for source in np.unique(draft.source[touched]).tolist():
        edges = sorted(
            np.flatnonzero(touched & (draft.source == source)).tolist(), key=lambda edge: draft.span[edge, 0]
        )
        parts, junctions = [stored[source]], draft.ends[edges[1:], 0]
        if len(junctions):
            cuts = [cut_at(stored[source], float(t)) for t in draft.span[edges[1:], 0]]
            parts = edit.split(stored[source].id, cuts, "junction", view.capture_at(draft.xy[junctions]))
            for node, part in zip(junctions.tolist(), parts[1:], strict=True):
                node_ids[node] = part.from_node
                if draft.frozen[source]:
                    xy[node] = part.curve[0]
        for edge, part in zip(edges, parts, strict=True):
            if not draft.frozen[edge]:
                edit.put(replace(part, curve=curve(edge)), Kind.RESHAPED, "moved", view.capture_at(points(edge)))

    new = np.flatnonzero(draft.alive & (draft.source == NEW))
    node_ids |= {node: edit.new_id() for node in np.unique(draft.ends[new]).tolist() if node not in node_ids}
    for edge, width_m in zip(new.tolist(), view.widths_m(draft.curves[new]).round(1).tolist(), strict=True):
        along, (start, end) = points(edge), draft.ends[edge].tolist()
        confidence = float(np.nan_to_num(sample(view.latest, along, np.nan)).mean())
        status = Status.PROPOSED if sample(needs_review, along, False).any() else Status.PRESENT
        width_m = None if math.isnan(width_m) else width_m
        road = Road(edit.new_id(), node_ids[start], node_ids[end], curve(edge), width_m, round(confidence, 2), status)
        # A road is new if an earlier capture saw most of its ground, and no road there.
        was_bare = sample(view.before, along, np.nan) < rules.doge.road_probability
        edit.put(road, Kind.ADDED, "new" if was_bare.mean() > 0.5 else "unmapped", view.capture_at(along))
