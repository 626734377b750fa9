"""Compare two captures' own pixels, which tell a change on the ground from a change of light or of the model's mood."""

import numpy as np
from numba import njit

from ..arrays import Bools, Floats, Ints, circle, sample
from ..doge.raster import stamp
from .rules import Rules
from .windows import box_sums

STEP = 2  # metres: pictures are stored at this size
BLOCK = 3  # of those pixels: haze and shade are judged this coarsely
FLANK_M = 24  # beyond the works of one road
HAZE_RIM_M = 14
NOISE = 0.004  # of a sensor, as a standard deviation


class Likeness:
    """From (H, W) grey pictures on one grid, NaN where there is none."""

    def __init__(self, now: Floats, before: Floats, rules: Rules) -> None:
        self._shape, self._pair = now.shape, _halved(now, before)
        shared = self._pair[2, BLOCK // 2 :: BLOCK, BLOCK // 2 :: BLOCK] > 0
        self._dimmed, self._flattened = np.zeros((2, *shared.shape), bool), np.zeros(shared.shape, bool)
        self._detail = np.zeros_like(self._pair[:2])
        if not shared.any():
            return
        # Detail at the scale of a road: sharpness and lighting both drop out.
        _subtract_means(box_sums(self._pair, 2), box_sums(self._pair, 9), self._detail)
        sums = box_sums(_block_moments(self._pair, self._detail, *shared.shape), 7)
        (contrast, alike), light = _compare(sums), sums[:2] / sums[2].clip(1) + 0.02
        gains = np.stack([contrast[0] / contrast[1], light[0] / light[1]])
        gains /= np.median(gains.reshape(2, -1)[:, np.flatnonzero(shared)[::17]], axis=1)[:, None, None]
        # The same pattern at lower contrast is thin cloud or shadow. Building work makes another pattern.
        self._dimmed = shared & (alike > 0.5) & np.stack([gains[0] < rules.dimmed, gains[0] > 1 / rules.dimmed])
        # A road's going flattens a bare field too, but leaves its brightness.
        self._flattened = shared & ((gains[1] < rules.dimmed) | ((gains[0] < rules.dimmed) & (abs(gains[1] - 1) > 0.2)))

    def dimmed(self) -> tuple[Bools, Bools]:
        """Where this capture, and where the earlier one, saw the ground only through haze or shade."""
        centres = ((np.argwhere(image)[:, ::-1] + 0.5) * STEP * BLOCK for image in self._dimmed)
        now, before = (stamp(self._shape, xy, HAZE_RIM_M) for xy in centres)
        return now, before

    def flattened(self, xy_px: Floats) -> Bools:
        """Whether the ground around each point has lost much of its contrast or light, for whatever cause."""
        return sample(self._flattened, xy_px / (STEP * BLOCK), False)

    def alike(self, xy_px: Floats) -> Floats:
        """The correlation of the two pictures within a road's width of each point; 0 without pictures."""
        sums = _point_moments(self._pair, self._detail, np.floor(xy_px / STEP).astype(int).reshape(-1, 2), 3)
        return _compare(sums)[1].reshape(xy_px.shape[:-1]) * sample(self._pair[2], xy_px / STEP, 0)

    def stands_out(self, xy_px: Floats) -> Floats:
        """How much more alike the ground around each point is than the point: high where only a road's bed changed."""
        return np.median(self.alike(circle(xy_px, FLANK_M)), axis=1) - self.alike(xy_px)


def _compare(sums: Floats) -> tuple[Floats, Floats]:
    """The contrast of each picture, and their correlation, from what `_moments` summed."""
    moments = sums[3:] / sums[2].clip(1)
    contrast = np.sqrt(moments[:2] + NOISE**2)
    return contrast, moments[2] / (contrast[0] * contrast[1])


@njit(cache=True, nogil=True)
def _halved(now: Floats, before: Floats) -> Floats:
    """The two pictures at half size and a third that is 1, all three 0 where either is missing."""
    pair = np.empty((3, now.shape[0] // 2, now.shape[1] // 2), np.float32)
    for y in range(pair.shape[1]):
        for index, image in enumerate((now, before)):
            upper, lower, out = image[2 * y], image[2 * y + 1], pair[index, y]
            for x in range(len(out)):
                out[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) * np.float32(0.25)
        first, second, weight = pair[0, y], pair[1, y], pair[2, y]
        for x in range(len(weight)):
            both = not np.isnan(first[x] + second[x])
            first[x], second[x] = first[x] if both else np.float32(0), second[x] if both else np.float32(0)
            weight[x] = both
    return pair


@njit(cache=True, nogil=True, error_model="numpy")
def _subtract_means(fine: Floats, coarse: Floats, detail: Floats) -> None:
    one = np.float32(1)
    for index, y in np.ndindex(detail.shape[:2]):
        near, near_count, far, far_count = fine[index, y], fine[2, y], coarse[index, y], coarse[2, y]
        out = detail[index, y]
        for x in range(len(out)):
            out[x] = near[x] / max(near_count[x], one) - far[x] / max(far_count[x], one)


@njit(cache=True, nogil=True, inline="always")
def _moments(pair: Floats, detail: Floats, x: int, y: int, reach: int) -> tuple[np.float32, ...]:
    """Over the shared pixels near one: the sums of both pictures, the count, and the three products of detail."""
    now = before = count = now_now = before_before = now_before = np.float32(0)
    for row in range(max(y - reach, 0), min(y + reach + 1, pair.shape[1])):
        for column in range(max(x - reach, 0), min(x + reach + 1, pair.shape[2])):
            down, across = np.uint32(row), np.uint32(column)  # unsigned, so that no index needs wrapping
            if pair[2, down, across]:
                first, second = detail[0, down, across], detail[1, down, across]
                now, before, count = now + pair[0, down, across], before + pair[1, down, across], count + np.float32(1)
                now_now, before_before = now_now + first * first, before_before + second * second
                now_before += first * second
    return now, before, count, now_now, before_before, now_before


@njit(cache=True, nogil=True)
def _block_moments(pair: Floats, detail: Floats, rows: int, columns: int) -> Floats:
    sums = np.empty((6, rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            for index, value in enumerate(_moments(pair, detail, BLOCK * column + 1, BLOCK * row + 1, 1)):
                sums[index, row, column] = value
    return sums


@njit(cache=True, nogil=True)
def _point_moments(pair: Floats, detail: Floats, pixels: Ints, reach: int) -> Floats:
    sums = np.empty((6, len(pixels)), np.float32)
    for point in range(len(pixels)):
        for index, value in enumerate(_moments(pair, detail, pixels[point, 0], pixels[point, 1], reach)):
            sums[index, point] = value
    return sums
