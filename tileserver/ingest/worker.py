"""Take cells from the queue, and see each through to done or failed."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta

import procrastinate
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job as Task
from procrastinate.jobs import Status
from sqlalchemy import Connection

from ...db import jobs, queue
from ...db.jobs import Job, JobStatus
from ...optimizer.errors import RoadstreamError
from ...optimizer.grid import Cell
from ..logs import redacted
from ..outages import DATABASE_AWAY, Outage, outage_behind
from ..store import Store
from .compute import ComputeProcess, Mishap

log = logging.getLogger(__name__)

MISHAPS = 6  # a cell that meets this many fails, and the others go on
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


def wait_for(store: Store, job: int, show: Callable[[Job], None], *, has_worker: bool = False) -> Job:
    """Wait until the job has finished, working on it here if no worker is alive."""
    with ExitStack() as stack:
        away_since, told = None, set[str]()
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
                for delay in {note for note in state.notes if note.startswith(jobs.DELAY)} - told:
                    told.add(delay)
                    logging.warning("Job %d: %s", job, delay)  # the worker's own logger is silent in a short command
                if state.finished:
                    return state
                if not (workers or has_worker):
                    stack.enter_context(running_worker(store))
                    has_worker = True
            time.sleep(0.2)


def _next_attempt(task: Task) -> datetime:
    return datetime.now(UTC) + timedelta(seconds=min(2**task.attempts, LONGEST_WAIT_S))


class _BackOff(procrastinate.BaseRetryStrategy):
    """Without end: `_run` raises only while another attempt is due."""

    def get_retry_decision(self, *, exception: BaseException, job: Task) -> procrastinate.RetryDecision:
        stopping = isinstance(exception, asyncio.CancelledError)
        return procrastinate.RetryDecision(retry_at=None if stopping else _next_attempt(job))


async def _work(store: Store, compute: ComputeProcess) -> None:
    wait_s = 0.5
    while True:
        began, cause = time.monotonic(), Outage("the database is away")
        try:
            await _Session(store, compute).run()
        except Exception as error:  # whatever it is, a worker that stopped here would leave its process idle for good
            cause = outage_behind(error, store.settings) or Outage(repr(error))
        if (task := asyncio.current_task()) and task.cancelling():
            return
        wait_s = 1 if time.monotonic() - began > LONGEST_WAIT_S else min(2 * wait_s, RECONNECT_S)
        log.warning("the worker is reconnecting", extra={"cause": str(cause), "wait_s": wait_s})
        await asyncio.sleep(wait_s)


class _Session:
    """A worker of the queue, for as long as its connections last."""

    def __init__(self, store: Store, compute: ComputeProcess) -> None:
        self._store, self._compute = store, compute
        pool = procrastinate.PsycopgConnector(conninfo=store.conninfo, min_size=1, max_size=3, timeout=RECONNECT_S)
        self._app = procrastinate.App(connector=pool)
        self._app.task(name=queue.TASK, queue=queue.QUEUE, retry=_BackOff(), pass_context=True)(self._take)
        self._worker_id: int | None = None
        self._running: int | None = None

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
        self._worker_id, self._running = context.job.worker_id, context.job.id
        try:
            await _run(self._store, self._compute, job, Cell(x, y))
        finally:
            self._running = None

    async def _requeue_stalled(self) -> None:
        """The tasks of dead workers, and those of this one whose end Procrastinate could not write."""
        manager, idle_before = self._app.job_manager, set[tuple[int | None, int]]()
        while True:
            with suppress(ConnectorException, *DATABASE_AWAY):  # also when another worker requeued it first
                orphans = await manager.get_stalled_jobs(seconds_since_heartbeat=queue.STALLED_S)
                stalled = [task for task in orphans if not await self._gave_up_on(task)]
                own = (
                    await manager.list_jobs_async(status="doing", worker_id=self._worker_id) if self._worker_id else []
                )
                idle = {(task.id, task.attempts): task for task in own if task.id != self._running}
                stalled += [task for key, task in idle.items() if key in idle_before]
                idle_before = set(idle)
                for task in stalled:
                    await manager.retry_job(task, _next_attempt(task))
                    log.warning("stalled cell requeued", extra=task.task_kwargs)
            await asyncio.sleep(queue.HEARTBEAT_S)

    async def _gave_up_on(self, task: Task) -> bool:
        """A cell may be what kills its workers, as by a container's memory limit."""
        job, x, y = (int(str(task.task_kwargs[name])) for name in ("job", "x", "y"))

        def record(connection: Connection) -> bool:
            if fatal := jobs.count_failure(connection, job, Cell(x, y)) >= MISHAPS:
                cause = "its workers kept dying; they may need more memory"
                jobs.report(connection, job, Cell(x, y), JobStatus.FAILED, 1, cause)
            return fatal

        if fatal := await _transact(self._store, record):
            await self._app.job_manager.finish_job(task, Status.FAILED, delete_job=True)
        return fatal


async def _transact[T](store: Store, work: Callable[[Connection], T]) -> T:
    """In a thread, so that a wait for the database does not stop the heartbeat."""

    def run() -> T:
        with store.engine.begin() as connection:
            return work(connection)

    return await asyncio.to_thread(run)


async def _run(store: Store, compute: ComputeProcess, job: int, cell: Cell) -> None:
    while not await _transact(store, lambda connection: jobs.close_if_quiet(connection, job)):
        await asyncio.sleep(0.5)
    began, facts = time.monotonic(), {"job": job, **cell._asdict()}
    try:
        await compute.update_cell(job, cell)
    except RoadstreamError as error:
        failure, cause = error, redacted(str(error))
    else:
        return log.info("cell done", extra=facts | {"seconds": round(time.monotonic() - began, 1)})

    def record(connection: Connection) -> bool:
        again = isinstance(failure, Outage) or (
            isinstance(failure, Mishap) and jobs.count_failure(connection, job, cell) < MISHAPS
        )
        jobs.report(connection, job, cell, JobStatus.QUEUED if again else JobStatus.FAILED, float(not again), cause)
        return again

    if isinstance(failure, Outage | Mishap):  # before `record`, which an outage may keep from working
        log.warning("cell interrupted", extra=facts | {"cause": cause})
    if await _transact(store, record):
        raise failure
    return log.error("cell failed", extra=facts | {"cause": cause})
