"""The cells that a capture covers."""

import math
from collections.abc import Iterator

from ...optimizer.grid import CELL_ZOOM, HALF_WORLD, Cell, metres_per_unit
from ...optimizer.imagery.scene import Footprint


def cells_of(footprint: Footprint) -> Iterator[Cell]:
    side = 2 * HALF_WORLD / 2**CELL_ZOOM
    for box in footprint.boxes:
        box = box.grown(-1e-4)  # an XYZ tile only touches its neighbours
        columns = range(math.floor((box.left + HALF_WORLD) / side), math.ceil((box.right + HALF_WORLD) / side))
        rows = range(math.floor((HALF_WORLD - box.top) / side), math.ceil((HALF_WORLD - box.bottom) / side))
        yield from (Cell(x, y) for x in columns for y in rows)


def covered_km2(footprint: Footprint, cell: Cell) -> float:
    left, bottom, right, top = cell.bounds
    overlaps = (
        max(min(box.right, right) - max(box.left, left), 0) * max(min(box.top, top) - max(box.bottom, bottom), 0)
        for box in footprint.boxes
    )
    return sum(overlaps) * float(metres_per_unit(top)) ** 2 / 1e6
