"""Take cells from the queue, and see each through to done or failed."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import procrastinate
from procrastinate.jobs import Job as Task
from sqlalchemy import Connection

from ...db import jobs, queue
from ...db.jobs import JobStatus
from ...optimizer.errors import RoadstreamError
from ...optimizer.grid import Cell
from ..logs import redacted
from ..outages import DATABASE_AWAY, Mishap, Outage, outage_behind
from ..store import Store
from .compute import ComputeProcess

log = logging.getLogger(__name__)

WORKER_DIED = "its worker died; it may need more memory"  # the cell may be the cause, so this counts as a mishap
LONGEST_WAIT_S, RECONNECT_S = 30, 5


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


def _next_attempt(task: Task) -> datetime:
    return datetime.now(UTC) + timedelta(seconds=min(2**task.attempts, LONGEST_WAIT_S))


class _BackOff(procrastinate.BaseRetryStrategy):
    """Without end: `_run` raises only while another attempt is due."""

    def get_retry_decision(self, *, exception: BaseException, job: Task) -> procrastinate.RetryDecision:
        stopping = isinstance(exception, asyncio.CancelledError)
        return procrastinate.RetryDecision(retry_at=None if stopping else _next_attempt(job))


async def _work(store: Store, compute: ComputeProcess) -> None:
    wait_s, ended = 0.5, list[Task]()  # `ended` outlasts a session, so that an outage counts against no cell
    while True:
        began, cause = time.monotonic(), Outage("the database is away")
        try:
            await _Session(store, compute, ended).run()
        except Exception as error:  # whatever it is, a worker that stopped here would leave its process idle for good
            cause = outage_behind(error, store.settings) or Outage(repr(error))
        if (task := asyncio.current_task()) and task.cancelling():
            return
        wait_s = 1 if time.monotonic() - began > LONGEST_WAIT_S else min(2 * wait_s, RECONNECT_S)
        log.warning("the worker is reconnecting", extra={"cause": str(cause), "wait_s": wait_s})
        await asyncio.sleep(wait_s)


class _Session:
    """A worker of the queue, for as long as its connections last."""

    def __init__(self, store: Store, compute: ComputeProcess, ended: list[Task]) -> None:
        self._store, self._compute, self._ended = store, compute, ended
        pool = procrastinate.PsycopgConnector(conninfo=store.conninfo, min_size=1, max_size=3, timeout=RECONNECT_S)
        self._app = procrastinate.App(connector=pool)
        self._app.task(name=queue.TASK, queue=queue.QUEUE, retry=_BackOff(), pass_context=True)(self._take)

    async def run(self) -> None:
        async with self._app.open_async():
            rescue = asyncio.create_task(self._requeue_stalled())
            try:
                await self._app.run_worker_async(
                    install_signal_handlers=False,
                    shutdown_graceful_timeout=0,
                    delete_jobs="successful",
                    fetch_job_polling_interval=1,
                    update_heartbeat_interval=queue.HEARTBEAT_S,
                    stalled_worker_timeout=queue.STALLED_S,
                )
            finally:
                rescue.cancel()

    async def _take(self, context: procrastinate.JobContext, job: int, x: int, y: int) -> None:
        try:
            await _run(self._store, self._compute, job, Cell(x, y))
        finally:
            self._ended.append(context.job)

    async def _requeue_stalled(self) -> None:
        """The tasks of this worker whose end Procrastinate could not write, and those of dead workers."""
        overdue = list(self._ended)
        while True:
            with suppress(*DATABASE_AWAY):
                for task in overdue:
                    await _transact(self._store, _requeue, task, None)
                    self._ended.remove(task)
                for task in await self._app.job_manager.get_stalled_jobs(seconds_since_heartbeat=queue.STALLED_S):
                    await _transact(self._store, _requeue, task, WORKER_DIED)
            overdue = list(self._ended)
            await asyncio.sleep(queue.HEARTBEAT_S)


def _requeue(connection: Connection, task: Task, mishap: str | None) -> None:
    """Does nothing if the attempt has been closed, as by another worker that found it stalled."""
    if not queue.requeue(connection, task, _next_attempt(task)):
        return
    job, x, y = (int(str(task.task_kwargs[name])) for name in ("job", "x", "y"))
    if not mishap or jobs.record_mishap(connection, job, Cell(x, y), mishap):
        log.warning("stalled cell requeued", extra=task.task_kwargs)
    else:
        queue.drop(connection, task)
        log.error("cell failed", extra=task.task_kwargs | {"cause": mishap})


async def _transact[T, *Ts](store: Store, work: Callable[[Connection, *Ts], T], *arguments: *Ts) -> T:
    """In a thread, so that a wait for the database does not stop the heartbeat."""

    def run() -> T:
        with store.engine.begin() as connection:
            return work(connection, *arguments)

    return await asyncio.to_thread(run)


async def _run(store: Store, compute: ComputeProcess, job: int, cell: Cell) -> None:
    while not await _transact(store, jobs.close_if_quiet, job):
        await asyncio.sleep(0.5)
    began, facts = time.monotonic(), {"job": job, **cell._asdict()}
    try:
        await compute.update_cell(job, cell)
    except RoadstreamError as error:
        cause = redacted(str(error))
        if isinstance(error, Outage | Mishap):  # logged first, since an outage may keep it from being recorded
            log.warning("cell interrupted", extra=facts | {"cause": cause})
        if isinstance(error, Outage):
            await _transact(store, jobs.report, job, cell, JobStatus.QUEUED, cause)
            raise
        if not isinstance(error, Mishap):
            await _transact(store, jobs.report, job, cell, JobStatus.FAILED, cause)
        elif await _transact(store, jobs.record_mishap, job, cell, cause):
            raise
        log.error("cell failed", extra=facts | {"cause": cause})
    else:
        log.info("cell done", extra=facts | {"seconds": round(time.monotonic() - began, 1)})
