"""Tile matrix sets: which tiles exist, and what ground each one covers."""

import itertools
import math
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..db.tiles.grid import BUFFER, EXTENT, SKETCH_ZOOMS, ZOOMS, Window, side
from ..optimizer.errors import BadInput, NotFound
from ..optimizer.grid import HALF_WORLD, Bounds, to_mercator
from .parsing import MAX_LATITUDE

if TYPE_CHECKING:  # these are imported at first use: most servers send only XYZ tiles, and are spared the memory
    import morecantile
    import pyproj

WEB_MERCATOR = "WebMercatorQuad"
BEYOND_USE_DEG = 10  # a projection is still sound this far outside its area of use
MAPPED_DEG = Bounds(-180, -MAX_LATITUDE, 180, MAX_LATITUDE)

Address = tuple[str, int, int, int]  # the set, z, x and y


@cache
def matrix_sets() -> dict[str, morecantile.TileMatrixSet]:
    """Without those that merge tiles near the poles, where there are no roads."""
    import morecantile

    known = {name: morecantile.tms.get(name) for name in sorted(morecantile.tms.list())}
    return {name: known[name] for name in (WEB_MERCATOR, *known) if not known[name].is_variable}


def matrix_set(name: str) -> morecantile.TileMatrixSet:
    if name not in matrix_sets():
        raise NotFound(f"there is no tile matrix set {name!r}; there are {', '.join(matrix_sets())}")
    return matrix_sets()[name]


def zooms_of(name: str) -> range:
    return range(matrix_set(name).minzoom, min(matrix_set(name).maxzoom + 1, ZOOMS.stop))


def xyz(z: int, x: int, y: int) -> Address:
    if not (z in ZOOMS and 0 <= x < 2**z and 0 <= y < 2**z):
        raise BadInput(
            f"there is no tile {z}/{x}/{y}: zoom runs to {ZOOMS[-1]}, and x and y stay under 2 to that power"
        )
    return WEB_MERCATOR, z, x, y


def address(name: str, z: int, x: int, y: int) -> Address:
    if z not in (zooms := zooms_of(name)):
        raise NotFound(f"{name} has no tile matrix {z}: they run from {zooms[0]} to {zooms[-1]}")
    matrix = matrix_set(name).matrix(z)
    if not (0 <= x < matrix.matrixWidth and 0 <= y < matrix.matrixHeight):
        size = f"{matrix.matrixHeight} rows and {matrix.matrixWidth} columns"
        raise NotFound(f"{name} has no tile in row {y} and column {x} of tile matrix {z}, which has {size}")
    return name, z, x, y


class _System(NamedTuple):
    srid: int
    to_degrees: pyproj.Transformer
    usable_deg: list[Bounds]  # further out, the projection may fail
    usable: Bounds  # around those, in its own coordinates; further out, its inverse gives nonsense


@cache
def _system(name: str) -> _System:
    import pyproj

    crs = pyproj.CRS(matrix_set(name).crs.to_wkt())
    assert crs.area_of_use
    west, south, east, north = Bounds(*crs.area_of_use.bounds).grown(BEYOND_USE_DEG)
    if east - west < 360:
        west, east = ((longitude + 180) % 360 - 180 for longitude in (west, east))
    usable = _common(_split(west, south, east, north), [MAPPED_DEG])
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    around = Bounds.around([Bounds(*to_degrees.transform_bounds(*box, direction="INVERSE")) for box in usable])
    # CRS84 has no EPSG code, and is what PostGIS means by 4326.
    return _System(crs.to_epsg() or 4326, to_degrees, usable, around)


def window_of(address: Address) -> Window:
    name, z, x, y = address
    if name == WEB_MERCATOR:
        return Window.of_tile(z, x, y)
    from morecantile import Tile

    bounds, system = Bounds(*matrix_set(name).xy_bounds(Tile(x, y, z))), _system(name)
    # Twice the buffer leaves room for rounding, and for sides that bulge between the points that are transformed.
    reach = _common([bounds.grown((bounds.right - bounds.left) * 2 * BUFFER / EXTENT)], [system.usable])
    whole = [part for box in reach for part in _split(*system.to_degrees.transform_bounds(*box))]
    if not (boxes := tuple(map(_projected, _common(whole, system.usable_deg)))):
        return Window(bounds, system.srid, (), 0, ())
    mapped = map(_projected, _common(whole, [MAPPED_DEG]))
    span = max(max(box.right - box.left, box.top - box.bottom) for box in mapped)
    zoom = max(round(math.log2(side(0) / span)), 0)
    cover = {tile for box in boxes for tile in _tiles_over(box, zoom)} if zoom in SKETCH_ZOOMS else ()
    return Window(bounds, system.srid, boxes, zoom, tuple(sorted(cover)))


def _split(west: float, south: float, east: float, north: float) -> list[Bounds]:
    """At the antimeridian."""
    spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
    return [Bounds(left, south, right, north) for left, right in spans]


def _common(boxes: list[Bounds], others: list[Bounds]) -> list[Bounds]:
    parts = (
        Bounds(*map(max, a[:2], b[:2], strict=True), *map(min, a[2:], b[2:], strict=True))
        for a, b in itertools.product(boxes, others)
    )
    return [part for part in parts if part.left < part.right and part.bottom < part.top]


def _projected(degrees: Bounds) -> Bounds:
    return Bounds.of_points(to_mercator(np.reshape(degrees, (2, 2))))


def _tiles_over(box: Bounds, zoom: int) -> list[tuple[int, int]]:
    corners = (np.array([box.left, box.right, -box.top, -box.bottom]) + HALF_WORLD) // side(zoom)
    west, east, north, south = corners.clip(0, 2**zoom - 1).astype(int).tolist()
    return list(itertools.product(range(west, east + 1), range(north, south + 1)))
