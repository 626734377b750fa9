"""Move a capture onto the stored map, so that a misplaced scene moves no roads."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Ints, norm, sample
from ..evidence import Evidence
from .rules import Rules
from .windows import sums_around

SPACING_M = 8.0


def align(pieces: Sequence[Evidence], road_points: Floats, rules: Rules) -> tuple[list[Evidence], list[bool]]:
    """Shift each piece by whole pixels, and say whether it could be aligned. `road_points` are SPACING_M apart.

    A piece with too little road of its own takes the shift of the whole mosaic.
    """
    reach = np.arange(-rules.max_shift_m, rules.max_shift_m + 1)
    shifts = np.stack(np.meshgrid(reach, reach), -1)
    readings = [_read(piece, road_points, rules.max_shift_m) for piece in pieces]
    common = _best_shift(np.sum(readings, 0), shifts, np.zeros(2, int), rules)
    moved, aligned = [], []
    for piece, reading in zip(pieces, readings, strict=True):
        own = _best_shift(reading, shifts, np.zeros(2, int) if common is None else common, rules)
        shift = common if own is None else own
        left, top = piece.grid.to_map(np.zeros(2) if shift is None else -1.0 * shift).tolist()
        moved.append(replace(piece, grid=replace(piece.grid, left=left, top=top)))
        aligned.append(shift is not None)
    return moved, aligned


def _read(piece: Evidence, road_points: Floats, reach: int) -> Floats:
    """(2, S, S): for each shift, the sum and the count of the probabilities at the road points that the piece shows."""
    points = piece.grid.to_px(road_points)
    shown = points[~np.isnan(sample(piece.probability, points, np.nan))].astype(int)
    return np.array(sums_around(np.ascontiguousarray(piece.probability), shown, reach))


def _best_shift(reading: Floats, shifts: Ints, default: Ints, rules: Rules) -> Ints | None:
    sums, counts = reading
    if (length_m := counts[rules.max_shift_m, rules.max_shift_m] * SPACING_M) < rules.min_aligned_m:
        return None
    fit, noise = sums / counts.clip(1), rules.fit_noise / np.sqrt(length_m)
    # Roads are wide, so the peak is flat: smoothing finds its middle. Along a straight road, the least shift wins.
    score = ndimage.gaussian_filter(fit, 1.0, mode="nearest") - (0.002 + noise / 10) * norm(shifts - default)
    best = np.unravel_index(score.argmax(), score.shape)
    if fit[best] < rules.doge.road_probability:
        return None
    gain = score[best] - score[tuple(default[::-1] + rules.max_shift_m)]
    return shifts[best] if gain > noise else default
