"""Cut imported lines into roads: at shared vertices, and wherever one curve cannot follow them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from .. import bezier
from ..arrays import Bools, Floats, Ints, norm
from ..grid import ground_lengths_m, metres_per_unit, to_mercator
from ..network.edit import Edit
from ..revision import Origin, Road
from .source import Feature, vertices

MAX_LENGTH_M = 249.0
MAX_ERROR_M = 2.0  # well inside the band that the model draws, so that the curve explains the road's evidence
BATCH = 2000  # fits at a time, to stay in the processor's cache


@dataclass
class _Vertices:
    xy: Floats
    owner: Ints  # the feature
    position: Floats  # among its vertices
    node: Ints  # equal where lines meet
    last: Bools  # of its line
    cut: Bools
    reached_m: Floats  # along all lines, one after another


def roads_of(edit: Edit, features: list[Feature], stored_nodes: Mapping[int, tuple[int, Floats]]) -> Iterator[Road]:
    """The features' roads, in order. `stored_nodes` gives the id and place of the node at some vertex keys."""
    if not features:
        return
    points, node_ids = _prepare(features, stored_nodes)
    starts, ends, curves = _fit(points)
    corners = np.unique(points.node[np.r_[starts, ends]])
    fresh = corners[node_ids[corners] == 0]
    node_ids[fresh] = [edit.new_id() for _ in fresh]
    nodes, owners = node_ids[points.node], points.owner[starts].tolist()
    spans = zip(points.position[starts].tolist(), points.position[ends].tolist(), strict=True)
    for start, end, curve, owner, span in zip(starts.tolist(), ends.tolist(), curves, owners, spans, strict=True):
        yield Road(
            edit.new_id(), int(nodes[start]), int(nodes[end]), curve, None, 1.0, origin=Origin.IMPORT,
            feature=features[owner].id, line=points.xy[start : end + 1], span=span,
        )  # fmt: skip


def _prepare(features: list[Feature], stored_nodes: Mapping[int, tuple[int, Floats]]) -> tuple[_Vertices, Ints]:
    lonlat, line, owner, keys = vertices(features)
    unique, first_use, node = np.unique(keys, return_index=True, return_inverse=True)
    places, node_ids = to_mercator(lonlat[first_use]), np.zeros(len(unique), int)
    for row in np.flatnonzero(np.isin(unique, list(stored_nodes))):
        id, xy = stored_nodes[unique[row]]
        if norm(xy - places[row]) < 0.05:  # else OpenStreetMap's node has moved
            node_ids[row], places[row] = id, xy
    xy, position = places[node], np.arange(len(node)) - np.searchsorted(owner, owner)
    first, last = np.r_[True, line[1:] != line[:-1]], np.r_[line[1:] != line[:-1], True]

    # A vertex that is typed twice in a row counts once, and is cut once.
    repeated = ~first & (node == np.roll(node, 1))
    run = np.cumsum(~repeated) - 1
    at_line_end = np.isin(run, run[last])
    shared = (np.bincount(node[~repeated]) > 1) | (node_ids != 0)
    cut = first | last | (shared[node] & ~repeated & ~at_line_end)

    # A segment that is too long gets vertices of ours, each of them a cut.
    pieces = np.where(last, 1, np.ceil(np.r_[ground_lengths_m(xy), 0] / MAX_LENGTH_M)).astype(int).clip(1)
    source = np.repeat(np.arange(len(xy)), pieces)
    share = (np.arange(len(source)) - np.searchsorted(source, source)) / pieces[source]
    added = share > 0
    xy, before = xy[source], xy
    xy[added] += share[added, None] * (before[source[added] + 1] - before[source[added]])
    node, last = np.where(added, len(unique) + np.cumsum(added) - 1, node[source]), last[source]
    reached_m = np.r_[0, np.cumsum(np.where(last[:-1], 1, ground_lengths_m(xy)))]
    points = _Vertices(xy, owner[source], position[source] + share, node, last, cut[source] | added, reached_m)
    return points, np.r_[node_ids, np.zeros(added.sum(), int)]


def _fit(points: _Vertices) -> tuple[Ints, Ints, Floats]:
    """The first and last vertex of each road, and its curve."""
    cuts = np.flatnonzero(points.cut)
    starts, ends = cuts[:-1][~points.last[cuts[:-1]]], cuts[1:][~points.last[cuts[:-1]]]
    done = []
    while len(starts):
        curves = bezier.straight(points.xy[starts], points.xy[ends])
        too_long = points.reached_m[ends] - points.reached_m[starts] > MAX_LENGTH_M + 1e-6
        closed, fits = points.node[starts] == points.node[ends], ends - starts == 1
        bent = np.flatnonzero(~fits & ~too_long & ~closed)
        for rows in np.array_split(bent, len(bent) // BATCH + 1):
            distances = np.linspace(
                points.reached_m[starts[rows]], points.reached_m[ends[rows]], bezier.FIT_POINTS, axis=1
            )
            window = slice(starts[rows].min(initial=len(points.xy) - 1), ends[rows].max(initial=len(points.xy) - 1) + 1)
            origin = curves[rows, :1]
            fitted, errors = bezier.fit(
                bezier.at_distances(points.xy[window], points.reached_m[window], distances) - origin
            )
            curves[rows, 1:3] = fitted[:, 1:3] + origin
            fits[rows] = errors * metres_per_unit(origin[:, 0, 1]) <= MAX_ERROR_M
        middles = np.full(len(starts), -1)
        middles[~fits] = _corners(points, starts[~fits], ends[~fits], too_long[~fits])
        whole = middles < 0
        done.append((starts[whole & ~closed], ends[whole & ~closed], curves[whole & ~closed]))
        starts, ends = np.sort(np.r_[starts[~whole], middles[~whole]]), np.sort(np.r_[middles[~whole], ends[~whole]])
    starts, ends, curves = (np.concatenate(column) for column in zip(*done, strict=True))
    order = np.argsort(starts)
    return starts[order], ends[order], curves[order]


def _corners(points: _Vertices, starts: Ints, ends: Ints, too_long: Bools) -> Ints:
    """Where to cut each piece: near its middle if it is long, else at its sharpest detour. -1 if nowhere."""
    counts = ends - starts
    piece = np.repeat(np.arange(len(starts)), counts)
    start, end = starts[piece], ends[piece]
    vertex = start + np.arange(len(piece)) - np.searchsorted(piece, piece)
    xy, reached_m = points.xy, points.reached_m
    detour = norm(xy[vertex] - xy[start]) + norm(xy[vertex] - xy[end])
    score = np.where(too_long[piece], -abs(reached_m[vertex] - (reached_m[start] + reached_m[end]) / 2), detour)
    score[(points.node[vertex] == points.node[start]) | (points.node[vertex] == points.node[end])] = -np.inf
    best = np.lexsort((score, piece))[np.cumsum(counts) - 1]
    return np.where(np.isfinite(score[best]), vertex[best], -1)
