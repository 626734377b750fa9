"""Compare two captures' own pixels, which tell a change on the ground from a change of light or of the model's mood."""

import numpy as np
from scipy import ndimage

from ..arrays import Bools, Floats, ring, sample
from .rules import Rules

STEP = 2  # metres: pictures are stored at this size
FLANK_M = 24  # beyond the works of one road


def _halved(image: Floats) -> Floats:
    image = np.pad(image, [(0, size % STEP) for size in image.shape], "edge")
    return (image[::2, ::2] + image[1::2, ::2] + image[::2, 1::2] + image[1::2, 1::2]) / 4


class Likeness:
    """From (H, W) grey pictures on one grid, NaN where there is none."""

    def __init__(self, now: Floats, before: Floats, rules: Rules) -> None:
        self._shape, pair = now.shape, np.stack([_halved(now), _halved(before)])
        both = ~np.isnan(pair).any(0)
        self._alike = np.zeros(both.shape, "float32")
        self._dimmed, self._flattened = np.zeros((2, *both.shape), bool), np.zeros(both.shape, bool)
        if not both.any():
            return
        weight = both.astype("float32")

        def mean(images: Floats, size: int) -> Floats:
            smooth = ndimage.uniform_filter(images * weight, size, axes=(-2, -1))
            return smooth / np.maximum(ndimage.uniform_filter(weight, size), 1e-3)

        pair = np.nan_to_num(pair)
        # Detail at the scale of a road: sharpness and lighting both drop out.
        detail = mean(pair, 2) - mean(pair, 9)
        products = np.stack([detail[0] ** 2, detail[1] ** 2, detail[0] * detail[1]])

        def compare(size: int) -> tuple[Floats, Floats]:
            moments = mean(products, size)
            contrast = np.sqrt(moments[:2].clip(0) + 0.004**2)  # the floor is sensor noise
            return contrast, moments[2] / (contrast[0] * contrast[1])

        self._alike = np.where(both, compare(7)[1], 0)
        contrast, alike = compare(21)
        gains = np.stack([contrast[0] / contrast[1], (mean(pair[0], 21) + 0.02) / (mean(pair[1], 21) + 0.02)])
        gains /= np.median(gains[:, both], axis=1)[:, None, None]
        # The same pattern at lower contrast is thin cloud or shadow. Building work makes another pattern.
        self._dimmed = both & (alike > 0.5) & np.stack([gains[0] < rules.dimmed, gains[0] > 1 / rules.dimmed])
        # A road's going flattens a bare field too, but leaves its brightness.
        self._flattened = both & ((gains[1] < rules.dimmed) | ((gains[0] < rules.dimmed) & (abs(gains[1] - 1) > 0.2)))

    def _full(self, image: Bools) -> Bools:
        return image.repeat(STEP, 0).repeat(STEP, 1)[: self._shape[0], : self._shape[1]]

    def dimmed(self) -> tuple[Bools, Bools]:
        """Where this capture, and where the earlier one, saw the ground only through haze or shade."""
        now, before = (self._full(ndimage.maximum_filter(image, 11)) for image in self._dimmed)
        return now, before

    def flattened(self, xy_px: Floats) -> Bools:
        """Whether the ground around each point has lost much of its contrast or light, for whatever cause."""
        return sample(self._flattened, xy_px / STEP, False)

    def alike(self, xy_px: Floats) -> Floats:
        """The correlation of the two pictures within a road's width of each point; 0 without pictures."""
        return sample(self._alike, xy_px / STEP, 0)

    def stands_out(self, xy_px: Floats) -> Floats:
        """How much more alike the ground around each point is than the point: high where only a road's bed changed."""
        return np.median(ring(self._alike, xy_px / STEP, FLANK_M / STEP, 0), axis=1) - self.alike(xy_px)
