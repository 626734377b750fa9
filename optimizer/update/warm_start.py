"""Update one cell: start from the stored roads, free what the evidence changed, and optimize."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import bezier, visibility
from ..arrays import Bools, Floats, sample, stamp
from ..doge.draft import NEW, Draft
from ..doge.loop import optimize
from ..doge.seed import seed
from ..evidence import Evidence
from ..graph import graph_of
from ..grid import Bounds, Grid
from ..network.edit import Edit
from ..revision import Origin, Revision, Road
from . import alignment, doubts
from .additions import find_additions, guide
from .comparison import Comparison
from .lineage import apply_draft
from .reshaping import moved_edges
from .rules import Rules
from .surroundings import Surroundings


@dataclass(frozen=True)
class Outcome:
    revision: Revision
    evidence: list[Evidence]  # aligned to the map, and cut to the cell
    sightings: list[tuple[int, int, float]]  # a stored road, a capture, and the mean probability along the road


def update(
    around: Surroundings, shown: Sequence[Evidence], grid: Grid, cell: Bounds, rules: Rules, device: str = "cpu"
) -> Outcome:
    """`around` covers `grid`, which reaches beyond `cell`. `shown` is one mosaic of new captures."""
    stored, edit = around.roads, Edit(around.roads)
    draft = Draft(graph_of(stored)[0].transformed(grid.to_px))
    imported = np.array([road.origin == Origin.IMPORT for road in stored], bool)
    draft.sealed[:] = [road.locked for road in stored]
    shown, earlier, aligned = _align(shown, around.earlier, draft.curves, imported, grid, rules)
    view = Comparison(shown, earlier, grid, rules)
    box = grid.to_px(np.array([[cell.left, cell.top], [cell.right, cell.bottom]]))
    sightings = _sightings(draft, stored, box, view)

    in_import, barred = _zones(around, grid)
    # An import's owner has mapped this ground already, so only sure roads are worth their time.
    cold = view.first_sight & ~in_import
    touches, overhangs = _reach(draft.curves, box, rules)
    moved = moved_edges(draft.curves, view, rules) & touches & ~overhangs & ~imported & ~draft.sealed
    additions = find_additions(draft, imported, cold, barred, view, rules)
    if moved.any() or len(additions.links):
        target = guide(additions, bezier.points_along(draft.curves[moved], 1.0)[0], cold, view, rules)
        draft.frozen[moved] = False
        draft.width_m[moved] += rules.explained_m  # a road feels only the pixels under its outline
        seed(draft, additions, rules.doge)
        optimize(draft, target, cold & ~barred, rules.doge, device)
        _stop_at_unseen_ground(draft, view)
        _leave_margin_to_neighbours(draft, box, rules)
        apply_draft(edit, draft, stored, grid, view, in_import & (not rules.auto_accept), rules)

    def judged(road: Road) -> bool:
        """Whether this cell has the say on a road's absence: it sees the road whole, and in its place."""
        curve = grid.to_px(road.curve)
        touches, overhangs = _reach(curve[None], box, rules)
        is_stored = road.id > 0 or bool(road.parents)
        return (
            is_stored
            and touches[0]
            and not overhangs[0]
            and aligned[view.piece_at(bezier.evaluate(curve, np.linspace(0, 1, 9)))]
        )

    if any(aligned) and view.seen.any():
        bereft = doubts.settle(edit, judged, around.doubt_dates, grid, view, rules)
        bereft |= doubts.doubt(edit, judged, grid, view, rules)
        edit.merge_at(bereft, shown[0].capture.id)
    # What a capture may not act on, it must not settle either, or the next capture would see no news in it.
    was_road = view.before > rules.doge.road_probability
    locked = stamp(grid.shape, bezier.points_along(draft.base.curves[draft.sealed], 2.0)[0], rules.beside_m)
    unsaid = {True: view.dimmed | (was_road & locked), False: view.dimmed | was_road}
    evidence = [_except(piece, unsaid[ok], grid, rules).within(cell) for piece, ok in zip(shown, aligned, strict=True)]
    return Outcome(edit.revision(), evidence, sightings)


def _align(
    shown: Sequence[Evidence], earlier: Sequence[Evidence], curves: Floats, imported: Bools, grid: Grid, rules: Rules
) -> tuple[list[Evidence], Sequence[Evidence], list[bool]]:
    """An import is the anchor. Evidence that was stored before it came was aligned to something else."""
    is_anchored = bezier.lengths(curves[imported]).sum() >= rules.min_aligned_m
    points = grid.to_map(bezier.points_along(curves[imported | (not is_anchored)], alignment.SPACING_M)[0])
    if is_anchored:
        by_date = itertools.groupby(
            sorted(earlier, key=lambda piece: piece.capture.id), lambda piece: piece.capture.captured
        )
        earlier = [piece for _, pieces in by_date for piece in alignment.align(list(pieces), points, rules)[0]]
    moved, aligned = alignment.align(shown, points, rules)
    return moved, earlier, aligned


def _zones(around: Surroundings, grid: Grid) -> tuple[Bools, Bools]:
    """The pixels within an import's extent, and those along a barrier."""
    in_import, barred = np.zeros((2, *grid.shape), bool)
    for extent in around.import_extents:
        in_import[grid.slices(extent)] = True
    for reach_m in {reach_m for _, reach_m in around.barriers}:
        lines = [grid.to_px(line) for line, own_m in around.barriers if own_m == reach_m]
        segments = np.vstack([bezier.straight(line[:-1], line[1:]) for line in lines])
        barred |= stamp(grid.shape, bezier.points_along(segments, reach_m / 2)[0], round(reach_m))
    return in_import, barred


def _except(piece: Evidence, unsaid: Bools, grid: Grid, rules: Rules) -> Evidence:
    piece = piece.part(*piece.grid.slices(grid.bounds))
    hidden = unsaid[grid.slices(piece.grid.bounds)]
    return replace(piece, probability=visibility.without(piece.probability, hidden, rules.doge.road_probability))


def _outside_m(xy: Floats, box: Floats) -> Floats:
    return np.maximum(box[0] - xy, xy - box[1]).max(-1)


def _reach(curves: Floats, box: Floats, rules: Rules) -> tuple[Bools, Bools]:
    """Whether each curve touches the cell, and whether it runs too far beyond it."""
    outside_m = _outside_m(bezier.evaluate(curves, np.linspace(0, 1, 65)), box)
    return outside_m.min(1) <= 2, outside_m.max(1) > rules.overhang_m


def _stop_at_unseen_ground(draft: Draft, view: Comparison) -> None:
    """Nothing pulls on a dead end that has left the imagery, so momentum carries it on."""
    t = np.linspace(0, 1, 129)
    for side in (0, 1):
        is_tip = draft.degree()[draft.ends[:, side]] == 1
        for edge in np.flatnonzero(draft.alive & (draft.source == NEW) & is_tip).tolist():
            seen = t[~np.isnan(sample(view.latest, bezier.evaluate(draft.curve(edge), t), np.nan))]
            if len(seen) and 0 < seen[-side] < 1:
                tip = draft.ends[edge, side]
                draft.split(edge, seen[-side])
                draft.alive[draft.ends[:, side] == tip] = False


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
