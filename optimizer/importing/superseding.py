"""An imported road replaces the road from imagery that it matches, and takes over that road's junctions."""

from dataclasses import replace

import numpy as np
import scipy  # loads `spatial` at first use, which most commands are spared
import shapely

from .. import bezier
from ..arrays import Floats, Ints, norm
from ..grid import metres_per_unit
from ..network import cutting
from ..network.carving import carve
from ..network.edit import Edit
from ..network.overlap import line_of, tree_of
from ..revision import Kind, Origin, Road

SPACING_M = 2.0
SAME_M = 5.0  # this near, it is the same road whatever its direction
REACH_M = 15.0  # as far as imagery may be misplaced
PARALLEL = np.cos(np.radians(30))
SNAP_M = 4.0

Junction = tuple[int, Floats]  # a node, and where it lies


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
    away, nearest = scipy.spatial.KDTree(their_xy).query(xy)
    # Of two carriageways beside one imported line, only the nearer is that line.
    is_nearest = away < scipy.spatial.KDTree(xy).query(their_xy[nearest])[0] + SPACING_M / metres_per_unit(xy[:, 1])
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
    """Move the ends of roads from imagery that lost their junction onto the imported road there.

    A road that then lies on an imported one goes too, and those beyond it are rejoined in their turn.
    """
    extracted = [road for road in edit.roads.values() if road.origin == Origin.IMAGERY]
    if not (bereft and extracted):
        return
    imported = _Imported(edit)
    held = {node for road in extracted if road.locked for node in road.nodes}
    meeting = edit.by_node()
    while loose := sorted(bereft - held - imported.nodes):
        moved = set[int]()
        for node in loose:
            roads = {road.id: edit.roads[road.id] for road in meeting.pop(node, ()) if road.id in edit.roads}
            places = (road.curve[3 * road.nodes.index(node)] for road in roads.values())
            if roads and (junction := imported.junction(next(places))):
                for road in roads.values():
                    _move_end(edit, road, node, junction)
                moved |= roads.keys()
        bereft = set()
        for road in [edit.roads[id] for id in sorted(moved) if id in edit.roads]:
            if imported.covers(road):
                edit.remove(road.id, Kind.REMOVED, "superseded")
                bereft |= set(road.nodes)


def _move_end(edit: Edit, road: Road, node: int, junction: Junction) -> None:
    (from_node, start), (to_node, end) = (
        junction if at == node else (at, road.curve[3 * side]) for side, at in enumerate(road.nodes)
    )
    if from_node == to_node:
        edit.remove(road.id, Kind.REMOVED, "superseded")
    else:
        moved = replace(road, from_node=from_node, to_node=to_node, curve=cutting.with_ends(road.curve, start, end))
        edit.put(moved, Kind.RESHAPED, "joined")


class _Imported:
    """An edit's imported roads, by place."""

    def __init__(self, edit: Edit) -> None:
        roads = [road for road in edit.roads.values() if road.origin == Origin.IMPORT]
        self._edit, self._tree = edit, tree_of([line_of(road) for road in roads])
        self._parts = [[road] for road in roads]  # of each of the tree's lines, as junctions cut it
        self.nodes = {node for road in roads for node in road.nodes}

    def covers(self, road: Road) -> bool:
        xy = _points([road])[0]
        near = self._tree.query(shapely.points(xy), "dwithin", SAME_M / metres_per_unit(xy[0, 1]))[0]
        return len(set(near)) == len(xy)

    def junction(self, xy: Floats) -> Junction | None:
        """The node to join near `xy`. A road may be split to make it."""
        scale, t = float(metres_per_unit(xy[1])), np.linspace(0, 1, 257)
        rows = sorted(self._tree.query(shapely.Point(xy), "dwithin", REACH_M / scale))
        if not (near := [(row, part) for row in rows for part in self._parts[row]]):
            return None
        away = norm(bezier.evaluate(np.array([part.curve for _, part in near]), t) - xy)
        nearest, step = np.unravel_index(away.argmin(), away.shape)
        row, road = near[nearest]
        cut = cutting.cut_at(road, t[step])
        to_ends_m = norm(road.curve[::3] - cut.xy) * scale
        if to_ends_m.min() < (REACH_M if road.locked else SNAP_M):
            return road.nodes[to_ends_m.argmin()], road.curve[3 * to_ends_m.argmin()]
        if road.locked:
            return None
        head, tail = self._edit.split(road.id, [cut], "junction")
        self._parts[row].remove(road)
        self._parts[row] += [head, tail]
        self.nodes.add(head.to_node)
        return head.to_node, cut.xy
