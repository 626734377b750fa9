"""Roads as users ask for them: filtered, and as GeoJSON."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    Connection,
    Row,
    Select,
    Text,
    and_,
    any_,
    case,
    cast,
    exists,
    func,
    or_,
    select,
    true,
)

from ..optimizer.revision import Status
from . import geometry, history
from .filters import Filters, Moment, changeset_at
from .roads import standing
from .schema import changes, features, roads

AWAITING_REVIEW = (Status.PROPOSED, Status.DOUBTFUL)


def _standing_between(start: Moment, end: Moment | None) -> ColumnElement[bool]:
    """The roads at the end, and the last version of each road that went after the start."""
    later = roads.alias()
    begun = [true() if end is None else table.c.since <= changeset_at(end) for table in (roads, later)]
    is_last = ~exists().where(later.c.id == roads.c.id, later.c.since > roads.c.since, begun[1])
    return and_(begun[0], or_(roads.c.until.is_(None), roads.c.until > changeset_at(start)), is_last)


def conditions(
    filters: Filters, at: Moment | None = None, back_to: Moment | None = None
) -> Iterator[ColumnElement[bool]]:
    """A filter on time, kind or survey passes the roads that had such a change, themselves or before a split."""
    yield standing(at) if back_to is None else _standing_between(back_to, at)
    if filters.area is not None:
        yield func.ST_Intersects(roads.c.geom, geometry.literal(filters.area))
    if filters.road is not None:
        yield roads.c.id == filters.road
    if filters.statuses:
        yield roads.c.status.in_([status.value for status in filters.statuses])
    if filters.origin:
        yield roads.c.origin == filters.origin.value
    if filters.min_length_m is not None:
        yield roads.c.length_m >= filters.min_length_m
    if filters.min_confidence is not None:
        yield roads.c.confidence >= filters.min_confidence
    on_history = replace(
        filters, area=None, road=None, statuses=(), origin=None, min_length_m=None, min_confidence=None
    )
    if on_history != Filters():
        # Apart, so that the usual case can be one hash table, and not a search for each road.
        found = history.matching(on_history, changes.c.id)
        inherited = found.where(changes.c.road == any_(roads.c.ancestors)).exists()
        yield found.where(changes.c.road == roads.c.id).exists() | (func.cardinality(roads.c.ancestors) > 0) & inherited


def _feature() -> ColumnElement[str]:
    own = geometry.json_object(
        *roads.c["from_node", "to_node", "length_m", "width_m", "confidence", "status", "origin", "locked", "parents"],
        features.c.source_id,
        changeset=roads.c.since,
        control_points=geometry.geojson(roads.c.curve)["coordinates"],
    )
    # Joined as text, so that imported fields come back just as they were.
    both = func.concat(func.left(cast(own, Text), -1), cast(", ", Text), func.substr(features.c.fields, 2))
    return geometry.feature(roads.c.id, roads.c.geom, case((features.c.fields != "{}", cast(both, JSON)), else_=own))


def _features(filters: Filters, at: Moment | None, back_to: Moment | None = None) -> Select[Any, str]:
    query = select(roads.c.id, _feature()).outerjoin(features, features.c.id == roads.c.feature)
    return query.where(*conditions(filters, at, back_to)).execution_options(yield_per=5000)


def road_features(
    connection: Connection,
    filters: Filters,
    at: Moment | None = None,
    after: int = 0,
    limit: int | None = None,
    back_to: Moment | None = None,
) -> Iterator[Row[Any, str]]:
    """Rows of id and GeoJSON text, by id. With `back_to`, also the roads that have gone since then."""
    query = _features(filters, at, back_to)
    yield from connection.execute(query.where(roads.c.id > after).order_by(roads.c.id).limit(limit))


def count_of(connection: Connection, filters: Filters, at: Moment | None, back_to: Moment | None) -> int:
    query = select(func.count()).select_from(roads).where(*conditions(filters, at, back_to))
    return connection.execute(query).scalar_one()


def review_queue(connection: Connection, filters: Filters, limit: int | None = None) -> Iterator[Row[Any, str]]:
    """Proposed and doubtful roads, the surest and longest changes first. A doubt is sure where the road is not."""
    sureness = case((roads.c.status == Status.DOUBTFUL.value, 1 - roads.c.confidence), else_=roads.c.confidence)
    query = _features(replace(filters, statuses=filters.statuses or AWAITING_REVIEW), None)
    yield from connection.execute(query.order_by((sureness * roads.c.length_m).desc(), roads.c.id).limit(limit))


def ids_of(connection: Connection, filters: Filters) -> list[int]:
    return list(connection.scalars(select(roads.c.id).where(*conditions(filters)).order_by(roads.c.id)))
