"""The colours across roads, stretch by stretch."""

import numpy as np
from numba import njit
from numba.extending import register_jitable

from . import bezier
from .arrays import Floats, norm

REACH_PX = 21  # to each side: half the widest road, the centreline's error, and some ground beyond
CUTS_PX = (-2.0, 0.0, 2.0)  # along a stretch; the median of three is seldom a car or a branch
STRETCH_PX = 6.0
MOST_STRETCHES = 10  # more add time and no certainty
JUNCTION_PX = 4.0  # left out at each end, where the paving flares
LIGHT, GREEN, YELLOW = range(3)  # the mean of the bands, green less the other two, and the other two less blue


def cross_profiles(rgb: Floats, curves: Floats) -> Floats:
    """(E, MOST_STRETCHES, 3, P) colours a pixel apart, left to right. NaN where unseen, or past an edge's last."""
    lengths = bezier.lengths(curves)
    usable = lengths - 2 * JUNCTION_PX
    counts = np.round(usable / STRETCH_PX).clip(0, MOST_STRETCHES)
    edge, stretch = np.nonzero(np.arange(MOST_STRETCHES) < counts[:, None])
    middles = JUNCTION_PX + (stretch + 0.5) * usable[edge] / counts[edge]
    t = (middles[:, None] + CUTS_PX) / lengths[edge, None]  # near enough to the share of the length
    xy_px, heading = bezier.evaluate(curves[edge], t), bezier.velocity(curves[edge], t)
    across = heading[..., ::-1] * (-1, 1) / norm(heading).clip(1e-9)[..., None]
    profiles = np.full((len(curves), MOST_STRETCHES, 3, 2 * REACH_PX + 1), np.nan, "float32")
    profiles[edge, stretch] = _sample(np.asarray(rgb, "float32"), xy_px, across)
    return profiles


@njit(cache=True, nogil=True)
def _sample(rgb: Floats, xy_px: Floats, across: Floats) -> Floats:
    """The median of the three cuts of each stretch, given as (S, 3, 2) middles and directions."""
    _, height, width = rgb.shape
    profiles = np.empty((len(xy_px), 3, 2 * REACH_PX + 1), np.float32)
    cuts = np.empty((3, *profiles.shape[1:]), np.float32)
    for stretch in range(len(xy_px)):
        for cut in range(3):
            for at in range(2 * REACH_PX + 1):
                x = xy_px[stretch, cut, 0] + (at - REACH_PX) * across[stretch, cut, 0] - 0.5
                y = xy_px[stretch, cut, 1] + (at - REACH_PX) * across[stretch, cut, 1] - 0.5
                red = green = blue = np.float32(0)
                if 0 <= x < width - 1 and 0 <= y < height - 1:
                    red, green, blue = _bilinear(rgb, 0, x, y), _bilinear(rgb, 1, x, y), _bilinear(rgb, 2, x, y)
                if not red + green + blue > 0:
                    red = np.float32(np.nan)
                cuts[cut, LIGHT, at] = (red + green + blue) * (1 / 3)
                cuts[cut, GREEN, at] = green - (red + blue) * 0.5
                cuts[cut, YELLOW, at] = (red + green) * 0.5 - blue
        for channel in range(3):
            for at in range(2 * REACH_PX + 1):
                a, b, c = cuts[0, channel, at], cuts[1, channel, at], cuts[2, channel, at]
                profiles[stretch, channel, at] = a + b + c - max(a, b, c) - min(a, b, c)  # NaN if any is
    return profiles


@register_jitable(inline="always")
def _bilinear(rgb: Floats, band: int, x: float, y: float) -> np.float32:
    left, right, top, bottom = np.uint32(x), np.uint32(x + 1), np.uint32(y), np.uint32(y + 1)  # unsigned is quicker
    across, down = np.float32(x - left), np.float32(y - top)
    upper = rgb[band, top, left] + across * (rgb[band, top, right] - rgb[band, top, left])
    lower = rgb[band, bottom, left] + across * (rgb[band, bottom, right] - rgb[band, bottom, left])
    return upper + down * (lower - upper)
