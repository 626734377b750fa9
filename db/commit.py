"""The one way in which the map changes."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import date

from sqlalchemy import Connection, Engine, exists, func, insert, or_, select, text, update

from ..optimizer.grid import Bounds
from ..optimizer.revision import Revision
from .barring import bar_rejected
from .geometry import envelope
from .row_locks import lock_row
from .schema import changesets, head, roads
from .tiles import copies, sketches
from .versions import write_versions

ATTEMPTS = 3
CHANNEL = "roadstream_changesets"


@dataclass(frozen=True)
class Header:
    """Where a changeset came from."""

    action: str
    survey: str | None = None
    job: int | None = None
    captured: date | None = None
    model: str | None = None
    reverts: list[int] = field(default_factory=list)
    author: str | None = None


@dataclass(frozen=True)
class Proposal:
    header: Header
    revision: Revision
    read: Bounds  # the writer read the roads here
    still_holds: Callable[[Connection], bool] = lambda _: True  # whatever else it read
    # Written in the same transaction. It is given the id of this changeset, or of the next if nothing changed.
    save_also: Callable[[Connection, int], None] = lambda *_: None


def current(connection: Connection) -> int:
    return connection.execute(select(head.c.changeset)).scalar_one()


def commit(engine: Engine, propose: Callable[[Connection], Proposal]) -> int | None:
    """Compute without a lock, then commit if what was read still holds. Returns the changeset, if there were changes.

    After a conflict `propose` runs again. The last attempt holds the lock throughout, so every writer finishes.
    """
    for attempt in range(1, ATTEMPTS + 1):
        with engine.begin() as connection:
            read_at = _lock(connection) if attempt == ATTEMPTS else current(connection)
            proposal = propose(connection)
            latest = _lock(connection)
            holds = latest == read_at or _untouched(connection, proposal.read, read_at)
            if attempt < ATTEMPTS and not (holds and proposal.still_holds(connection)):
                continue
            changeset = _append(connection, latest + 1, proposal) if proposal.revision.changes else None
            proposal.save_also(connection, latest + 1)
            if changeset:  # last, since tiles draw on the features too
                sketches.record(connection, changeset)
                copies.record(connection, changeset)
            break
    return changeset


def _lock(connection: Connection) -> int:
    return int(lock_row(connection, head.c.changeset))


def _untouched(connection: Connection, bounds: Bounds, since: int) -> bool:
    later = or_(roads.c.since > since, roads.c.until > since)
    return not connection.scalar(select(exists().where(later, roads.c.geom.intersects(envelope(bounds)))))


_BOUNDS = text("""(
    SELECT ST_SetSRID(ST_Extent(geom)::geometry, 3857) FROM road_versions WHERE :changeset IN (since, until)
)""")
_SUMMARY = text("""(
    SELECT jsonb_object_agg(kind, jsonb_build_object('count', count, 'length_m', length_m)) FROM (
        SELECT kind, count(*), round(sum(length_m)) AS length_m FROM changes WHERE changeset = :changeset GROUP BY kind
    ) AS kinds
)""")


def _append(connection: Connection, changeset: int, proposal: Proposal) -> int:
    write_versions(connection, changeset, proposal.revision)
    bar_rejected(connection, changeset)
    # Time never runs backwards along the history, even if the clock does.
    time = func.greatest(func.clock_timestamp(), select(func.max(changesets.c.time)).scalar_subquery())
    row = {"id": changeset, "time": time, "bounds": _BOUNDS, "summary": _SUMMARY, **asdict(proposal.header)}
    connection.execute(insert(changesets).values(row), {"changeset": changeset})
    connection.execute(update(head).values(changeset=changeset))
    connection.execute(select(func.pg_notify(CHANNEL, str(changeset))))
    return changeset
