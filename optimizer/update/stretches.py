"""A change is judged over a stretch of road, never by the pixel."""

import numpy as np

from ..arrays import Bools, Floats, norm
from ..doge.skeleton import Skeleton


def stretches(
    points: Skeleton, possible: Bools, sure: Bools, length_m: float, votes: Floats | Bools | int = 1
) -> Bools:
    """The `possible` points that are linked to at least `length_m` of `sure` ones, whose `votes` sum to above 0."""
    linked = points.only(possible)
    part, (start, end) = linked.components(), linked.links.T
    sure_m = np.bincount(part[start], norm(points.xy[start] - points.xy[end]) * sure[start], len(part))
    return possible & ((sure_m >= length_m) & (np.bincount(part, sure * votes, len(part)) > 0))[part]
