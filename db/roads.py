"""Read roads: for the optimizer, and as GeoJSON."""

from collections.abc import Iterator
from typing import Any

import shapely
from sqlalchemy import ColumnElement, Connection, Row, and_, func, or_, select

from ..optimizer.grid import Bounds
from ..optimizer.revision import Origin, Road, Status
from . import geometry
from .filters import Filters, Moment, changeset_at
from .schema import roads


def standing(at: Moment | None) -> ColumnElement[bool]:
    """The versions that make up the map then, or now."""
    if at is None:
        return roads.c.until.is_(None)
    changeset = changeset_at(at)
    return and_(roads.c.since <= changeset, or_(roads.c.until.is_(None), roads.c.until > changeset))


def roads_in(connection: Connection, bounds: Bounds) -> list[Road]:
    query = select(
        *roads.c["id", "from_node", "to_node", "width_m", "confidence", "status", "origin", "parents"],
        func.ST_AsBinary(roads.c.curve).label("curve"),
    ).where(standing(None), roads.c.geom.intersects(geometry.envelope(bounds)))
    rows = connection.execute(query.order_by(roads.c.id)).all()
    curves = shapely.get_coordinates(shapely.from_wkb([bytes(row.curve) for row in rows])).reshape(-1, 4, 2)
    return [
        Road(row.id, row.from_node, row.to_node, curve, row.width_m, row.confidence, Status(row.status),
             Origin(row.origin), tuple(row.parents))
        for row, curve in zip(rows, curves, strict=True)
    ]  # fmt: skip


def road_features(
    connection: Connection, filters: Filters, at: Moment | None = None, after: int = 0, limit: int | None = None
) -> Iterator[Row[Any, str]]:
    """Rows of id and GeoJSON text, by id."""
    feature = geometry.feature(
        roads.c.id,
        roads.c.geom,
        **{
            column.name: column
            for column in roads.c["from_node", "to_node", "width_m", "confidence", "status", "origin"]
        },
        changeset=roads.c.since,
        parents=roads.c.parents,
        control_points=geometry.geojson(roads.c.curve)["coordinates"],
    )
    query = select(roads.c.id, feature).where(standing(at), roads.c.id > after)
    if filters.area is not None:
        query = query.where(func.ST_Intersects(roads.c.geom, geometry.literal(filters.area)))
    if filters.road is not None:
        query = query.where(roads.c.id == filters.road)
    yield from connection.execute(query.order_by(roads.c.id).limit(limit).execution_options(yield_per=5000))
