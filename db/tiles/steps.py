"""Lines snapped to a zoom's grid, as steps from one square to another, each packed in one integer.

A road within one square makes no step, and roads that meet still meet. So the number of steps follows the picture,
and not the number of roads.
"""

from typing import Any

import numpy as np
import shapely

from ...optimizer.arrays import Floats, Ints
from ...optimizer.grid import HALF_WORLD
from .grid import SKETCH_ZOOMS, side

SQUARE_BITS = 10  # 1,024 squares along a tile: half a pixel each, as maps show it
PLACE_BITS, MOVE_BITS = SKETCH_ZOOMS[-1] + SQUARE_BITS, 9  # a step is a place and a move, in 62 bits
LONGEST = 2 ** (MOVE_BITS - 1) - 1  # squares
COUNTED = np.dtype([("step", "<i8"), ("count", "<i4")])  # how many more roads take the step, or how many fewer


def square(zoom: int) -> float:
    return side(zoom + SQUARE_BITS)


def pack(ends: Ints) -> Ints:
    """(N, 2, 2) pairs of squares as (N,) steps, which are the same in either direction."""
    a, b = ends[:, 0], ends[:, 1]
    backwards = (a[:, 0] > b[:, 0]) | (a[:, 0] == b[:, 0]) & (a[:, 1] > b[:, 1])
    place, move = np.where(backwards[:, None], b, a), np.where(backwards[:, None], a - b, b - a) + LONGEST
    return (place[:, 0] << PLACE_BITS | place[:, 1]) << 2 * MOVE_BITS | move[:, 0] << MOVE_BITS | move[:, 1]


def unpack(steps: Ints) -> Ints:
    place = np.stack(np.divmod(steps >> 2 * MOVE_BITS, 2**PLACE_BITS), 1)
    move = np.stack([steps >> MOVE_BITS, steps], 1) % 2**MOVE_BITS - LONGEST
    return np.stack([place, place + move], 1)


def moving(ends: Ints) -> Any:
    return (ends[:, 0] != ends[:, 1]).any(1)


def snap(lines: Any) -> tuple[Ints, Ints]:
    """The lines' (N, 2, 2) segments on the finest grid, and the line of each. Halving gives the next coarser grid."""
    zoom = SKETCH_ZOOMS[-1]
    xy, line = shapely.get_coordinates(shapely.segmentize(lines, (LONGEST - 1) * square(zoom)), return_index=True)
    squares = to_squares(xy, zoom).clip(0, 2**PLACE_BITS - 1)
    within = line[1:] == line[:-1]
    return np.stack([squares[:-1], squares[1:]], 1)[within], line[1:][within]


def halved(steps: Ints) -> Ints:
    """On the next coarser grid, where some fall together and others vanish."""
    ends = unpack(steps) >> 1
    return pack(ends[moving(ends)])


def to_squares(xy: Floats, zoom: int) -> Ints:
    return ((xy + HALF_WORLD) // square(zoom)).astype(np.int64)


def to_map(squares: Ints, zoom: int) -> Floats:
    """Their middles, in EPSG:3857."""
    return (squares + 0.5) * square(zoom) - HALF_WORLD


def total(steps: Ints, counts: Ints) -> Any:
    """A COUNTED array with each step once, and without those whose counts cancel."""
    unique, index = np.unique(steps, return_inverse=True)
    summed = np.empty(len(unique), COUNTED)
    summed["step"], summed["count"] = unique, np.bincount(index, counts, len(unique))
    return summed[summed["count"] != 0]
