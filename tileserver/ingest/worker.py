"""Take cells from the queue, and see each through to done or failed."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress

import procrastinate
import psycopg
import sqlalchemy
from procrastinate.exceptions import ConnectorException

from ...db import jobs, queue
from ...db.jobs import Job, JobStatus
from ...optimizer.errors import RoadstreamError
from ...optimizer.grid import Cell
from ..store import Store
from .compute import ComputeProcess

log = logging.getLogger(__name__)

CRASHES = 3  # a cell that kills the process this often fails, and the others go on
DATABASE_AWAY = (psycopg.OperationalError, sqlalchemy.exc.OperationalError, ConnectorException)


@contextmanager
def running_worker(store: Store) -> Iterator[None]:
    """A worker in the background. On exit, its unfinished cell goes back to the queue."""
    compute, loop = ComputeProcess(store), asyncio.new_event_loop()
    work = loop.create_task(_work(store, compute))

    def run() -> None:
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(work)

    thread = threading.Thread(target=run, name="worker", daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(work.cancel)
        thread.join(15)
        compute.stop()


def wait_for(store: Store, job: int, show: Callable[[Job], None], *, has_worker: bool = False) -> Job:
    """Wait until the job has finished, working on it here if no worker is alive."""
    with ExitStack() as stack:
        away_since = None
        while True:
            try:
                with store.engine.connect() as connection:
                    state, workers = jobs.get(connection, job), queue.live_workers(connection)
            except DATABASE_AWAY:
                if time.monotonic() - (away_since := away_since or time.monotonic()) > 60:
                    raise
            else:
                away_since = None
                show(state)
                if state.finished:
                    return state
                if not (workers or has_worker):
                    stack.enter_context(running_worker(store))
                    has_worker = True
            time.sleep(0.2)


async def _work(store: Store, compute: ComputeProcess) -> None:
    app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=store.conninfo, min_size=1, max_size=3))

    # What escapes `_run` is no fault of the cell's: a lost connection, or a shutdown.
    @app.task(name=queue.TASK, queue=queue.QUEUE, retry=True)
    async def update_cell(job: int, x: int, y: int) -> None:
        await _run(store, compute, job, Cell(x, y))

    while True:
        with suppress(*DATABASE_AWAY):
            async with app.open_async():
                rescue = asyncio.create_task(_requeue_stalled(app))
                try:
                    await app.run_worker_async(
                        install_signal_handlers=False,
                        shutdown_graceful_timeout=0,
                        delete_jobs="successful",
                        fetch_job_polling_interval=1,
                        update_heartbeat_interval=queue.HEARTBEAT_S,
                        stalled_worker_timeout=queue.STALLED_S,
                    )
                finally:
                    rescue.cancel()
        if (task := asyncio.current_task()) and task.cancelling():
            return
        log.warning("The worker lost the database, and is reconnecting.")
        await asyncio.sleep(1)


def _is_closed(store: Store, job: int) -> bool:
    with store.engine.begin() as connection:
        return jobs.close_if_quiet(connection, job)


async def _run(store: Store, compute: ComputeProcess, job: int, cell: Cell) -> None:
    while not _is_closed(store, job):
        await asyncio.sleep(0.5)
    for _ in range(CRASHES):
        try:
            return await compute.update_cell(job, cell)
        except DATABASE_AWAY:
            await asyncio.sleep(2)
            raise
        except BrokenProcessPool:
            reason = f"the computing process died {CRASHES} times on cell {cell.x}/{cell.y}; it may be out of memory"
            continue
        except RoadstreamError as error:
            reason = str(error)
        except Exception as error:
            log.exception("Job %d failed on cell %d/%d", job, *cell)
            reason = f"cell {cell.x}/{cell.y}: {type(error).__name__}: {error}"
        break
    with store.engine.begin() as connection:
        jobs.report(connection, job, cell, JobStatus.FAILED, 1, reason)
    return None


async def _requeue_stalled(app: procrastinate.App) -> None:
    while True:
        with suppress(ConnectorException):  # also when another worker requeued it first
            for stalled in await app.job_manager.get_stalled_jobs(seconds_since_heartbeat=queue.STALLED_S):
                await app.job_manager.retry_job(stalled)
        await asyncio.sleep(queue.HEARTBEAT_S)
