"""A raster, and what must be known to read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.transform import Affine, from_bounds

from ..grid import Bounds
from .dates import Dated
from .georeference import georeference
from .opening import open_file
from .patches import Patch, PatchRaster
from .tile_sets import open_tiles

WEB_MERCATOR = CRS.from_epsg(3857)


@dataclass(frozen=True)
class Source:
    """What the user gave. It is stored with each capture, so a new field needs a default."""

    location: str  # a path or a URL
    name: str  # what messages call it
    uploaded: bool = False  # then nothing but the file itself is read
    is_mask: bool = False  # road probabilities, not imagery
    bands: tuple[int, ...] | None = None  # red, green and blue, counted from 1
    tile: tuple[int, int, int] | None = None  # z, x and y, for a picture that has no georeference of its own
    crs: str | None = None  # for a file that names none
    patch: Patch | None = None  # which tiles, if it is a tile set
    polled: bool = False  # nobody named it, so it may name no other file; its side-cars are read

    @contextmanager
    def open(self) -> Iterator[DatasetReader]:
        """Or for a patch, a PatchRaster. Any failure to open or decode it becomes a BadInput."""
        if self.patch:
            with open_tiles(self.location, self.name) as tiles:
                yield PatchRaster(self.patch, tiles.read, self.name)
        else:
            confined = self.uploaded or self.polled
            with open_file(self.location, self.name, confined=confined, alone=self.uploaded) as dataset:
                yield dataset

    def place(self, dataset: DatasetReader) -> tuple[CRS, Affine]:
        if self.tile:
            return WEB_MERCATOR, from_bounds(*Bounds.of_tile(*self.tile), dataset.width, dataset.height)
        if self.patch:
            return dataset.crs, dataset.transform
        return georeference(dataset, self.name, self.crs, side_cars=not self.uploaded)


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
    fill: float | None = None  # of an unmarked collar that is neither 0 nor 255


@dataclass(frozen=True)
class Scene:
    """A source that has been checked."""

    source: Source
    footprint: Footprint
    tones: Tones
    dated: Dated | None = None  # by its own tags
