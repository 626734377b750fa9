"""Connecting, and the two things that SQLAlchemy leaves to the driver."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, cast

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import ARRAY, BigInteger, ColumnElement, Connection, Engine, any_, create_engine, literal

from ..optimizer.errors import BadInput

# A machine that loses power or its network closes no connection. Each side notices within a minute, so that a client
# reconnects, and a dead worker's locks are released.
_CLIENT_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
_CLIENT_PATIENCE["tcp_user_timeout"] = 60_000  # no keepalive is sent while data waits to be acknowledged
_SERVER_PATIENCE = """
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 60000
"""


def conninfo_of(url: str) -> str:
    """libpq's form of a database URL, which may name a driver as SQLAlchemy's do."""
    try:
        given: dict[str, Any] = conninfo_to_dict(re.sub(r"^(postgres(ql)?)\+\w+://", r"\1://", url))
    except psycopg.ProgrammingError:  # its message would repeat the password
        raise BadInput("ROADSTREAM_DATABASE_URL: not of the form postgresql://user:password@host/database") from None
    if "@" in given.get("host", "")[1:] or not re.fullmatch(r"[0-9,]*", given.get("port", "")):
        # libpq has taken a part of the password for the host or the port, and its messages would show it.
        raise BadInput("ROADSTREAM_DATABASE_URL: in the password, write @ as %40 and / as %2F, or use PGPASSWORD")
    return make_conninfo("", **(_CLIENT_PATIENCE | given))


def engine_for(conninfo: str) -> Engine:
    def connect() -> psycopg.Connection[Any]:
        connection = psycopg.connect(conninfo)
        connection.execute(_SERVER_PATIENCE)
        connection.commit()
        return connection

    return create_engine("postgresql+psycopg://", creator=connect, pool_pre_ping=True, hide_parameters=True)


def snapshot(engine: Engine) -> Connection:
    """All its queries see the map at one moment, whatever is committed meanwhile."""
    return engine.connect().execution_options(isolation_level="REPEATABLE READ")


def whereabouts(connection: Connection) -> str:
    info = driver(connection).info
    return f"{info.dbname} at {info.host}:{info.port}"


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
