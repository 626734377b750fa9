"""Which stored edges the evidence has moved away from."""

import numpy as np

from .. import bezier
from ..arrays import Bools, Floats, norm, sample
from .comparison import Comparison
from .rules import Rules


def moved_edges(curves: Floats, view: Comparison, rules: Rules) -> Bools:
    """Edges with a stretch that was surely road and is not now, beside one that surely is and was not."""
    xy, edge, t = bezier.points_along(curves, 1.0)
    left = (sample(view.before, xy, np.nan) >= rules.sure) & (sample(view.now, xy, np.nan) < rules.left_behind)
    xy, edge, t = xy[left], edge[left], t[left]
    heading = bezier.velocity(curves[edge], t[:, None])[:, 0]
    normal = heading[:, ::-1] * (-1, 1) / norm(heading)[:, None]
    beside = xy[:, None] + np.arange(-rules.doge.explained_m, rules.doge.explained_m + 1)[:, None] * normal[:, None]
    arrived = (sample(view.now, beside, np.nan) >= rules.sure) & (
        sample(view.before, beside, np.nan) < rules.left_behind
    )
    moved = arrived.any(1) & view.has_context(xy)
    xy, edge = xy[moved], edge[moved]
    looks_changed = np.bincount(edge, rules.alike - view.likeness.alike(xy), len(curves)) > 0
    return looks_changed & (np.bincount(edge, minlength=len(curves)) >= rules.stretch_m)
