"""What each capture showed in each cell, and of each road."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, and_, null, select
from sqlalchemy.dialects.postgresql import insert

from ..optimizer.evidence import Evidence
from ..optimizer.grid import CELL_ZOOM, WORLD, Bounds, Cell, Grid
from .captures import IS_OPEN, capture_of
from .connection import among
from .filters import Moment, changeset_at
from .schema import captures, evidence, sightings


def cells_done(connection: Connection, capture: int) -> set[Cell]:
    rows = connection.execute(select(evidence.c.x, evidence.c.y).where(evidence.c.capture == capture))
    return {Cell(*row) for row in rows}


def captures_done(connection: Connection, cell: Cell) -> set[int]:
    return set(connection.scalars(select(evidence.c.capture).where(evidence.c.x == cell.x, evidence.c.y == cell.y)))


def _around(cell: Cell, without: Sequence[int]) -> ColumnElement[bool]:
    return and_(
        evidence.c.x.between(cell.x - 1, cell.x + 1),
        evidence.c.y.between(cell.y - 1, cell.y + 1),
        evidence.c.capture.not_in(without),
    )


def keys_around(connection: Connection, cell: Cell, without: Sequence[int]) -> set[tuple[int, ...]]:
    """Identifies what `load_around` would return."""
    rows = connection.execute(select(*evidence.c["capture", "x", "y"]).where(_around(cell, without)))
    return set(map(tuple, rows))


def load_around(connection: Connection, cell: Cell, without: Sequence[int], grid: Grid) -> list[Evidence]:
    """The evidence on `grid` from the cell and its neighbours, except that of the captures `without`."""
    return _load(connection, grid.bounds, evidence.c.picture, _around(cell, without))


def load_in(
    connection: Connection,
    bounds: Bounds,
    *,
    only_open: bool,
    at: Moment | None = None,
    ids: Sequence[int] | None = None,
    job: int | None = None,
    except_job: int | None = None,
) -> list[Evidence]:
    """The probabilities within `bounds`: those in use at `at`, of the captures `ids`, and of or not of a job."""
    cells = Grid.over(WORLD, 2**CELL_ZOOM).to_px(np.array([[bounds.left, bounds.top], [bounds.right, bounds.bottom]]))
    (west, north), (east, south) = cells.astype(int).tolist()
    where: list[ColumnElement[bool]] = [evidence.c.x.between(west, east), evidence.c.y.between(north, south)]
    if only_open:
        where.append(IS_OPEN)
    if at is not None:
        where.append(evidence.c.since <= changeset_at(at))
    if ids is not None:
        where.append(among(evidence.c.capture, ids))
    if job is not None:
        where.append(evidence.c.job == job)
    if except_job is not None:
        where.append(evidence.c.job != except_job)
    return _load(connection, bounds, null().label("picture"), *where)


def _load(
    connection: Connection, bounds: Bounds, picture: ColumnElement[Any], *where: ColumnElement[bool]
) -> list[Evidence]:
    query = select(*captures.c["id", "captured", "resolution_m", "replaced"], *evidence.c["grid", "data"], picture)
    pieces = []
    for row in connection.execute(query.join_from(evidence, captures).where(*where)):
        left, top, step, rows, columns = row.grid
        own = Grid(left, top, step, (int(rows), int(columns)))
        if 0 not in own.part(*own.slices(bounds)).shape:
            pieces.append(Evidence.from_bytes(capture_of(row), own, row.data, row.picture, bounds))
    return pieces


def save(
    connection: Connection,
    cell: Cell,
    job: int,
    since: int,
    model: str,
    pieces: Sequence[Evidence],
    seen: Sequence[tuple[int, int, float]],
) -> None:
    for piece in pieces:
        grid = [float(value) for value in (piece.grid.left, piece.grid.top, piece.grid.step, *piece.grid.shape)]
        data, picture = piece.to_bytes()
        row = {"capture": piece.capture.id, "job": job, "since": since, "model": model, "grid": grid}
        connection.execute(insert(evidence).values(x=cell.x, y=cell.y, data=data, picture=picture, **row))
    if seen:
        rows = [{"road": road, "capture": capture, "support": support} for road, capture, support in seen]
        connection.execute(insert(sightings).on_conflict_do_nothing(), rows)
