"""The skeleton of a road mask, as a graph of pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from skimage.morphology import skeletonize

from ..arrays import Bools, Floats, Ints, norm


def fill_holes(mask: Bools, pixels: int) -> Bools:
    """The mask without its holes of under `pixels`."""
    holes, _ = ndimage.label(~mask)
    return mask | (np.bincount(holes.ravel()) < pixels)[holes]


@dataclass(frozen=True)
class Skeleton:
    xy: Floats  # (P, 2) pixel centres
    links: Ints  # (L, 2) rows of `xy`

    @classmethod
    def of(cls, mask: Bools) -> "Skeleton":
        thin = np.pad(skeletonize(mask), 1)
        width, flat = thin.shape[1], thin.ravel()
        pixels = np.flatnonzero(flat)
        links = []
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
            linked = flat[pixels + down * width + right]
            if down and right:  # a diagonal beside two straight links would close a triangle
                linked &= ~flat[pixels + right] & ~flat[pixels + width]
            others = np.searchsorted(pixels, pixels[linked] + down * width + right)
            links.append(np.column_stack([np.flatnonzero(linked), others]))
        return cls(np.column_stack([pixels % width, pixels // width]) - 0.5, np.vstack(links))

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Symmetric, with each link's length."""
        both = np.vstack([self.links, self.links[:, ::-1]])
        length = np.maximum(norm(self.xy[both[:, 0]] - self.xy[both[:, 1]]), 1e-6)
        return sparse.csr_array((length, tuple(both.T)), shape=(len(self.xy),) * 2)

    @cached_property
    def degree(self) -> Ints:
        return np.diff(self.matrix.indptr)

    def neighbours(self, point: int) -> Ints:
        return self.matrix.indices[self.matrix.indptr[point] : self.matrix.indptr[point + 1]]

    def components(self) -> Ints:
        return connected_components(self.matrix, directed=False)[1]

    def length(self, chain: Ints) -> float:
        return float(norm(np.diff(self.xy[chain], axis=0)).sum())

    def only(self, points: Bools) -> "Skeleton":
        """The links among these points. Row numbers stay."""
        return Skeleton(self.xy, self.links[points[self.links].all(1)])

    def of_chains(self, chains: list[Ints]) -> "Skeleton":
        links = [np.column_stack([chain[:-1], chain[1:]]) for chain in chains]
        return Skeleton(self.xy, np.vstack([self.links[:0], *links]))

    def extended(self, point: int, xy: Floats, to: int | None = None) -> "Skeleton":
        """With a path from `point` through new points, and on to the point `to`."""
        path = np.r_[point, len(self.xy) + np.arange(len(xy)), [] if to is None else [to]].astype(int)
        return Skeleton(np.vstack([self.xy, xy]), np.vstack([self.links, np.column_stack([path[:-1], path[1:]])]))

    def chains(self) -> list[Ints]:
        """The paths between junctions and ends, and the rings."""
        starts, others, degree = self.matrix.indptr.tolist(), self.matrix.indices.tolist(), self.degree.tolist()
        passed, chains = [False] * len(degree), []
        ends, middles = np.flatnonzero(self.degree != 2), np.flatnonzero(self.degree == 2)
        for start in np.r_[ends, middles].tolist():
            if passed[start]:
                continue
            passed[start] = True
            for step in others[starts[start] : starts[start + 1]]:
                if passed[step]:
                    continue
                chain = [start, step]
                while degree[step] == 2 and step != start:
                    passed[step] = True
                    a, b = others[starts[step] : starts[step] + 2]
                    step = b if a == chain[-2] else a
                    chain.append(step)
                chains.append(np.array(chain))
        return chains

    def without_spurs(self, length_m: float) -> "Skeleton":
        return self.of_chains(
            [c for c in self.chains() if self.degree[c[[0, -1]]].min() > 1 or self.length(c) >= length_m]
        )

    def without_hooks(self, at_border: Bools, points: int) -> "Skeleton":
        """Shorten the dead ends among `at_border`. Thinning bends them into a corner of the cut-off road."""
        hook = (self.degree == 1) & at_border
        chains = [chain[points * hook[chain[0]] : len(chain) - points * hook[chain[-1]]] for chain in self.chains()]
        return self.of_chains([chain for chain in chains if len(chain) > 1])
