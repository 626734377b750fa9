"""The Bézier graph, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from .arrays import Floats, Ints
from .revision import Road

USUAL_WIDTH_M = 7.0  # the model draws every road this wide


@dataclass
class BezierGraph:
    """Nodes joined by cubic curves. The default is the empty graph."""

    xy: Floats = field(default_factory=lambda: np.empty((0, 2)))  # (N, 2)
    ends: Ints = field(default_factory=lambda: np.empty((0, 2), int))  # (E, 2) rows of `xy`
    inner: Floats = field(default_factory=lambda: np.empty((0, 2, 2)))  # (E, 2, 2) control points P1 and P2
    width_m: Floats = field(default_factory=lambda: np.empty(0))  # (E,), NaN where unknown

    @property
    def curves(self) -> Floats:
        """(E, 4, 2) control points."""
        return np.concatenate([self.xy[self.ends[:, :1]], self.inner, self.xy[self.ends[:, 1:]]], axis=1)

    def transformed(self, transform: Callable[[Floats], Floats]) -> Self:
        """The graph under a map of (..., 2) points that is affine, or as good as that over one edge."""
        return replace(self, xy=transform(self.xy), inner=transform(self.inner))

    def near(self, box: Floats) -> Ints:
        """The edges that may reach into a box, given by its (2, 2) least and greatest corners."""
        curves = self.curves
        return np.flatnonzero(((curves.max(1) > box[0]) & (curves.min(1) < box[1])).all(1))

    def part(self, edges: Ints) -> "BezierGraph":
        """These edges and their nodes, renumbered."""
        nodes, ends = np.unique(self.ends[edges], return_inverse=True)
        return BezierGraph(self.xy[nodes], ends.reshape(-1, 2), self.inner[edges], self.width_m[edges])

    def with_part(self, edges: Ints, grown: "BezierGraph") -> "BezierGraph":
        """With `grown` in place of `part(edges)`, whose nodes are its first. Every node here keeps its row."""
        nodes = np.unique(self.ends[edges])
        rows = np.r_[nodes, len(self.xy) + np.arange(len(grown.xy) - len(nodes))]
        return BezierGraph(
            np.concatenate([self.xy, grown.xy[len(nodes) :]]),
            np.concatenate([np.delete(self.ends, edges, 0), rows[grown.ends]]),
            np.concatenate([np.delete(self.inner, edges, 0), grown.inner]),
            np.concatenate([np.delete(self.width_m, edges), grown.width_m]),
        )

    def compact(self) -> "BezierGraph":
        """Without the nodes that no edge uses."""
        return self.part(np.arange(len(self.ends)))


def graph_of(roads: Sequence[Road]) -> tuple[BezierGraph, Ints]:
    """The roads as a graph, edge for road, and the id of each node."""
    curves = np.array([road.curve for road in roads]).reshape(-1, 4, 2)
    ids = np.array([(road.from_node, road.to_node) for road in roads], int).ravel()
    node_ids, first, ends = np.unique(ids, return_index=True, return_inverse=True)
    widths = np.array([road.width_m for road in roads], float)
    return BezierGraph(curves[:, ::3].reshape(-1, 2)[first], ends.reshape(-1, 2), curves[:, 1:3], widths), node_ids
