"""The long-lived child process that computes. In the worker itself, it would starve the queue's heartbeat."""

import asyncio
import gc
import logging.config
import multiprocessing
import os
import signal
import threading
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, Any

from ...db.connection import engine_for
from ...optimizer.allocator import keep_freed_memory
from ...optimizer.errors import RoadstreamError
from ...optimizer.grid import Cell
from .. import logs
from ..outages import Mishap, outage_behind
from ..settings import Settings
from ..store import Store

if TYPE_CHECKING:
    from .cell_update import CellUpdater

log = logging.getLogger(__name__)

LONGEST_S = 3600  # a cell takes about a minute on two cores; past this, something hangs


class ComputeProcess:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pool: ProcessPoolExecutor | None = None

    async def update_cell(self, job: int, cell: Cell) -> None:
        """Every failure is a RoadstreamError."""
        self._pool = self._pool or ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _follow_parent, (logs.for_children(),)
        )
        name = f"cell {cell.x}/{cell.y}"
        try:
            task = self._pool.submit(_update_cell, self._store.settings, self._store.conninfo, job, cell)
            return await asyncio.wait_for(asyncio.wrap_future(task), LONGEST_S)
        except BrokenProcessPool:
            mishap = Mishap(f"the computing process died on {name}; it may be out of memory")
        except TimeoutError:
            mishap = Mishap(f"{name} took over {LONGEST_S} s, and was stopped")
        except _Fault as fault:
            mishap = Mishap(f"{name}: {fault}")
        self.stop()  # after a CUDA error, for one, the process is of no more use
        raise mishap

    def stop(self) -> None:
        """Killing is safe: a task writes the map in one transaction."""
        pool, self._pool = self._pool, None
        if pool:
            pool.kill_workers()


class _Fault(Exception):
    """An unexpected error, as text: not every exception can be sent to the parent."""


def _follow_parent(log_configuration: dict[str, Any] | None) -> None:
    """Leave Ctrl-C to the parent, and die with it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if log_configuration:
        logging.config.dictConfig(log_configuration)
        logging.captureWarnings(True)
    parent = multiprocessing.parent_process()
    assert parent

    def wait() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


@cache
def _updater(settings: Settings, conninfo: str) -> CellUpdater:
    from .cell_update import CellUpdater

    gc.freeze()  # no collection need pass over the libraries' objects again
    keep_freed_memory()
    return CellUpdater(Store(settings, conninfo, engine_for(conninfo)))


def _update_cell(settings: Settings, conninfo: str, job: int, cell: Cell) -> None:
    try:
        _updater(settings, conninfo)(job, cell)
    except RoadstreamError:
        raise
    except Exception as error:
        if outage := outage_behind(error, settings):
            raise outage from None
        log.exception("unexpected error", extra={"job": job, "cell": f"{cell.x}/{cell.y}"})
        raise _Fault(f"{type(error).__name__}: {str(error).partition('\n')[0]}") from None
