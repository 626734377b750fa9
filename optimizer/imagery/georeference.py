"""A file's coordinate system and transform: from itself, its side-cars or the user."""

import math
from pathlib import Path

import affine
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.io import DatasetReader
from rasterio.transform import Affine

from ..errors import BadInput
from .opening import GRID_FILE

SAME_PLACE_DEGREES = 5e-5  # 5 m: two spellings of one CRS, or two realisations of its datum


def georeference(dataset: DatasetReader, name: str, given: str | None, *, side_cars: bool) -> tuple[CRS, Affine]:
    transform = own_transform(dataset, name, side_cars=side_cars)
    if transform.is_identity or transform.is_degenerate or not all(map(math.isfinite, transform)):
        if dataset.gcps[0] or dataset.rpcs:
            raise BadInput(
                f"{name}: is placed only by control points or a sensor model; rectify it first, as with gdalwarp"
            )
        raise BadInput(f"{name}: the image has no georeference, so its place on the ground is unknown")
    own = own_crs(dataset, name, side_cars=side_cars)
    if not given:
        if not own:
            raise BadInput(f"{name}: the image's georeference has no coordinate system (CRS); give it with --crs")
        return own, transform
    stated = CRS.from_user_input(given)
    if own and not _agree(own, stated, transform @ (dataset.width / 2, dataset.height / 2)):
        raise BadInput(
            f"{name}: has a coordinate system of its own, which --crs contradicts. Leave --crs out, "
            "or correct the file with `rio edit-info --crs`"
        )
    return own or stated, transform


def own_crs(dataset: DatasetReader, name: str, *, side_cars: bool) -> CRS | None:
    # Drone and CAD programs write a local system that says nothing of where it lies.
    if dataset.crs and (dataset.crs.is_projected or dataset.crs.is_geographic):
        return dataset.crs
    return _from_prj(Path(dataset.name), name) if side_cars else None


def own_transform(dataset: DatasetReader, name: str, *, side_cars: bool) -> Affine:
    """GDAL reads a world file too, but takes a first number that follows a byte-order mark for 0."""
    transform, image = dataset.transform, Path(dataset.name)
    if side_cars and (transform.is_identity or not transform.a):
        if file := _beside(image, f"{image.suffix[:2]}{image.suffix[-1:]}w", f"{image.suffix}w", ".wld"):
            try:
                return affine.loadsw(file.read_text("utf-8-sig").replace(",", "."))
            except (ValueError, OSError) as error:
                raise BadInput(f"{name}: its world file {file.name} does not hold six numbers") from error
    return transform


def _from_prj(image: Path, name: str) -> CRS | None:
    """ArcGIS writes one beside a world file. GDAL does not look for it."""
    if not (file := _beside(image, ".prj")):
        return None
    try:
        text = file.read_text("utf-8-sig", errors="replace")
        if GRID_FILE.search(text):
            raise BadInput(f"{name}: the coordinate system in {file.name} refers to another file")
        return CRS.from_wkt(text)
    except (CRSError, OSError) as error:
        raise BadInput(f"{name}: {file.name} cannot be read as a coordinate system in WKT") from error


def _beside(image: Path, *suffixes: str) -> Path | None:
    spellings = (spelt for suffix in suffixes for spelt in (suffix.lower(), suffix.upper()))
    return next((file for spelt in spellings if (file := image.with_name(image.stem + spelt)).is_file()), None)


def _agree(first: CRS, second: CRS, xy: tuple[float, float]) -> bool:
    try:
        here, there = (warp.transform(crs, "EPSG:4326", [xy[0]], [xy[1]]) for crs in (first, second))
    except CPLE_BaseError:
        return False
    return all(abs(a[0] - b[0]) < SAME_PLACE_DEGREES for a, b in zip(here, there, strict=True))
