"""Which roads would double some lines."""

from collections.abc import Sequence

import numpy as np
import shapely

from .. import bezier
from ..arrays import Floats
from ..grid import metres_per_unit
from ..revision import Road

SAME_M = 3.0
PROBES = np.linspace(0.1, 0.9, 5)


def line_of(road: Road) -> Floats:
    return bezier.evaluate(road.curve, np.linspace(0, 1, 17)) if road.line is None else road.line


def tree_of(lines: Sequence[Floats]) -> shapely.STRtree:
    owner = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    return shapely.STRtree(shapely.linestrings(np.vstack(lines), indices=owner) if lines else [])


def running_along(roads: Sequence[Road], lines: Sequence[Floats]) -> list[Road]:
    """The roads that lie on the lines for most of their length. A stub that merely leaves one does not count."""
    if not (roads and lines):
        return []
    curves = np.array([road.curve for road in roads])
    reach = np.minimum(SAME_M / metres_per_unit(curves[:, 0, 1]), bezier.lengths(curves) / 4)
    probes = shapely.points(bezier.evaluate(curves, PROBES).reshape(-1, 2))
    near = np.unique(tree_of(lines).query(probes, "dwithin", reach.repeat(len(PROBES)))[0])
    return [roads[row] for row in np.flatnonzero(np.bincount(near // len(PROBES)) > len(PROBES) / 2).tolist()]
