"""What a capture showed: road, no road, or cannot see."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from .arrays import Floats, Ints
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

    def within(self, bounds: Bounds) -> "Evidence":
        """The part inside `bounds`, without unseen borders."""
        rows, columns = self.grid.slices(bounds)
        seen = ~np.isnan(self.probability[rows, columns])
        rows, columns = (
            slice(whole.start + int(used[0]), whole.start + int(used[-1]) + 1) if len(used) else slice(0, 0)
            for whole, used in ((rows, np.flatnonzero(seen.any(1))), (columns, np.flatnonzero(seen.any(0))))
        )
        return Evidence(self.capture, self.grid.part(rows, columns), self.probability[rows, columns])

    def to_bytes(self) -> bytes:
        return zlib.compress(np.nan_to_num(np.round(self.probability * LEVELS), nan=CANNOT_SEE).astype("u1").tobytes())

    @classmethod
    def from_bytes(cls, capture: Capture, grid: Grid, data: bytes, wanted: Bounds) -> "Evidence":
        values = np.arange(256, dtype="float32") / LEVELS
        values[CANNOT_SEE] = np.nan
        part = grid.slices(wanted.grown(grid.step))
        return cls(
            capture, grid.part(*part), values[np.frombuffer(zlib.decompress(data), "u1").reshape(grid.shape)[part]]
        )


def composite(evidence: Sequence[Evidence], grid: Grid) -> tuple[Floats, Ints]:
    """For each pixel, what the highest-ranking capture that could see it showed, and that evidence's index, or -1."""
    probability, owner = np.full(grid.shape, np.nan, "float32"), np.full(grid.shape, -1, "int32")
    for index in sorted(range(len(evidence)), key=lambda index: evidence[index].capture.id):
        piece = evidence[index]
        rows, columns = grid.slices(piece.grid.bounds)
        part = grid.part(rows, columns)
        if 0 in part.shape:
            continue
        # Rows of cells differ a little in pixel size.
        x, y = piece.grid.to_px(part.to_map(np.array([0.5, 0.5])))
        down, across = (
            (start + np.arange(count) * part.step / piece.grid.step).astype(int).clip(0, limit - 1)
            for start, count, limit in zip((y, x), part.shape, piece.grid.shape, strict=True)
        )
        values = piece.probability[down][:, across]
        yields = np.array([piece.capture.outranks(other.capture) for other in evidence] + [True])
        wins = yields[owner[rows, columns]] & ~np.isnan(values)
        np.copyto(probability[rows, columns], values, where=wins)
        owner[rows, columns][wins] = index
    return probability, owner
