"""What the exports read."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, and_, func, or_, select, text
from sqlalchemy.dialects.postgresql import array

from ..optimizer.revision import Kind, Status
from . import geometry, history
from .connection import among
from .filters import Filters, Moment
from .road_queries import conditions
from .roads import standing
from .schema import changes, changesets, features, roads

AnyRow = Row[*tuple[Any, ...]]
ON_THE_GROUND = (Kind.ADDED, Kind.DOUBTED, Kind.REMOVED, Kind.RESHAPED)
BOOKKEEPING = ("import", "superseded", "joined", "revert")


def imported_roads(connection: Connection, filters: Filters, at: Moment | None) -> Iterator[AnyRow]:
    return _whole_features(connection, at, *conditions(filters, at))


def imported_roads_at(connection: Connection, nodes: set[int], at: Moment | None) -> Iterator[AnyRow]:
    ends_there = among(roads.c.from_node, nodes) | among(roads.c.to_node, nodes)
    return _whole_features(connection, at, standing(at), ends_there)


def _whole_features(connection: Connection, at: Moment | None, *where: Any) -> Iterator[AnyRow]:
    """Every road of each feature that has such a road, in order along the feature."""
    wanted = select(roads.c.feature).where(*where).correlate(None)
    query = select(
        *roads.c["id", "since", "from_node", "to_node", "length_m", "confidence", "status", "locked"],
        *roads.c["feature", "span", "ancestors"],
        *features.c["wkb", "fields", "source_id", "name", "road_class", "osm_nodes"],
        func.ST_X(func.ST_StartPoint(roads.c.geom)).label("x0"),
        func.ST_Y(func.ST_StartPoint(roads.c.geom)).label("y0"),
        func.ST_X(func.ST_EndPoint(roads.c.geom)).label("x1"),
        func.ST_Y(func.ST_EndPoint(roads.c.geom)).label("y1"),
    ).join(features, features.c.id == roads.c.feature)
    query = query.where(standing(at), roads.c.feature.in_(wanted)).order_by(roads.c.feature, roads.c.span)
    yield from connection.execute(query.execution_options(yield_per=5000))


def nodes_of_extracted(connection: Connection, filters: Filters, at: Moment | None) -> set[int]:
    query = select(roads.c.from_node, roads.c.to_node).where(*conditions(filters, at), roads.c.feature.is_(None))
    return {node for row in connection.execute(query) for node in row}


def changed_roads(connection: Connection, filters: Filters, at: Moment | None) -> list[AnyRow]:
    """For each change that still holds, the roads that now stand for it, or the road as it last was."""
    ended = changes.c.kind.in_([Kind.REMOVED.value, Kind.REJECTED.value])
    back = roads.alias()
    last_version = and_(
        ended,
        roads.c.id == changes.c.road,
        roads.c.until == changes.c.changeset,
        ~select(back.c.id).where(back.c.id == changes.c.road, standing(at, back)).exists(),
    )
    descended = and_(text("ancestors <> '{}'"), roads.c.ancestors.contains(array([changes.c.road])))
    holds = and_(
        ~ended, standing(at), or_(changes.c.kind != Kind.DOUBTED.value, roads.c.status == Status.DOUBTFUL.value)
    )
    # Length and confidence are judged by the street, once its edges are chained.
    wanted = replace(filters, kinds=filters.kinds or ON_THE_GROUND, min_length_m=None, min_confidence=None)
    if at is not None and wanted.until is None:
        wanted = replace(wanted, until=at)
    columns = (
        *changes.c["kind", "reason", "changeset"],
        *changesets.c["captured", "survey"],
        *roads.c["id", "from_node", "to_node", "length_m", "width_m", "confidence", "status", "feature"],
        func.ST_AsBinary(roads.c.geom).label("line"),
    )
    query = history.matching(wanted, *columns).where(changes.c.reason.not_in(BOOKKEEPING))
    joins = (last_version, and_(holds, roads.c.id == changes.c.road), and_(holds, descended))
    rows = [row for join in joins for row in connection.execute(query.join(roads, join))]
    return list({(row.kind, row.id): row for row in sorted(rows, key=lambda row: (row.changeset, row.id))}.values())


def features_at(connection: Connection, points: Any, at: Moment | None) -> list[AnyRow]:
    """The imported features whose roads pass through any of the points."""
    query = select(*features.c["id", "name", "source_id"]).join(roads, roads.c.feature == features.c.id)
    query = query.where(standing(at), func.ST_DWithin(roads.c.geom, geometry.literal(points), 0.5))
    return list(connection.execute(query.distinct().order_by(features.c.id)))
