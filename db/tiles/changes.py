"""The history as a tile layer."""

from sqlalchemy import Connection, func, select

from .. import history
from ..filters import Filters
from ..geometry import envelope
from ..schema import changes
from .grid import BUFFER, EXTENT, MAX_BYTES, Window, fewer

MAX_CHANGES = 10_000  # about as many as fit in a tile


def change_tile(connection: Connection, window: Window, filters: Filters) -> bytes:
    """The layer `changes`, with the newest of those that pass the filters drawn last. The oldest give way."""
    limit, near = MAX_CHANGES, changes.c.geom.intersects(envelope(*window.boxes))
    found = history.matching(filters, *changes.c["id", "kind", "road", "changeset", "reason", "geom"]).where(near)
    while True:
        *facts, line = found.order_by(changes.c.id.desc()).limit(limit).subquery().c
        # A change that is too short to draw at this zoom should still be seen.
        dash = func.ST_MakeLine(func.ST_StartPoint(line), func.ST_Translate(func.ST_StartPoint(line), window.unit, 0))
        drawn = (
            func.ST_AsMVTGeom(shape, envelope(window.bounds), EXTENT, BUFFER)
            for shape in (func.ST_Simplify(line, window.unit, True), dash)
        )
        shown = select(*facts, func.coalesce(*drawn).label("geom")).order_by(facts[0]).subquery()
        encoded = func.ST_AsMVT(shown.table_valued(), "changes", EXTENT, "geom", "id")
        tile, count = connection.execute(select(encoded, func.count()).select_from(shown)).one()
        if len(tile) <= MAX_BYTES:
            return tile
        limit = fewer(count, len(tile))
