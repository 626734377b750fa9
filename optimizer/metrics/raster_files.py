"""Read a reference raster and a proposed one onto the reference's grid."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.transform import Affine

from ..arrays import Floats
from ..errors import BadInput, TooLarge
from ..imagery.georeference import own_crs, own_transform
from ..imagery.scene import WEB_MERCATOR, Source
from .pixels import Masks

MAX_PIXELS = 200_000_000  # both rasters are held whole, at about 25 bytes a pixel in all
IGNORE = 128
MOST_CLASSES = 16  # a reference with more values than this holds probabilities
LOSSY = ("JPEG", "WEBP")  # these blur labels, which are then read as probabilities too
GREY_SPREAD = 8  # how far lossy formats move the channels of a grey pixel apart


class Raster(NamedTuple):
    probability: Floats  # (H, W), NaN where there is none
    crs: CRS | None
    transform: Affine


def read_masks(reference: Path, proposal: Path) -> Masks:
    truth, guess = _read(reference, is_reference=True), _read(proposal, is_reference=False)
    probability, shape = guess.probability, truth.probability.shape
    both_placed = not (truth.transform.is_identity or guess.transform.is_identity)
    if both_placed and (truth[1:], shape) != (guess[1:], probability.shape):
        probability = np.full(shape, np.nan, "float32")
        shared = truth.crs or guess.crs or WEB_MERCATOR  # a world file alone is in the other's system
        place = {"src_crs": guess.crs or shared, "src_transform": guess.transform, "dst_crs": truth.crs or shared}
        try:
            warp.reproject(
                guess.probability,
                probability,
                dst_transform=truth.transform,
                src_nodata=np.nan,
                resampling=Resampling.bilinear,
                **place,
            )
        except CPLE_BaseError as error:
            raise BadInput(f"{proposal}: cannot be placed on the grid of {reference} ({error})") from error
        if np.isnan(probability).all():
            raise BadInput(f"{proposal}: does not overlap {reference}")
    elif probability.shape != shape:
        sizes = [f"{width} × {height}" for height, width in (probability.shape, shape)]
        raise BadInput(
            f"{proposal}: is {sizes[0]} pixels and {reference} is {sizes[1]}; "
            "they must be one size unless both are georeferenced"
        )
    return Masks(truth.probability >= 0.5, probability >= 0.5, ~np.isnan(truth.probability + probability))


def _read(path: Path, *, is_reference: bool) -> Raster:
    with Source(str(path.absolute()), str(path)).open() as dataset:
        if dataset.width * dataset.height > MAX_PIXELS:
            raise TooLarge(f"{path}: has over {MAX_PIXELS:,} pixels; cut both into tiles, and give the two folders")
        values = _one_band(path, dataset)
        # A mask saved to be drawn over a map has 0 as no-data, or is transparent there. That still means no road.
        if dataset.nodata != 0 and MaskFlags.alpha not in dataset.mask_flag_enums[0]:
            values[dataset.read_masks(1) == 0] = np.nan
        crs, transform = own_crs(dataset, str(path), side_cars=True), own_transform(dataset, str(path), side_cars=True)
        full_scales = (1, 255, 65535) if dataset.dtypes[0] == "uint16" else (1, 255)
        is_lossy = dataset.driver in LOSSY or dataset.profile.get("compress", "").upper() in LOSSY
    levels = np.unique(values[~np.isnan(values)]).tolist() or [0]
    if levels[0] < 0 or levels[-1] > full_scales[-1]:
        raise BadInput(f"{path}: a mask holds 0 to 1 or 0 to 255, and this holds {levels[0]:g} to {levels[-1]:g}")
    full_scale = next(scale for scale in full_scales if levels[-1] <= scale)
    if is_reference and full_scale > 1 and len(levels) <= MOST_CLASSES and not is_lossy:
        if not set(levels) <= {0, IGNORE, full_scale}:
            found = ", ".join(f"{level:g}" for level in levels)
            raise BadInput(f"{path}: labels are 0 and 1, or 0 and 255 with {IGNORE} to ignore; this holds {found}")
        values[values == IGNORE] = np.nan
    return Raster(values / full_scale, crs, transform)


def _one_band(path: Path, dataset: DatasetReader) -> Floats:
    bands = [band for band, kind in enumerate(dataset.colorinterp, 1) if kind != ColorInterp.alpha]
    if not bands:
        raise BadInput(f"{path}: the file has no raster bands")
    values = dataset.read(bands, out_dtype="float32")
    if len(bands) > 1 and np.ptp(values, axis=0).max() > GREY_SPREAD * (dataset.dtypes[0] == "uint8"):
        raise BadInput(f"{path}: a mask is grey or has one band, and this has {len(bands)} bands that differ")
    if dataset.colorinterp[0] == ColorInterp.palette:
        colours = np.array([colour[:3] for colour in dataset.colormap(1).values()], "float32")
        entries = values[0].astype(int)
        if not np.ptp(colours[np.unique(entries)], axis=1).any():  # else the colours only show the values
            return colours[entries, 0]
    return values[0]
