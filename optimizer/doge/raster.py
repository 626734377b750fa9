"""The steps that visit pixels, compiled. Roads cover a tenth of an image, so most of them visit only the roads."""

import numpy as np
from numba import njit

from ..arrays import Bools, Floats, Ints

VALLEY_PX = 6  # how far to look for a road on each side


def stamp(shape: tuple[int, ...], xy_px: Floats, radius_px: int) -> Bools:
    """An image that is true within `radius_px` of any of (P, 2) points."""
    image = np.zeros(shape, bool)
    halves = np.sqrt((radius_px + 0.5) ** 2 - np.arange(-radius_px, radius_px + 1) ** 2).astype(int)
    _stamp(image, np.floor(xy_px).astype(int), halves)
    return image


@njit(cache=True, nogil=True)
def _stamp(image: Bools, centres: Ints, halves: Ints) -> None:
    height, width = image.shape
    for point in range(len(centres)):
        x, top = centres[point, 0], centres[point, 1] - len(halves) // 2
        for y in range(max(top, 0), min(top + len(halves), height)):
            for column in range(max(x - halves[y - top], 0), min(x + halves[y - top] + 1, width)):
                image[y, column] = True


@njit(cache=True, nogil=True)
def carve_valleys(mask: Bools, probability: Floats, share: float) -> None:
    """Clear the pixels with under `share` of the probability on both sides. They part two carriageways."""
    height, width = mask.shape
    for y in range(height):
        for x in range(width):
            if mask[y, x] and probability[y, x] < share:
                rim = probability[y, x] / share
                for down, right, steps in ((0, 1, VALLEY_PX), (1, 0, VALLEY_PX), (1, 1, 4), (1, -1, 4)):
                    ahead = behind = False
                    room = min(min(y, height - 1 - y) if down else steps, min(x, width - 1 - x) if right else steps)
                    for step in range(1, min(steps, room) + 1):
                        ahead |= probability[y + step * down, x + step * right] > rim
                        behind |= probability[y - step * down, x - step * right] > rim
                    if ahead and behind:
                        mask[y, x] = False
                        break


@njit(cache=True, nogil=True)
def fill_holes(flat: Bools, width: int, roads: Ints, smallest: int) -> None:
    """Fill the holes of under `smallest` pixels in a flattened mask with a clear rim, given its true pixels."""
    hole = np.empty(smallest + 4, np.int64)
    for road in roads:
        # A hole's first pixel has road to its left and above it, and none of the hole lies before it.
        first = road + 1
        if flat[first] or not flat[first - width]:
            continue
        hole[0], flat[first], size, done, is_open = first, True, 1, 0, False
        while done < size < smallest and not is_open:
            for step in (-width, -1, 1, width):
                at = hole[done] + step
                if at >= len(flat) or (at < first and not flat[at]):
                    is_open = True
                elif not flat[at]:
                    hole[size], flat[at], size = at, True, size + 1
            done += 1
        if is_open or size >= smallest:
            for index in range(size):
                flat[hole[index]] = False


def _removable() -> Bools:
    """Guo and Hall's two tests (1989), by the byte of a pixel's neighbours, counted anticlockwise from the right."""
    x = (np.arange(256) >> np.arange(8)[:, None]) % 2 == 1
    sides, corners, next_sides = x[::2], x[1::2], np.roll(x[::2], -1, 0)
    neighbours = np.minimum((sides | corners).sum(0), (corners | next_sides).sum(0))
    simple = ((~sides & (corners | next_sides)).sum(0) == 1) & (neighbours >= 2) & (neighbours <= 3)
    return simple & ~np.array([(x[1] | x[2] | ~x[7]) & x[0], (x[5] | x[6] | ~x[3]) & x[4]])


_REMOVABLE = _removable()


@njit(cache=True, nogil=True)
def thin(flat: Bools, width: int, free: Ints) -> None:
    """Thin a flattened mask with a clear rim to lines one pixel wide, by removing only `free` pixels."""
    free, doomed, count, turn, idle = free.astype(np.uint32), np.empty(len(free), np.uint32), 0, 0, 0
    around = (1, 1 - width, -width, -1 - width, -1, width - 1, width, width + 1)
    codes, bytes_of = np.empty(len(flat), np.uint8), flat.view(np.uint8)
    for at in range(width + 1, len(flat) - width - 1):  # for every pixel, since then many are done at once
        code = 0
        for bit in range(8):
            code |= bytes_of[np.uint64(at + around[bit])] << bit
        codes[np.uint64(at)] = code
    # A pixel joins the list once it is on the rim, or each layer of a large blob would cost its whole area.
    buried = np.zeros(len(flat), np.bool_)
    for at in free:
        buried[at], free[np.uint32(count)] = codes[at] == 255, at
        count += not buried[at]
    while idle < 2:
        kept = gone = 0
        for index in range(count):
            at = free[np.uint32(index)]
            goes = _REMOVABLE[turn, codes[at]]
            free[np.uint32(kept)] = doomed[np.uint32(gone)] = at
            kept, gone = kept + 1 - goes, gone + goes
        for at in doomed[:gone]:
            flat[at] = False
            for bit in range(8):
                other = np.uint64(at - around[bit])
                codes[other] &= ~(1 << bit)
                if buried[other]:
                    buried[other], free[np.uint32(kept)], kept = False, other, kept + 1
        count, turn, idle = kept, 1 - turn, 0 if gone else idle + 1


@njit(cache=True, nogil=True)
def beside_unseen(probability: Floats, roads: Ints) -> Bools:
    """Which of these pixels of the padded image touch unseen ground, or the image's border."""
    height, width = probability.shape
    beside = np.empty(len(roads), np.bool_)
    for index, road in enumerate(roads):
        y, x = divmod(np.uint32(road), np.uint32(width + 2))
        y, x = y - 1, x - 1
        beside[index] = not (0 < x < width - 1 and 0 < y < height - 1) or np.isnan(
            probability[y - 1, x] + probability[y, x - 1] + probability[y, x + 1] + probability[y + 1, x]
        )
    return beside
