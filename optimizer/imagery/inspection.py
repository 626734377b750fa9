"""Check a raster, and work out where it lies and how to read it."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.io import DatasetReader

from ..errors import BadInput, TooLarge
from ..grid import EARTH_RADIUS_M, HALF_WORLD, Bounds, metres_per_unit
from .dates import Dated, date_among
from .opening import SAFE_DRIVERS
from .scene import WEB_MERCATOR, Footprint, Scene, Source
from .screening import screen
from .tile_sets import open_tiles
from .tones import choose_tones

MAX_PIXELS = 10**10
MAX_BANDS = 16
MAX_BLOCK_VALUES = 1 << 29  # GDAL holds a block whole
# A header can claim any size. Beyond a few seconds' decoding, the file must be able to hold it: deflate reaches 1,032.
FEW_PIXELS, MAX_PIXELS_PER_BYTE = 2 * 10**9, 2000
MAX_AREA_KM2 = 20_000
COARSEST_M = 5.0  # beyond this, a street is under a pixel wide


def locate(source: Source) -> Footprint:
    """From the header alone."""
    with source.open() as dataset:
        _check_size(source, dataset)
        (crs, transform), (height, width) = source.place(dataset), dataset.shape
    along = np.linspace(0, 1, 17)
    columns = np.r_[width / 2 + np.array([0, 1, 0]), width * np.r_[along, along, 0 * along, 0 * along + 1]]
    rows = np.r_[height / 2 + np.array([0, 0, 1]), height * np.r_[0 * along, 0 * along + 1, along, along]]
    try:
        xy = np.column_stack(warp.transform(crs, WEB_MERCATOR, *(transform @ (columns, rows))))
    except CPLE_BaseError as error:
        raise BadInput(f"{source.name}: its georeference cannot be placed on the Earth ({error})") from error
    if not (abs(xy[:, 1]) < HALF_WORLD).all():
        raise BadInput(f"{source.name}: lies beyond 85° of latitude, outside web maps; is its CRS right?")
    xy[:, 0] = np.unwrap(xy[:, 0], period=2 * math.pi * EARTH_RADIUS_M)
    pixel_m = (xy[1:3] - xy[0]) * metres_per_unit(xy[0, 1])
    resolution_m, area_km2 = float(np.hypot(*pixel_m.T).max()), abs(np.linalg.det(pixel_m)) * width * height / 1e6
    check_resolution(source.name, resolution_m)
    if area_km2 > MAX_AREA_KM2:
        raise TooLarge(f"{source.name}: {area_km2:,.0f} km² is over the limit of {MAX_AREA_KM2:,} km² a file")
    (left, bottom), (right, top) = xy[3:].min(0).tolist(), xy[3:].max(0).tolist()
    turns = (-2 * HALF_WORLD, 0, 2 * HALF_WORLD)
    boxes = (Bounds(max(left + turn, -HALF_WORLD), bottom, min(right + turn, HALF_WORLD), top) for turn in turns)
    place = f"{_code(crs)} {transform[:6]}"
    return Footprint(tuple(box for box in boxes if box.right - box.left > 1e-3), resolution_m, float(area_km2), place)


def check_resolution(name: str, resolution_m: float) -> None:
    if resolution_m > COARSEST_M * 1.02:
        raise BadInput(f"{name}: {resolution_m:.3g} m per pixel is too coarse; roads need {COARSEST_M:g} m")


@lru_cache
def _code(crs: CRS) -> int | str:
    """Searching the EPSG register for a match takes longer than all the rest."""
    return crs.to_epsg() or crs.to_wkt()


def _check_size(source: Source, dataset: DatasetReader) -> None:
    pixels, size = dataset.width * dataset.height, f"{dataset.width:,} × {dataset.height:,} pixels"
    if pixels > MAX_PIXELS:
        raise TooLarge(f"{source.name}: {size} is over the limit of {MAX_PIXELS:,} pixels")
    if dataset.count > MAX_BANDS:
        raise TooLarge(f"{source.name}: {dataset.count} bands is over the limit of {MAX_BANDS}")
    if not dataset.count:
        raise BadInput(f"{source.name}: the file has no raster bands")
    if source.patch:
        return
    if math.prod(dataset.block_shapes[0]) * dataset.count > MAX_BLOCK_VALUES:
        raise TooLarge(f"{source.name}: its {size} are stored in blocks too large to read; rewrite it as a COG")
    file = Path(source.location)
    if pixels > FEW_PIXELS and dataset.driver in SAFE_DRIVERS and file.is_file():
        if pixels > MAX_PIXELS_PER_BYTE * (held := file.stat().st_size):
            limit = f"{MAX_PIXELS_PER_BYTE:,} pixels a byte"
            raise TooLarge(f"{source.name}: claims {size} in only {held:,} bytes, over the limit of {limit}")


def own_date(source: Source) -> Dated | None:
    """From the header alone."""
    if source.tile:
        return None
    if source.patch:
        with open_tiles(source.location, source.name) as tiles:
            return date_among(tiles.tags)
    with source.open() as dataset:
        # GDAL fills the IMAGERY domain from satellite vendors' side-cars too.
        return date_among(dataset.tags(ns="IMAGERY") | dataset.tags(ns="EXIF") | dataset.tags())


def inspect(source: Source) -> Scene:
    """Decodes every pixel, so that a damaged file is refused before any of it reaches the map."""
    if source.uploaded:
        screen(Path(source.location), source.name)
    footprint = locate(source)
    with source.open() as dataset:
        tones = choose_tones(source, dataset)
    return Scene(source, footprint, tones, own_date(source))
