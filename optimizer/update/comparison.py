"""The new capture beside the earlier ones, on one grid."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from .. import visibility
from ..arrays import Bools, Floats, Ints, circle, sample
from ..evidence import Evidence, composite, highest
from ..grid import Grid
from ..width import measure_widths
from .likeness import Likeness
from .rules import Rules

CONTEXT_M = 12


class Comparison:
    """Each image is (H, W). A probability is NaN where the ground could not be seen."""

    def __init__(self, shown: Sequence[Evidence], earlier: Sequence[Evidence], grid: Grid, rules: Rules) -> None:
        now, before = composite(shown, grid), composite(earlier, grid)
        self._owner, self._shown, self._earlier, self._grid = now.owner, shown, earlier, grid
        self.likeness = Likeness(now.picture, before.picture, rules)
        self.dimmed, was_dimmed = self.likeness.dimmed()
        self.now = visibility.without(now.probability, self.dimmed, rules.doge.road_probability)
        self.before = visibility.without(
            before.probability, was_dimmed & ~np.isnan(self.now), rules.doge.road_probability
        )

        # Where a newer or finer capture could see, this one has no say. Index -1 is "no capture".
        outranked = np.zeros((len(earlier) + 1, len(shown) + 1), bool)
        for row, old in enumerate(earlier):
            outranked[row, :-1] = [old.capture.outranks(new.capture) for new in shown]
        if outranked.any():
            self.now[outranked[before.owner, now.owner] & ~np.isnan(self.before)] = np.nan

        self.seen: Bools = ~np.isnan(self.now)
        self.first_sight: Bools = self.seen & np.isnan(self.before)

    @cached_property
    def latest(self) -> Floats:
        return np.where(self.seen, self.now, self.before)

    @cached_property
    def ever(self) -> Floats:
        return highest(self._earlier, self._grid)

    def has_context(self, xy_px: Floats) -> Bools:
        """Whether both captures show the ground around each point. Without that, the model's word is not sure."""
        around = circle(xy_px, CONTEXT_M)
        return ~np.isnan(sample(self.now, around, np.nan) + sample(self.before, around, np.nan)).any(1)

    def widths_m(self, curves: Floats) -> Floats:
        """Of (E, 4, 2) roads, from the new imagery. NaN where it does not show them."""
        if not len(curves) or self._shown[0].rgb is None:
            return np.full(len(curves), np.nan)
        rgb = np.zeros((3, *self._grid.shape), "float32")
        for piece in self._shown:
            part, place = piece.part(*piece.grid.slices(self._grid.bounds)), self._grid.slices(piece.grid.bounds)
            assert part.rgb is not None
            np.copyto(rgb[:, *place], part.rgb, where=self.seen[place] & ~np.isnan(part.probability))
        return measure_widths(rgb, curves)

    def piece_at(self, xy_px: Floats) -> int:
        """The index of the new evidence that shows most of these points, or else the nearest ground."""
        owners: Ints = sample(self._owner, xy_px, -1)
        if (owners < 0).all():
            pixels = np.argwhere(self._owner >= 0)[::7]
            owners = self._owner[tuple(pixels[KDTree(pixels).query(xy_px[:1, ::-1])[1]].T)]
        return int(self._commonest(owners))

    def capture_at(self, xy_px: Floats) -> int:
        return self._shown[self.piece_at(xy_px)].capture.id

    def captures_along(self, xy_px: Floats) -> list[int]:
        """`capture_at` for each of (E, P, 2) lines, which the new evidence must show some of."""
        return [self._shown[index].capture.id for index in self._commonest(sample(self._owner, xy_px, -1))]

    def date_at(self, xy_px: Floats) -> date | None:
        return self._shown[self.piece_at(xy_px)].capture.captured

    def _commonest(self, owners: Ints) -> Ints:
        """Along the last axis."""
        return (owners[..., None] == np.arange(len(self._shown))).sum(-2).argmax(-1)
