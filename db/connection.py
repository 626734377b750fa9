"""Connecting, and the two things that SQLAlchemy leaves to the driver."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, cast

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo
from sqlalchemy import ARRAY, BigInteger, ColumnElement, Connection, Engine, any_, create_engine, literal

from ..optimizer.errors import BadInput


def conninfo_of(url: str) -> str:
    """libpq's form of a database URL, which may name a driver as SQLAlchemy's do."""
    try:
        return make_conninfo(re.sub(r"^(postgres(ql)?)\+\w+://", r"\1://", url))
    except psycopg.ProgrammingError:  # its message would repeat the password
        raise BadInput("ROADSTREAM_DATABASE_URL: not of the form postgresql://user:password@host/database") from None


def engine_for(conninfo: str) -> Engine:
    return create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(conninfo), pool_pre_ping=True)


def driver(connection: Connection) -> psycopg.Connection[Any]:
    """The psycopg connection, in the same transaction."""
    return cast(psycopg.Connection[Any], connection.connection.driver_connection)


def copy_rows(connection: Connection, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    with (
        driver(connection)
        .cursor()
        .copy(sql.SQL("COPY {} ({}) FROM STDIN").format(sql.Identifier(table), names)) as copy
    ):
        for row in rows:
            copy.write_row(row)


def among(column: ColumnElement[Any], ids: Iterable[int]) -> ColumnElement[bool]:
    """IN, for any number of ids."""
    return column == any_(literal(sorted(ids), ARRAY(BigInteger)))


def refresh_statistics(engine: Engine) -> None:
    """After a bulk load. Until then, the planner takes the tables for as small as they were."""
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "ANALYZE road_versions, node_versions, changes, changesets, features, barriers, tile_roads"
        )
