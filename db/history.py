"""Read changes, changesets and surveys."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, Select, Text, case, cast, exists, false, func, or_, select

from ..optimizer.arrays import Floats
from ..optimizer.errors import NotFound
from . import geometry
from .connection import among
from .filters import Filters, changeset_at
from .schema import changes, changesets, roads

Period = Literal["day", "month", "year", "survey"]

_UTC = func.timezone("UTC", changesets.c.time)
TIME = func.to_char(_UTC, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')


def _in_period(filters: Filters, changeset: ColumnElement[int]) -> Iterator[ColumnElement[bool]]:
    if filters.since is not None:
        yield changeset > changeset_at(filters.since)
    if filters.until is not None:
        yield changeset <= changeset_at(filters.until)


def _on_changesets(filters: Filters) -> Iterator[ColumnElement[bool]]:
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
    if filters.change is not None:
        yield changes.c.id == filters.change
    if filters.road is not None:  # its story begins with the roads that it came from
        lineage = select(func.unnest(func.array_append(roads.c.ancestors, roads.c.id))).where(
            roads.c.id == filters.road
        )
        yield changes.c.road.in_(lineage)


def matching(filters: Filters, *columns: Any) -> Select[*tuple[Any, ...]]:
    """These columns of the changes that pass the filters, and of their changesets."""
    query = select(*columns).select_from(changes).join(changesets, changesets.c.id == changes.c.changeset)
    return query.where(*_in_period(filters, changes.c.changeset), *_on_changesets(filters), *_on_changes(filters))


def _pinned(connection: Connection, filters: Filters) -> Iterator[ColumnElement[bool]]:
    """What the filters ask of changesets, as plain numbers. Without them, each page would read every match."""
    id = changesets.c.id
    if not (wanted := [*_in_period(filters, id), *_on_changesets(filters)]):
        return
    first, last, count = connection.execute(select(func.min(id), func.max(id), func.count()).where(*wanted)).one()
    if not count:
        yield false()
        return
    yield changes.c.changeset.between(first, last)
    if count <= last - first:
        yield among(changes.c.changeset, connection.scalars(select(id).where(*wanted)))
    # Ids rise with changesets, so any change on either side bounds them.
    changeset, one = changes.c.changeset, select(changes.c.id).limit(1)
    if before := connection.scalar(one.where(changeset < first).order_by(changeset.desc())):
        yield changes.c.id > before
    if beyond := connection.scalar(one.where(changeset > last).order_by(changeset)):
        yield changes.c.id < beyond


def _page(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    id: ColumnElement[int],
    after: int,
    limit: int | None,
    newest: bool,
) -> Iterator[Row[*tuple[Any, ...]]]:
    if after:
        query = query.where(id < after if newest else id > after)
    query = query.order_by(id.desc() if newest else id).limit(limit)
    yield from connection.execute(query.execution_options(yield_per=5000))


def change_features(
    connection: Connection, filters: Filters, after: int = 0, limit: int | None = None, newest: bool = False
) -> Iterator[Row[*tuple[Any, ...]]]:
    """Rows of id and GeoJSON text, oldest first unless `newest`."""
    properties = geometry.json_object(
        *changes.c["road", "changeset", "kind", "reason", "length_m", "confidence", "parts", "capture"],
        *changesets.c["captured", "survey", "author"],
        time=TIME,
        before=geometry.geojson(changes.c.geom_before),
    )
    query = matching(Filters(), changes.c.id, geometry.feature(changes.c.id, changes.c.geom, properties))
    query = query.where(*_pinned(connection, filters), *_on_changes(filters))
    return _page(connection, query, changes.c.id, after, limit, newest)


def change_count(connection: Connection, filters: Filters) -> int:
    return int(connection.execute(matching(filters, func.count())).scalar_one())


def circumstances(connection: Connection, change: int) -> tuple[Floats, int, int | None]:
    """A change's line, its changeset, and the job that made it, if one did."""
    query = matching(Filters(change=change), func.ST_AsBinary(changes.c.geom), *changesets.c["id", "job"])
    if not (row := connection.execute(query).first()):
        raise NotFound(f"there is no change {change}")
    return geometry.lines_of([row[0]])[0], row.id, row.job


def _holding(filters: Filters) -> Iterator[ColumnElement[bool]]:
    """The changesets that hold a change that passes the filters."""
    yield from _in_period(filters, changesets.c.id)
    yield from _on_changesets(filters)
    if wanted := list(_on_changes(filters)):
        yield exists().where(changes.c.changeset == changesets.c.id, *wanted)


def changeset_objects(
    connection: Connection, filters: Filters, after: int = 0, limit: int | None = None, newest: bool = False
) -> Iterator[Row[*tuple[Any, ...]]]:
    """Rows of id and JSON text, for the changesets that hold a change that passes the filters."""
    described = geometry.json_object(
        *changesets.c["id", "action", "survey", "job", "captured", "model", "reverts", "summary", "author"],
        time=TIME,
        bbox=geometry.lonlat_box(changesets.c.bounds),
    )
    query = select(changesets.c.id, cast(described, Text)).where(*_holding(filters))
    return _page(connection, query, changesets.c.id, after, limit, newest)


def summary(connection: Connection, filters: Filters, period: Period, by_capture: bool = False) -> list[dict[str, Any]]:
    """Count and kilometres for each period and kind. Periods are of the map's time, or of the imagery's."""
    formats = {"day": "YYYY-MM-DD", "month": "YYYY-MM", "year": "YYYY"}
    moment = changesets.c.captured if by_capture else _UTC
    label = (changesets.c.survey if period == "survey" else func.to_char(moment, formats[period])).label("period")
    query = matching(filters, label, changes.c.kind, func.count(), func.sum(changes.c.length_m))
    rows = connection.execute(
        query.group_by(label, changes.c.kind).order_by(
            func.min(changes.c.id) if period == "survey" else label, changes.c.kind
        )
    )
    return [
        {"period": label, "kind": kind, "count": count, "km": round(metres / 1000, 3)}
        for label, kind, count, metres in rows
    ]


def surveys(connection: Connection) -> list[dict[str, Any]]:
    """Those that changed the map, oldest first."""
    ids = func.array_agg(changesets.c.id.distinct()).label("changesets")
    query = select(
        changesets.c.survey.label("name"),
        func.max(changesets.c.captured).label("captured"),
        func.min(TIME).label("time"),
        ids,
    )
    query = (
        query.where(changesets.c.survey.is_not(None)).group_by(changesets.c.survey).order_by(func.min(changesets.c.id))
    )
    return [dict(row) for row in connection.execute(query).mappings()]


def timeline(connection: Connection, filters: Filters, limit: int) -> list[dict[str, Any]]:
    """The latest steps, oldest first. A step is a survey, or an unbroken run of one action that has no survey."""
    id, action, survey, captured = changesets.c["id", "action", "survey", "captured"]
    # The two ranks keep their distance along a run.
    run = func.rank().over(order_by=id) - func.rank().over(partition_by=[action, survey], order_by=id)
    columns = id, action, survey, captured, TIME.label("time"), case((survey.is_(None), run)).label("run")
    held = select(*columns).where(*_holding(filters)).subquery().c
    query = select(
        held.action,
        held.survey,
        func.min(held.id).label("first"),
        func.max(held.id).label("last"),
        func.max(held.time).label("time"),
        func.max(held.captured).label("captured"),
    )
    query = query.group_by(held.action, held.survey, held.run).order_by(func.max(held.id).desc()).limit(limit)
    return [dict(row) for row in connection.execute(query).mappings()][::-1]


def summaries(connection: Connection, ids: Iterable[int]) -> list[dict[str, Any]]:
    """Of these changesets: count and length for each kind."""
    return list(connection.scalars(select(changesets.c.summary).where(among(changesets.c.id, ids))))


def action_of(connection: Connection, changeset: int) -> str | None:
    return connection.scalar(select(changesets.c.action).where(changesets.c.id == changeset))
