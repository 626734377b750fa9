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
from .patches import PatchRaster
from .scene import WEB_MERCATOR, Scene

SPECK_M2 = 400  # blanks smaller than this are shadows or glare, not missing imagery
HOLE_M2 = 20  # and those smaller than this hide no road, whatever they are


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
    if isinstance(dataset, PatchRaster):
        rgba, is_bytes = dataset.rgba(window, shape), True
        values, blank = rgba[np.array(tones.bands) - 1], rgba[3] < 128
    else:
        is_bytes = dataset.dtypes[0] == "uint8"
        values, blank = _values(scene, dataset, window, shape), _masked(scene, dataset, window, shape)
    if not is_bytes:
        blank |= ~np.isfinite(values).all(0)
    if not scene.source.is_mask:
        # Shadows and glare may take the no-data value too, but nobody draws an alpha band or a mask around them.
        telling = blank.copy() if scene.source.patch or dataset.nodata is None else np.zeros(shape, bool)
        blank |= (values == 0).all(0) | (values == 255).all(0)  # unmarked collars
        if tones.fill is not None:
            blank |= np.isclose(values, tones.fill).all(0)
        _drop_specks(blank, telling, scene.footprint.resolution_m * window.width / shape[1])
    low, high = (np.array(bound, "float32")[:, None, None] for bound in (tones.low, tones.high))
    if blank.any():
        values = np.where(blank, low, values)
    if is_bytes:  # they need only scaling
        return np.minimum(scaled := values / high, 1, out=scaled), ~blank
    return ((np.nan_to_num(values).clip(low, high) - low) / (high - low)) ** tones.gamma, ~blank


def _drop_specks(blank: Bools, telling: Bools, pixel_m: float) -> None:
    """A small blank is taken for ground, unless it has a `telling` pixel or reaches the edge, as a collar does."""
    telling[[0, -1]] = telling[:, [0, -1]] = True
    blanks = scipy.ndimage.label(blank)[0][blank]
    least_m2 = np.where(np.bincount(blanks, telling[blank]) > 0, HOLE_M2, SPECK_M2)
    blank[blank] = (np.bincount(blanks) * pixel_m**2 > least_m2)[blanks]


def _values(scene: Scene, dataset: DatasetReader, window: Window, shape: tuple[int, int]) -> Floats:
    if dataset.colorinterp[0] == ColorInterp.palette and not scene.source.is_mask:
        colours = dataset.colormap(1)
        entries = dataset.read(1, window=window, out_shape=shape)
        return np.array([colours[entry][:3] for entry in range(len(colours))], "float32").T[:, entries]
    dtype = "uint8" if dataset.dtypes[0] == "uint8" and shape == (window.height, window.width) else "float32"
    bands = scene.tones.bands
    return dataset.read(bands, window=window, out_shape=shape, out_dtype=dtype, resampling=Resampling.average)


def _masked(scene: Scene, dataset: DatasetReader, window: Window, shape: tuple[int, int]) -> Bools:
    """Where the file itself says that it has no data."""
    flags, masked = dataset.mask_flag_enums[0], np.zeros(shape, bool)
    # Masks are often saved with 0 as no-data, to draw them over a map. That 0 still means no road.
    ignored = dataset.nodata == 0 if scene.source.is_mask else scene.tones.ignore_mask
    if MaskFlags.all_valid not in flags and not ignored:
        masked |= ~dataset.read_masks(scene.tones.bands, window=window, out_shape=shape).any(0)
    # GDAL heeds alpha only as the last of two or four bands of integers, in a file without a no-data value.
    if dataset.count > 1 and dataset.colorinterp[-1] == ColorInterp.alpha and MaskFlags.alpha not in flags:
        masked |= dataset.read(dataset.count, window=window, out_shape=shape) == 0
    return masked
