"""What a query of the map or its history may ask for."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import shapely
from sqlalchemy import BigInteger, ColumnElement, Connection, func, literal, select

from ..optimizer.revision import Kind, Origin, Status
from .schema import changesets

Moment = int | datetime  # a changeset, or a time


@dataclass(frozen=True)
class Filters:
    area: shapely.Geometry | None = None  # EPSG:3857
    since: Moment | None = None  # changes after the map stood thus
    until: Moment | None = None  # and up to where it stood thus
    kinds: tuple[Kind, ...] = ()
    survey: str | None = None
    captured_from: date | None = None
    captured_to: date | None = None
    min_length_m: float | None = None
    min_confidence: float | None = None
    road: int | None = None
    change: int | None = None
    statuses: tuple[Status, ...] = ()  # of roads
    origin: Origin | None = None


def changeset_at(moment: Moment) -> ColumnElement[Any]:
    """The last changeset that had been made by then."""
    if isinstance(moment, int):
        return literal(moment, BigInteger)
    latest = select(changesets.c.id).where(changesets.c.time <= moment).correlate(None)
    return func.coalesce(
        latest.order_by(changesets.c.time.desc(), changesets.c.id.desc()).limit(1).scalar_subquery(), 0
    )


def resolve(connection: Connection, moment: Moment) -> int:
    return int(connection.execute(select(changeset_at(moment))).scalar_one())
