"""The ground that a tile draws, and so the tiles that a line touches."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely

from ...optimizer.arrays import Floats, Ints
from ...optimizer.grid import HALF_WORLD, Bounds, metres_per_unit
from ...optimizer.precision import TOLERANCE_M

EXTENT, BUFFER = 4096, 64
ZOOMS = range(23)
SKETCH_ZOOMS = range(13)  # above these a tile holds one district at most, which can be drawn road by road
MERCATOR = 3857
MAX_BYTES = 500_000  # before gzip, so that it holds for every client
MEDIA_TYPE = "application/vnd.mapbox-vector-tile"
QUARTERS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])


def side(zoom: int) -> float:
    return 2 * HALF_WORLD / 2**zoom


def reach(zoom: int, x: Any, y: Any) -> tuple[Any, Any, Any, Any]:
    """Left, bottom, right and top of where a stored line can show in a tile, for one tile or for arrays of them."""
    size = side(zoom)
    left, top = x * size - HALF_WORLD, HALF_WORLD - y * size
    # Past the buffer: one unit for rounding, and the most that a curve strays from its stored line.
    margin = size * (BUFFER + 1) / EXTENT + TOLERANCE_M / metres_per_unit(abs(top - size / 2) + size / 2)
    return left - margin, top - size - margin, left + size + margin, top + margin


class Window(NamedTuple):
    """A tile of any tile matrix set."""

    bounds: Bounds  # in its own coordinate system
    srid: int
    boxes: tuple[Bounds, ...]  # its reach in EPSG:3857: two across the antimeridian, and none off the map
    zoom: int  # the Web Mercator zoom of about that scale
    cover: tuple[tuple[int, int], ...]  # the tiles of that zoom which hold all that it does

    @classmethod
    def of_tile(cls, z: int, x: int, y: int) -> Window:
        return cls(Bounds.of_tile(z, x, y), MERCATOR, (Bounds(*map(float, reach(z, x, y))),), z, ((x, y),))

    @property
    def unit(self) -> float:
        """The EPSG:3857 length of one step of its coordinates."""
        return side(self.zoom) / EXTENT

    def meets(self, other: Bounds) -> bool:
        return any(
            box.left <= other.right and other.left <= box.right and box.bottom <= other.top and other.bottom <= box.top
            for box in self.boxes
        )


def touching(lines: Any, zooms: range, within: tuple[int, int] = (0, 0)) -> Iterator[tuple[int, Ints, Ints]]:
    """For each zoom, the pairs of a line and a tile that it touches: (N,) lines, and (N, 2) tiles.

    `within` is the one tile of the first zoom to look under.
    """
    extents: Floats = shapely.bounds(lines)
    line, xy = np.arange(len(lines)), np.tile(within, (len(lines), 1))
    for zoom in zooms:
        boxes, extent = np.stack(reach(zoom, *xy.T), 1), extents[line]
        touches: Any = ((extent[:, :2] <= boxes[:, 2:]) & (extent[:, 2:] >= boxes[:, :2])).all(1)
        near = np.flatnonzero(touches)
        inside = (extent[near, :2] >= boxes[near, :2]) & (extent[near, 2:] <= boxes[near, 2:])
        unsure = near[~inside.all(1)]
        touches[unsure] = shapely.intersects(shapely.box(*boxes[unsure].T), lines[line[unsure]])
        line, xy = line[touches], xy[touches]
        yield zoom, line, xy
        line, xy = line.repeat(4), (2 * xy[:, None] + QUARTERS).reshape(-1, 2)


def fewer(count: int, size: int) -> int:
    """How many features to try next, when `count` of them took more than MAX_BYTES."""
    return int(0.95 * count * MAX_BYTES / size)
