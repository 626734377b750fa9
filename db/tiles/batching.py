"""One query for many requests that wait for the like of it. A lone request waits for no other."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence


class Batched[Key, Result]:
    """Each caller gets its result from a read that began after its call."""

    def __init__(
        self, read: Callable[[Sequence[Key]], Awaitable[Sequence[Result]]], at_once: int = 1, largest: int = 1000
    ) -> None:
        self._read, self._at_once, self._largest, self._loop = read, at_once, largest, asyncio.get_running_loop()
        # A future each, so that a cancelled caller harms no other.
        self._waiting: list[tuple[Key, asyncio.Future[Result]]] = []
        self._readers: set[asyncio.Task[None] | None] = set()

    def __call__(self, key: Key) -> asyncio.Future[Result]:
        self._waiting.append((key, future := self._loop.create_future()))
        if len(self._readers) < self._at_once:
            self._readers.add(self._loop.create_task(self._serve()))
        return future

    async def _serve(self) -> None:
        while self._waiting:
            share = min(math.ceil(len(self._waiting) / self._at_once), self._largest)
            keys, futures = zip(*self._waiting[:share], strict=True)
            del self._waiting[:share]
            try:
                for future, result in zip(futures, await self._read(keys), strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
        self._readers.remove(asyncio.current_task())
