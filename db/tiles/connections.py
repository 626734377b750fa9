"""The connections behind tile requests. They bypass SQLAlchemy, which would cost more than most of the queries."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from psycopg_pool import AsyncConnectionPool

WAIT_S = 10  # for a connection, which outlasts a restart of the database
GIVE_UP_S = 3  # then the next request tries afresh; the pool's own retries would grow minutes apart
# Each query has one good plan, through an index. Planning it anew takes as long as running it, and after a large
# commit the statistics would mislead.
_SESSION = """
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_hashjoin = off;
    SET enable_mergejoin = off; SET jit = off; SET max_parallel_workers_per_gather = 0
"""


class Connections:
    def __init__(self, pool: AsyncConnectionPool[Any]) -> None:
        self._pool, self.size = pool, pool.max_size

    async def rows(self, query: str, values: Mapping[str, Any] | None = None) -> list[Any]:
        """The query must be safe to run twice."""
        try:
            return await self._fetch(query, values)
        except psycopg.OperationalError:  # the database restarted under the pool
            await self._pool.check()
            return await self._fetch(query, values)

    async def _fetch(self, query: str, values: Mapping[str, Any] | None) -> list[Any]:
        connection = await self._pool.getconn()
        try:
            cursor = await connection.execute(query, values, prepare=True, binary=True)
            return await cursor.fetchall() if cursor.rownumber is not None else []
        finally:
            await self._pool.putconn(connection)


@asynccontextmanager
async def connections(conninfo: str, most: int) -> AsyncIterator[Connections]:
    async def configure(connection: psycopg.AsyncConnection[Any]) -> None:
        await connection.execute(_SESSION)

    options: dict[str, Any] = {"kwargs": {"autocommit": True}, "open": False, "min_size": 1, "timeout": WAIT_S}
    async with AsyncConnectionPool(
        conninfo, max_size=most, configure=configure, reconnect_timeout=GIVE_UP_S, **options
    ) as pool:
        yield Connections(pool)
