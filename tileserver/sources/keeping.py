"""Move a download into the imagery store, where any worker can read it without the source's secrets."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import rasterio
from rasterio.windows import Window, subdivide

from ...db.captures import Delivery
from ...optimizer.arrays import Bools, Floats
from ...optimizer.errors import BadInput
from ...optimizer.imagery.inspection import inspect, locate, own_date
from ...optimizer.imagery.mosaic import read_window
from ...optimizer.imagery.scene import Scene, Source
from ...optimizer.imagery.screening import screen
from ..ingest.uploads import keep_file
from ..settings import Settings
from .web import Unavailable

BLOCK_PX, STRIP_PX = 256, 1 << 23


def keep(settings: Settings, source: Source, scratch: Path) -> Delivery:
    """The store holds single files. Tiles, or an image that needs its side-cars, become one GeoTIFF."""
    if _stands_alone(source):
        return keep_file(settings, Path(source.location), source)
    scene = inspect(source)
    _rewrite(scene, copy := scratch / ".copy.tif")
    try:
        delivery = keep_file(settings, copy, Source(str(copy), source.name, is_mask=source.is_mask))
    except BadInput as error:  # the original was good, and GDAL does not report every write that fails
        raise Unavailable("its copy could not be written; is the disk of ROADSTREAM_HOME full?") from error
    return replace(delivery, scene=replace(delivery.scene, dated=scene.dated))


def _stands_alone(source: Source) -> bool:
    if source.patch:
        return False
    screen(Path(source.location), source.name)
    with_side_cars = _header(source)
    try:
        return _header(replace(source, uploaded=True)) == with_side_cars
    except BadInput:
        return False


def _header(source: Source) -> list[object]:
    with source.open() as file:
        facts = [str(file.nodatavals), file.mask_flag_enums, file.colorinterp, file.descriptions]
    return [locate(source), own_date(source), *facts]


def _rewrite(scene: Scene, path: Path) -> None:
    """As it reads: red, green and blue in bytes, or a probability."""
    count, dtype = len(scene.tones.bands), "float32" if scene.source.is_mask else "uint8"
    layout = {"tiled": True, "compress": "zstd", "zstd_level": 3, "predictor": 2, "bigtiff": "if_safer"}
    with scene.source.open() as dataset:
        (crs, transform), (height, width) = scene.source.place(dataset), dataset.shape
    with (
        rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, dtype, **layout) as file,
        closing(_strips(scene)) as strips,
    ):
        for window, values, seen in strips:
            file.write((values if scene.source.is_mask else (values * 255).round()).astype(dtype), window=window)
            file.write_mask(seen, window)


def _strips(scene: Scene) -> Generator[tuple[Window, Floats, Bools]]:
    """Apart from the writing, whose faults `open` would blame on the image."""
    with scene.source.open() as dataset:
        rows = max(1, STRIP_PX // dataset.width // BLOCK_PX) * BLOCK_PX
        for window in subdivide(Window(0, 0, dataset.width, dataset.height), rows, dataset.width):
            yield window, *read_window(scene, dataset, window, (window.height, window.width))
