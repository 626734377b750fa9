"""The captures that a map has been sent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import shapely
from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, exists, func, insert, select, update

from ..optimizer.evidence import Capture
from ..optimizer.grid import Bounds
from ..optimizer.imagery.dates import Dated
from ..optimizer.imagery.scene import Scene
from . import geometry
from .connection import among
from .filters import Moment, changeset_at
from .schema import captures, evidence, job_captures

_SCENE = TypeAdapter(Scene)
IS_OPEN = captures.c.open_licence.is_not(None)  # anyone may see it


@dataclass(frozen=True)
class Delivery:
    """A checked file, about to be registered."""

    scene: Scene
    fingerprint: str
    file_stamp: str | None = None
    open_licence: str | None = None
    dated: Dated | None = None  # by the user or a catalogue, whose word counts for more than the file's tags


@dataclass(frozen=True)
class StoredCapture:
    capture: Capture
    scene: Scene
    file_stamp: str | None


def register(connection: Connection, delivery: Delivery) -> Capture:
    """The capture with that fingerprint, new or known. Another explicit date replaces the known one; a tag does not."""
    # Two senders of one file must agree on its id.
    connection.execute(select(func.pg_advisory_xact_lock(func.hashtext("roadstream captures"))))
    same = (captures.c.fingerprint == delivery.fingerprint) & ~captures.c.replaced
    known = connection.execute(select(captures).where(same)).first()
    whereabouts = {"scene": _SCENE.dump_python(delivery.scene, mode="json"), "file_stamp": delivery.file_stamp}
    if known and (not delivery.dated or delivery.dated.day == known.captured):
        if not known.scene["source"]["uploaded"]:  # the file may have moved; a stored copy stays the better source
            connection.execute(update(captures).where(same).values(whereabouts))
        return capture_of(known)
    connection.execute(update(captures).where(same).values(replaced=True))
    footprint, dated = delivery.scene.footprint, delivery.dated or delivery.scene.dated
    row = insert(captures).values(
        fingerprint=delivery.fingerprint,
        captured=dated and dated.day,
        resolution_m=footprint.resolution_m,
        footprint=geometry.literal(shapely.MultiPolygon([shapely.box(*box) for box in footprint.boxes])),
        open_licence=delivery.open_licence,
        **whereabouts,
    )
    return capture_of(connection.execute(row.returning(captures)).one())


def capture_of(row: Row[*tuple[Any, ...]]) -> Capture:
    return Capture(row.id, row.captured, row.resolution_m, row.replaced)


def _load(
    connection: Connection, *where: ColumnElement[bool], order: Sequence[Any], limit: int | None = None
) -> list[StoredCapture]:
    rows = connection.execute(select(captures).where(*where).order_by(*order).limit(limit))
    return [StoredCapture(capture_of(row), _SCENE.validate_python(row.scene), row.file_stamp) for row in rows]


def _touching(bounds: Bounds) -> ColumnElement[bool]:
    return func.ST_Intersects(captures.c.footprint, geometry.envelope(bounds))


def of_job(connection: Connection, job: int, bounds: Bounds) -> list[StoredCapture]:
    """Coarsest first, so that finer pixels lie on top of a mosaic."""
    sent = captures.c.id.in_(select(job_captures.c.capture).where(job_captures.c.job == job))
    order = [func.round(captures.c.resolution_m * 10).desc(), captures.c.id]
    return _load(connection, sent, _touching(bounds), ~captures.c.replaced, order=order)


def same_flight(connection: Connection, like: StoredCapture, bounds: Bounds) -> list[StoredCapture]:
    """Imagery of the same date that is in the map already. Undated tiles count as one flight."""
    source = captures.c.scene["source"]
    if like.scene.source.is_mask or not (like.capture.captured or like.scene.source.tile):
        return []
    where = [captures.c.captured.is_not_distinct_from(like.capture.captured), ~source["is_mask"].as_boolean()]
    if not like.capture.captured:
        where.append(source["tile"].astext.is_not(None))
    mapped = exists().where(evidence.c.capture == captures.c.id)
    return _load(connection, *where, mapped, _touching(bounds), ~captures.c.replaced, order=[captures.c.id])


def latest_dates(connection: Connection, ids: Iterable[int]) -> dict[int, date]:
    """The last day on which each capture can have been taken, by whatever date its bytes were last given."""
    again = captures.alias()
    query = select(captures.c.id, func.max(func.coalesce(again.c.captured, again.c.received)))
    query = query.join(again, again.c.fingerprint == captures.c.fingerprint).where(among(captures.c.id, ids))
    return {id: day for id, day in connection.execute(query.group_by(captures.c.id))}  # noqa: C416


def pictures_in(
    connection: Connection,
    bounds: Bounds,
    *,
    only_open: bool,
    captured: date | None = None,
    at: Moment | None = None,
    ids: Sequence[int] | None = None,
) -> list[StoredCapture]:
    """Imagery that touches `bounds`, latest first: that taken by the date `captured`, and in use at the moment `at`."""
    where = [
        captures.c.footprint.intersects(geometry.envelope(bounds)),
        ~captures.c.scene["source"]["is_mask"].as_boolean(),
    ]
    where.append(~captures.c.replaced if ids is None else among(captures.c.id, ids))
    taken = func.coalesce(captures.c.captured, captures.c.received)  # an undated capture, when it arrived
    if only_open:
        where.append(IS_OPEN)
    if captured:
        where.append(taken <= captured)
    if at is not None:
        where.append(exists().where(evidence.c.capture == captures.c.id, evidence.c.since <= changeset_at(at)))
    return _load(connection, *where, order=[taken.desc(), captures.c.id.desc()], limit=500)


def open_share(connection: Connection) -> Literal["all", "some", "none"]:
    """How much of the imagery anyone may see."""
    if not connection.scalar(select(exists().where(IS_OPEN))):
        return "none"
    return "some" if connection.scalar(select(exists().where(~IS_OPEN))) else "all"
