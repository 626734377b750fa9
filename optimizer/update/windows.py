"""Sums and maxima over small windows of pixels, compiled. Most are wanted at a few points only."""

import numpy as np
from numba import njit

from ..arrays import Floats, Ints


@njit(cache=True, nogil=True)
def highest_near(image: Floats, xy_px: Floats, within_px: int) -> Floats:
    """The highest of every second pixel near each of (P, 2) points. NaN where the point's own is, or it has none."""
    (height, width), highest = image.shape, np.full(len(xy_px), np.nan)
    for point in range(len(xy_px)):
        x, y = int(np.floor(xy_px[point, 0])), int(np.floor(xy_px[point, 1]))
        if 0 <= x < width and 0 <= y < height:
            best = image[y, x]
            for row in range(y - within_px, y + within_px + 1, 2):
                for column in range(x - within_px, x + within_px + 1, 2):
                    if 0 <= column < width and 0 <= row < height and image[row, column] > best:
                        best = image[row, column]
            highest[point] = best
    return highest


@njit(cache=True, nogil=True)
def sums_around(image: Floats, centres: Ints, reach: int) -> tuple[Floats, Floats]:
    """For each offset within `reach`, the sum and the count of the pixels that far from (P, 2) columns and rows."""
    (height, width), side = image.shape, 2 * reach + 1
    sums, counts = np.zeros((side, side), np.float32), np.zeros((side, side), np.float32)
    for point in range(len(centres)):
        left, top = centres[point, 0] - reach, centres[point, 1] - reach
        first, last = max(-left, 0), min(width - left, side)
        for row in range(max(-top, 0), min(height - top, side)):
            values, row_sums, row_counts = image[top + row, left + first :], sums[row, first:], counts[row, first:]
            for column in range(last - first):
                seen = values[column] == values[column]
                row_sums[column] += values[column] if seen else np.float32(0)
                row_counts[column] += np.float32(seen)
    return sums, counts


@njit(cache=True, nogil=True)
def box_sums(images: Floats, size: int) -> Floats:
    """The sum over a square around each pixel of (C, H, W) images. SciPy's filter is five times as slow."""
    (_, height, width), behind = images.shape, size // 2
    sums, columns = np.zeros_like(images), np.zeros(width + size, images.dtype)
    for channel in range(len(images)):
        for y in range(height):
            columns[:] = 0
            for row in range(max(y - behind, 0), min(y - behind + size, height)):
                _add(columns[behind : behind + width], images[channel, row])
            for shift in range(size):
                _add(sums[channel, y], columns[shift:])
    return sums


@njit(cache=True, nogil=True, inline="always")
def _add(total: Floats, values: Floats) -> None:
    for index in range(len(total)):
        total[index] += values[index]
