"""Which bands of a raster to read, and how their values become a picture or a probability."""

import math
from typing import NamedTuple

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window, subdivide

from ..arrays import Bools, Floats
from ..errors import BadInput
from .patches import PatchRaster
from .scene import Source, Tones

SAMPLE_PX = 500  # along each side
CHUNK_PX = 1 << 23
WORLDVIEW = (5, 3, 2)
COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


class Sample(NamedTuple):
    values: Floats  # (bands, P), evenly spread
    unmasked: Bools  # whether GDAL's mask keeps each
    extremes: tuple[float, float]  # of a mask: over all its pixels, since roads may be too few for a sample


def choose_tones(source: Source, dataset: DatasetReader | PatchRaster) -> Tones:
    """Decodes every pixel."""
    if isinstance(dataset, PatchRaster):
        return _of_patch(source, dataset)
    bands = _choose_bands(source, dataset)
    values, unmasked, extremes = _sample(dataset, bands[0] if source.is_mask else None)
    if source.is_mask:
        return Tones(bands, (0.0,), (_full_scale(source, *extremes),))
    alpha = values[-1] if MaskFlags.alpha in dataset.mask_flag_enums[0] else np.zeros(1)
    # Real alpha is nearly all clear or opaque. NAIP and others tag near-infrared as alpha.
    ignore_mask = bool(np.mean((alpha > 0) & (alpha < alpha.max())) > np.mean(alpha > 0) / 2)
    values = values[np.array(bands) - 1]
    values = values[:, (unmasked | ignore_mask) & np.isfinite(values).all(0) & values.any(0)]
    is_bytes = dataset.dtypes[0] == "uint8"
    fill = None if dataset.colorinterp[0] == ColorInterp.palette else _fill(values, is_bytes)
    low, high, gamma = _stretch(values[:, (values != fill).any(0)], is_bytes)
    return Tones(bands, tuple(low.tolist()), tuple(high.tolist()), gamma, ignore_mask, fill)


def _of_patch(source: Source, raster: PatchRaster) -> Tones:
    bands = _given_bands(source, raster.count) or ((1,) if source.is_mask else (1, 2, 3))
    shrink = math.ceil(max(raster.shape) / 4096)
    rgba = raster.rgba(Window(0, 0, raster.width, raster.height), (raster.height // shrink, raster.width // shrink))
    if source.is_mask and not source.bands and np.ptp(rgba[:3], axis=0).max() > 16:  # more than a lossy format makes
        raise BadInput(f"{source.name}: a mask's tiles are grey, and these are in colour")
    # Tiles are always 0 to 255: a patch that is nearly black says nothing of the others' scale.
    return Tones(bands, (0.0,) * len(bands), (255.0,) * len(bands))


def _given_bands(source: Source, count: int) -> tuple[int, ...] | None:
    if source.bands and not all(1 <= band <= count for band in source.bands):
        raise BadInput(f"{source.name}: has bands 1 to {count}, not {source.bands}")
    return source.bands


def _choose_bands(source: Source, dataset: DatasetReader) -> tuple[int, ...]:
    kinds = dataset.colorinterp
    count = dataset.count - (kinds[-1] == ColorInterp.alpha)
    if any(dtype.startswith("complex") for dtype in dataset.dtypes):
        raise BadInput(f"{source.name}: holds complex numbers, as radar does; roads need optical imagery")
    if given := _given_bands(source, dataset.count):
        return given
    if source.is_mask:
        if count > 1:
            raise BadInput(f"{source.name}: a mask has one band of road probability, and this has {count}")
        return (1,)
    # Names come first: many files tag their first three bands as red, green and blue whatever they hold.
    names = [(name or "").strip().lower() for name in dataset.descriptions]
    if all(colour.name in names for colour in COLOURS):
        return tuple(names.index(colour.name) + 1 for colour in COLOURS)
    tagged = tuple(kinds.index(colour) + 1 for colour in COLOURS if colour in kinds)
    if len(tagged) == 3 and tagged != (1, 2, 3):
        return tagged
    if 8 in (count, dataset.count):
        return WORLDVIEW
    return (1, 2, 3) if count >= 3 else (1, 1, 1)


def _sample(dataset: DatasetReader, mask_band: int | None) -> Sample:
    every = math.ceil(math.sqrt(dataset.width * dataset.height) / SAMPLE_PX)
    # Whole blocks: a PNG or JPEG that is read out of order is decoded again from its first row.
    block_height, block_width = dataset.block_shapes[0]
    width = min(dataset.width, block_width * math.ceil(CHUNK_PX / 1024 / block_width))
    height = max(1, CHUNK_PX // width // block_height * block_height or CHUNK_PX // width)
    values, unmasked, extremes = [], [], [0.0]
    for window in subdivide(Window(0, 0, dataset.width, dataset.height), height, width):
        pixels, valid = dataset.read(window=window), np.broadcast_to(True, (window.height, window.width))
        if MaskFlags.all_valid not in dataset.mask_flag_enums[0]:
            valid = dataset.dataset_mask(window=window) > 0
        values.append(pixels[:, ::every, ::every].reshape(dataset.count, -1).astype("float32"))
        unmasked.append(valid[::every, ::every].ravel())
        if mask_band:
            band = pixels[mask_band - 1] if valid.all() else pixels[mask_band - 1][valid]
            extremes += [float(extreme.reduce(band, None, initial=0)) for extreme in (np.fmin, np.fmax)]
    return Sample(np.hstack(values), np.hstack(unmasked), (min(extremes), max(extremes)))


def _full_scale(source: Source, lowest: float, highest: float) -> float:
    if lowest < -0.25 or highest > 255:  # resampling overshoots a little
        raise BadInput(f"{source.name}: a mask holds 0 to 1 or 0 to 255, and this holds {lowest:g} to {highest:g}")
    return 1.0 if highest < 1.25 else 255.0


def _fill(values: Floats, is_bytes: bool) -> float | None:
    """A common value that is no ground: -9999 or 65535, or the nearly black or white that lossy formats leave."""
    grey = values[0, (values == values[0]).all(0)]
    odd = grey[(abs(grey - 127.5) > 120) & (grey < 255)] if is_bytes else grey[(grey < 0) | (grey >= 32767)]
    levels, counts = np.unique(odd, return_counts=True)
    return float(levels[counts.argmax()]) if counts.max(initial=0) > 0.002 * values.shape[1] else None


def _stretch(values: Floats, is_bytes: bool) -> tuple[Floats, Floats, float]:
    """Bytes are a finished picture. Anything else is radiance, to be given the tones of one."""
    if is_bytes or not values.size or (values.max() <= 255 and (values % 1 == 0).all()):
        return np.zeros(3), np.full(3, 255.0), 1.0
    low, middle, high = np.percentile(values, [0.5, 50, 99.5], axis=1)
    high = np.maximum(high, low + 1e-6)
    median = float(np.clip(((middle - low) / (high - low)).mean(), 0.01, 0.99))
    return low, high, float(np.clip(math.log(0.4) / math.log(median), 0.45, 1))
