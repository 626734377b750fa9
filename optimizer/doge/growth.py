"""Grow a draft from a traced image: find what it lacks, tie that to it, and optimize."""

import numpy as np
from scipy.spatial import KDTree

from .. import bezier
from ..arrays import Bools, Floats, Ints, sample
from .draft import Draft
from .loop import optimize
from .raster import stamp
from .seed import seed
from .settings import DogeSettings
from .skeleton import Path, Skeleton
from .tracing import trace

TOUCHING_M = 2.5
PULL_M = 8  # pixels further from a centreline do not pull on it


class Mapped:
    """A draft's roads, as points to measure against."""

    def __init__(self, draft: Draft, settings: DogeSettings) -> None:
        self.xy, self.edge, t = bezier.points_along(draft.curves, 1.0)
        self._tree = KDTree(self.xy, balanced_tree=False, compact_nodes=False)
        # A dead end explains nothing ahead of it, or a short gap between two would never close.
        self.is_tip = (t % 1 == 0) & (draft.degree()[draft.ends[self.edge, t.astype(int)]] == 1)
        self.reach_m = np.where(self.is_tip, TOUCHING_M, settings.explained_m)

    def measure(self, xy: Floats) -> tuple[Floats, Ints, Bools]:
        """The distance to the nearest road point, its row, and whether that road explains the point."""
        distance, nearest = self._tree.query(xy, distance_upper_bound=self.reach_m.max(initial=0) + 1)
        return distance, nearest, distance <= np.r_[self.reach_m, 0][nearest]


class Traced:
    """The centrelines of an image, beside the mapped roads."""

    def __init__(self, probability: Floats, mapped: Mapped, settings: DogeSettings) -> None:
        self.skeleton, self._mapped = trace(probability, mapped.xy, settings), mapped
        self._distance, self.nearest, self.explained = mapped.measure(self.skeleton.xy)
        links = self.skeleton.links
        leaving = links[self.explained[links[:, 0]] != self.explained[links[:, 1]]]
        self.ties = np.unique(leaving[~self.explained[leaving]])  # where unmapped lines meet mapped ones

    def unmapped(self) -> Skeleton:
        return self.skeleton.only(~self.explained)

    def tied(self, additions: Skeleton) -> Skeleton:
        """A part of the unmapped lines, carried on to the mapped roads."""
        paths: list[Path] = []
        for tie in self.ties[additions.degree[self.ties] > 0].tolist():
            # Follow the evidence in, so that a slanting road joins where it really does.
            path = [tie]
            while self._distance[path[-1]] > TOUCHING_M:
                steps = self.skeleton.neighbours(path[-1])
                step = steps[np.where(self.explained[steps], self._distance[steps], np.inf).argmin()]
                if self._distance[step] >= self._distance[path[-1]] and len(path) > 1:
                    break
                path.append(step)
            paths.append((tie, np.vstack([self.skeleton.xy[path[1:]], self._mapped.xy[self.nearest[path[-1]]]]), None))
        return additions.extended(paths)


def grow(
    draft: Draft, additions: Skeleton, probability: Floats, may_add: Bools, settings: DogeSettings, device: str
) -> None:
    """Seed the additions, and fit them and the draft's free edges. Road addition starts edges only on `may_add`."""
    added_xy, shape = additions.xy[additions.degree > 0], probability.shape
    pixels = stamp(shape, added_xy, PULL_M)
    if len(draft.free_edges):  # a mapped road is freed because it lies elsewhere now
        freed_xy = bezier.points_along(draft.curves[draft.free_edges], 1.0)[0]
        pixels |= stamp(shape, freed_xy, round(PULL_M + settings.explained_m))
    pixels |= may_add & (probability > settings.addition_probability)
    pixels &= ~np.isnan(probability)
    # The L2 optimum puts a road's side where the target is one half: make that the road threshold.
    target = (probability[pixels] / (2 * settings.road_probability)).clip(0, 1)
    # A bridged gap has no evidence of its own to hold the road in place.
    bridges = added_xy[~(sample(probability, added_xy, np.nan) > settings.road_probability)]
    target[stamp(shape, bridges, 2)[pixels]] = 1
    seed(draft, additions, settings)
    optimize(draft, pixels, target, may_add, settings, device)
