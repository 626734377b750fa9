"""The graph while it is being optimized, and how each edit is made. TopoAdapt decides when."""

import numpy as np

from .. import bezier
from ..arrays import Bools, Floats, Ints
from ..graph import USUAL_WIDTH_M, BezierGraph

NEW = -1


class Draft(BezierGraph):
    """Rows are only ever appended or marked dead, so a row number is an identity that lasts through every edit.

    The first rows are those of `base`, the warm start. Each edit records which of them an edge descends from.
    """

    def __init__(self, base: BezierGraph | None = None) -> None:
        self.base = base = base or BezierGraph()
        count = len(base.ends)
        # Here a width is that of the band in the road probabilities, not that of the paving.
        super().__init__(base.xy.copy(), base.ends.copy(), base.inner.copy(), np.full(count, USUAL_WIDTH_M))
        self.alive: Bools = np.ones(count, bool)
        self.frozen: Bools = np.ones(count, bool)
        self.sealed: Bools = np.zeros(count, bool)  # edges of `base` that may not even be split
        self.source: Ints = np.arange(count)  # the edge of `base` that this is, or is a part of; else NEW
        self.span: Floats = np.tile([0.0, 1.0], (count, 1))  # which part, as the source's parameters

    @property
    def edges(self) -> Ints:
        return np.flatnonzero(self.alive)

    @property
    def free_edges(self) -> Ints:
        return np.flatnonzero(self.alive & ~self.frozen)

    def degree(self, among: Bools | bool = True) -> Ints:
        return np.bincount(self.ends[self.alive & among].ravel(), minlength=len(self.xy))

    def pinned(self) -> Bools:
        """A node moves only if all its edges are free."""
        return self.degree(self.frozen) > 0

    def joints(self) -> tuple[Ints, Ints]:
        """For each node of degree 2: its (J, 2) edges, and which end (0 or 1) of each lies there."""
        edges = self.edges
        nodes = self.ends[edges].ravel()
        halves = np.flatnonzero(self.degree()[nodes] == 2)
        pairs = halves[np.argsort(nodes[halves], kind="stable")].reshape(-1, 2)
        return edges[pairs // 2], pairs % 2

    def curve(self, edge: int) -> Floats:
        return np.vstack([self.xy[self.ends[edge, 0]], self.inner[edge], self.xy[self.ends[edge, 1]]])

    def add_nodes(self, xy: Floats) -> Ints:
        """The rows of (N, 2) new nodes."""
        self.xy = np.vstack([self.xy, xy])
        return np.arange(len(self.xy) - len(xy), len(self.xy))

    def add_edges(self, ends: Ints, inner: Floats, width_m: Floats | float) -> None:
        """Free edges, from their (E, 2) nodes and (E, 2, 2) inner control points."""
        yes = np.ones(len(ends), bool)
        self.ends, self.inner = np.concatenate([self.ends, ends]), np.concatenate([self.inner, inner])
        self.width_m, self.source = np.append(self.width_m, yes * width_m), np.append(self.source, yes * NEW)
        self.alive, self.frozen = np.append(self.alive, yes), np.append(self.frozen, ~yes)
        self.span = np.concatenate([self.span, np.outer(yes, [0, 1])])

    def _add_part(self, of: int, start: int, end: int, curve: Floats, span: Floats) -> None:
        self.add_edges(np.array([[start, end]]), curve[None, 1:3], self.width_m[of])
        self.frozen[-1], self.source[-1], self.span[-1] = self.frozen[of], self.source[of], span

    def split(self, edge: int, t: float) -> int:
        """Cut an edge in two without changing its shape. Returns the node between the parts."""
        curve, (start, end), (low, high) = self.curve(edge), self.ends[edge], self.span[edge]
        head, middle = bezier.section(curve, 0, t), low + t * (high - low)
        node = int(self.add_nodes(head[3:])[0])
        self._add_part(edge, start, node, head, np.array([low, middle]))
        self._add_part(edge, node, end, bezier.section(curve, t, 1), np.array([middle, high]))
        self.alive[edge] = False
        return node

    def heal(self) -> None:
        """Undo each split of a frozen edge at which nothing joins any more."""
        while True:
            pairs, _ = self.joints()
            sources = self.source[pairs]
            needless = pairs[self.frozen[pairs].all(1) & (sources[:, 0] == sources[:, 1])]
            if not len(needless):
                return
            first, second = sorted(needless[0], key=lambda edge: self.span[edge, 0])
            source, span = self.source[first], np.array([self.span[first, 0], self.span[second, 1]])
            self.alive[[first, second]] = False
            if tuple(span) == (0, 1):
                self.alive[source] = True
            else:
                curve = bezier.section(self.base.curves[source], *span)
                self._add_part(first, self.ends[first, 0], self.ends[second, 1], curve, span)

    def move(self, node: int, xy: Floats) -> None:
        """Move a node; its edges follow, less with distance."""
        shift = xy - self.xy[node]
        edges, sides = np.nonzero((self.ends == node) & self.alive[:, None])
        self.inner[edges, sides] += shift * 2 / 3
        self.inner[edges, 1 - sides] += shift / 3
        self.xy[node] = xy

    def merge(self, a: int, b: int) -> bool:
        """Make two nodes one, at their midpoint or at the pinned one. New edges between them vanish.

        Refuses to lose a stored node or edge, or to move a pinned node.
        """
        pinned = self.pinned()
        keep, drop = sorted((a, b), key=lambda node: (not pinned[node], node))
        is_either = (self.ends == a) | (self.ends == b)
        between = self.alive & is_either[:, 0] & is_either[:, 1]
        if pinned[drop] or drop < len(self.base.xy) or (self.source[between] != NEW).any():
            return False
        self.alive[between] = False
        if not pinned[keep]:
            self.move(keep, (self.xy[a] + self.xy[b]) / 2)
        self.move(drop, self.xy[keep])
        self.ends[(self.ends == drop) & self.alive[:, None]] = keep
        return True

    def graph(self) -> BezierGraph:
        """What is alive, renumbered."""
        return self.part(self.edges)
