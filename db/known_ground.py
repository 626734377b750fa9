"""What the map is sure of, for training."""

from typing import Any

import shapely
from sqlalchemy import ColumnElement, Connection, Table, func, select

from ..optimizer.grid import Bounds
from ..optimizer.revision import Status
from . import geometry
from .schema import barriers, roads


def roads_and_barriers(connection: Connection, bounds: Bounds) -> tuple[list[shapely.Geometry], list[shapely.Geometry]]:
    """The present roads, and what is known to be no road: rejected ones, and an import's paths and railways."""

    def shapes(table: Table, *conditions: ColumnElement[Any]) -> list[shapely.Geometry]:
        within = func.ST_Intersects(table.c.geom, geometry.envelope(bounds))
        query = select(func.ST_AsBinary(table.c.geom)).where(table.c.until.is_(None), within, *conditions)
        return [shapely.from_wkb(bytes(wkb)) for wkb in connection.scalars(query)]

    return shapes(roads, roads.c.status == Status.PRESENT.value), shapes(barriers)
