"""One read of something that changes, for all the requests that wait for it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Result = TypeVar("Result")


class SharedRead(Generic[Result]):
    """Each caller gets the result of a read that began after its call. All who wait share one."""

    def __init__(self, read: Callable[[], Awaitable[Result]]) -> None:
        self._read, self._loop = read, asyncio.get_running_loop()
        self._waiting: list[asyncio.Future[Result]] = []  # one each, so that a cancelled caller harms no other
        self._reader: asyncio.Task[None] | None = None

    def __call__(self) -> asyncio.Future[Result]:
        self._waiting.append(future := self._loop.create_future())
        self._reader = self._reader or self._loop.create_task(self._serve())
        return future

    async def _serve(self) -> None:
        while self._waiting:
            served, self._waiting = self._waiting, []
            try:
                result = await self._read()
            except Exception as error:
                for future in served:
                    if not future.done():
                        future.set_exception(error)
            else:
                for future in served:
                    if not future.done():
                        future.set_result(result)
        self._reader = None
