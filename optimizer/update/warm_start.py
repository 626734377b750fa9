"""Update one cell: start from the stored roads, free what the evidence changed, and optimize."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import bezier
from ..arrays import Bools, Floats, sample
from ..doge.draft import NEW, Draft
from ..doge.loop import optimize
from ..doge.seed import seed
from ..evidence import Evidence
from ..graph import graph_of
from ..grid import Bounds, Grid
from ..revision import Revision, Road
from . import alignment
from .additions import find_additions, guide
from .comparison import Comparison
from .lineage import revision_of
from .reshaping import moved_edges
from .rules import Rules


@dataclass(frozen=True)
class Outcome:
    revision: Revision
    evidence: list[Evidence]  # aligned to the map, and cut to the cell
    sightings: list[tuple[int, int, float]]  # a stored road, a capture, and the mean probability along the road


def update(
    stored: Sequence[Road],
    shown: Sequence[Evidence],
    earlier: Sequence[Evidence],
    grid: Grid,
    cell: Bounds,
    rules: Rules,
    device: str = "cpu",
) -> Outcome:
    """`stored` and `earlier` cover `grid`, which reaches beyond `cell`. `shown` is one mosaic of new captures."""
    draft = Draft(graph_of(stored)[0].transformed(grid.to_px))
    shown = alignment.align(shown, grid.to_map(bezier.points_along(draft.curves, alignment.SPACING_M)[0]), rules)
    view = Comparison(shown, earlier, grid, rules)
    box = grid.to_px(np.array([[cell.left, cell.top], [cell.right, cell.bottom]]))

    touches, overhangs = _reach(draft.curves, box, rules)
    moved = moved_edges(draft.curves, view, rules) & touches & ~overhangs
    additions = find_additions(draft, view, rules)
    sightings = _sightings(draft, stored, box, view)
    if moved.any() or len(additions.links):
        target = guide(additions, bezier.points_along(draft.curves[moved], 1.0)[0], view, rules)
        draft.frozen[moved] = False
        draft.width_m[moved] += rules.explained_m  # a road feels only the pixels under its outline
        seed(draft, additions, rules.doge)
        optimize(draft, target, view.first_sight, rules.doge, device)
        _leave_margin_to_neighbours(draft, box, rules)
    return Outcome(revision_of(draft, stored, grid, view, rules), [piece.within(cell) for piece in shown], sightings)


def _outside_m(xy: Floats, box: Floats) -> Floats:
    return np.maximum(box[0] - xy, xy - box[1]).max(-1)


def _reach(curves: Floats, box: Floats, rules: Rules) -> tuple[Bools, Bools]:
    """Whether each curve touches the cell, and whether it runs too far beyond it."""
    outside_m = _outside_m(bezier.evaluate(curves, np.linspace(0, 1, 65)), box)
    return outside_m.min(1) <= 2, outside_m.max(1) > rules.overhang_m


def _leave_margin_to_neighbours(draft: Draft, box: Floats, rules: Rules) -> None:
    """Keep the new edges that touch the cell. A neighbour finds them stored, and carries on from their ends."""
    while True:
        new = np.flatnonzero(draft.alive & (draft.source == NEW))
        touches, overhangs = _reach(draft.curves[new], box, rules)
        if not (touches & overhangs).any():
            break
        for edge in new[touches & overhangs]:
            draft.split(edge, 0.5)
    rest = new[~touches]
    draft.alive[rest] = False
    # A short link between two kept edges would look explained to the neighbour, and be lost.
    is_link = (draft.degree()[draft.ends[rest]] > 0).all(1) & ~overhangs[~touches]
    draft.alive[rest[is_link & (bezier.lengths(draft.curves[rest]) < 3 * rules.explained_m)]] = True
    draft.heal()


def _sightings(draft: Draft, stored: Sequence[Road], box: Floats, view: Comparison) -> list[tuple[int, int, float]]:
    """A road is reported by the cell that holds its midpoint, if most of it could be seen."""
    points = bezier.evaluate(draft.curves, np.linspace(0, 1, 33))
    values = sample(view.now, points, np.nan)
    return [
        (stored[edge].id, view.capture_at(points[edge]), float(np.nanmean(values[edge])))
        for edge in np.flatnonzero((_outside_m(points[:, 16], box) < 0) & (np.isnan(values).mean(1) < 0.5)).tolist()
    ]
