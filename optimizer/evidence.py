"""What a capture showed: road, no road, or cannot see."""

import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .arrays import Bools, Floats, Ints
from .grid import Bounds, Grid

COARSE_M = 2.0  # coarser imagery loses streets
LEVELS, CANNOT_SEE = 50, 255  # the stored bytes: steps of 0.02 are finer than any threshold, and compress well


@dataclass(frozen=True)
class Capture:
    id: int  # rises with arrival
    captured: date | None = None
    resolution_m: float = 1.0
    replaced: bool = False  # sent again since, with another date

    def outranks(self, other: "Capture") -> bool:
        """Whether this capture's view of the ground stands, where both could see."""
        if self.replaced != other.replaced:
            return other.replaced
        if max(self.resolution_m, other.resolution_m) > COARSE_M >= min(self.resolution_m, other.resolution_m):
            return self.resolution_m < other.resolution_m
        if self.captured and other.captured and self.captured != other.captured:
            return self.captured > other.captured
        return self.id > other.id


@dataclass(frozen=True)
class Evidence:
    capture: Capture
    grid: Grid
    probability: Floats  # (H, W); NaN is "cannot see"
    picture: Floats | None = None  # (H, W) grey, to compare later captures with; a mask has none
    rgb: Floats | None = None  # (3, H, W), to measure widths on; it is not stored

    def part(self, rows: slice, columns: slice) -> "Evidence":
        picture, rgb = (None if image is None else image[..., rows, columns] for image in (self.picture, self.rgb))
        return Evidence(self.capture, self.grid.part(rows, columns), self.probability[rows, columns], picture, rgb)

    def within(self, bounds: Bounds) -> "Evidence":
        """The part inside `bounds`, without unseen borders."""
        inside = self.part(*self.grid.slices(bounds))
        seen = ~np.isnan(inside.probability)
        used = np.flatnonzero(seen.any(1)).tolist(), np.flatnonzero(seen.any(0)).tolist()
        return inside.part(*(slice(axis[0], axis[-1] + 1) if axis else slice(0, 0) for axis in used))

    def except_on(self, grid: Grid, pixels: Bools) -> "Evidence":
        """As if it could not see these pixels of another grid."""
        place, probability = self.grid.slices(grid.bounds), self.probability.copy()
        if probability[place].size:
            probability[place][_resampled(pixels, grid, self.grid.part(*place))] = np.nan
        return replace(self, probability=probability)

    def to_bytes(self) -> tuple[bytes, bytes | None]:
        """The probabilities, and the picture at half size."""
        levels = np.fmin(self.probability * LEVELS + 0.5, CANNOT_SEE).astype("u1")
        packer = zlib.compressobj(strategy=zlib.Z_RLE)  # most of an image is runs of "no road"
        data = packer.compress(levels.tobytes()) + packer.flush()
        if self.picture is None or not levels.size:
            return data, None
        grey, jpeg = np.where(np.isnan(self.picture), 128, self.picture * 255 + 0.5), io.BytesIO()
        Image.fromarray(grey.astype("u1")).reduce(2).save(jpeg, "JPEG", quality=80)
        return data, jpeg.getvalue()

    @classmethod
    def from_bytes(cls, capture: Capture, grid: Grid, data: bytes, jpeg: bytes | None, wanted: Bounds) -> "Evidence":
        values = np.arange(256, dtype="float32") / LEVELS
        values[CANNOT_SEE] = np.nan
        part, picture = grid.slices(wanted.grown(grid.step)), None
        if jpeg:
            half = Image.open(io.BytesIO(jpeg))
            picture = np.asarray(half.resize((2 * half.width, 2 * half.height)))[part] / np.float32(255)
        levels = np.frombuffer(zlib.decompress(data), "u1").reshape(grid.shape)[part]
        return cls(capture, grid.part(*part), values.take(levels), picture)


class Composite(NamedTuple):
    """For each pixel, what the highest-ranking capture that could see it showed. NaN or -1 where none could."""

    probability: Floats
    picture: Floats
    owner: Ints  # the index of its evidence


def composite(evidence: Sequence[Evidence], grid: Grid) -> Composite:
    probability, picture = np.full((2, *grid.shape), np.nan, "float32")
    owner = np.full(grid.shape, -1, np.min_scalar_type(-1 - len(evidence)))
    for index, place, part in _placed(evidence, grid):
        piece = evidence[index]
        values = _resampled(piece.probability, piece.grid, part)
        wins = ~np.isnan(values)
        stays = [other.capture.id < piece.capture.id and other.capture.outranks(piece.capture) for other in evidence]
        if any(stays):
            wins &= ~np.array([*stays, False])[owner[place]]
        where = bool(wins.all()) or wins
        np.copyto(probability[place], values, where=where)
        grey = np.nan if piece.picture is None else _resampled(piece.picture, piece.grid, part)
        np.copyto(picture[place], grey, where=where)
        np.copyto(owner[place], index, where=where)
    return Composite(probability, picture, owner)


def highest(evidence: Sequence[Evidence], grid: Grid) -> Floats:
    """For each pixel, the highest probability that any of the captures gave."""
    image = np.full(grid.shape, np.nan, "float32")
    for index, place, part in _placed(evidence, grid):
        np.fmax(image[place], _resampled(evidence[index].probability, evidence[index].grid, part), out=image[place])
    return image


def _placed(evidence: Sequence[Evidence], grid: Grid) -> Iterator[tuple[int, tuple[slice, slice], Grid]]:
    """The index of each piece that reaches into the grid, in order of arrival, and the part that it covers."""
    for index in sorted(range(len(evidence)), key=lambda index: evidence[index].capture.id):
        place = grid.slices(evidence[index].grid.bounds)
        if 0 not in (part := grid.part(*place)).shape:
            yield index, place, part


def _resampled(image: NDArray[Any], source: Grid, target: Grid) -> NDArray[Any]:
    """The nearest pixels. Rows of cells differ a little in pixel size; within a row, this is a view."""
    first = source.to_px(target.to_map(np.array([0.5, 0.5])))[::-1]
    down, across = (
        (start + np.arange(count) * target.step / source.step).astype(int).clip(0, limit - 1)
        for start, count, limit in zip(first, target.shape, source.shape, strict=True)
    )
    if all((np.diff(axis) == 1).all() for axis in (down, across)):
        return image[down[0] : down[-1] + 1, across[0] : across[-1] + 1]
    return image[down].take(across, 1)
