"""A road network as straight segments, numbered and measured as the benchmarks' scripts do it.

Those scripts work in degrees near 41° N, 71° W. Their rounding and numbering decide where seeds and controls fall,
which moves a tile's score by several points, so both are kept.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import bezier
from ..arrays import Bools, Floats, Ints, norm
from ..errors import BadInput
from ..graph import BezierGraph

METRES_PER_DEGREE = 111111.0
SAME_NODE_DEGREES = 1e-7
FLATNESS_M = 0.1  # as in exports
LONGEST_PIECE_M, PIECE_M = 3.0, 2.0  # APLS cuts a segment over the first into pieces under the second


def to_degrees(xy_m: Floats) -> Floats:
    """The scripts' (..., 2) latitudes and longitudes."""
    longitude = -71 + xy_m[..., 0] / METRES_PER_DEGREE / math.cos(math.radians(41))
    return np.stack([41 - xy_m[..., 1] / METRES_PER_DEGREE, longitude], -1)


def separation(start: Floats, end: Floats, scale: float = 1.0) -> Floats:
    """The scripts' distance between (..., 2) points in degrees, times `scale`, in their order of operations."""
    step = (start - end) * scale
    return np.sqrt(step[..., 0] ** 2 + (step[..., 1] * np.cos(np.radians(start[..., 0]))) ** 2)


def runs(labels: Ints) -> Ints:
    """(R, 2) the first and last index of each run of equal labels, which are not negative."""
    return np.column_stack([np.flatnonzero(np.diff(labels, prepend=-1)), np.flatnonzero(np.diff(labels, append=-1))])


class Links(NamedTuple):
    """Each segment in both directions, grouped by the node that it leaves."""

    first: Ints  # (N + 1,) node n's links are first[n] to first[n + 1]
    to: Ints  # (2S,) the node that each reaches
    back: Ints  # (2S,) the same segment's other link


@dataclass(frozen=True)
class LineGraph:
    xy_m: Floats  # (N, 2), x right and y down
    segments: Ints  # (S, 2) rows of `xy_m`
    ends_line: Bools  # (N,) whether one of the source's lines ends here

    @classmethod
    def of_lines(cls, xy_m: Floats, line: Ints) -> Self:
        """From (P, 2) vertices and the line that each is on. Coincident vertices merge, and repeated segments too."""
        keys = np.round(to_degrees(xy_m) / SAME_NODE_DEGREES) @ np.array([1, 1j])
        steps = np.flatnonzero((line[:-1] == line[1:]) & (keys[:-1] != keys[1:]))
        pairs = np.column_stack([steps, steps + 1])
        _, first, node = np.unique(keys[pairs].ravel(), return_index=True, return_inverse=True)
        order = np.argsort(first)
        segments = np.argsort(order)[node].reshape(-1, 2)
        ends_line = np.zeros(len(order), bool)
        ends_line[segments[runs(line[steps]), [0, 1]]] = True
        _, once = np.unique(np.sort(segments, 1) @ [len(order), 1], return_index=True)
        return cls(xy_m[pairs.ravel()[first[order]]].astype(float), segments[np.sort(once)], ends_line)

    @classmethod
    def of_segments(cls, ends_m: Floats) -> Self:
        """From (S, 2, 2) pairs of points."""
        return cls.of_lines(ends_m.reshape(-1, 2), np.repeat(np.arange(len(ends_m)), 2))

    @classmethod
    def of(cls, graph: "AnyGraph") -> "LineGraph":
        if isinstance(graph, LineGraph):
            return graph
        if isinstance(graph, BezierGraph):
            return cls.of_lines(*bezier.flatten(graph.curves, FLATNESS_M))
        lines = [np.asarray(line, float) for line in graph]
        if not all(line.shape[1:] == (2,) and np.isfinite(line).all() for line in lines):
            raise BadInput("each line of a graph must be a list of x and y, in metres")
        owner = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
        return cls.of_lines(np.vstack([np.empty((0, 2)), *lines]), owner)

    @cached_property
    def degree(self) -> Ints:
        return np.bincount(self.segments.ravel(), minlength=len(self.xy_m))

    @cached_property
    def links(self) -> Links:
        order = np.argsort(self.segments.ravel(), kind="stable")
        return Links(np.r_[0, np.cumsum(self.degree)], self.segments.ravel()[order ^ 1], np.argsort(order)[order ^ 1])

    @cached_property
    def _listed(self) -> tuple[list[int], list[int]]:
        """Python walks lists faster than arrays, and a list for each node would keep its garbage collector busy."""
        return self.links.first.tolist(), self.links.to.tolist()

    def neighbours(self, node: int) -> list[int]:
        first, to = self._listed
        return to[first[node] : first[node + 1]]

    @cached_property
    def chains(self) -> list[list[int]]:
        """The runs of nodes between junctions or dead ends, by their lower-numbered end. Bare rings come last."""
        (first, to), taken, chains = self._listed, set[tuple[int, int]](), []
        ahead = (self.degree == 2).tolist()  # inside a chain that has not been walked
        for start in np.argsort(self.degree == 2, kind="stable").tolist():
            if ahead[start] or first[start + 1] - first[start] != 2:
                ahead[start] = False
                for node in self.neighbours(start):
                    if (start, node) not in taken:
                        chain = [start, node]
                        while ahead[node]:
                            ahead[node], node = False, to[first[node]] + to[first[node] + 1] - chain[-2]
                            chain.append(node)
                        taken.add((node, chain[-2]))
                        chains.append(chain)
        return chains

    @cached_property
    def densified(self) -> "LineGraph":
        """The same lines, with a node about every 2 m. Segments are taken node by node, which sets the numbering."""
        links = np.column_stack([np.repeat(np.arange(len(self.xy_m)), self.degree), self.links.to])
        ends = self.xy_m[links[links[:, 0] < links[:, 1]]]
        length_m = separation(to_degrees(ends[:, 0]), to_degrees(ends[:, 1]), METRES_PER_DEGREE)
        pieces = np.where(length_m > LONGEST_PIECE_M, length_m // PIECE_M + 1, 1).astype(int)
        segment = np.repeat(np.arange(len(ends)), pieces + 1)
        share = ((np.arange(len(segment)) - np.searchsorted(segment, segment)) / pieces[segment])[:, None]
        return self.of_lines(ends[segment, 0] * (1 - share) + ends[segment, 1] * share, segment)

    @property
    def length_km(self) -> float:
        return float(norm(np.diff(self.xy_m[self.segments], axis=1)).sum() / 1000)

    @property
    def size(self) -> tuple[int, int]:
        """Nodes and edges as the source has them: its lines, cut at junctions."""
        degrees = self.degree[self.ends_line | (self.degree != 2)]
        return len(degrees), int(degrees.sum()) // 2


AnyGraph = LineGraph | BezierGraph | Iterable[ArrayLike]  # in metres; the last is (P, 2) polylines
