"""The changesets as they are made, for any number of clients of one server process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Self

from sqlalchemy.exc import DBAPIError
from starlette.concurrency import run_in_threadpool

from ...db.filters import Filters
from ...db.history import changeset_objects
from ...db.watching import Position, position, wakeups
from ..store import Store

BATCH = 500
Batch = tuple[Position, list[tuple[int, str]]]  # the head, and the id and JSON of some changesets up to it


class Feed:
    """What a client gets is always read from the history, so a lost NOTIFY can delay a changeset but not hide it."""

    def __init__(self, store: Store) -> None:
        self._store, self._closed = store, False
        self._woken = asyncio.Event()
        self._reads: dict[int, asyncio.Task[Batch | None]] = {}  # clients at one changeset share a read
        self._listener: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._listener:
            self._listener.cancel()
            with suppress(asyncio.CancelledError):
                await self._listener

    def close(self) -> None:
        """End every client's stream."""
        self._closed = True
        self._wake()

    async def follow(self, start: Position) -> AsyncIterator[tuple[int, str | None]]:
        """The id and JSON of each changeset after `start`. If a restore replaces the history: its head, and None."""
        self._listener = self._listener or asyncio.create_task(self._listen())
        epoch, last = start
        while not self._closed:
            woken = self._woken  # taken before the read, so that a commit during the read ends the wait
            if batch := await self._shared_read(last):
                head, changesets = batch
                if head.epoch != epoch or head.changeset < last:
                    epoch, last = head
                    yield last, None
                    continue
                for last, text in changesets:
                    yield last, text
                if changesets and last < head.changeset:
                    continue
            await woken.wait()

    async def _listen(self) -> None:
        async for _ in wakeups(self._store.conninfo):
            self._wake()

    def _wake(self) -> None:
        self._woken.set()
        self._woken, self._reads = asyncio.Event(), {}

    async def _shared_read(self, after: int) -> Batch | None:
        reads = self._reads
        if after not in reads:
            reads[after] = asyncio.create_task(run_in_threadpool(self._read, after))
            reads[after].add_done_callback(lambda _: reads.pop(after))
        return await asyncio.shield(reads[after])

    def _read(self, after: int) -> Batch | None:
        """None while the database is away, or halfway through a restore. The next wakeup tries again."""
        with suppress(DBAPIError), self._store.engine.connect() as connection:
            head = position(connection)
            rows = changeset_objects(connection, Filters(until=head.changeset), after, BATCH)
            return head, [(id, text) for id, text in rows]
        return None
