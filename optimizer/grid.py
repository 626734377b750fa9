"""Pixel grids in EPSG:3857, and the cells that work is cut into."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .arrays import Floats

EARTH_RADIUS_M = 6378137.0
ECCENTRICITY_SQUARED = 0.00669437999014
HALF_WORLD = math.pi * EARTH_RADIUS_M
CELL_ZOOM = 14
MARGIN_PX = 160  # over half the longest edge, plus ground for the model's context


class Bounds(NamedTuple):
    """A box in EPSG:3857."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def of_tile(cls, z: int, x: int, y: int) -> "Bounds":
        side = 2 * HALF_WORLD / 2**z
        left, top = x * side - HALF_WORLD, HALF_WORLD - y * side
        return cls(left, top - side, left + side, top)

    @classmethod
    def around(cls, boxes: Sequence["Bounds"]) -> "Bounds":
        lefts, bottoms, rights, tops = zip(*boxes, strict=True)
        return cls(min(lefts), min(bottoms), max(rights), max(tops))

    @classmethod
    def of_points(cls, xy: Floats) -> "Bounds":
        return cls(*xy.min(0).tolist(), *xy.max(0).tolist())

    def grown(self, by: float) -> "Bounds":
        return Bounds(self.left - by, self.bottom - by, self.right + by, self.top + by)


def metres_per_unit(northing: Floats | float) -> Floats:
    """The ground length of one EPSG:3857 unit."""
    return 1 / np.cosh(np.asarray(northing) / EARTH_RADIUS_M)


def ground_lengths_m(xy: Floats) -> Floats:
    """The length on the WGS 84 ellipsoid of each segment of a (P, 2) line."""
    cosine = metres_per_unit((xy[1:, 1] + xy[:-1, 1]) / 2)
    shrink, steps = 1 - ECCENTRICITY_SQUARED * (1 - cosine**2), np.diff(xy, axis=0)
    return np.hypot(steps[:, 0], steps[:, 1] * (1 - ECCENTRICITY_SQUARED) / shrink) * cosine / np.sqrt(shrink)


def to_mercator(lonlat: Floats) -> Floats:
    radians = np.radians(lonlat)
    return EARTH_RADIUS_M * np.stack([radians[..., 0], np.arcsinh(np.tan(radians[..., 1]))], -1)


def to_lonlat(xy: Floats) -> Floats:
    return np.degrees(np.stack([xy[..., 0] / EARTH_RADIUS_M, np.arctan(np.sinh(xy[..., 1] / EARTH_RADIUS_M))], -1))


@dataclass(frozen=True)
class Grid:
    """North-up square pixels. Pixel coordinates run right and down from the top left corner."""

    left: float
    top: float
    step: float
    shape: tuple[int, int]

    @classmethod
    def over(cls, square: Bounds, pixels: int) -> "Grid":
        return cls(square.left, square.top, (square.right - square.left) / pixels, (pixels, pixels))

    @property
    def bounds(self) -> Bounds:
        height, width = self.shape
        return Bounds(self.left, self.top - height * self.step, self.left + width * self.step, self.top)

    def to_px(self, xy: Floats) -> Floats:
        return (xy - (self.left, self.top)) / (self.step, -self.step)

    def to_map(self, xy_px: Floats) -> Floats:
        return xy_px * (self.step, -self.step) + (self.left, self.top)

    def slices(self, bounds: Bounds) -> tuple[slice, slice]:
        """The rows and columns whose centres lie within `bounds`."""
        corners = self.to_px(np.array([[bounds.left, bounds.top], [bounds.right, bounds.bottom]]))
        (left, top), (right, bottom) = np.round(corners).clip(0, self.shape[::-1]).astype(int).tolist()
        return slice(top, bottom), slice(left, right)

    def part(self, rows: slice, columns: slice) -> "Grid":
        shape = (rows.stop - rows.start, columns.stop - columns.start)
        return Grid(self.left + columns.start * self.step, self.top - rows.start * self.step, self.step, shape)


class Cell(NamedTuple):
    """A zoom-14 tile: the unit of work."""

    x: int
    y: int

    @property
    def bounds(self) -> Bounds:
        return Bounds.of_tile(CELL_ZOOM, self.x, self.y)

    @property
    def window(self) -> Grid:
        """The cell and its margin at 1 m of ground per pixel. It stops at the antimeridian, and so do roads."""
        bounds = self.bounds
        side = bounds.right - bounds.left
        pixels = round(side * float(metres_per_unit((bounds.bottom + bounds.top) / 2)))
        whole = Grid.over(bounds.grown(MARGIN_PX * side / pixels), pixels + 2 * MARGIN_PX)
        return whole.part(*whole.slices(WORLD))


WORLD = Bounds.of_tile(0, 0, 0)
