"""Turn checked files into a job."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from ...db import captures, evidence, jobs
from ...db.captures import Delivery
from ...optimizer.grid import CELL_ZOOM, HALF_WORLD, Bounds, Cell, metres_per_unit
from ...optimizer.imagery.scene import Footprint
from ..store import Store


def submit(store: Store, deliveries: Sequence[Delivery], captured: date | None, survey: str | None) -> int:
    """Queue the cells that are not in the map yet, so that sending a file again resumes it or does nothing.

    XYZ tiles join a job that is still gathering others of the same date and survey.
    """
    notes, pending, areas_km2 = [], set(), defaultdict[Cell, float](float)
    with store.engine.begin() as connection:
        for delivery in deliveries:
            capture, footprint = captures.register(connection, delivery, captured), delivery.scene.footprint
            cells = set(cells_of(footprint)) - evidence.cells_done(connection, capture.id)
            if not cells:
                notes.append(f"{delivery.scene.source.name}: already ingested, so it changes nothing")
                continue
            pending.add(capture)
            for cell in cells:
                areas_km2[cell] += sum(_overlap_km2(box, cell.bounds) for box in footprint.boxes)
        if any(capture.captured is None for capture in pending):
            notes.append("No capture date was given: this imagery ranks by when it arrived, and will remove no road.")
        gathering = f"{captured} {survey}" if pending and deliveries[0].scene.source.tile else None
        job = jobs.open_job(connection, survey, notes, gathering)
        jobs.add_work(connection, job, [capture.id for capture in pending], areas_km2)
        return job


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
