"""What each capture showed in each cell, and of each road."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, and_, select
from sqlalchemy.dialects.postgresql import insert

from ..optimizer.evidence import Evidence
from ..optimizer.grid import Cell, Grid
from .captures import capture_of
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
    query = select(*captures.c["id", "captured", "resolution_m", "replaced"], *evidence.c["grid", "data", "picture"])
    pieces = []
    for row in connection.execute(query.join_from(evidence, captures).where(_around(cell, without))):
        left, top, step, rows, columns = row.grid
        own = Grid(left, top, step, (int(rows), int(columns)))
        if 0 not in own.part(*own.slices(grid.bounds)).shape:
            pieces.append(Evidence.from_bytes(capture_of(row), own, row.data, row.picture, grid.bounds))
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
