"""The sources that are polled, when each is due, and what has been taken from it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ARRAY, Connection, Engine, Integer, Text, any_, cast, delete, func, literal, select, update
from sqlalchemy.dialects.postgresql import insert

from ..optimizer.errors import NotFound, Refused
from .schema import source_items, sources

IS_DUE = sources.c.next_poll <= func.now()
# For the session. It also succeeds if the session holds the lock already.
TAKE_LOCK = func.pg_try_advisory_lock(func.hashtext("roadstream sources"), cast(sources.c.id, Integer))


@dataclass(frozen=True)
class StoredSource:
    id: int
    name: str
    definition: dict[str, Any]
    next_poll: datetime
    last_poll: datetime | None
    failures: int
    error: str | None
    is_due: bool


class Outcome(NamedTuple):
    key: str
    version: str | None  # None if it could not be fetched
    error: str | None


def add(connection: Connection, name: str, definition: dict[str, Any]) -> None:
    row = insert(sources).values(name=name, definition=definition).on_conflict_do_nothing()
    if not connection.scalar(row.returning(sources.c.id)):
        raise Refused(f"there is a source named {name!r} already; give this one another --name")


def remove(connection: Connection, name: str) -> None:
    connection.execute(delete(sources).where(sources.c.id == named(connection, name)[0].id))


def named(connection: Connection, name: str | None = None) -> list[StoredSource]:
    """Without a name, all."""
    query = select(sources, IS_DUE.label("is_due")).order_by(sources.c.name)
    found = [StoredSource(*row) for row in connection.execute(query.where(sources.c.name == name) if name else query)]
    if name is not None and not (name and found):
        raise NotFound(f"there is no source named {name!r}")
    return found


def due(connection: Connection) -> list[str]:
    return list(connection.scalars(select(sources.c.name).where(IS_DUE).order_by(sources.c.next_poll)))


@contextmanager
def sole_poller(engine: Engine, name: str) -> Iterator[tuple[Connection, StoredSource | None]]:
    """A connection that holds the source's lock, and the source; or None if another holds it, or it is gone."""
    with engine.connect() as connection:
        try:
            with connection.begin():
                # If this machine vanishes, the lock is free in minutes and not in hours.
                connection.exec_driver_sql("SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10")
                is_ours = connection.scalar(select(TAKE_LOCK).where(sources.c.name == name))
                found = [source for source in named(connection) if is_ours and source.name == name]
            yield connection, next(iter(found), None)
        finally:
            connection.invalidate()  # closed and not pooled, which frees the lock


def versions(connection: Connection, source: int) -> dict[str, str | None]:
    rows = connection.execute(select(*source_items.c["key", "version"]).where(source_items.c.source == source))
    return {row.key: row.version for row in rows}


def record(connection: Connection, source: StoredSource, outcomes: Sequence[Outcome]) -> bool:
    """Returns whether the source is still there, and still this connection's, which may have been made anew."""
    same = select(TAKE_LOCK).where(sources.c.id == source.id, sources.c.definition == source.definition)
    if not connection.scalar(same.with_for_update(read=True)):
        return False
    if outcomes:
        row = insert(source_items)
        changed = {"version": row.excluded.version, "error": row.excluded.error}
        row = row.on_conflict_do_update(index_elements=["source", "key"], set_=changed)
        connection.execute(row, [{"source": source.id, **outcome._asdict()} for outcome in outcomes])
    return True


def forget_problems(connection: Connection, source: int, gone: Iterable[str]) -> None:
    """Of items that are no longer there. Those that were taken are remembered, in case they come back."""
    theirs = (source_items.c.source == source) & (source_items.c.key == any_(literal(list(gone), ARRAY(Text))))
    connection.execute(delete(source_items).where(theirs, source_items.c.error.is_not(None)))


def finish_poll(connection: Connection, source: int, next_in_s: float, error: str | None) -> None:
    times = {"last_poll": func.now(), "next_poll": func.now() + timedelta(seconds=next_in_s)}
    failures = sources.c.failures + 1 if error else 0
    connection.execute(update(sources).where(sources.c.id == source).values(error=error, failures=failures, **times))


def tally(connection: Connection, source: int) -> tuple[int, list[str]]:
    """How many items have been taken, and what is wrong with each of the others."""
    own, error = source_items.c.source == source, source_items.c.error
    taken = connection.execute(select(func.count()).where(own, error.is_(None))).scalar_one()
    return taken, list(connection.scalars(select(error).where(own, error.is_not(None)).order_by(source_items.c.key)))
