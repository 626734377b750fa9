"""The long-lived child process that computes. In the worker itself, it would starve the queue's heartbeat."""

import asyncio
import multiprocessing
import os
import signal
import threading
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from ...db.connection import engine_for
from ...optimizer.allocator import keep_freed_memory
from ...optimizer.grid import Cell
from ..settings import Settings
from ..store import Store

if TYPE_CHECKING:
    from .cell_update import CellUpdater


class ComputeProcess:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pool: ProcessPoolExecutor | None = None
        self._pid = 0

    async def update_cell(self, job: int, cell: Cell) -> None:
        """Raises whatever the task raised, or BrokenProcessPool if the process died."""
        try:
            if not self._pool:
                self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
                self._pid = await asyncio.wrap_future(self._pool.submit(_follow_parent))
            await asyncio.wrap_future(
                self._pool.submit(_update_cell, self._store.settings, self._store.conninfo, job, cell)
            )
        except BrokenProcessPool:
            self._pid = 0
            self.stop()
            raise

    def stop(self) -> None:
        """Killing is safe: a task writes the map in one transaction."""
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._pool, self._pid = None, 0


def _follow_parent() -> int:
    """Leave Ctrl-C to the parent, and die with it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def wait() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
    return os.getpid()


@cache
def _updater(settings: Settings, conninfo: str) -> CellUpdater:
    from .cell_update import CellUpdater

    keep_freed_memory()
    return CellUpdater(Store(settings, conninfo, engine_for(conninfo)))


def _update_cell(settings: Settings, conninfo: str, job: int, cell: Cell) -> None:
    _updater(settings, conninfo)(job, cell)
