"""Update one cell: start from the stored roads, free what the evidence changed, and optimize."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .. import bezier, visibility
from ..arrays import Bools, Floats, sample
from ..doge.draft import Draft
from ..doge.growth import grow
from ..doge.margins import leave_margin_to_neighbours, outside_m, reach
from ..doge.raster import stamp
from ..evidence import Evidence
from ..graph import graph_of
from ..grid import Bounds, Grid
from ..network.edit import Edit
from ..revision import Origin, Revision, Road
from . import alignment, doubts
from .additions import find_additions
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
    touches, overhangs = reach(draft.curves, box, rules.doge)
    moved = moved_edges(draft.curves, view, rules) & touches & ~overhangs & ~imported & ~draft.sealed
    additions = find_additions(draft, imported, cold, barred, view, rules)
    if moved.any() or len(additions.links):
        draft.frozen[moved] = False
        draft.width_m[moved] += rules.doge.explained_m  # a road feels only the pixels under its outline
        grow(draft, additions, view.latest, cold & ~barred, rules.doge, device)
        leave_margin_to_neighbours(draft, box, rules.doge)
        apply_draft(edit, draft, stored, grid, view, in_import & (not rules.auto_accept), rules)
    if any(aligned) and view.seen.any():
        judged = partial(_has_the_say, grid, box, view, aligned, rules)
        bereft = doubts.settle(edit, judged, around.doubt_dates, grid, view, rules)
        bereft |= doubts.doubt(edit, judged, grid, view, rules)
        edit.merge_at(bereft, shown[0].capture.id)

    locked_xy = bezier.points_along(draft.base.curves[draft.sealed], 2.0)[0]
    kept = [_as_kept(piece, ok, locked_xy, grid, view, rules) for piece, ok in zip(shown, aligned, strict=True)]
    return Outcome(edit.revision(), [piece.within(cell) for piece in kept], sightings)


def _has_the_say(grid: Grid, box: Floats, view: Comparison, aligned: list[bool], rules: Rules, road: Road) -> bool:
    """Whether this cell judges a stored road's absence: it sees the road whole, and in its place."""
    curve = grid.to_px(road.curve)
    touches, overhangs = reach(curve[None], box, rules.doge)
    if not (road.id > 0 or road.parents) or not touches[0] or overhangs[0]:
        return False
    return aligned[view.piece_at(bezier.evaluate(curve, np.linspace(0, 1, 9)))]


def _as_kept(piece: Evidence, aligned: bool, locked_xy: Floats, grid: Grid, view: Comparison, rules: Rules) -> Evidence:
    """What a capture may not act on, it must not settle either, or the next capture would see no news in it."""
    piece = piece.part(*piece.grid.slices(grid.bounds))
    place = grid.slices(piece.grid.bounds)
    unsaid = view.dimmed[place]
    if len(locked_xy) or not aligned:
        held = stamp(unsaid.shape, locked_xy - (place[1].start, place[0].start), rules.beside_m) | (not aligned)
        unsaid = unsaid | (held & (view.before[place] > rules.doge.road_probability))
    return replace(piece, probability=visibility.without(piece.probability, unsaid, rules.doge.road_probability))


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


def _sightings(draft: Draft, stored: Sequence[Road], box: Floats, view: Comparison) -> list[tuple[int, int, float]]:
    """A road is reported by the cell that holds its midpoint, if most of it could be seen."""
    points = bezier.evaluate(draft.curves, np.linspace(0, 1, 33))
    values = sample(view.now, points, np.nan)
    edges = np.flatnonzero((outside_m(points[:, 16], box) < 0) & (np.isnan(values).mean(1) < 0.5))
    ids, means = [stored[edge].id for edge in edges.tolist()], np.nanmean(values[edges], 1).tolist()
    return list(zip(ids, view.captures_along(points[edges]), means, strict=True))
