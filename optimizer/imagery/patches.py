"""A tile set is read in patches, one for each cell, so that a changed or damaged tile concerns only its own."""

import io
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rasterio.crs import CRS
from rasterio.transform import from_bounds
from rasterio.windows import Window

from ..errors import BadInput
from ..grid import CELL_ZOOM, Bounds, metres_per_unit

FORMATS = ("PNG", "JPEG", "WEBP", "AVIF")
LARGEST_TILE_PX = 4096
FINE_ENOUGH_M = 1.0  # the model's own scale: a higher zoom costs four times as much, and shows it no more
ReadTile = Callable[[int, int, int], bytes | None]


@dataclass(frozen=True)
class Patch:
    """A rectangle of tiles. `right` and `bottom` are the first column and row outside it."""

    z: int
    left: int
    top: int
    right: int
    bottom: int
    tile_px: int = 256

    @classmethod
    def around(cls, z: int, places: Iterable[tuple[int, int]], tile_px: int = 256) -> "Patch":
        columns, rows = zip(*places, strict=True)
        return cls(z, min(columns), min(rows), max(columns) + 1, max(rows) + 1, tile_px)

    @property
    def count(self) -> int:
        return (self.right - self.left) * (self.bottom - self.top)

    @property
    def corners(self) -> list[tuple[int, int]]:
        return [(self.left, self.top), (self.right - 1, self.bottom - 1)]

    @property
    def places(self) -> Iterator[tuple[int, int]]:
        return ((x, y) for x in range(self.left, self.right) for y in range(self.top, self.bottom))

    @property
    def bounds(self) -> Bounds:
        return Bounds.around([Bounds.of_tile(self.z, *corner) for corner in self.corners])

    @property
    def resolution_m(self) -> float:
        left, bottom, right, top = self.bounds
        return (right - left) / (self.right - self.left) / self.tile_px * float(metres_per_unit((top + bottom) / 2))


def cell_of(z: int, x: int, y: int) -> tuple[int, int, int]:
    """The cell that holds a tile, or the tile itself if it is larger."""
    levels = max(z - CELL_ZOOM, 0)
    return z - levels, x >> levels, y >> levels


def cut(z: int, places: Iterable[tuple[int, int]], tile_px: int = 256) -> list[Patch]:
    cells = defaultdict(list)
    for place in places:
        cells[cell_of(z, *place)].append(place)
    return [Patch.around(z, cells[cell], tile_px) for cell in sorted(cells)]


def open_picture(data: bytes, name: str, z: int, x: int, y: int) -> Image.Image:
    """Reads only its header."""
    try:
        picture = Image.open(io.BytesIO(data), formats=FORMATS)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise BadInput(f"{name}: tile {z}/{x}/{y} is not a PNG, JPEG, WebP or AVIF picture") from error
    if picture.width != picture.height or picture.width > LARGEST_TILE_PX or picture.mode.startswith("I"):
        raise BadInput(f"{name}: tile {z}/{x}/{y} is not a square of at most {LARGEST_TILE_PX} pixels in 8 bits")
    return picture


class PatchRaster:
    """A patch as one raster, with as much of a rasterio dataset as says where it lies."""

    crs, count = CRS.from_epsg(3857), 3

    def __init__(self, patch: Patch, read_tile: ReadTile, name: str) -> None:
        self._patch, self._read_tile, self._name = patch, read_tile, name
        self.shape = ((patch.bottom - patch.top) * patch.tile_px, (patch.right - patch.left) * patch.tile_px)
        self.height, self.width = self.shape
        self.transform = from_bounds(*patch.bounds, self.width, self.height)

    def rgba(self, window: Window, shape: tuple[int, int]) -> NDArray[np.uint8]:
        """A part, reduced to `shape`: (4, H, W). A missing tile is transparent."""
        patch = self._patch
        # Tiles shrink as they are decoded, so that memory follows the result's size and not the window's.
        side = max(1, patch.tile_px >> max(0, math.floor(math.log2(1.02 * window.width / shape[1]))))
        box = np.array([window.col_off, window.row_off] * 2) + np.array([0, 0, window.width, window.height])
        (left, top), (right, bottom) = (box[:2] // patch.tile_px).tolist(), (-(-box[2:] // patch.tile_px)).tolist()
        canvas = Image.new("RGBA", ((right - left) * side, (bottom - top) * side))
        for x, y in Patch(patch.z, left, top, right, bottom).places:
            if picture := self._decoded(patch.left + x, patch.top + y, side):
                canvas.paste(picture, ((x - left) * side, (y - top) * side))
        within = (box / patch.tile_px - (left, top, left, top)) * side
        return np.moveaxis(np.asarray(canvas.resize(shape[::-1], Image.Resampling.HAMMING, tuple(within))), -1, 0)

    def _decoded(self, x: int, y: int, side: int) -> Image.Image | None:
        if (data := self._read_tile(self._patch.z, x, y)) is None:
            return None
        picture = open_picture(data, self._name, self._patch.z, x, y)
        try:
            picture.draft(None, (side, side))
            return picture.convert("RGBA").resize((side, side), Image.Resampling.BOX)
        except (OSError, ValueError, SyntaxError) as error:
            raise BadInput(f"{self._name}: tile {self._patch.z}/{x}/{y} is cut off or damaged") from error
