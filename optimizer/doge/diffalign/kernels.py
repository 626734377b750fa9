"""The rasterizer's arithmetic, written once and launched on the CPU or on CUDA.

A road is a polygon: PIECES + 1 rungs across the curve, joined along both sides. By Green's theorem, the area of a
polygon in each pixel is a running sum along the row of what the outline leaves in the pixels that it crosses, and
the derivative of that area is an integral along the outline. Both passes therefore walk the outline only, and both
are exact.

`slots[row * width + column]` counts the canvas pixels before that one, so a single running sum over the canvas
serves all rows, however few pixels the canvas holds.
"""

import math
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.extending import register_jitable

PIECES = 16  # chords stay within 0.2 m of the longest and most curved edge

FAST_MATH = {"arcp", "contract", "nsz", "reassoc"}  # all but "no NaN": a NaN must end the walk

Array = Any  # a NumPy or CUDA array
Add = Callable[[Array, Any, float], Any]

_shared = register_jitable(fastmath=FAST_MATH, error_model="numpy", forceinline=True)


@_shared
def _rung(roads: Array, road: int, t: float) -> tuple[float, float, float, float, float]:
    """The curve's point, unit normal and speed. A row of `roads` is x0, y0, ..., x3, y3, width."""
    s = 1 - t
    x0, y0, x1, y1 = roads[road, 0], roads[road, 1], roads[road, 2], roads[road, 3]
    x2, y2, x3, y3 = roads[road, 4], roads[road, 5], roads[road, 6], roads[road, 7]
    x = s * s * (s * x0 + 3 * t * x1) + t * t * (3 * s * x2 + t * x3)
    y = s * s * (s * y0 + 3 * t * y1) + t * t * (3 * s * y2 + t * y3)
    vx = s * s * (x1 - x0) + 2 * s * t * (x2 - x1) + t * t * (x3 - x2)
    vy = s * s * (y1 - y0) + 2 * s * t * (y2 - y1) + t * t * (y3 - y2)
    speed = math.sqrt(vx * vx + vy * vy + 1e-12)
    return x, y, -vy / speed, vx / speed, speed


@_shared
def _walk(
    add: Add, backward: bool, x: float, y: float, dx: float, dy: float, slots: Array, height: int, width: int,
    pixels: Array,
) -> tuple[float, float]:  # fmt: skip
    """Visit each pixel that a segment crosses.

    Forward, deposit area in `pixels`. Backward, integrate `pixels` with the weights of the segment's two ends.
    """
    column, row = math.floor(x), math.floor(y)
    right, down = (1 if dx >= 0 else -1), (1 if dy >= 0 else -1)
    per_column, per_row = 1 / max(abs(dx), 1e-12), 1 / max(abs(dy), 1e-12)
    next_column = (column + 1 - x if dx >= 0 else x - column) * per_column
    next_row = (row + 1 - y if dy >= 0 else y - row) * per_row
    t, total, at_end = 0.0, 0.0, 0.0
    while t < 1:
        until = next_column if next_column < next_row else next_row
        until = 1.0 if until > 1 else until
        share, middle = until - t, (until + t) / 2
        if 0 <= row < height:
            if 0 <= column < width:
                slot, following = slots[int(row * width + column)], slots[int(row * width + column + 1)]
                if not backward:
                    beyond = (x + dx * middle - column) * dy * share
                    add(pixels, slot, dy * share - beyond)
                    add(pixels, following, beyond)
                elif following != slot:
                    total += pixels[slot] * share
                    at_end += pixels[slot] * share * middle
            elif not backward:
                add(pixels, slots[int(row * width + (0 if column < 0 else width))], dy * share)
        across = next_column < next_row
        column, next_column = column + (right if across else 0), next_column + (per_column if across else 0.0)
        row, next_row = row + (0 if across else down), next_row + (0.0 if across else per_row)
        t = until
    return total - at_end, at_end


@_shared
def _pull_rung(add: Add, roads: Array, road: int, t: float, side: float, gx: float, gy: float, grads: Array) -> None:
    """The chain rule from one end of a rung to the control points and the width."""
    _, _, nx, ny, speed = _rung(roads, road, t)
    turn = side * roads[road, 8] / 2 * (gy * nx - gx * ny) / speed
    s = 1 - t
    weights = (s * s * s, 3 * s * s * t, 3 * s * t * t, t * t * t)
    slopes = (-s * s, s * s - 2 * s * t, 2 * s * t - t * t, t * t)
    for point in range(4):
        add(grads, (road, 2 * point), weights[point] * gx + slopes[point] * turn * nx)
        add(grads, (road, 2 * point + 1), weights[point] * gy + slopes[point] * turn * ny)
    add(grads, (road, 8), side * (gx * nx + gy * ny) / 2)


@_shared
def _corner(index: int) -> tuple[float, float]:
    """The parameter and side of a polygon's corner: out along one side, and back along the other."""
    return (index / PIECES, 1.0) if index <= PIECES else ((2 * PIECES + 1 - index) / PIECES, -1.0)


SEGMENTS = 2 * PIECES + 2


@_shared
def segment(
    add: Add, backward: bool, index: int, roads: Array, slots: Array, height: int, width: int, pixels: Array,
    grads: Array,
) -> None:  # fmt: skip
    """One unit of parallel work: one segment of one road's outline."""
    road, corner = index // SEGMENTS, index % SEGMENTS
    t0, side0 = _corner(corner)
    t1, side1 = _corner((corner + 1) % SEGMENTS)
    half = roads[road, 8] / 2
    x0, y0, nx0, ny0, _ = _rung(roads, road, t0)
    x1, y1, nx1, ny1, _ = _rung(roads, road, t1)
    x, y = x0 + side0 * half * nx0, y0 + side0 * half * ny0
    dx, dy = x1 + side1 * half * nx1 - x, y1 + side1 * half * ny1 - y
    at_start, at_end = _walk(add, backward, x, y, dx, dy, slots, height, width, pixels)
    if backward:
        _pull_rung(add, roads, road, t0, side0, -dy * at_start, dx * at_start, grads)
        _pull_rung(add, roads, road, t1, side1, -dy * at_end, dx * at_end, grads)


@register_jitable
def _add(array: Array, index: Any, value: float) -> None:
    array[index] += value


@njit(cache=True, nogil=True, fastmath=FAST_MATH, error_model="numpy")
def launch_on_cpu(
    backward: bool, roads: Array, slots: Array, height: int, width: int, pixels: Array, grads: Array
) -> None:
    for index in range(len(roads) * SEGMENTS):
        segment(_add, backward, index, roads, slots, height, width, pixels, grads)
