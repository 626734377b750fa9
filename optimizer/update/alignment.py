"""Move a capture onto the stored map, so that a misplaced scene moves no roads."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Ints, norm, sample
from ..evidence import Evidence
from .rules import Rules

SPACING_M = 4.0


def align(shown: Sequence[Evidence], road_points: Floats, rules: Rules) -> list[Evidence]:
    """Shift each piece by whole pixels. `road_points` are in EPSG:3857, SPACING_M apart.

    A piece with too little road of its own takes the shift of the whole mosaic.
    """
    reach = np.arange(-rules.max_shift_m, rules.max_shift_m + 1)
    shifts = np.stack(np.meshgrid(reach, reach), -1)
    readings = []
    for piece in shown:
        points = piece.grid.to_px(road_points)
        points = points[~np.isnan(sample(piece.probability, points, np.nan))]
        readings.append(sample(piece.probability, points[:, None, None] + shifts, np.nan))
    common = _best_shift(np.concatenate(readings), shifts, np.zeros(2, int), rules)
    aligned = []
    for piece, reading in zip(shown, readings, strict=True):
        left, top = piece.grid.to_map(-1.0 * _best_shift(reading, shifts, common, rules)).tolist()
        aligned.append(replace(piece, grid=replace(piece.grid, left=left, top=top)))
    return aligned


def _best_shift(readings: Floats, shifts: Ints, default: Ints, rules: Rules) -> Ints:
    """From (P, S, S) probabilities at each road point under each shift."""
    if len(readings) * SPACING_M < rules.min_aligned_m:
        return default
    fit = np.nansum(readings, 0) / (~np.isnan(readings)).sum(0).clip(1)
    # Roads are wide, so the peak is flat: smoothing finds its middle. Along a straight road, the least shift wins.
    score = ndimage.gaussian_filter(fit, 1.0, mode="nearest") - 0.002 * norm(shifts - default)
    best = np.unravel_index(score.argmax(), score.shape)
    gain = score[best] - score[tuple(default[::-1] + rules.max_shift_m)]
    return shifts[best] if gain > rules.min_shift_gain and fit[best] > rules.doge.road_probability else default
