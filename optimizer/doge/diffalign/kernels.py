"""The rasterizer's arithmetic, written once and launched on the CPU or on CUDA.

A road is a polygon: PIECES + 1 rungs across the curve, joined along both sides. By Green's theorem, the area of a
polygon in each pixel is a running sum along the row of what the outline leaves in the pixels that it crosses, and
the derivative of that area is an integral along the outline. Both passes therefore walk the outline only, and both
are exact.

A pixel's slot is the count of canvas pixels before it, so a single running sum over the canvas serves all rows, however
few pixels the canvas holds.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from ...arrays import Bools

PIECES = 16  # chords stay within 0.2 m of the longest and most curved edge

FAST_MATH = {"arcp", "contract", "nsz", "reassoc"}  # all but "no NaN": a NaN must end the walk

Array = Any  # a NumPy or CUDA array
Add = Callable[[Array, Any, Any], Any]
Pixels = tuple[Array, int, int, Array]  # slots, height, width, and the values on the canvas
Rung = tuple[complex, complex, float]  # a point of the curve, its unit normal, and 1 / speed

_shared = register_jitable(fastmath=FAST_MATH, error_model="numpy", forceinline=True, _nrt=False)


def slots_of(mask: Bools) -> Array:
    """For each 32 pixels, their bits below the first one's slot. A slot for every pixel would not fit in the cache."""
    packed = np.packbits(mask, bitorder="little")
    bits = np.pad(packed, (0, -len(packed) % 4 + 4)).view("<u4").astype("int64")
    counts = np.bitwise_count(bits).astype("int64")
    return (np.cumsum(counts) - counts) << 32 | bits


@_shared
def _slot(slots: Array, at: int) -> tuple[Any, Any]:
    """The slots of a pixel and of the next. Unsigned indices spare Numba's test for negative ones."""
    word, bit = slots[np.uint32(at >> 5)], at & 31
    count = word & ((1 << bit) - 1)
    count -= count >> 1 & 0x55555555
    count = (count & 0x33333333) + (count >> 2 & 0x33333333)
    slot = (word >> 32) + (((count + (count >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24 & 0xFF)
    return np.uint32(slot), np.uint32(slot + (word >> bit & 1))


@_shared
def _rung(roads: Array, road: int, t: float) -> Rung:
    """A row of `roads` is x0, y0, ..., x3, y3, width."""
    s = 1 - t
    x0, y0, x1, y1 = roads[road, 0], roads[road, 1], roads[road, 2], roads[road, 3]
    x2, y2, x3, y3 = roads[road, 4], roads[road, 5], roads[road, 6], roads[road, 7]
    x = s * s * (s * x0 + 3 * t * x1) + t * t * (3 * s * x2 + t * x3)
    y = s * s * (s * y0 + 3 * t * y1) + t * t * (3 * s * y2 + t * y3)
    vx = s * s * (x1 - x0) + 2 * s * t * (x2 - x1) + t * t * (x3 - x2)
    vy = s * s * (y1 - y0) + 2 * s * t * (y2 - y1) + t * t * (y3 - y2)
    per_speed = 1 / math.sqrt(vx * vx + vy * vy + 1e-12)
    return complex(x, y), complex(-vy * per_speed, vx * per_speed), per_speed


@_shared
def _walk(add: Add, backward: bool, x: float, y: float, dx: float, dy: float, canvas: Pixels) -> tuple[float, float]:
    """Visit each pixel that a segment crosses.

    Forward, deposit area in the pixels. Backward, integrate them with the weights of the segment's two ends.
    """
    slots, height, width, pixels = canvas
    column, row = int(math.floor(x)), int(math.floor(y))  # noqa: RUF046 (on CUDA, floor gives a float)
    right, down = (1 if dx >= 0 else -1), (1 if dy >= 0 else -1)
    per_column, per_row = 1 / max(abs(dx), 1e-12), 1 / max(abs(dy), 1e-12)
    next_column = (column + 1 - x if dx >= 0 else x - column) * per_column
    next_row = (row + 1 - y if dy >= 0 else y - row) * per_row
    t, total, at_end = 0.0, 0.0, 0.0
    while t < 1:
        across = next_column < next_row
        until = next_column if across else next_row
        until = 1.0 if until > 1 else until
        share, middle = until - t, (until + t) / 2
        if 0 <= row < height:
            if 0 <= column < width:
                slot, following = _slot(slots, row * width + column)
                if not backward:
                    beyond = (x + dx * middle - column) * dy * share
                    add(pixels, slot, np.float32(dy * share - beyond))
                    add(pixels, following, np.float32(beyond))
                elif following != slot:
                    total += pixels[slot] * share
                    at_end += pixels[slot] * share * middle
            elif not backward:
                add(pixels, _slot(slots, row * width + (0 if column < 0 else width))[0], np.float32(dy * share))
        if across:
            column, next_column = column + right, next_column + per_column
        else:
            row, next_row = row + down, next_row + per_row
        t = until
    return total - at_end, at_end


@_shared
def _pull(add: Add, t: float, rung: Rung, half: float, left: complex, right: complex, grads: Array, road: int) -> None:
    """The chain rule from the gradients at a rung's two ends to the control points and the width."""
    _, normal, per_speed = rung
    spread = (left - right) * normal.conjugate()
    turn, s = normal * (half * spread.imag * per_speed), 1 - t
    weights = (s * s * s, 3 * s * s * t, 3 * s * t * t, t * t * t)
    slopes = (-s * s, s * s - 2 * s * t, 2 * s * t - t * t, t * t)
    for point in range(4):
        add(grads, (road, 2 * point), weights[point] * (left + right).real + slopes[point] * turn.real)
        add(grads, (road, 2 * point + 1), weights[point] * (left + right).imag + slopes[point] * turn.imag)
    add(grads, (road, 8), spread.real / 2)


@_shared
def _side(add: Add, backward: bool, start: complex, end: complex, canvas: Pixels) -> tuple[complex, complex]:
    """Walk one segment of the outline. Backward, this gives the gradients at its ends."""
    dx, dy = end.real - start.real, end.imag - start.imag
    at_start, at_end = _walk(add, backward, start.real, start.imag, dx, dy, canvas)
    return complex(-dy * at_start, dx * at_start), complex(-dy * at_end, dx * at_end)


@_shared
def trace(
    add: Add, backward: bool, roads: Array, road: int, first: int, last: int, canvas: Pixels, grads: Array
) -> None:
    """The outline of one road between two rungs: a whole road on the CPU, one piece a thread on CUDA."""
    half = roads[road, 8] / 2
    rung = _rung(roads, road, first / PIECES)
    left, right = rung[0] + half * rung[1], rung[0] - half * rung[1]
    at_right, at_left = _side(add, backward, right, left, canvas) if first == 0 else (0j, 0j)
    for piece in range(first, last):
        ahead = _rung(roads, road, (piece + 1) / PIECES)
        next_left, next_right = ahead[0] + half * ahead[1], ahead[0] - half * ahead[1]
        on_left, on_right = (
            _side(add, backward, left, next_left, canvas),
            _side(add, backward, next_right, right, canvas),
        )
        if backward:
            _pull(add, piece / PIECES, rung, half, at_left + on_left[0], at_right + on_right[1], grads, road)
        rung, left, right, at_left, at_right = ahead, next_left, next_right, on_left[1], on_right[0]
    cap = _side(add, backward, left, right, canvas) if last == PIECES else (0j, 0j)
    if backward:
        _pull(add, last / PIECES, rung, half, at_left + cap[0], at_right + cap[1], grads, road)


@_shared
def _add(array: Array, index: Any, value: float) -> None:
    array[index] += value


@njit(cache=True, nogil=True, fastmath=FAST_MATH, error_model="numpy")
def launch_on_cpu(
    backward: bool, roads: Array, slots: Array, height: int, width: int, pixels: Array, grads: Array
) -> None:
    for road in range(len(roads)):
        if backward:  # a constant in each call, so that the compiler drops the other pass
            trace(_add, True, roads, road, 0, PIECES, (slots, height, width, pixels), grads)
        else:
            trace(_add, False, roads, road, 0, PIECES, (slots, height, width, pixels), grads)


@njit(cache=True, nogil=True)
def accumulate(values: Array) -> None:
    """A running sum in place, of a multiple of 4 values. With one step in 4 waiting on the last, it outruns torch's."""
    total = np.float32(0)
    for four in values.reshape(-1, 4):
        two, three = four[0] + four[1], four[2]
        whole = two + (three + four[3])
        four[0], four[1], four[2], four[3] = total + four[0], total + two, total + (two + three), total + whole
        total += whole
