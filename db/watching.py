"""Follow the head as it moves."""

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple
from uuid import UUID

import psycopg
from sqlalchemy import Connection, select

from .commit import CHANNEL
from .schema import head

RETRY_S = 1
POLL_S = 5  # a pooler may pass on no NOTIFY


class Position(NamedTuple):
    epoch: UUID
    changeset: int


def position(connection: Connection) -> Position:
    return Position(*connection.execute(select(*head.c["epoch", "changeset"])).one())


async def wakeups(conninfo: str) -> AsyncIterator[None]:
    """Yields whenever the head may have moved, for ever. It holds one connection, and outlives the database."""
    while True:
        try:
            async with await psycopg.AsyncConnection.connect(conninfo, autocommit=True) as connection:
                await connection.execute(f"LISTEN {CHANNEL}")
                while True:
                    yield
                    async for _ in connection.notifies(timeout=POLL_S, stop_after=1):
                        pass
        except psycopg.OperationalError:
            await asyncio.sleep(RETRY_S)
