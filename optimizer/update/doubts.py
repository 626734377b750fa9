"""A road that is clearly absent becomes doubtful. A later capture removes it, or clears the doubt."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
from scipy.spatial import KDTree

from .. import bezier
from ..arrays import Bools, sample
from ..doge.skeleton import Skeleton
from ..graph import graph_of
from ..grid import Grid
from ..network.carving import SHORTEST_M, carve
from ..network.edit import Edit
from ..revision import Kind, Origin, Road, Status
from .comparison import Comparison
from .rules import Rules
from .stretches import stretches
from .windows import highest_near

SPACING_M = 2.0
SHARED_M = 10.0  # this near a junction, the evidence is the other road's


class _Readings:
    """The evidence at points along some roads."""

    def __init__(self, roads: Sequence[Road], grid: Grid, view: Comparison, rules: Rules) -> None:
        graph = graph_of(roads)[0].transformed(grid.to_px)
        self.xy, self.road, t = bezier.points_along(graph.curves, SPACING_M)
        ends = np.flatnonzero(t % 1 == 0)
        nodes = graph.ends[self.road[ends], t[ends].astype(int)]
        at_node = np.column_stack([ends, ends[np.unique(nodes, return_index=True)[1]][nodes]])
        onward = np.flatnonzero(t < 1)
        self.points = Skeleton(self.xy, np.vstack([np.column_stack([onward, onward + 1]), at_node]))
        # An imported line may lie beside its road; one from imagery was fitted to it.
        imported = np.array([road.origin == Origin.IMPORT for road in roads], bool)[self.road]
        self.now = np.empty(len(self.xy))
        for points, within_m in ((imported, rules.beside_m), (~imported, 2)):
            self.now[points] = highest_near(view.now, self.xy[points], within_m)
        self.present, self.faded = self.now >= rules.present, self.now < rules.present
        # Cloud that no test caught still flattens the picture.
        self.absent = self.faded & ~view.likeness.flattened(self.xy)
        self.gone = self.absent & (self.now <= rules.gone)

    def of(self, index: int) -> slice:
        return slice(*np.searchsorted(self.road, [index, index + 1]))


def doubt(edit: Edit, judged: Callable[[Road], bool], grid: Grid, view: Comparison, rules: Rules) -> set[int]:
    """Doubt the stretches that have vanished. Returns the nodes of the proposals that were withdrawn."""
    roads = list(edit.roads.values())
    at = _Readings(roads, grid, view, rules)
    gone = at.gone.copy()
    gone[gone] = view.has_context(at.xy[gone]) & (highest_near(view.before, at.xy[gone], 2) > rules.gone)
    # A road that is really gone changes the picture too.
    looks_changed = np.zeros(len(at.xy))
    looks_changed[gone] = rules.alike - view.likeness.alike(at.xy[gone])
    if not stretches(at.points, at.faded, gone, rules.stretch_m, looks_changed > 0).any():
        return set()  # the usual case, which needs no look at older captures
    gone &= sample(view.ever, at.xy, np.nan) >= rules.sure
    # The doubt takes in what was always faint, but nothing that no capture ever showed.
    faded = at.faded & (highest_near(view.ever, at.xy, rules.beside_m) > rules.absent)
    vanished = stretches(at.points, faded, gone, rules.stretch_m, looks_changed)
    doubted, bereft = [], set[int]()
    for index in np.unique(at.road[vanished]).tolist():
        road, points = roads[index], at.of(index)
        if road.status == Status.PROPOSED and not view.date_at(at.xy[points]):
            continue  # it would be withdrawn, and an undated capture removes nothing
        if road.status != Status.DOUBTFUL and not road.locked and judged(road):
            capture = view.capture_at(at.xy[points][vanished[points]])
            support = round(float(at.now[points][vanished[points]].mean()), 2)
            doubted += [
                (part, capture, support) for part in carve(edit, road, vanished[points], SPACING_M, "absent", capture)
            ]
    for road, capture, support in doubted + _stubs(edit, doubted, grid):
        if road.status == Status.PROPOSED:  # nobody has accepted it, and a doubt would put it into exports
            edit.remove(road.id, Kind.REMOVED, "absent", capture)
            bereft |= set(road.nodes)
        else:
            edit.put(
                replace(road, status=Status.DOUBTFUL, confidence=support, doubted_by=capture),
                Kind.DOUBTED,
                "absent",
                capture,
            )
    return bereft


def _stubs(edit: Edit, doubted: list[tuple[Road, int, float]], grid: Grid) -> list[tuple[Road, int, float]]:
    """Short edges that lead only to a doubted road. They lie in the evidence of the road that they leave."""
    meeting, ids, stubs = edit.by_node(), {road.id for road, _, _ in doubted}, {}
    for road, capture, support in doubted:
        for node in road.nodes:
            others = [other for other in meeting[node] if other.id not in ids]
            if len(others) == 1 and others[0].status == road.status and not others[0].locked:
                if bezier.lengths(grid.to_px(others[0].curve)) < SHORTEST_M:
                    stubs[others[0].id] = others[0], capture, support
    return list(stubs.values())


def settle(
    edit: Edit, judged: Callable[[Road], bool], doubt_dates: Mapping[int, date],
    grid: Grid, view: Comparison, rules: Rules,
) -> set[int]:  # fmt: skip
    """Clear or act on earlier doubts. Returns the nodes of the roads that were removed."""
    doubtful = [road for road in edit.roads.values() if road.status == Status.DOUBTFUL]
    if not doubtful:
        return set()
    at = _Readings(doubtful, grid, view, rules)
    others = [road for road in edit.roads.values() if road.status != Status.DOUBTFUL]
    others_xy = bezier.points_along(graph_of(others)[0].transformed(grid.to_px).curves, SPACING_M)[0]
    own, streets = KDTree(others_xy).query(at.xy)[0] > SHARED_M, at.points.components()
    still_gone = stretches(at.points, at.faded, at.gone, rules.stretch_m)
    bereft: set[int] = set()
    for index, road in enumerate(doubtful):
        whole = at.road == index
        street = _speaking(streets == streets[whole][0], own)
        points = whole & own if (whole & own).sum() * SPACING_M >= SHORTEST_M else street
        if road.locked or not judged(road) or not points.any():
            continue
        capture, day = view.capture_at(at.xy[points]), view.date_at(at.xy[points])
        if capture == road.doubted_by:
            continue
        # A stretch too short to raise a doubt, such as one under trees, comes back with its street.
        may_follow = not still_gone[points].any() and not np.isnan(at.now[points]).any()
        if max(at.present[points].mean(), at.present[street].mean() * may_follow) >= rules.settling_share:
            support = round(float(np.nanmean(at.now[points])), 2) if road.origin == Origin.IMAGERY else 1.0
            edit.put(
                replace(road, status=Status.PRESENT, confidence=support, doubted_by=None),
                Kind.CONFIRMED,
                "seen",
                capture,
            )
        elif road.origin == Origin.IMAGERY and day and road.doubted_by:
            is_later = (day - doubt_dates[road.doubted_by]).days >= rules.removal_days
            if is_later and at.absent[points].mean() >= rules.settling_share:
                edit.remove(road.id, Kind.REMOVED, "absent", capture)
                bereft |= set(road.nodes)
    return bereft


def _speaking(street: Bools, own: Bools) -> Bools:
    """The points that speak for a street: its own or, if it runs alongside another road, all. A mere stub has none."""
    return street if not (street & own).any() and street.sum() * SPACING_M > 2 * SHARED_M else street & own
