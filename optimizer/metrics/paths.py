"""Shortest paths between any nodes of a densified graph, by searching its junctions alone."""

import itertools

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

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
        self._to_exits_m = abs(reached[limits[self._chain]] - reached[place, None]).astype("float32") / 100
        length_m = np.diff(reached[limits])[:, 0] / 100
        order = np.argsort(length_m)
        # A sparse matrix would add up parallel chains; only the shortest matters.
        pairs, shortest = np.unique(np.sort(ends[order], 1), axis=0, return_index=True)
        self._matrix = csr_array((length_m[order[shortest]], pairs.T), shape=(len(junctions),) * 2)

    def lengths_m(self, starts: Ints, ends: Ints) -> Floats:
        """(starts, ends) path lengths; infinite where there is no path."""
        junctions, row = np.unique(self._exits[starts], return_inverse=True)
        between = dijkstra(self._matrix, directed=False, indices=junctions).astype("float32")
        leaving, arriving = self._to_exits_m[starts], self._to_exits_m[ends]
        reach = np.minimum(*(between[row[:, side]] + leaving[:, side, None] for side in (0, 1)))
        lengths = np.minimum(*(reach.take(self._exits[ends, side], 1) + arriving[:, side] for side in (0, 1)))
        start, end = np.divmod(np.flatnonzero(self._chain[starts, None] == self._chain[ends]), len(ends))
        lengths[start, end] = np.minimum(lengths[start, end], abs(leaving[start, 0] - arriving[end, 0]))
        return lengths
