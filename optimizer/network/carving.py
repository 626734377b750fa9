"""Single out the stretches of a road that something applies to."""

import numpy as np

from ..arrays import Bools
from ..revision import Road
from .cutting import cut_at
from .edit import Edit

SHORTEST_M = 20.0  # a shorter stretch goes the way of the road around it


def carve(
    edit: Edit, road: Road, flagged: Bools, spacing_m: float, reason: str, capture: int | None = None
) -> list[Road]:
    """The flagged parts of a road, which is split if need be. `flagged` holds evenly spaced points, ends included."""
    flagged = flagged.copy()
    while len(starts := np.flatnonzero(flagged[1:] != flagged[:-1]) + 1):
        limits = np.r_[0, starts, len(flagged)]
        shortest = np.diff(limits).argmin()
        if (limits[shortest + 1] - limits[shortest]) * spacing_m >= SHORTEST_M:
            parts = edit.split(
                road.id, [cut_at(road, (start - 0.5) / (len(flagged) - 1)) for start in starts], reason, capture
            )
            return [part for part, first in zip(parts, limits[:-1], strict=True) if flagged[first]]
        flagged[limits[shortest] : limits[shortest + 1]] ^= True
    return [road] if flagged[0] else []
