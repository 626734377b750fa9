"""Read roads, for writers to work on."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, func, or_, select, text

from ..optimizer.arrays import Floats
from ..optimizer.grid import Bounds
from ..optimizer.revision import Origin, Road, Status
from . import geometry
from .connection import among
from .filters import Moment, changeset_at
from .schema import roads


def standing(at: Moment | None, table: Any = roads) -> ColumnElement[bool]:
    """The versions that make up the map then, or now."""
    if at is None:
        return table.c.until.is_(None)
    changeset = changeset_at(at)
    return and_(table.c.since <= changeset, or_(table.c.until.is_(None), table.c.until > changeset))


def load(connection: Connection, *where: Any) -> list[Road]:
    """Road versions, by id."""
    plain = (column for column in roads.c if column.name not in ("curve", "geom"))
    query = select(*plain, func.ST_AsBinary(roads.c.curve), func.ST_AsBinary(roads.c.geom)).where(*where)
    found = []
    for rows in connection.execute(query.order_by(roads.c.id).execution_options(yield_per=20_000)).partitions():
        curves, lines = (geometry.lines_of(row[column] for row in rows) for column in (-2, -1))
        found += [
            Road(
                row.id, row.from_node, row.to_node, curve, row.width_m, row.confidence, Status(row.status),
                Origin(row.origin), row.locked, row.doubted_by, tuple(row.parents), tuple(row.ancestors), row.feature,
                line if row.feature else None, row.span and tuple(row.span),
            )
            for row, curve, line in zip(rows, curves, lines, strict=True)
        ]  # fmt: skip
    return found


def roads_in(connection: Connection, bounds: Bounds) -> list[Road]:
    return load(connection, standing(None), roads.c.geom.intersects(geometry.envelope(bounds)))


def with_ids(connection: Connection, ids: Iterable[int]) -> list[Road]:
    return load(connection, standing(None), among(roads.c.id, ids))


def at_nodes(connection: Connection, nodes: set[int]) -> list[Road]:
    return load(connection, standing(None), or_(among(roads.c.from_node, nodes), among(roads.c.to_node, nodes)))


_IN_BOXES = text("""
    SELECT DISTINCT id
    FROM unnest(CAST(:l AS float8[]), CAST(:b AS float8[]), CAST(:r AS float8[]), CAST(:t AS float8[])) box(l, b, r, t),
    LATERAL (
        SELECT id FROM road_versions WHERE until IS NULL AND geom && ST_MakeEnvelope(l, b, r, t, 3857)
        OFFSET 0  -- keeps this an index scan for each box
    ) AS road
""")


def in_boxes(connection: Connection, boxes: Floats) -> list[Road]:
    """The roads that touch any of (B, 4) boxes, and those that meet them."""
    near = with_ids(connection, connection.scalars(_IN_BOXES, dict(zip("lbrt", boxes.T.tolist(), strict=True))))
    return at_nodes(connection, {node for road in near for node in road.nodes})
