"""Warp scenes onto one grid."""

import math
from collections.abc import Sequence

import numpy as np
import scipy  # loads `ndimage` at first use, which a server of tiles is spared
from rasterio import warp
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.windows import Window

from ..arrays import Bools, Floats, Ints
from ..grid import Grid, metres_per_unit
from .scene import WEB_MERCATOR, Scene

SPECK_M2 = 400  # blank patches smaller than this are shadows or glare, not missing imagery


def mosaic(scenes: Sequence[Scene], grid: Grid) -> tuple[Floats, Ints]:
    """(channels, H, W) values in [0, 1], and which scene gave each pixel, or -1. Later scenes lie on top."""
    channels = max((len(scene.tones.bands) for scene in scenes), default=3)
    image, owner = np.zeros((channels, *grid.shape), "float32"), np.full(grid.shape, -1, "int32")
    for index, scene in enumerate(scenes):
        for box in scene.footprint.boxes:
            rows, columns = grid.slices(box.grown(grid.step))
            part = grid.part(rows, columns)
            if min(part.shape) > 0:
                values, seen = _warp(scene, part)
                np.copyto(image[:, rows, columns], values, where=seen)
                owner[rows, columns][seen] = index
    return image, owner


def _warp(scene: Scene, grid: Grid) -> tuple[Floats, Bools]:
    pixel_m = grid.step * float(metres_per_unit(grid.top))
    warped = np.zeros((len(scene.tones.bands) + 1, *grid.shape), "float32")
    with scene.source.open() as dataset:
        crs, transform = scene.source.place(dataset)
        left, bottom, right, top = warp.transform_bounds(WEB_MERCATOR, crs, *grid.bounds)
        xs = np.array([left, left, right, right])
        if crs.is_geographic:  # some files count longitude from 0 to 360
            xs += 360 * np.round(((transform @ (dataset.width / 2, 0))[0] - xs) / 360)
        corners = np.array(~transform @ (xs, np.array([bottom, top, bottom, top])))
        shrink = max(1, math.floor(1.05 * pixel_m / scene.footprint.resolution_m))
        first = (np.floor(corners.min(1)) - 4 * shrink).clip(0).astype(int)
        size = np.minimum(np.ceil(corners.max(1)) + 4 * shrink, dataset.shape[::-1]).astype(int) - first
        if size.min() <= 0:
            return warped[:-1], warped[-1] > 0
        width, height = np.ceil(size / shrink).astype(int).tolist()
        values, seen = read_window(scene, dataset, Window(*first.tolist(), *size.tolist()), (height, width))
    place = {
        "src_crs": crs,
        "src_transform": transform @ Affine.translation(*first) @ Affine.scale(size[0] / width, size[1] / height),
        "dst_crs": WEB_MERCATOR,
        "dst_transform": Affine(grid.step, 0, grid.left, 0, -grid.step, grid.top),
    }
    # Without fixed scales, GDAL takes a rotation for a reduction, and blurs.
    warp.reproject(values, warped[:-1], resampling=Resampling.cubic, XSCALE=1, YSCALE=1, **place)
    warp.reproject(seen.astype("float32"), warped[-1], **place)
    return warped[:-1].clip(0, 1), warped[-1] > 0


def read_window(scene: Scene, dataset: DatasetReader, window: Window, shape: tuple[int, int]) -> tuple[Floats, Bools]:
    """A part of the file, reduced to `shape`: (channels, H, W) values in [0, 1], and which were seen."""
    tones = scene.tones
    paletted = dataset.colorinterp[0] == ColorInterp.palette and not scene.source.is_mask
    resampling = Resampling.nearest if paletted else Resampling.average
    is_bytes = dataset.dtypes[0] == "uint8"
    dtype = "uint8" if is_bytes and shape == (window.height, window.width) else "float32"
    values = dataset.read(tones.bands, window=window, out_shape=shape, out_dtype=dtype, resampling=resampling)
    if paletted:
        colours = dataset.colormap(1)
        values = np.array([colours[entry][:3] for entry in range(len(colours))], "float32").T[:, values[0].astype(int)]
    blank = np.zeros(shape, bool) if is_bytes else ~np.isfinite(values).all(0)
    has_mask = MaskFlags.all_valid not in dataset.mask_flag_enums[0]
    if scene.source.is_mask:
        # Masks are often saved with 0 as no-data, to draw them over a map. That 0 still means no road.
        if has_mask and dataset.nodata != 0:
            blank |= dataset.read_masks(1, window=window, out_shape=shape) == 0
    else:
        if has_mask and not tones.ignore_mask:
            blank |= ~dataset.read_masks(tones.bands, window=window, out_shape=shape).any(0)
        blank |= (values == 0).all(0) | (values == 255).all(0)  # unmarked collars
        patches = scipy.ndimage.label(blank)[0][blank]
        pixel_m = scene.footprint.resolution_m * window.width / shape[1]
        blank[blank] = (np.bincount(patches) * pixel_m**2 > SPECK_M2)[patches]
    low, high = (np.array(bound, "float32")[:, None, None] for bound in (tones.low, tones.high))
    if blank.any():
        values = np.where(blank, low, values)
    if is_bytes:  # they need only scaling
        return np.minimum(scaled := values / high, 1, out=scaled), ~blank
    return np.nan_to_num((values - low) / (high - low)).clip(0, 1) ** tones.gamma, ~blank
