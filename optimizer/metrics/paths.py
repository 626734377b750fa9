"""Shortest paths between any nodes of a densified graph.

APLS needs them between all pairs. So the junctions are contracted once, as in a contraction hierarchy, and the paths
from many starts are then two sweeps over its arcs. Dijkstra's search from each junction takes several times as long.
"""

import heapq
import itertools
import math

import numpy as np
from numba import njit

from ..arrays import Floats, Ints
from .line_graph import METRES_PER_DEGREE, LineGraph, runs, separation, to_degrees


class Paths:
    def __init__(self, graph: LineGraph) -> None:
        nodes = np.fromiter(itertools.chain.from_iterable(graph.chains), int)
        chain = np.repeat(np.arange(len(graph.chains)), [len(chain) for chain in graph.chains])
        degrees = to_degrees(graph.xy_m[nodes])
        # The official script truncates each piece to centimetres.
        reached = np.r_[0, np.floor(100 * separation(degrees[:-1], degrees[1:], METRES_PER_DEGREE)).cumsum()]
        limits = runs(chain)
        junctions, ends = np.unique(nodes[limits], return_inverse=True)
        place = np.empty(len(graph.xy_m), int)
        place[nodes] = np.arange(len(nodes))
        self._chain = chain[place]  # (N,) a chain that each node is on
        self._exits = ends[self._chain]  # (N, 2) that chain's junctions
        self._to_exits_cm = abs(reached[limits[self._chain]] - reached[place, None]).astype("float32")
        self._junctions = len(junctions)
        self._arcs, self._arcs_cm = _contract(len(junctions), ends, np.diff(reached[limits])[:, 0])

    def lengths_m(self, starts: Ints, ends: Ints) -> Floats:
        """(ends, starts) path lengths; infinite where there is no path."""
        leaving, arriving = self._to_exits_cm[starts], self._to_exits_cm[ends]
        reach = np.full((self._junctions, len(starts)), np.inf, "float32")
        np.minimum.at(reach, (self._exits[starts], np.arange(len(starts))[:, None]), leaving)
        _sweep(reach, self._arcs, self._arcs_cm)
        lengths = np.minimum(*(reach[self._exits[ends, side]] + arriving[:, side, None] for side in (0, 1)))
        end, start = np.divmod(np.flatnonzero(self._chain[ends, None] == self._chain[starts]), len(starts))
        lengths[end, start] = np.minimum(lengths[end, start], abs(leaving[start, 0] - arriving[end, 0]))
        return lengths / 100


def _contract(count: int, pairs: Ints, lengths: Floats) -> tuple[Ints, Floats]:
    """Take the nodes away, those with the fewest neighbours first, and link the neighbours of each in its place.

    Returns each node's (A, 2) arcs as it went, in that order, and their lengths.
    """
    around: list[dict[int, float]] = [{} for _ in range(count)]

    def link(a: int, b: int, length: float) -> None:
        if a != b and length < around[a].get(b, math.inf):
            around[a][b] = around[b][a] = length

    for (a, b), length in zip(pairs.tolist(), lengths.tolist(), strict=True):
        link(a, b, length)
    arcs, queue = [], sorted((len(neighbours), node) for node, neighbours in enumerate(around))
    while queue:
        degree, node = heapq.heappop(queue)
        if degree != len(around[node]):  # it has been queued again
            continue
        neighbours, around[node] = around[node], {}
        for (a, to_a), (b, to_b) in itertools.combinations(neighbours.items(), 2):
            link(a, b, to_a + to_b)
        for other, length in neighbours.items():
            del around[other][node]
            heapq.heappush(queue, (len(around[other]), other))
            arcs.append((node, other, length))
    table = np.reshape(arcs, (-1, 3))
    return table[:, :2].astype(int), table[:, 2].astype("float32")


@njit(cache=True, nogil=True)
def _sweep(reach: Floats, arcs: Ints, lengths: Floats) -> None:
    """Lower (nodes, starts) distances to the shortest. Such a path climbs the order of contraction, then descends."""
    for step in range(2 * len(arcs)):
        climbing = step < len(arcs)
        arc = step if climbing else 2 * len(arcs) - 1 - step
        source, target, length = reach[arcs[arc, 1 - climbing]], reach[arcs[arc, int(climbing)]], lengths[arc]
        for start in range(len(source)):
            target[start] = min(target[start], source[start] + length)
