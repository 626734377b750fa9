"""Copy the map's tables out and in. pg_dump must match the server, and takes the database's other tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import IO

from psycopg import sql
from sqlalchemy import Connection, exists, func, inspect, literal_column, select, table, text, update

from . import jobs, purges, schema
from .commit import CHANNEL
from .connection import driver

CHUNK_BYTES = 1 << 20
# These belong to the servers that run here, and not to the map.
LOCAL = {schema.tokens.name, schema.purges.name, schema.stored_tiles.name}
ACCESS = {schema.named_tokens.name, schema.revoked_tokens.name}
_SPATIAL_INDEXES = """
    SELECT 'DROP INDEX ' || indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index
    JOIN pg_class ON pg_class.oid = indexrelid JOIN pg_am ON pg_am.oid = relam
    WHERE indrelid = %s::regclass AND amname = 'gist'
"""


def tables(connection: Connection) -> dict[str, list[str]]:
    """The columns of each that this revision has. A table comes after those that it refers to."""
    names = [declared.name for declared in schema.metadata.sorted_tables if declared.name not in LOCAL]
    query = text("""
        SELECT name, array_agg(attname::text ORDER BY attnum)
        FROM unnest(CAST(:names AS text[])) WITH ORDINALITY AS listed (name, place)
        JOIN pg_attribute ON attrelid = to_regclass(name) AND attnum > 0 AND NOT attisdropped
        GROUP BY name, place ORDER BY place
    """)
    return {name: columns for name, columns in connection.execute(query, {"names": names})}  # noqa: C416


def _listed(names: Iterable[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, names))


def _copy(name: str, columns: Sequence[str], direction: sql.SQL) -> sql.Composed:
    return sql.SQL("COPY {} ({}) {} (FORMAT binary)").format(sql.Identifier(name), _listed(columns), direction)


def copy_out(connection: Connection, name: str, columns: Sequence[str], file: IO[bytes]) -> None:
    with driver(connection).cursor().copy(_copy(name, columns, sql.SQL("TO STDOUT"))) as copy:
        for row in copy:
            file.write(row)


def copy_in(connection: Connection, name: str, columns: Sequence[str], file: IO[bytes]) -> None:
    """Building the spatial indexes anew, and not row by row, saves a quarter of a restore's work."""
    database = driver(connection)
    indexes = database.execute(_SPATIAL_INDEXES, [name]).fetchall()
    for drop, _ in indexes:
        database.execute(drop)
    with database.cursor().copy(_copy(name, columns, sql.SQL("FROM STDIN"))) as copy:
        while chunk := file.read(CHUNK_BYTES):
            copy.write(chunk)
    for _, create in indexes:
        database.execute(create)


def _sequences(connection: Connection) -> dict[str, str]:
    """Each one's name here, by its column or by its declared name."""
    found = {str(own.name): str(own.name) for own in (schema.road_ids, schema.node_ids, schema.feature_ids)}
    for name, columns in tables(connection).items():
        owners = select(*(func.pg_get_serial_sequence(name, column) for column in columns))
        owned = zip(columns, connection.execute(owners).one(), strict=True)
        found |= {f"{name}.{column}": sequence for column, sequence in owned if sequence}
    return found


def last_ids(connection: Connection) -> dict[str, int]:
    return {
        key: connection.exec_driver_sql(f"SELECT last_value - (NOT is_called)::int FROM {sequence}").scalar_one()
        for key, sequence in _sequences(connection).items()
    }


def skip_ids(connection: Connection, used: Mapping[str, int]) -> None:
    """Sequences only move forward: `setval` outlives a rollback, and clients may hold the later ids."""
    sequences, here = _sequences(connection), last_ids(connection)
    for key, last in used.items():
        if last > here[key]:
            connection.execute(select(func.setval(sequences[key], last)))


def lock_out(connection: Connection) -> None:
    """Every writer and every tile request begins by reading `head`."""
    connection.exec_driver_sql("LOCK head")


def hold_rows(connection: Connection, names: Iterable[str]) -> bool:
    return any(
        connection.scalar(select(exists(select(literal_column("1")).select_from(table(name))))) for name in names
    )


def empty(connection: Connection, names: Iterable[str]) -> None:
    """These, the queue, and the stored tiles."""
    caches = [schema.stored_tiles.name] if inspect(connection).has_table(schema.stored_tiles.name) else []
    driver(connection).execute(sql.SQL("TRUNCATE {}").format(_listed([*names, *caches])))
    connection.exec_driver_sql("DELETE FROM procrastinate_jobs")


def settle(connection: Connection) -> None:
    """Run the checks that would wait for the commit, since no migration can alter a table that has some pending."""
    connection.exec_driver_sql("SET CONSTRAINTS ALL IMMEDIATE")


def begin_epoch(connection: Connection) -> None:
    """With a new epoch, every server drops its tiles, and tells its clients to start afresh."""
    connection.execute(update(schema.head).values(epoch=func.gen_random_uuid()))
    purges.start_afresh(connection)
    jobs.enqueue_waiting(connection)
    connection.execute(select(func.pg_notify(CHANNEL, "")))
