"""Road addition: equations 9 and 10."""

import numpy as np
from scipy.spatial import KDTree

from ... import bezier
from ...arrays import Bools, Floats
from ..diffalign.rasterizer import Canvas
from ..draft import Draft
from ..settings import DogeSettings


class RoadAddition:
    """Starts short edges where the target shows road and the graph has none.

    They lie along the unfit pixels, where the paper draws a random direction: the same input gives the same map.
    """

    def __init__(self, canvas: Canvas, target: Floats, may_add: Bools, settings: DogeSettings) -> None:
        self._canvas, self._settings = canvas, settings
        self._pixels = np.flatnonzero(canvas.mask)
        # Each place is tried once, or pruning and addition would undo each other for ever.
        self._untried = (target > 0.5) & may_add.ravel()[self._pixels]

    def __call__(self, draft: Draft) -> int:
        canvas, settings, edges = self._canvas, self._settings, draft.edges
        widths = draft.width_m[edges] + 2 * settings.verge_m
        rendered = canvas.render(canvas.tensor(draft.curves[edges]), canvas.tensor(widths)).numpy(force=True)
        unfit = np.flatnonzero(self._untried & (rendered < 0.5))
        xy = np.column_stack(np.divmod(self._pixels[unfit], canvas.mask.shape[1])[::-1]) + 0.5
        tree, radius = KDTree(xy), settings.addition_m / 2
        support = tree.query_ball_point(xy, radius, return_length=True)
        candidates, added = np.flatnonzero(support >= settings.addition_m2), 0
        for candidate in candidates[np.argsort(-support[candidates], kind="stable")]:
            if not self._untried[unfit[candidate]]:
                continue
            around = tree.query_ball_point(xy[candidate], radius)
            centre, direction = xy[around].mean(0), np.linalg.eigh(np.cov(xy[around].T))[1][:, 1]
            curve = bezier.straight(centre - radius * direction, centre + radius * direction)
            draft.add_edges(draft.add_nodes(curve[::3])[None], curve[None, 1:3], settings.seed_width_m)
            self._untried[unfit[tree.query_ball_point(centre, 2 * radius)]] = False
            added += 1
        return added
