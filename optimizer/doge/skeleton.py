"""Centrelines as a graph of points about a pixel apart."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..arrays import Bools, Floats, Ints, along, norm

Path = tuple[int, Floats, int | None]  # from a point, through (N, 2) new ones, to another point or to none


@dataclass(frozen=True)
class Skeleton:
    """Each edit keeps the row numbers of the points."""

    xy: Floats  # (P, 2)
    links: Ints  # (L, 2) rows of `xy`

    @classmethod
    def of_pixels(cls, pixels: Ints, width: int) -> "Skeleton":
        """Link the neighbours among sorted pixels of a flattened image that was padded by one."""
        steps = np.array([1, width, width + 1, width - 1, -1])[:, None]
        others = np.searchsorted(pixels, pixels + steps)
        right, down, down_right, down_left, left = np.r_[pixels, -1][others] == pixels + steps
        # A diagonal beside two straight links would close a triangle.
        way, point = np.nonzero([right, down, down_right & ~right & ~down, down_left & ~left & ~down])
        xy = np.column_stack([pixels % width, pixels // width]) - 0.5
        return cls(xy, np.column_stack([point, others[way, point]]))

    @cached_property
    def degree(self) -> Ints:
        return np.bincount(self.links.ravel(), minlength=len(self.xy))

    @cached_property
    def adjacency(self) -> tuple[Ints, Ints]:
        """Where each point's neighbours start, and the neighbours."""
        starts = np.r_[0, np.cumsum(self.degree)]
        return starts, _neighbours(self.links, starts)

    def neighbours(self, point: int) -> Ints:
        starts, others = self.adjacency
        return others[starts[point] : starts[point + 1]]

    def components(self) -> Ints:
        starts, others = self.adjacency
        matrix = sparse.csr_array((np.ones(len(others)), others, starts), shape=(len(self.xy),) * 2)
        return connected_components(matrix, connection="strong")[1]  # the same, and it needs no transpose

    @cached_property
    def chains(self) -> list[Ints]:
        """The paths between junctions and ends, and the rings."""
        points, stops = _walk(*self.adjacency)
        return [points[start:stop] for start, stop in zip(stops[:-1].tolist(), stops[1:].tolist(), strict=True)]

    @cached_property
    def arms(self) -> dict[int, list[Ints]]:
        """The chains that leave each junction or end."""
        arms: dict[int, list[Ints]] = {}
        for chain in self.chains:
            arms.setdefault(int(chain[0]), []).append(chain)
            arms.setdefault(int(chain[-1]), []).append(chain[::-1])
        return arms

    @property
    def tails(self) -> list[Ints]:
        """The chain that leads to each dead end."""
        return [arms[0][::-1] for arms in self.arms.values() if len(arms) == 1]

    def length(self, chain: Ints) -> float:
        return float(along(self.xy[chain])[-1])

    def shares_m(self) -> Floats:
        """The length that each point stands for: half of each of its links."""
        lengths = norm(self.xy.take(self.links[:, 0], 0) - self.xy.take(self.links[:, 1], 0))
        return np.bincount(self.links.ravel(), lengths.repeat(2), len(self.xy)) / 2

    def only(self, points: Bools) -> "Skeleton":
        """The links among these points."""
        return Skeleton(self.xy, self.links.compress(points[self.links[:, 0]] & points[self.links[:, 1]], 0))

    def without(self, paths: list[Ints]) -> "Skeleton":
        """Without these points."""
        kept = np.ones(len(self.xy), bool)
        kept[np.concatenate([np.empty(0, int), *paths])] = False
        return self.only(kept)

    def of_chains(self, chains: list[Ints]) -> "Skeleton":
        return Skeleton(self.xy, _links_along(chains))

    def extended(self, paths: list[Path]) -> "Skeleton":
        chains, count = [], len(self.xy)
        for start, xy, end in paths:
            chains.append(np.array([start, *range(count, count := count + len(xy)), *([] if end is None else [end])]))
        xy = np.vstack([self.xy, *(xy for _, xy, _ in paths)])
        return Skeleton(xy, np.vstack([self.links, _links_along(chains)]))


def _links_along(chains: list[Ints]) -> Ints:
    points = np.concatenate([np.empty(0, int), *chains])
    crossings = np.cumsum([len(chain) for chain in chains[:-1]], dtype=int) - 1
    return np.delete(np.column_stack([points[:-1], points[1:]]), crossings, 0)


@njit(cache=True, nogil=True)
def _neighbours(links: Ints, starts: Ints) -> Ints:
    others, free = np.empty(starts[-1], np.int64), starts.copy()
    for link in range(len(links)):
        for side in range(2):
            others[free[links[link, side]]] = links[link, 1 - side]
            free[links[link, side]] += 1
    return others


@njit(cache=True, nogil=True)
def _walk(starts: Ints, others: Ints) -> tuple[Ints, Ints]:
    """The points of all chains, and where each chain starts and stops among them."""
    passed = np.zeros(len(starts) - 1, np.bool_)
    points, stops, size, count = np.empty(len(others), np.int64), np.zeros(len(others) + 1, np.int64), 0, 1
    for rings in (False, True):
        for start in range(len(passed)):
            if passed[start] or (starts[start + 1] - starts[start] == 2) != rings:
                continue
            passed[start] = True
            for slot in range(starts[start], starts[start + 1]):
                step = others[slot]
                if passed[step]:
                    continue
                points[size], points[size + 1], size = start, step, size + 2
                while starts[step + 1] - starts[step] == 2 and step != start:
                    passed[step] = True
                    step = others[starts[step]] + others[starts[step] + 1] - points[size - 2]
                    points[size], size = step, size + 1
                stops[count], count = size, count + 1
    return points, stops[:count]
