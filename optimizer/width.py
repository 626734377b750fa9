"""Measure the paved width of roads from imagery at 1 m per pixel.

The profiles across an edge's open stretches are pooled by their median, which removes cars, trees and driveways. The
sides are where the pooled profile leaves the colour of the surface for good. A wrong width is worse than none, so both
sides must be sharp, and the stretches must show them one by one too.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .arrays import Bools, Floats, Ints
from .profiles import GREEN, LIGHT, REACH_PX, YELLOW, cross_profiles


@dataclass(frozen=True)
class WidthRules:
    """Hues are shares of the brightness, so that exposure does not matter."""

    widths_m: tuple[float, float] = (2.6, 33.0)  # narrower is a lane mark or a path; wider is a car park
    wander_px: int = 2  # how far the centreline may be from the road's middle
    off_centre_m: float = 2.5  # paving whose middle is further from the centreline is not this road alone

    tree_green: float = 0.08  # a greener surface is a tree
    shadow_blue: float = 0.25  # a bluer one is lit by the sky alone
    least_light: float = 0.15  # darker than any sunlit asphalt
    shadow_light: float = 0.65  # shadow leaves less than this share of the brightness,
    shadow_hue: float = 0.06  # and makes the hue no warmer than by this
    sunlit_light: float = 1.7  # where the ground is this many times as bright, the "surface" may be a wall's shadow,
    sunlit_hue: float = 0.2  # if that ground is this near to grey

    hue_weight: float = 3.0  # wear and repairs change a surface's brightness, but hardly its hue
    tolerance: float = 0.22  # of the surface's brightness: colours this near are still the surface
    least_tolerance: float = 0.08  # above the noise of dark asphalt
    mark_px: int = 3  # a bright line no wider than this, with surface beyond it, is a lane mark
    contrast: float = 1.3  # tolerances between the surface and the ground beside it
    rise_px: int = 3  # that ground's colour is read within this
    blur_px: float = 2.3  # a side rises from a quarter of its contrast to three quarters within this
    shoulder_px: int = 6  # a side may be only a shoulder's if, within this,
    shoulder_contrast: float = 2.0  # the contrast grows this many times

    probe_px: float = 1.25  # a stretch is read this far inside and outside a side, clear of its blur
    probe_inside: float = 1.7  # tolerances; one stretch is noisier than the pool
    probe_step: float = 0.6  # tolerances from inside to outside
    least_showing: int = 4  # stretches that show each side,
    majority: float = 0.55  # and their share of the open ones
    narrow_m: float = 4.5  # narrower paving, or a dark side, is often just the gap between trees,
    wary_majority: float = 0.7  # so it needs this share


RULES = WidthRules()
WAYS = np.array([-1, 1])  # to the left and the right


class Paving(NamedTuple):
    sides_px: Floats  # (E, 2) from the centreline
    surface: Floats  # (E, 3) its colour
    is_dark: Bools  # (E, 2) the ground beside it


def measure_widths(rgb: Floats, curves: Floats) -> Floats:
    """(E,) metres, NaN where it cannot be measured.

    `rgb` is (3, H, W) in [0, 1], NaN or all zero where unseen. `curves` are (E, 4, 2), in its pixels.
    """
    return measure_sides(rgb, curves).sum(1)


def measure_sides(rgb: Floats, curves: Floats) -> Floats:
    """(E, 2) distances from each centreline to the left and the right side of its paving, or NaN."""
    profiles = cross_profiles(rgb, curves)
    is_open = _open_stretches(profiles)
    edges = np.flatnonzero(is_open.sum(1) >= RULES.least_showing)
    profiles, is_open = profiles[edges], is_open[edges]
    profiles[~is_open] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        paving = _widest_paving(_median(np.moveaxis(profiles, 1, -1)))
    is_wary = paving.is_dark | (paving.sides_px.sum(1, keepdims=True) < RULES.narrow_m)
    needed = np.where(is_wary, RULES.wary_majority, RULES.majority) * is_open.sum(1, keepdims=True)
    is_shown = (_shows_sides(profiles, paving).sum(1) >= needed.clip(RULES.least_showing)).all(1)
    sides_px = np.full((len(curves), 2), np.nan)
    sides_px[edges[is_shown]] = paving.sides_px[is_shown]
    return sides_px


def _at(values: Floats, places: Ints) -> Floats:
    return np.take_along_axis(values, places.clip(0, values.shape[-1] - 1), -1)


def _median(values: Floats) -> Floats:
    """Along the last axis, of those that are not NaN. NumPy's own is too slow for many short rows."""
    ordered = np.sort(values)
    count = np.count_nonzero(~np.isnan(values), -1, keepdims=True)
    return (_at(ordered, (count - 1) // 2) + _at(ordered, count // 2))[..., 0] / 2


def _is_paving(colours: Floats) -> Bools:
    light = colours[..., LIGHT]
    is_lit = (light > RULES.least_light) & (colours[..., YELLOW] > -RULES.shadow_blue * light)
    return is_lit & (colours[..., GREEN] < RULES.tree_green * light)


def _open_stretches(profiles: Floats) -> Bools:
    """(E, S) those whose middle is not under a tree or in shadow."""
    middle = profiles[..., REACH_PX - RULES.wander_px : REACH_PX + RULES.wander_px + 1]
    paved = _is_paving(middle.swapaxes(-1, -2))
    light = _median(np.where(paved, middle[:, :, LIGHT], np.nan))
    return (paved.sum(2) > 1) & (light >= RULES.shadow_light * _median(light)[:, None])


def _unlikeness(colours: Floats, surface: Floats) -> Floats:
    """(..., P) how far (..., 3, P) colours are from a (..., 3) surface's, in tolerances."""
    light, green, yellow = np.moveaxis((colours - surface[..., None]) ** 2, -2, 0)
    tolerance = np.maximum(RULES.tolerance * surface[..., LIGHT, None], RULES.least_tolerance)
    return np.sqrt(light + RULES.hue_weight**2 * (green + yellow)) / tolerance


def _widest_paving(pooled: Floats) -> Paving:
    """Of (E, 3, P) profiles, from several starts: one may be on a lane mark, or beside a narrow road."""
    shifts = np.arange(-RULES.wander_px, RULES.wander_px + 1)[:, None]
    surfaces = _median(pooled[..., REACH_PX + shifts + np.arange(-1, 2)]).swapaxes(1, 2)  # (E, start, 3)
    places = REACH_PX + shifts[..., None] + np.outer(WAYS, np.arange(REACH_PX - RULES.wander_px + 1))
    outward = np.moveaxis(pooled.take(places, -1), 1, 3)  # (E, start, way, 3, P)
    reach_px, ground = _surface_end(outward, surfaces[:, :, None])
    sides_px = reach_px + WAYS * shifts
    width_m, (least_m, most_m) = sides_px.sum(2), RULES.widths_m
    fits = (least_m <= width_m) & (width_m <= most_m) & (abs(sides_px @ WAYS) <= 2 * RULES.off_centre_m)
    fits &= _is_paving(surfaces) & ~_may_be_shadow_line(surfaces[:, :, None], ground).any(2)
    best = np.arange(len(pooled)), np.where(fits, width_m, 0).argmax(1)
    is_dark = ground[best][..., LIGHT] < RULES.shadow_light * surfaces[best][:, LIGHT, None]
    return Paving(np.where(fits[best][:, None], sides_px[best], np.nan), surfaces[best], is_dark)


def _surface_end(outward: Floats, surface: Floats) -> tuple[Floats, Floats]:
    """How far along (..., 3, P) colours the surface ends, NaN if that is not clear; and the (..., 3) colour beyond."""
    unlike, places = _unlikeness(outward, surface), np.arange(outward.shape[-1], dtype="int8")
    is_same, is_brighter = unlike < 1, outward[..., LIGHT, :] > surface[..., LIGHT, None]
    resumes = np.minimum.accumulate(np.where(is_same, places, np.int8(len(places)))[..., ::-1], -1)[..., ::-1]
    is_past = resumes - places > np.where(is_brighter, RULES.mark_px, 1)  # one dark pixel is a seam
    first = is_past.argmax(-1, keepdims=True)
    beyond = _at(unlike, first + np.arange(RULES.shoulder_px))
    peak = first + beyond[..., : RULES.rise_px].argmax(-1, keepdims=True)
    contrast = _at(unlike, peak)

    def reaches(share: float) -> Floats:
        last = np.where((unlike < share * contrast) & (places < peak), places, -1).max(-1, keepdims=True)
        low, high = _at(unlike, last), _at(unlike, last + 1)
        return np.where(last >= 0, last + (share * contrast - low) / (high - low), np.nan)

    is_clear = (first > 0) & (contrast >= RULES.contrast) & (reaches(0.75) - reaches(0.25) <= RULES.blur_px)
    is_clear &= beyond.max(-1, keepdims=True) < RULES.shoulder_contrast * contrast
    return np.where(is_clear, reaches(0.5), np.nan)[..., 0], _at(outward, peak[..., None])[..., 0]


def _may_be_shadow_line(surface: Floats, ground: Floats) -> Bools:
    """Whether two (..., 3) colours could be one paving, with either of them in shadow."""
    light = ground[..., LIGHT] / surface[..., LIGHT]
    surface_hue, ground_hue = (colour[..., [GREEN, YELLOW]] / colour[..., [LIGHT]] for colour in (surface, ground))
    greener, yellower = np.moveaxis(ground_hue - surface_hue, -1, 0)
    is_shaded = (light < RULES.shadow_light) & ((yellower < 0) | (np.maximum(greener, yellower) < RULES.shadow_hue))
    return is_shaded | ((light > RULES.sunlit_light) & (abs(ground_hue).max(-1) < RULES.sunlit_hue))


def _shows_sides(profiles: Floats, paving: Paving) -> Bools:
    """(E, S, 2) whether each stretch has the surface just inside each side, and something else just outside."""
    offsets_px = WAYS * np.nan_to_num(paving.sides_px)
    places = REACH_PX + np.round(np.hstack([offsets_px - WAYS * RULES.probe_px, offsets_px + WAYS * RULES.probe_px]))
    probed = _unlikeness(_at(profiles, places.astype(int)[:, None, None]), paving.surface[:, None])
    inside, outside = np.split(probed, 2, -1)
    return (inside < RULES.probe_inside) & (outside - inside > RULES.probe_step)
