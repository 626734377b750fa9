"""Turn checked files into a job."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from ...db import captures, evidence, jobs
from ...db.captures import Delivery
from ...db.jobs import CellPlan
from ...optimizer.grid import CELL_ZOOM, HALF_WORLD, Bounds, Cell, metres_per_unit
from ...optimizer.imagery.scene import Footprint
from ..store import Store


def submit(store: Store, deliveries: Sequence[Delivery], captured: date | None, survey: str | None) -> int:
    """Queue the cells that are not in the map yet, so that sending a file again resumes it or does nothing."""
    notes, pending = [], {}
    with store.engine.begin() as connection:
        for delivery in deliveries:
            capture = captures.register(connection, delivery, captured)
            cells = set(cells_of(delivery.scene.footprint)) - evidence.cells_done(connection, capture.id)
            if cells:
                pending[capture] = delivery.scene.footprint, cells
            else:
                notes.append(f"{delivery.scene.source.name}: already ingested, so it changes nothing")
        if any(capture.captured is None for capture in pending):
            notes.append("No capture date was given, so this imagery ranks by when it arrived.")

        wanted = {cell for _, cells in pending.values() for cell in cells}
        in_window, area_km2 = defaultdict(list), defaultdict[Cell, float](float)
        for capture, (footprint, cells) in pending.items():
            for cell in cells:
                area_km2[cell] += sum(_overlap_km2(box, cell.bounds) for box in footprint.boxes)
            for cell in {Cell(x + dx, y + dy) for x, y in cells for dx in (-1, 0, 1) for dy in (-1, 0, 1)} & wanted:
                if any(_overlap_km2(box, cell.window.bounds) for box in footprint.boxes):
                    in_window[cell].append(capture.id)
        plan = {cell: CellPlan(in_window[cell], area_km2[cell]) for cell in sorted(wanted)}
        return jobs.create(connection, survey, notes, plan)


def cells_of(footprint: Footprint) -> Iterator[Cell]:
    side = 2 * HALF_WORLD / 2**CELL_ZOOM
    for box in footprint.boxes:
        box = box.grown(-1e-4)  # an XYZ tile only touches its neighbours
        columns = range(math.floor((box.left + HALF_WORLD) / side), math.ceil((box.right + HALF_WORLD) / side))
        rows = range(math.floor((HALF_WORLD - box.top) / side), math.ceil((HALF_WORLD - box.bottom) / side))
        yield from (Cell(x, y) for x in columns for y in rows)


def _overlap_km2(a: Bounds, b: Bounds) -> float:
    width, height = min(a.right, b.right) - max(a.left, b.left), min(a.top, b.top) - max(a.bottom, b.bottom)
    return max(width, 0) * max(height, 0) * float(metres_per_unit(b.top)) ** 2 / 1e6
