"""Check a raster, and work out where it lies and how to read it."""

import math

import numpy as np
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window, subdivide

from ..arrays import Bools, Floats
from ..errors import BadInput, TooLarge
from ..grid import EARTH_RADIUS_M, HALF_WORLD, Bounds, metres_per_unit
from .scene import WEB_MERCATOR, Footprint, Scene, Source, Tones

MAX_PIXELS = 10**10
MAX_BANDS = 16
MAX_AREA_KM2 = 20_000
COARSEST_M = 5.0  # beyond this, a street is under a pixel wide


def locate(source: Source) -> Footprint:
    """From the header alone."""
    with source.open() as dataset:
        if dataset.width * dataset.height > MAX_PIXELS or dataset.count > MAX_BANDS:
            size = f"{dataset.width:,} × {dataset.height:,} pixels in {dataset.count} bands"
            raise TooLarge(f"{source.name}: {size} is over the limit of {MAX_PIXELS:,} pixels in {MAX_BANDS} bands")
        if not dataset.count:
            raise BadInput(f"{source.name}: the file has no raster bands")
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
    if resolution_m > COARSEST_M * 1.02:
        raise BadInput(f"{source.name}: {resolution_m:.3g} m per pixel is too coarse; roads need {COARSEST_M:g} m")
    if area_km2 > MAX_AREA_KM2:
        raise TooLarge(f"{source.name}: {area_km2:,.0f} km² is over the limit of {MAX_AREA_KM2:,} km² a file")
    (left, bottom), (right, top) = xy[3:].min(0).tolist(), xy[3:].max(0).tolist()
    turns = (-2 * HALF_WORLD, 0, 2 * HALF_WORLD)
    boxes = (Bounds(max(left + turn, -HALF_WORLD), bottom, min(right + turn, HALF_WORLD), top) for turn in turns)
    place = f"{crs.to_epsg() or crs.to_wkt()} {transform[:6]}"
    return Footprint(tuple(box for box in boxes if box.right - box.left > 1e-3), resolution_m, float(area_km2), place)


def inspect(source: Source) -> Scene:
    """Decodes every pixel, so that a damaged file is refused before any of it reaches the map."""
    footprint = locate(source)
    with source.open() as dataset:
        bands = _choose_bands(source, dataset)
        values, unmasked = _survey_pixels(dataset)
        alpha = values[-1] if MaskFlags.alpha in dataset.mask_flag_enums[0] else np.zeros(1)
        # Real alpha is nearly all clear or opaque. NAIP and others tag near-infrared as alpha.
        ignore_mask = bool(np.mean((alpha > 0) & (alpha < alpha.max())) > 0.5)
        values = values[np.array(bands) - 1]
        values = values[:, (unmasked | ignore_mask) & np.isfinite(values).all(0)]
        is_bytes = dataset.dtypes[0] == "uint8"
    low, high, gamma = _probability_scale(source, values) if source.is_mask else _stretch(values, is_bytes)
    return Scene(source, footprint, Tones(bands, tuple(low.tolist()), tuple(high.tolist()), gamma, ignore_mask))


def _choose_bands(source: Source, dataset: DatasetReader) -> tuple[int, ...]:
    kinds = dataset.colorinterp
    count = dataset.count - (kinds[-1] == ColorInterp.alpha)
    if any(dtype.startswith("complex") for dtype in dataset.dtypes):
        raise BadInput(f"{source.name}: holds complex numbers, as radar does; roads need optical imagery")
    if source.bands:
        if not all(1 <= band <= dataset.count for band in source.bands):
            raise BadInput(f"{source.name}: has bands 1 to {dataset.count}, not {source.bands}")
        return source.bands
    if source.is_mask:
        if count > 1:
            raise BadInput(f"{source.name}: a mask has one band of road probability, and this has {count}")
        return (1,)
    if dataset.count == 8:  # WorldView, whose files often tag their first three bands as red, green and blue
        return (5, 3, 2)
    colours = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
    if all(colour in kinds for colour in colours):
        return tuple(kinds.index(colour) + 1 for colour in colours)
    return (1, 2, 3) if count >= 3 else (1, 1, 1)


def _survey_pixels(dataset: DatasetReader) -> tuple[Floats, Bools]:
    """About a quarter of a million evenly spread pixels: (bands, P) values, and whether GDAL's mask keeps each."""
    every = math.ceil(math.sqrt(dataset.width * dataset.height) / 500)
    values, unmasked = [], []
    for window in subdivide(Window(0, 0, dataset.width, dataset.height), 1024, 8192):
        values.append(dataset.read(window=window)[:, ::every, ::every].reshape(dataset.count, -1).astype("float32"))
        if MaskFlags.all_valid in dataset.mask_flag_enums[0]:
            unmasked.append(np.ones(values[-1].shape[1], bool))
        else:
            unmasked.append(dataset.dataset_mask(window=window)[::every, ::every].ravel() > 0)
    return np.hstack(values), np.hstack(unmasked)


def _probability_scale(source: Source, values: Floats) -> tuple[Floats, Floats, float]:
    lowest, highest = values.min(initial=0), values.max(initial=0)
    if lowest < 0 or highest > 255:
        raise BadInput(f"{source.name}: a mask holds 0 to 1 or 0 to 255, and this holds {lowest:g} to {highest:g}")
    return np.zeros(1), np.array([1.0 if highest <= 1 else 255.0]), 1.0


def _stretch(values: Floats, is_bytes: bool) -> tuple[Floats, Floats, float]:
    """Bytes are a finished picture. Anything else is radiance, to be given the tones of one."""
    values = values[:, values.any(0)]
    if is_bytes or not values.size or (values.max() <= 255 and (values % 1 == 0).all()):
        return np.zeros(3), np.full(3, 255.0), 1.0
    low, middle, high = np.percentile(values, [0.5, 50, 99.5], axis=1)
    high = np.maximum(high, low + 1e-6)
    median = float(np.clip(((middle - low) / (high - low)).mean(), 0.01, 0.99))
    return low, high, float(np.clip(math.log(0.4) / math.log(median), 0.45, 1))
