"""Lessons where labels are weak or absent, drawn from a network's own answers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..arrays import sample
from ..segmentation.sam import SamNetwork
from .examples import HALF_BAND_M, OWN_GROUND_M, Example, by_place, distance_from_labels
from .judging import VIEWS, answer

ROAD, ABSENT = 0.3, 0.05  # as in the update rules; what lies between is left open
LARGEST_SHIFT_M = 8  # between an old map and new imagery
SHIFT_GAIN = 1.02  # a shift must fit this much better than none


def guided(examples: Iterable[Example], teacher: SamNetwork, views: int) -> Iterator[Example]:
    """Each example with the teacher's mean answer over views, and over the dates of its place, as its guide."""
    for dates in by_place(examples):
        answers = np.stack([answer(teacher, example, VIEWS[:views]) for example in dates])
        mean = np.nansum(answers, 0) / np.isfinite(answers).sum(0, dtype=np.float32).clip(1)
        yield from (replace(example, guide=mean.astype(np.float16)) for example in dates)


def self_labelled(example: Example) -> Example:
    """Take the guide's clear answers for labels. A network that then learns them whole grows surer of faint roads."""
    assert example.guide is not None
    road = example.seen & (example.guide > ROAD)
    known = (example.guide < ABSENT) | ndimage.maximum_filter(road, 7)
    return replace(example, distance_m=distance_from_labels(road, known), guide=None)


def reconciled(example: Example) -> Example:
    """Move a map's centrelines onto the roads that the guide shows, and leave open the roads that the map lacks."""
    assert example.guide is not None
    lines_px = np.argwhere(example.seen & (example.distance_m < 1))[:, ::-1] + 0.5
    reach = range(-LARGEST_SHIFT_M, LARGEST_SHIFT_M + 1)
    smooth = ndimage.gaussian_filter(example.guide.astype(np.float32), 1.5)  # so that a road's middle is its peak
    fits = {(dy, dx): sample(smooth, lines_px + np.array([dx, dy]), 0).sum() for dy in reach for dx in reach}
    fits[0, 0] = fits[0, 0] * SHIFT_GAIN + 1
    distance_m = ndimage.shift(example.distance_m, max(fits, key=fits.__getitem__), order=0, cval=np.nan)
    unmapped = ndimage.maximum_filter((example.guide > ROAD) & (distance_m > OWN_GROUND_M) & np.isfinite(distance_m), 7)
    return replace(example, distance_m=np.where(unmapped & (distance_m > HALF_BAND_M), np.nan, distance_m))
