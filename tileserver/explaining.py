"""The evidence for a change: what the captures before it, and its own, showed along the road."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from sqlalchemy import Connection

from ..db import history
from ..optimizer.arrays import Floats, along, sample
from ..optimizer.evidence import Evidence, composite
from ..optimizer.grid import Bounds, Grid, metres_per_unit
from .imagery_store import Folder

SURROUNDINGS_M = 300  # about what a person sees around a change
SAMPLES = 64


@dataclass(frozen=True)
class Side:
    captures: list[int]  # those that show the surroundings
    captured: date | None  # of the one that saw most of the road
    resolution_m: float | None
    has_imagery: bool  # not if only masks were sent, or if retention has deleted it
    probability: float | None  # the mean along the road, where it could be seen
    profile: list[float | None]  # at even steps from the road's start to its end; None is "cannot see"


@dataclass(frozen=True)
class Explanation:
    before: Side
    after: Side


def explain(connection: Connection, imagery: Folder, change: int, only_open: bool) -> Explanation:
    """A change that no imagery made, such as an import's or a verdict, has the same evidence on both sides."""
    from ..db import evidence  # late, as in `_side`: these load the raster libraries

    line, changeset, job = history.circumstances(connection, change)
    step = 1 / float(metres_per_unit(line[0, 1]))
    left, bottom, right, top = Bounds.of_points(line).grown(SURROUNDINGS_M * step)
    grid = Grid(left, top, step, (round((top - bottom) / step), round((right - left) / step)))
    distances = along(line)
    points = np.column_stack([np.interp(np.linspace(0, distances[-1], SAMPLES), distances, axis) for axis in line.T])

    def side(pieces: Sequence[Evidence]) -> Side:
        return _side(connection, imagery, pieces, grid, points)

    before = side(evidence.load_in(connection, grid.bounds, only_open=only_open, at=changeset, except_job=job))
    if job is None:
        return Explanation(before, before)
    return Explanation(before, side(evidence.load_in(connection, grid.bounds, only_open=only_open, job=job)))


def _side(connection: Connection, imagery: Folder, pieces: Sequence[Evidence], grid: Grid, points: Floats) -> Side:
    from ..db import captures

    shown = composite(pieces, grid)
    profile = sample(shown.probability, grid.to_px(points), np.nan)
    owners = sample(shown.owner, grid.to_px(points), -1)
    seen = owners >= 0
    main = pieces[int(np.bincount(owners[seen]).argmax())].capture if seen.any() else None
    ids = sorted({pieces[index].capture.id for index in np.unique(shown.owner) if index >= 0})
    # Imagery of another date would mislead, if it was a mask that saw the road.
    pictured = captures.pictures_in(connection, grid.bounds, only_open=False, ids=[main.id] if main else ids)
    sources = (stored.scene.source for stored in pictured)
    return Side(
        ids,
        main.captured if main else None,
        round(main.resolution_m, 2) if main else None,
        any(not source.uploaded or imagery.find(source.location) for source in sources),
        round(float(profile[seen].mean()), 2) if main else None,
        [round(float(value), 2) if visible else None for value, visible in zip(profile, seen, strict=True)],
    )
