"""The new capture beside the earlier ones, on one grid."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..arrays import Bools, Floats, Ints, sample
from ..evidence import Evidence, composite
from ..grid import Grid
from .rules import Rules


class Comparison:
    """Each image is (H, W). A probability is NaN where the ground could not be seen."""

    def __init__(self, shown: Sequence[Evidence], earlier: Sequence[Evidence], grid: Grid, rules: Rules) -> None:
        self.before, earlier_owner = composite(earlier, grid)
        self.now, self._owner = composite(shown, grid)
        self._captures = np.array([piece.capture.id for piece in shown])
        # Where a newer or finer capture could see, this one has no say. Index -1 is "no capture".
        outranked = np.zeros((len(earlier) + 1, len(shown) + 1), bool)
        for row, old in enumerate(earlier):
            outranked[row, :-1] = [old.capture.outranks(new.capture) for new in shown]
        if outranked.any():
            self.now[outranked[earlier_owner, self._owner]] = np.nan

        self.seen: Bools = ~np.isnan(self.now)
        self.first_sight: Bools = self.seen & np.isnan(self.before)
        self.latest: Floats = np.where(self.seen, self.now, self.before)
        beside = ndimage.maximum_filter(np.nan_to_num(self.before), 2 * rules.beside_m + 1)
        self.before_beside: Floats = np.where(np.isnan(self.before), np.nan, beside)

    def capture_at(self, xy_px: Floats) -> int:
        """The capture that shows most of these points, or else the nearest ground."""
        owners: Ints = sample(self._owner, xy_px, -1)
        if (owners < 0).all():
            pixels = np.argwhere(self._owner[::8, ::8] >= 0) * 8
            owners = self._owner[tuple(pixels[KDTree(pixels).query(xy_px[:1, ::-1])[1]].T)]
        return int(self._captures[np.bincount(owners[owners >= 0]).argmax()])
