"""Read changes and changesets."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, Text, cast, exists, func, or_, select

from . import geometry
from .filters import Filters, changeset_at
from .schema import changes, changesets

_TIME = func.to_char(func.timezone("UTC", changesets.c.time), 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')


def _on_changesets(filters: Filters) -> Iterator[ColumnElement[bool]]:
    if filters.since is not None:
        yield changesets.c.id > changeset_at(filters.since)
    if filters.until is not None:
        yield changesets.c.id <= changeset_at(filters.until)
    if filters.survey is not None:
        yield changesets.c.survey == filters.survey
    if filters.captured_from:
        yield changesets.c.captured >= filters.captured_from
    if filters.captured_to:
        yield changesets.c.captured <= filters.captured_to


def _on_changes(filters: Filters) -> Iterator[ColumnElement[bool]]:
    if filters.area is not None:
        area = geometry.literal(filters.area)
        yield or_(func.ST_Intersects(changes.c.geom, area), func.ST_Intersects(changes.c.geom_before, area))
    if filters.kinds:
        yield changes.c.kind.in_([kind.value for kind in filters.kinds])
    if filters.min_length_m is not None:
        yield changes.c.length_m >= filters.min_length_m
    if filters.min_confidence is not None:
        yield changes.c.confidence >= filters.min_confidence
    if filters.road is not None:
        yield changes.c.road == filters.road


def _page(
    query: Select[Any, Any], id: ColumnElement[int], after: int, limit: int | None, newest: bool
) -> Select[Any, Any]:
    if after:
        query = query.where(id < after if newest else id > after)
    return query.order_by(id.desc() if newest else id).limit(limit).execution_options(yield_per=5000)


def change_features(
    connection: Connection, filters: Filters, after: int = 0, limit: int | None = None, newest: bool = False
) -> Iterator[Row[Any, str]]:
    """Rows of id and GeoJSON text, oldest first unless `newest`."""
    feature = geometry.feature(
        changes.c.id,
        changes.c.geom,
        **{
            column.name: column
            for column in changes.c["road", "changeset", "kind", "reason", "length_m", "confidence", "parts", "capture"]
        },
        time=_TIME,
        captured=changesets.c.captured,
        survey=changesets.c.survey,
        before=geometry.geojson(changes.c.geom_before),
    )
    query = select(changes.c.id, feature).join(changesets, changesets.c.id == changes.c.changeset)
    query = query.where(*_on_changesets(filters), *_on_changes(filters))
    yield from connection.execute(_page(query, changes.c.id, after, limit, newest))


def changeset_objects(
    connection: Connection, filters: Filters, after: int = 0, limit: int | None = None, newest: bool = False
) -> Iterator[Row[Any, str]]:
    """Rows of id and JSON text, for the changesets that hold a change that passes the filters."""
    described = geometry.json_object(
        **{
            column.name: column
            for column in changesets.c["id", "action", "survey", "job", "captured", "model", "summary"]
        },
        time=_TIME,
        bbox=geometry.lonlat_box(changesets.c.bounds),
    )
    query = select(changesets.c.id, cast(described, Text)).where(*_on_changesets(filters))
    if wanted := list(_on_changes(filters)):
        query = query.where(exists().where(changes.c.changeset == changesets.c.id, *wanted))
    yield from connection.execute(_page(query, changesets.c.id, after, limit, newest))
