"""Georeferenced files in, and one Bézier graph or a raster of road probability out. No database takes part."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio import warp, windows
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.transform import Affine
from scipy import ndimage

from .arrays import Floats
from .doge.settings import DogeSettings
from .errors import BadInput
from .extraction import BLOCK_PX, Extractor, blocks, with_margin
from .graph import BezierGraph
from .grid import Bounds
from .imagery.finding import all_sources
from .imagery.inspection import inspect, locate
from .imagery.patches import Patch
from .imagery.scene import Scene, Source
from .imagery.sheets import Sheet, sheets
from .outputs import replacing

LARGEST_BLOCK_PX = 8192  # of a fine image's own pixels
RIM_PX = 1
Progress = Callable[[float], None]


def extract_files(
    *given: str | Path,
    mask: bool = False,
    bands: tuple[int, ...] | None = None,
    crs: str | None = None,
    model: str | Path | None = None,
    device: str = "auto",
    settings: DogeSettings | None = None,
    start: BezierGraph | None = None,
    progress: Progress = lambda _: None,
) -> BezierGraph:
    """The roads of these files, folders or URLs, in EPSG:3857. `start` is too. Otherwise as `extract`.

    `crs` is for files that name no coordinate system.
    """
    extractor, graph = Extractor(model, device, settings), start or BezierGraph()
    todo = sheets(_scenes(given, is_mask=mask, bands=bands, crs=crs))
    pixels = np.cumsum([0, *(math.prod(sheet.grid.shape) for sheet in todo)])
    for sheet, shares in zip(todo, pairwise(pixels / pixels[-1]), strict=True):
        graph = _add_sheet(graph, sheet, extractor, partial(_report, progress, *shares))
    return graph.compact()


def _report(progress: Progress, first: float, last: float, share: float) -> None:
    progress(first + share * (last - first))


def _add_sheet(graph: BezierGraph, sheet: Sheet, extractor: Extractor, progress: Progress) -> BezierGraph:
    left, bottom, right, top = sheet.bounds
    near = graph.near(np.array([[left, bottom], [right, top]]))
    grown = extractor.in_blocks(sheet.read, sheet.grid.shape, graph.part(near).transformed(sheet.to_px), progress)
    return graph.with_part(near, grown.transformed(sheet.to_mercator))


def segment_file(
    image: str | Path,
    out: str | Path,
    *,
    bands: tuple[int, ...] | None = None,
    crs: str | None = None,
    model: str | Path | None = None,
    device: str = "auto",
    progress: Progress = lambda _: None,
) -> None:
    """Write road probability, 0 to 255, as a GeoTIFF on the image's own grid. Ground that cannot be seen is masked."""
    if Path(out).resolve() == Path(image).expanduser().resolve():
        raise BadInput(f"{out}: is the image itself, which would be lost")
    with replacing(Path(out), (".tif", ".tiff")) as draft:
        scenes = _scenes([image], bands=bands, crs=crs)
        if len(images := {scene.source.location for scene in scenes}) > 1:
            raise BadInput(f"{image}: holds {len(images)} images, and one is segmented at a time")
        _write_probability(draft, scenes, Extractor(model, device), progress)


def _write_probability(out: Path, scenes: Sequence[Scene], extractor: Extractor, progress: Progress) -> None:
    scene, whole, parts = scenes[0], _whole([scene.source for scene in scenes]), sheets(scenes)
    with whole.open() as dataset:
        (own_crs, transform), (height, width) = whole.place(dataset), dataset.shape
    todo = list(blocks((height, width), min(round(BLOCK_PX / scene.footprint.resolution_m), LARGEST_BLOCK_PX)))
    layout = {"tiled": True, "compress": "deflate", "bigtiff": "if_safer"}
    with rasterio.open(out, "w", "GTiff", width, height, 1, own_crs, transform, "uint8", **layout) as file:
        if scene.dated:
            file.update_tags(ACQUISITION_DATE=scene.dated.day)
        for done, block in enumerate(todo, 1):
            window = windows.Window.from_slices(*block)
            probability = np.full((window.height, window.width), np.nan, "float32")
            for sheet in parts:
                _segment_into(probability, own_crs, file.window_transform(window), sheet, extractor)
            file.write(np.nan_to_num(probability * 255).round().astype("uint8"), 1, window)
            file.write_mask(~np.isnan(probability), window)
            progress(done / len(todo))


def _whole(parts: Sequence[Source]) -> Source:
    """The patches of one tile set as one raster."""
    if not (first := parts[0].patch):
        return parts[0]
    corners = [corner for part in parts if part.patch for corner in part.patch.corners]
    whole = replace(parts[0], patch=Patch.around(first.z, corners, first.tile_px))
    locate(whole)  # patches that lie far apart make a raster over the limits
    return whole


def _segment_into(probability: Floats, crs: CRS, transform: Affine, sheet: Sheet, extractor: Extractor) -> None:
    height, width = probability.shape
    corners = np.column_stack(transform @ (np.array([0, width, 0, width]), np.array([0, 0, height, height])))
    inside = sheet.grid.slices(Bounds.of_points(sheet.grid.to_map(sheet.to_px(corners, crs))))
    if any(part.start >= part.stop for part in inside):
        return
    window = with_margin(inside, sheet.grid.shape)
    grid = sheet.grid.part(*(slice(part.start - RIM_PX, part.stop + RIM_PX) for part in window))
    warp.reproject(
        _with_rim(extractor.probability(*sheet.read(*window))),
        probability,
        Affine(grid.step, 0, grid.left, 0, -grid.step, grid.top),
        src_crs=sheet.crs,
        src_nodata=np.nan,
        dst_transform=transform,
        dst_crs=crs,
        resampling=Resampling.bilinear,
        init_dest_nodata=False,
    )


def _with_rim(probability: Floats) -> Floats:
    """Seen ground, grown a little. The image's outermost pixels may lie under a 1 m pixel that is mostly outside it."""
    padded = np.pad(probability, RIM_PX, constant_values=np.nan)
    nearby = ndimage.maximum_filter(np.nan_to_num(padded, nan=-1), 2 * RIM_PX + 1)
    return np.where(np.isnan(padded) & (nearby >= 0), nearby, padded)


def _scenes(given: Sequence[str | Path], **options: Any) -> list[Scene]:
    """One bad file refuses them all: a graph with a hole in it would pass for a whole one."""
    sources = [replace(source, **options) for source in all_sources(map(str, given))]
    if not sources:
        raise BadInput("no imagery was given")
    with ThreadPoolExecutor() as pool:
        return list(pool.map(inspect, sources))
