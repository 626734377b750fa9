"""From road probabilities to the centrelines that seed the graph."""

import numpy as np

from ..arrays import Bools, Floats, Ints, circle, sample
from . import junctions, raster, support
from .gaps import bridge_gaps
from .settings import DogeSettings
from .skeleton import Skeleton

BORDER_M = 10  # a road that ends this near unseen ground is cut off, and no dead end


def trace(probability: Floats, mapped_xy: Floats, settings: DogeSettings) -> Skeleton:
    """The centrelines of an (H, W) image, NaN where unseen, and of the roads through (P, 2) mapped points.

    With those drawn in, a new street finds them even where this image hides them.
    """
    mask = probability > settings.faint_probability
    raster.carve_valleys(mask, probability, settings.valley_share)
    mapped = raster.stamp(mask.shape, mapped_xy, 2)
    skeleton, exits = _thinned(mask | mapped if len(mapped_xy) else mask, probability, settings)
    skeleton = _without_spurs(skeleton, exits, settings)

    is_cut_off = skeleton.degree == 1
    is_cut_off[is_cut_off] = np.isnan(sample(probability, circle(skeleton.xy[is_cut_off], BORDER_M), np.nan)).any(1)
    skeleton = bridge_gaps(skeleton, probability, ~is_cut_off, settings)
    exits = np.pad(exits, (0, len(skeleton.xy) - len(exits)))
    skeleton = support.prune(skeleton, probability, sample(mapped, skeleton.xy, False), exits, settings)
    return junctions.sharpen(skeleton, exits, probability, settings)


def _thinned(mask: Bools, probability: Floats, settings: DogeSettings) -> tuple[Skeleton, Bools]:
    """The skeleton, and its exits. Those are held while thinning, which would bend a cut-off road into a corner."""
    flat, width = np.pad(mask, 1).ravel(), mask.shape[1] + 2
    raster.fill_holes(flat, width, np.flatnonzero(flat), settings.hole_m2)
    roads = np.flatnonzero(flat)
    exits = _middles(roads[raster.beside_unseen(probability, roads)], width, settings)
    raster.thin(flat, width, np.delete(roads, np.searchsorted(roads, exits)))
    pixels = roads[flat[roads]]
    return Skeleton.of_pixels(pixels, width), np.isin(pixels, exits)


def _middles(rim: Ints, width: int, settings: DogeSettings) -> Ints:
    """The middle pixel of each run of road along the rim, unless the road follows the rim."""
    run = Skeleton.of_pixels(rim, width).components()
    sizes = np.bincount(run)
    middles = rim[np.argsort(run, kind="stable")[np.cumsum(sizes) - (sizes + 1) // 2]]
    return middles[sizes <= settings.max_width_m]


def _without_spurs(skeleton: Skeleton, exits: Bools, settings: DogeSettings) -> Skeleton:
    spurs = [
        tail[1:]
        for tail in skeleton.tails
        if len(tail) <= settings.spur_m and not exits[tail[-1]] and skeleton.length(tail) < settings.spur_m
    ]
    return skeleton.without(spurs)
