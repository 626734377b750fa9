"""APLS (Van Etten et al., 2018), as Sat2Graph's script computes it: whether paths have the same lengths."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Ints
from .line_graph import METRES_PER_DEGREE, LineGraph, separation, to_degrees
from .paths import Paths
from .presets import Preset
from .scores import mean, ratio


@dataclass(frozen=True)
class AplsRules:
    cell_m: float = 2.0  # one control for each cell
    block_hops: int = 4  # a control keeps later ones this many nodes away
    candidates: int = 10  # the nearest nodes that a control may snap to,
    snap_m: float = 10.0  # if they are this near
    # The script snaps in random order, and its users average runs. Here the orders are seeded, and as many as make
    # this number of snaps: the more controls there are, the less the order matters.
    snaps: int = 2000
    most_orders: int = 40
    batch: int = 256  # controls whose path lengths are held at once


RULES = AplsRules()


def apls(reference: LineGraph, proposal: LineGraph, preset: Preset, *, on_tile: bool) -> tuple[float, float]:
    """From the reference to the proposal, and back, 0 to 1. NaN where the first has no pair of controls to compare.

    With `on_tile`, controls lie only within the preset's window.
    """
    graphs = reference.densified, proposal.densified
    paths = [Paths(graph) for graph in graphs]

    def one_way(source: int, target: int) -> float:
        controls = _controls(graphs[source], graphs[target], preset, on_tile)
        if len(controls) < 2:
            return math.nan
        orders = list(map(tuple, _snap(controls, graphs[source], graphs[target], preset).tolist()))
        scores = {twins: _score(controls, np.array(twins), paths[source], paths[target], preset) for twins in {*orders}}
        return mean([scores[twins] for twins in orders])

    return one_way(0, 1), one_way(1, 0)


def _within_hops(graph: LineGraph, node: int, hops: int) -> set[int]:
    found, rim = {node}, {node}
    for _ in range(hops if node < len(graph.xy_m) else 0):
        rim = {onward for inner in rim for onward in graph.neighbours(inner)} - found
        found |= rim
    return found


def _controls(source: LineGraph, target: LineGraph, preset: Preset, on_tile: bool) -> Ints:
    """Junctions, dead ends, and nodes spaced along the chains between them."""
    along = defaultdict[int, list[int]](list)
    for chain in source.chains:
        if len(chain) > 1.5 * preset.control_spacing:
            parts = len(chain) // preset.control_spacing + 1
            along[chain[0]] += [chain[len(chain) * part // parts] for part in range(1, parts)]
    ends: list[int] = np.flatnonzero(source.degree != 2).tolist()
    offered = np.array([node for end in ends for node in (*along[end], end)], int)
    if on_tile:
        low, high = preset.control_window_m
        offered = offered[((low < source.xy_m[offered]) & (source.xy_m[offered] < high)).all(1)]
    cells = np.trunc(to_degrees(source.xy_m[offered]) * METRES_PER_DEGREE / RULES.cell_m)
    controls, blocked = dict[tuple[float, ...], int](), set[int]()
    for node, cell in zip(offered.tolist(), map(tuple, cells.tolist()), strict=True):
        if cell not in controls and (node not in blocked or source.degree[node] == 1):
            controls[cell] = node
            # The script looks the number up in the wrong graph. Published scores depend on that.
            blocked |= _within_hops(target, node, RULES.block_hops)
    return np.array(list(controls.values()), int)


def _snap(controls: Ints, source: LineGraph, target: LineGraph, preset: Preset) -> Ints:
    """(orders, controls) the target's node for each control, or -1."""
    twins = np.full((np.clip(RULES.snaps // len(controls), 1, RULES.most_orders), len(controls)), -1)
    if not len(target.xy_m):
        return twins
    own, other = to_degrees(source.xy_m[controls]), to_degrees(target.xy_m)
    _, nearest = KDTree(other, balanced_tree=False).query(own, min(RULES.candidates, len(other)))
    close = separation(other[nearest], own[:, None], METRES_PER_DEGREE) < RULES.snap_m
    choices = [nodes[within].tolist() for nodes, within in zip(nearest, close, strict=True)]
    random = np.random.default_rng(0)
    for row in twins:
        claimed = set[int]()
        for control in random.permutation(len(controls)).tolist():
            if (twin := next((node for node in choices[control] if node not in claimed), None)) is not None:
                row[control] = twin
                claimed |= _within_hops(target, twin, preset.claim_hops)
    return twins


def _score(controls: Ints, twins: Ints, source: Paths, target: Paths, preset: Preset) -> float:
    pairs = math.comb(len(controls), 2) - math.comb(int((twins >= 0).sum()), 2)  # these lack a twin, and score 0
    controls, twins, likeness = controls[twins >= 0], twins[twins >= 0], 0.0
    for start in range(0, len(controls), RULES.batch):
        rows = slice(start, start + RULES.batch)
        own, other = source.lengths_m(controls[rows], controls[start:]), target.lengths_m(twins[rows], twins[start:])
        counted = np.tril((own > preset.shortest_path_m) & (own < np.inf))
        own, other = own[counted], other[counted]
        pairs += len(own)
        likeness += len(own) - np.minimum(abs(own - other) / own, 1).sum(dtype=float)
    return ratio(likeness, pairs)
