"""One query for all the requests that wait for the like of it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Key = TypeVar("Key")
Result = TypeVar("Result")


class Batched(Generic[Key, Result]):
    """Each caller gets its result from a read that began after its call. One read runs at a time."""

    def __init__(self, read: Callable[[Sequence[Key]], Awaitable[Sequence[Result]]]) -> None:
        self._read, self._loop = read, asyncio.get_running_loop()
        self._waiting: dict[asyncio.Future[Result], Key] = {}  # one each, so that a cancelled caller harms no other
        self._reader: asyncio.Task[None] | None = None

    def __call__(self, key: Key) -> asyncio.Future[Result]:
        self._waiting[future := self._loop.create_future()] = key
        self._reader = self._reader or self._loop.create_task(self._serve())
        return future

    async def _serve(self) -> None:
        while self._waiting:
            served, self._waiting = self._waiting, {}
            try:
                for future, result in zip(served, await self._read(list(served.values())), strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:
                for future in served:
                    if not future.done():
                        future.set_exception(error)
        self._reader = None
