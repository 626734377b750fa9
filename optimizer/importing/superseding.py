"""An imported road replaces the road from imagery that it matches, and takes over that road's junctions."""

from dataclasses import replace

import numpy as np
import shapely
from scipy.spatial import KDTree

from .. import bezier
from ..arrays import Floats, Ints, norm
from ..grid import metres_per_unit
from ..network import cutting
from ..network.carving import carve
from ..network.edit import Edit
from ..revision import Kind, Origin, Road

SPACING_M = 2.0
SAME_M = 5.0  # this near, it is the same road whatever its direction
REACH_M = 15.0  # as far as imagery may be misplaced
PARALLEL = np.cos(np.radians(30))
SNAP_M = 4.0


def _points(roads: list[Road]) -> tuple[Floats, Floats, Ints]:
    """Points along the roads, their unit headings, and the road of each."""
    curves = np.array([road.curve for road in roads])
    xy, road, t = bezier.points_along(curves, SPACING_M / metres_per_unit(curves[:, 0, 1]))
    heading = bezier.velocity(curves[road], t[:, None])[:, 0]
    return xy, heading / np.maximum(norm(heading), 1e-9)[:, None], road


def _near(roads: list[Road], xy: Floats) -> list[Road]:
    """Those of the roads that may come within reach of the points."""
    if not roads:
        return []
    reach = REACH_M / metres_per_unit(xy[:, 1])
    tree = shapely.STRtree(shapely.box(*(xy - reach[:, None]).T, *(xy + reach[:, None]).T))
    curves = np.array([road.curve for road in roads])
    return [roads[row] for row in np.unique(tree.query(shapely.box(*curves.min(1).T, *curves.max(1).T))[0])]


def supersede(edit: Edit, imported: list[Road]) -> set[int]:
    """Remove what the roads match. Returns the nodes that lost a road."""
    extracted = [road for road in edit.roads.values() if road.origin == Origin.IMAGERY]
    if not extracted:
        return set()
    xy, heading, owner = _points(extracted)
    if not (imported := _near(imported, xy[::5])):
        return set()
    their_xy, their_heading, _ = _points(imported)
    away, nearest = KDTree(their_xy).query(xy)
    # Of two carriageways beside one imported line, only the nearer is that line.
    is_nearest = away < KDTree(xy).query(their_xy[nearest])[0] + SPACING_M / metres_per_unit(xy[:, 1])
    parallel = abs((heading * their_heading[nearest]).sum(1)) > PARALLEL
    beside = abs(((xy - their_xy[nearest]) * their_heading[nearest]).sum(1)) < SAME_M / metres_per_unit(xy[:, 1])
    away_m = away * metres_per_unit(xy[:, 1])
    matched = (away_m < SAME_M) | ((away_m < REACH_M) & parallel & beside & (is_nearest | (away_m < 1.5 * SAME_M)))
    bereft: set[int] = set()
    for road, flagged in zip(extracted, np.split(matched, np.flatnonzero(np.diff(owner)) + 1), strict=True):
        for part in [] if road.locked else carve(edit, road, flagged, SPACING_M, "superseded"):
            edit.remove(part.id, Kind.REMOVED, "superseded")
            bereft |= set(part.nodes)
    return bereft


def rejoin(edit: Edit, bereft: set[int]) -> None:
    """Move the ends of roads from imagery that lost their junction onto the imported road there."""
    extracted = [road for road in edit.roads.values() if road.origin == Origin.IMAGERY]
    places = {
        node: road.curve[3 * side] for road in extracted for side, node in enumerate(road.nodes) if node in bereft
    }
    if not places:
        return
    imported = _near(
        [road for road in edit.roads.values() if road.origin == Origin.IMPORT], np.array([*places.values()])
    )
    held = {node for road in imported for node in road.nodes}
    held |= {node for road in extracted if road.locked for node in road.nodes}
    meeting = edit.by_node()
    for node in sorted(places.keys() - held):
        if not imported or not (junction := _junction(edit, imported, places[node])):
            continue
        for road in (edit.roads[old.id] for old in meeting[node] if old.id in edit.roads):
            (from_node, start), (to_node, end) = (
                junction if at == node else (at, road.curve[3 * side]) for side, at in enumerate(road.nodes)
            )
            if from_node == to_node:
                edit.remove(road.id, Kind.REMOVED, "superseded")
            else:
                moved = replace(
                    road, from_node=from_node, to_node=to_node, curve=cutting.with_ends(road.curve, start, end)
                )
                edit.put(moved, Kind.RESHAPED, "joined")


def _junction(edit: Edit, imported: list[Road], xy: Floats) -> tuple[int, Floats] | None:
    """The node to join near `xy`. If a road is split to make it, `imported` gets the parts."""
    scale, t = float(metres_per_unit(xy[1])), np.linspace(0, 1, 257)
    curves = np.array([road.curve for road in imported])
    rows = np.flatnonzero(((curves.min(1) - REACH_M / scale < xy) & (xy < curves.max(1) + REACH_M / scale)).all(1))
    away_m = norm(bezier.evaluate(curves[rows], t) - xy) * scale
    if away_m.min(initial=np.inf) > REACH_M:
        return None
    row, step = np.unravel_index(away_m.argmin(), away_m.shape)
    road = imported[rows[row]]
    cut = cutting.cut_at(road, t[step])
    to_ends_m = norm(road.curve[::3] - cut.xy) * scale
    if to_ends_m.min() < (REACH_M if road.locked else SNAP_M):
        return road.nodes[to_ends_m.argmin()], road.curve[3 * to_ends_m.argmin()]
    if road.locked:
        return None
    imported[rows[row] : rows[row] + 1] = parts = edit.split(road.id, [cut], "junction")
    return parts[0].to_node, cut.xy
