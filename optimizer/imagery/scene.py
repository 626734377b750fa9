"""A raster file, and what must be known to read it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import rasterio
from rasterio.crs import CRS
from rasterio.errors import NotGeoreferencedWarning, RasterioError, RasterioIOError
from rasterio.io import DatasetReader
from rasterio.transform import Affine, from_bounds

from ..errors import BadInput
from ..grid import Bounds

# `place` says this as an error. A filter for the call alone would not be safe between threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

WEB_MERCATOR = CRS.from_epsg(3857)
UPLOAD_DRIVERS = ["GTiff", "PNG", "JPEG", "WEBP", "JP2OpenJPEG"]  # none can name another file, as a VRT does


@dataclass(frozen=True)
class Source:
    """What the user gave."""

    location: str  # a path or a URL
    name: str  # what messages call it
    uploaded: bool = False  # then nothing but the file itself is read
    is_mask: bool = False  # road probabilities, not imagery
    bands: tuple[int, ...] | None = None  # red, green and blue, counted from 1
    tile: tuple[int, int, int] | None = None  # z, x and y, for a picture that has no georeference of its own

    @contextmanager
    def open(self) -> Iterator[DatasetReader]:
        """Any failure to open or decode the file becomes a BadInput."""
        options: dict[str, object] = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_CACHEMAX": 128 << 20}
        if self.uploaded:
            options |= {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": False}
        with rasterio.Env(**options), self._dataset() as dataset:
            if self.uploaded and dataset.tags(ns="OVERVIEWS"):
                raise BadInput(f"{self.name}: refers to another file for its overviews")
            try:
                yield dataset
            except RasterioError as error:
                raise BadInput(f"{self.name}: the file is cut off or damaged; its pixels cannot be decoded") from error

    def _dataset(self) -> DatasetReader:
        try:
            if self.uploaded:
                return DatasetReader(self.location, driver=UPLOAD_DRIVERS)
            return rasterio.open(self.location)
        except RasterioIOError as error:
            if "not recognized as" in str(error):
                raise BadInput(f"{self.name}: not an image in a supported format, such as GeoTIFF") from error
            if "TIFFReadDirectory" in str(error) or "TIFF header" in str(error):
                raise BadInput(f"{self.name}: the file is cut off or damaged; its header cannot be read") from error
            cause = str(error).replace(self.location, self.name).removeprefix(f"{self.name}: ")
            raise BadInput(f"{self.name}: cannot be opened: {cause}") from error

    def place(self, dataset: DatasetReader) -> tuple[CRS, Affine]:
        if self.tile:
            return WEB_MERCATOR, from_bounds(*Bounds.of_tile(*self.tile), dataset.width, dataset.height)
        if dataset.transform.is_identity or dataset.transform.is_degenerate:
            raise BadInput(f"{self.name}: the image has no georeference, so its place on the ground is unknown")
        if not dataset.crs:
            raise BadInput(f"{self.name}: the image's georeference has no coordinate system (CRS)")
        return dataset.crs, dataset.transform


@dataclass(frozen=True)
class Footprint:
    boxes: tuple[Bounds, ...]  # two if it crosses the antimeridian
    resolution_m: float
    area_km2: float
    place: str  # the CRS and transform, as text


@dataclass(frozen=True)
class Tones:
    """How a file's values become red, green and blue, or a probability, in [0, 1]."""

    bands: tuple[int, ...]
    low: tuple[float, ...]  # for each of `bands`
    high: tuple[float, ...]
    gamma: float = 1.0
    ignore_mask: bool = False  # GDAL's mask comes from a band that is tagged as alpha but is near-infrared


@dataclass(frozen=True)
class Scene:
    """A source that has been checked."""

    source: Source
    footprint: Footprint
    tones: Tones
