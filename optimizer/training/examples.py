"""Ground to learn from, and what is known about its roads."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.morphology import skeletonize

from ..arrays import Bools, Floats

HALF_BAND_M = 3.5  # a network marks what lies this near a centreline
FAR_M = 15.0  # greater distances are all alike
OWN_GROUND_M = 7.5  # road that is found this near a line belongs to it
HELD_BACK_ONE_IN = 6
SURFACE_M = 5.0  # labels that reach this far from their middle show whole road surfaces, not a band


@dataclass(frozen=True)
class Example:
    """(H, W) arrays at 1 m per pixel. Labels are distances, so a crop at any scale has a band of the same width."""

    name: str
    rgb: NDArray[np.uint8]  # (3, H, W)
    seen: Bools
    distance_m: Floats  # to the nearest centreline; NaN where the labels do not say, infinite where they deny a road
    guide: Floats | None = None  # a teacher's road probability
    trust: float = 0.0  # the guide's share of the lesson, beside the labels
    weight: float = 1.0  # how often it is drawn, beside other ground of its size
    place: str = ""  # examples that name the same place show the same ground, pixel for pixel, on other dates

    @classmethod
    def unlabelled(cls, name: str, rgb: NDArray[np.uint8], seen: Bools, place: str = "") -> "Example":
        return cls(name, rgb, seen, np.full(seen.shape, np.nan, np.float32), place=place)

    @property
    def known(self) -> Bools:
        return self.seen & ~np.isnan(self.distance_m)

    @property
    def road(self) -> Bools:
        return self.seen & (self.distance_m < HALF_BAND_M)

    def part(self, rows: slice, columns: slice) -> "Example":
        return replace(
            self,
            rgb=self.rgb[:, rows, columns],
            seen=self.seen[rows, columns],
            distance_m=self.distance_m[rows, columns],
            guide=None if self.guide is None else self.guide[rows, columns],
        )


def by_place(examples: Iterable[Example]) -> list[list[Example]]:
    places = defaultdict(list)
    for example in examples:
        places[example.place or example.name].append(example)
    return list(places.values())


def hold_back(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Ground to train on, and other ground to validate on: whole places, or a strip of each where there are few."""
    places = sorted(by_place(examples), key=lambda dates: -int(dates[0].road.sum()))  # so both parts have roads
    if len(places) >= HELD_BACK_ONE_IN:
        held = places[1::HELD_BACK_ONE_IN]
        del places[1::HELD_BACK_ONE_IN]
        return [example for place in places for example in place], [example for place in held for example in place]
    cuts = [example.seen.shape[1] // HELD_BACK_ONE_IN for example in examples]
    return (
        [example.part(slice(None), slice(cut, None)) for example, cut in zip(examples, cuts, strict=True)],
        [example.part(slice(None), slice(cut)) for example, cut in zip(examples, cuts, strict=True)],
    )


def distance_to(centrelines: Bools) -> Floats:
    if not centrelines.any():
        return np.full(centrelines.shape, FAR_M, np.float32)
    return ndimage.distance_transform_edt(~centrelines).clip(max=FAR_M).astype(np.float32)


def distance_from_labels(road: Bools, known: Bools) -> Floats:
    """Distance to the centreline, from labels that show a band along it, the road's whole surface, or a thin line."""
    middle, depth = skeletonize(road), distance_to(~road)
    if middle.any() and HALF_BAND_M - 1 < np.median(depth[middle]) < SURFACE_M:
        # The band's own edges place the centreline more finely than thinning does.
        distance = (HALF_BAND_M + np.where(road, 0.5 - depth, distance_to(road) - 0.5)).clip(0, FAR_M)
        distance[middle] = distance[middle].clip(max=0.5)
    else:
        distance = distance_to(middle)
    return np.where(known, distance, np.nan).astype(np.float32)
