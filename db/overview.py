"""The map at a glance."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from . import geometry
from .roads import standing
from .schema import captures, changesets, imports, job_captures, roads


@dataclass(frozen=True)
class Overview:
    bounds: list[float] | None  # in degrees, of all that was ever mapped
    latest: list[float] | None  # of the last import, or of the imagery that last changed the map
    credits: list[str]


def _box(column: ColumnElement[Any]) -> Select[Any]:
    return select(geometry.lonlat_box(func.ST_SetSRID(func.ST_Extent(column), 3857))).having(func.count() > 0)


def overview(connection: Connection) -> Overview:
    surveys_first = changesets.c.survey.is_(None), changesets.c.id.desc()  # a verdict on one road is no place to start
    if not (last := connection.execute(select(*changesets.c["id", "job"]).order_by(*surveys_first).limit(1)).first()):
        return Overview(None, None, [])
    latest = _box(changesets.c.bounds).where(changesets.c.id == last.id)
    if last.job:
        sent = select(job_captures.c.capture).where(job_captures.c.job == last.job)
        latest = _box(captures.c.footprint).where(captures.c.id.in_(sent))
    credits = select(captures.c.open_licence).union(select(imports.c.attribution).where(imports.c.until.is_(None)))
    return Overview(
        connection.scalar(_box(changesets.c.bounds)),
        connection.scalar(latest),
        sorted(filter(None, connection.scalars(credits))),
    )


def road_count(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(roads).where(standing(None))).scalar_one()


def size_in_bytes(connection: Connection) -> int:
    return int(connection.execute(select(func.pg_database_size(func.current_database()))).scalar_one())
