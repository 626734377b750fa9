"""Wait for a row's lock, but not for ever."""

from datetime import timedelta
from typing import Any

from psycopg.errors import LockNotAvailable
from sqlalchemy import Column, ColumnElement, Connection, select, text
from sqlalchemy.exc import OperationalError

FROZEN = timedelta(minutes=5)  # a writer may compute under its lock, so this is far more than any needs
LOOK_EVERY_MS = 5000  # over `deadlock_timeout`, so that PostgreSQL still finds deadlocks

# A stopped process keeps its connection alive. `idle_in_transaction_session_timeout` would miss one that stopped within
# a COPY, and would end a slow writer that is in nobody's way.
_END_FROZEN = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE usename = session_user AND datname = current_database()
        AND wait_event_type = 'Client' AND state_change < clock_timestamp() - :frozen
        AND pid IN (
            SELECT pid FROM pg_locks
            WHERE relation = to_regclass(:table) AND mode IN ('RowShareLock', 'RowExclusiveLock')
        )
""")


def lock_row(connection: Connection, column: Column[Any], *where: ColumnElement[bool]) -> Any:
    """Returns the column's value. A holder that has long been silent loses its connection, and so its transaction."""
    query = select(column).where(*where).with_for_update()
    while True:
        try:
            with connection.begin_nested():
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = {LOOK_EVERY_MS}")
                value = connection.scalar(query)
                connection.exec_driver_sql("SET LOCAL lock_timeout TO DEFAULT")
                return value
        except OperationalError as error:
            if not isinstance(error.orig, LockNotAvailable):
                raise
        connection.exec_driver_sql("SELECT pg_stat_clear_snapshot()")
        connection.execute(_END_FROZEN, {"frozen": FROZEN, "table": column.table.name})
