"""Cloud and its shadow. The model reads both as no road, which would erase a map."""

import numpy as np
from scipy import ndimage

from .arrays import Bools, Floats

BLOCK = 4  # metres
WHITE, PALE = 0.7, 0.55  # the darkest channel of thick cloud, and of its rim
TINT, WARMTH = 0.12, 0.02  # the most that a cloud's channels differ by, and that its red exceeds its blue
SMOOTH, HAZY = 0.008, 0.04  # texture, as a standard deviation; open ground with a road on it has more
SMALLEST_M2, SMOOTH_SHARE = 3000, 0.25  # smaller white patches are roofs
RIM_M = 24  # a road nearer to a cloud is too often misdrawn, and a later capture would not move it
SHADE, SHADOW_REACH_M = 0.6, 1000  # shadow: this share of the clear ground's brightness, this near a cloud


def obscured(rgb: Floats, seen: Bools) -> Bools:
    """The (H, W) pixels under cloud or its shadow, from (3, H, W) RGB in [0, 1] at 1 m per pixel."""
    height, width = seen.shape
    rgb = rgb[:, : height - height % BLOCK, : width - width % BLOCK]
    # NumPy sums over a short last axis ten times as slowly as it adds slices.
    rows = rgb.reshape(3, height // BLOCK, BLOCK, rgb.shape[2]).sum(2)
    blocks = np.sum([rows[..., start::BLOCK] for start in range(BLOCK)], 0) / BLOCK**2
    darkest, tint, grey = blocks.min(0), np.ptp(blocks, axis=0), blocks.mean(0)
    # Only fine detail counts as texture, since real clouds billow.
    detail = grey - ndimage.gaussian_filter(grey, 1.0)
    texture = np.sqrt(ndimage.uniform_filter(detail**2, 5).clip(0))

    # Sand is as bright and smooth, but warm.
    neutral = (tint < TINT) & (blocks[0] - blocks[2] < WARMTH)
    thick = ndimage.binary_opening((darkest > WHITE) & neutral & (texture < SMOOTH), iterations=2)
    if not thick.any():
        return np.zeros_like(seen)
    # A cloud is smooth nearly to its rim. White ground is smooth only in patches.
    patches, count = ndimage.label(ndimage.binary_dilation(thick, iterations=25, mask=darkest > PALE))
    smooth, whole = (np.bincount(patches[part], minlength=count + 1) for part in (thick, patches > 0))
    cloud = thick & ((smooth * BLOCK**2 >= SMALLEST_M2) & (smooth >= SMOOTH_SHARE * whole))[patches]
    if not cloud.any():
        return np.zeros_like(seen)
    cloud = ndimage.binary_dilation(cloud, iterations=25, mask=(darkest > PALE) & (tint < TINT) & (texture < HAZY))
    away_m = ndimage.distance_transform_edt(~cloud) * BLOCK
    hidden = away_m <= RIM_M

    clear = ~hidden & seen[BLOCK // 2 :: BLOCK, BLOCK // 2 :: BLOCK][: len(grey), : grey.shape[1]]
    if clear.any():
        dark = ndimage.uniform_filter(grey, 5) < SHADE * np.percentile(grey[clear], 70)
        shadow = ndimage.binary_opening(dark & clear & (away_m < SHADOW_REACH_M), iterations=3)
        hidden |= ndimage.binary_dilation(shadow, iterations=3)
    return np.pad(hidden.repeat(BLOCK, 0).repeat(BLOCK, 1), ((0, height % BLOCK), (0, width % BLOCK)), "edge")


def without(probability: Floats, hidden: Bools, road_probability: float) -> Floats:
    """Make what is hidden "cannot see", except a road that shows all the same, and its verges."""
    if not hidden.any():
        return probability
    return np.where(hidden & ~ndimage.maximum_filter(probability > road_probability, 7), np.nan, probability)
