"""Examples from files: imagery as `ingest` reads it, with label rasters or centrelines."""

import hashlib
import logging
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely
from rasterio import features
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT
from shapely import Geometry

from ..arrays import Bools, Floats
from ..errors import BadInput
from ..grid import Bounds, Grid, metres_per_unit, to_mercator
from ..imagery.inspection import inspect, locate
from ..imagery.mosaic import mosaic
from ..imagery.scene import WEB_MERCATOR, Source
from ..importing.reading import read_network
from ..importing.tables import VectorFile
from .examples import FAR_M, OWN_GROUND_M, Example, distance_from_labels, distance_to

log = logging.getLogger(__name__)

PIECE_PX, SMALLEST_PX = 1024, 64  # files are read in pieces, so that a sample of a large one costs little
IGNORE = 128  # in a label raster
ROLE = re.compile(r"_(sat|mask)$")  # how DeepGlobe tells an image from its labels


@dataclass(frozen=True)
class Picture(Source):
    """Imagery that may have no georeference, as in most published sets. It is then laid on the equator."""

    pixel_m: float | None = None

    def place(self, dataset: DatasetReader) -> tuple[CRS, Affine]:
        if _is_placed(dataset):
            return super().place(dataset)
        if self.pixel_m is None:
            raise BadInput(f"{self.name}: the image has no georeference; give its metres per pixel with --resolution")
        return WEB_MERCATOR, Affine.scale(self.pixel_m, -self.pixel_m)


@dataclass(frozen=True)
class Piece:
    picture: Picture
    grid: Grid
    place: str


class LabelRasters:
    """One for each image, of the same name: 255 or 1 for road, 0 for none, and 128 for "ignore"."""

    def __init__(self, name: str, sources: Sequence[Source]) -> None:
        if any(source.patch for source in sources):
            raise BadInput(f"{name}: labels cannot be XYZ tiles; give rasters or centrelines")
        self.miss = f"{name}: no label raster has both the name and the ground of one of the images"
        rasters = sorted(sources, key=is_label)  # where images lie among their labels, the labels win
        self._sources = {_key(source): source for source in rasters}

    def cover(self, piece: Piece) -> bool:
        source = self._sources.get(_key(piece.picture))
        return source is not None and source.location != piece.picture.location

    def distance_m(self, piece: Piece) -> Floats:
        source = self._sources[_key(piece.picture)]
        with piece.picture.open() as image:
            (crs, transform), shape = piece.picture.place(image), image.shape
            image_is_placed = _is_placed(image)
        with source.open() as labels:
            if image_is_placed and _is_placed(labels) and labels.crs:
                crs, transform = source.place(labels)
            elif labels.shape != shape:
                raise BadInput(f"{source.name}: has no georeference, and is not the size of {piece.picture.name}")
            height, width = piece.grid.shape
            place = {"crs": WEB_MERCATOR, "transform": _transform(piece.grid), "width": width, "height": height}
            with WarpedVRT(
                labels, src_crs=crs, src_transform=transform, dtype="float32", nodata=math.nan, src_nodata=None, **place
            ) as warped:
                values = warped.read(1)
        known = ~np.isnan(values) & (values != IGNORE)
        return distance_from_labels(known & (values > (IGNORE if (values[known] > 1).any() else 0.5)), known)


class Centrelines:
    """Lines in Web Mercator. They speak only for ground within their extent. Along `barriers` there is no road."""

    def __init__(self, name: str, lines: Sequence[Geometry], barriers: Sequence[Geometry] = ()) -> None:
        self.miss = f"{name}: the centrelines do not overlap the imagery; are both georeferenced rightly?"
        self._lines, self._barriers = shapely.STRtree(lines), shapely.STRtree(barriers)

    @classmethod
    def read(cls, name: str, paths: Sequence[Path]) -> "Centrelines":
        """From any files that `import` reads."""
        roads = []
        for path in paths:
            try:
                roads += read_network(VectorFile(path, flag=None)).features
            except BadInput as error:
                if len(paths) == 1:
                    raise
                log.warning("Skipped %s", error)  # SpaceNet has a file for each tile, with roads or without
        if not roads:
            raise BadInput(f"{name}: holds no road lines")
        return cls(name, [*shapely.transform(shapely.from_wkb([road.wkb for road in roads]), to_mercator)])

    @cached_property
    def _extent(self) -> Geometry:
        return shapely.box(*shapely.total_bounds(self._lines.geometries))

    def cover(self, piece: Piece) -> bool:
        return len(self._lines.query(shapely.box(*piece.grid.bounds), "intersects")) > 0

    def distance_m(self, piece: Piece) -> Floats:
        grid = piece.grid

        def drawn(shapes: Iterable[Geometry]) -> Bools:
            return features.rasterize(shapes, grid.shape, transform=_transform(grid), dtype="uint8") > 0

        to_road, to_barrier = (
            distance_to(drawn(tree.geometries[tree.query(shapely.box(*grid.bounds))]))
            for tree in (self._lines, self._barriers)
        )
        to_road[(to_barrier < OWN_GROUND_M) & (to_road > OWN_GROUND_M)] = np.inf
        return np.where(drawn([self._extent.buffer(FAR_M * grid.step)]), to_road, np.nan)


def bounds_of(pictures: Sequence[Picture]) -> Bounds:
    return Bounds(*shapely.total_bounds([shapely.box(*box) for picture in pictures for box in locate(picture).boxes]))


def is_label(source: Source) -> bool:
    return Path(source.name).stem.endswith("_mask")


def read_examples(
    pictures: Sequence[Picture],
    labels: LabelRasters | Centrelines | None,
    most_km2: float,
    progress: Callable[[float], None],
) -> list[Example]:
    """Up to `most_km2` of the ground, labelled ground first. The same files always give the same sample."""
    pieces = [piece for picture in pictures for piece in _pieces(picture)]
    covered = {piece for piece in pieces if labels and labels.cover(piece)}
    pieces.sort(key=lambda piece: (piece not in covered, hashlib.sha256(piece.place.encode()).digest()))
    examples, area_km2, scene_of = [], 0.0, cache(inspect)
    for done, piece in enumerate(pieces if covered or not labels else [], 1):
        image, owner = mosaic([scene_of(piece.picture)], piece.grid)
        if (seen := owner == 0).sum() >= SMALLEST_PX**2:
            example = Example.unlabelled(piece.picture.name, (image * 255).round().astype(np.uint8), seen, piece.place)
            examples.append(
                replace(example, distance_m=labels.distance_m(piece)) if labels and piece in covered else example
            )
            area_km2 += seen.sum() / 1e6
        progress(min(max(done / len(pieces), area_km2 / most_km2), 1))
        if area_km2 >= most_km2:
            break
    if labels and pieces and not any(example.known.any() for example in examples):
        raise BadInput(labels.miss)
    if not examples:
        raise BadInput(f"the imagery holds no stretch of ground {SMALLEST_PX} m across to train on")
    return examples


def _pieces(picture: Picture) -> Iterator[Piece]:
    with picture.open() as dataset:
        name = "" if _is_placed(dataset) else picture.location
    for box in locate(picture).boxes:
        step = 1 / float(metres_per_unit((box.top + box.bottom) / 2))
        shape = (round((box.top - box.bottom) / step), round((box.right - box.left) / step))
        rows, columns = (
            [
                slice(*ends)
                for ends in pairwise(np.linspace(0, side, math.ceil(side / PIECE_PX) + 1, dtype=int).tolist())
            ]
            for side in shape
        )
        for grid in (Grid(box.left, box.top, step, shape).part(row, column) for row in rows for column in columns):
            if min(grid.shape) >= SMALLEST_PX:
                yield Piece(picture, grid, f"{name} {grid.left:.0f} {grid.top:.0f} {grid.shape}")


def _is_placed(dataset: DatasetReader) -> bool:
    return not dataset.transform.is_identity


def _key(source: Source) -> str:
    return ROLE.sub("", Path(source.name).stem)


def _transform(grid: Grid) -> Affine:
    return Affine(grid.step, 0, grid.left, 0, -grid.step, grid.top)
