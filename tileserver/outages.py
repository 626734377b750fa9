"""Faults that are no input's, and that pass: the work waits, and is tried again."""

import errno

import psycopg
import sqlalchemy
from procrastinate.exceptions import ConnectorException

from ..db.embedded import full_disk
from ..optimizer.errors import RoadstreamError
from .settings import Settings

DATABASE_AWAY = (
    psycopg.OperationalError,
    sqlalchemy.exc.OperationalError,
    sqlalchemy.exc.TimeoutError,
    ConnectorException,
)
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class Outage(RoadstreamError):
    """Something that the work needs is away."""


class DiskFull(Outage):
    """There is no room for a write."""


class Mishap(RoadstreamError):
    """A failure that another attempt may not meet. Unlike an outage, it counts against the cell."""


def outage_behind(error: BaseException, settings: Settings) -> Outage | None:
    """None if the error is of another kind."""
    if isinstance(error, Outage):
        return error
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return DiskFull("the disk is full")
    if not isinstance(error, DATABASE_AWAY):
        return None
    cause = error if isinstance(error, psycopg.Error) else error.__cause__
    if isinstance(cause, psycopg.errors.ProgramLimitExceeded):  # it would be again
        return None
    # With no room for its write-ahead log, PostgreSQL stops without a word to its clients.
    if isinstance(cause, psycopg.errors.DiskFull) or (not settings.database_url and full_disk(settings.home)):
        return DiskFull("the database's disk is full")
    return Outage("the database is away")
