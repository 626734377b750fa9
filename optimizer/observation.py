"""From scenes to evidence."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from . import visibility
from .arrays import Bools, Floats
from .evidence import Capture, Evidence
from .grid import Bounds, Grid
from .imagery.mosaic import mosaic
from .imagery.scene import Scene

CONTEXT_M = 64  # of its neighbours' pixels that a late file is segmented with
REOPENED_M = 24  # of their ground that it speaks for: their own reading there was cut off


def observe(
    sent: Sequence[tuple[Capture, Scene]],
    neighbours: Sequence[Scene],
    grid: Grid,
    segment: Callable[[Floats, Bools], Floats],
) -> tuple[list[Evidence], Bools]:
    """Each capture's share of one mosaic, and the pixels of the same flight's `neighbours` that were read again."""
    image, owner = mosaic([*neighbours, *(scene for _, scene in sent)], grid)
    seen, reopened = owner >= len(neighbours), np.zeros(grid.shape, bool)
    owner = np.where(seen, owner - len(neighbours), np.where(owner < 0, -1, -2))
    if (owner == -2).any():
        reopened = (owner == -2) & ndimage.maximum_filter(seen, 2 * REOPENED_M + 1)
        seen = (owner != -1) & ndimage.maximum_filter(seen, 2 * CONTEXT_M + 1)
        owner = np.where(reopened, ndimage.maximum_filter(owner, 2 * REOPENED_M + 1), owner)
    is_mask = sent[0][1].source.is_mask
    probability = image[0] if is_mask else segment(image, seen & ~visibility.obscured(image, seen))
    whole, pieces = Evidence(sent[0][0], grid, probability, *(() if is_mask else (image.mean(0), image))), []
    for index, (capture, scene) in enumerate(sent):
        place = grid.slices(Bounds.around(scene.footprint.boxes).grown((REOPENED_M + 1) * grid.step))
        own = np.where(owner[place] == index, probability[place], np.nan)
        pieces.append(replace(whole.part(*place), capture=capture, probability=own))
    return pieces, reopened
