"""Wait for jobs, and do their work if nobody else does."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from ...db import jobs, queue
from ...db.jobs import Job
from ..outages import DATABASE_AWAY
from ..store import Store
from .worker import running_worker

log = logging.getLogger(__name__)

POLL_S, PATIENCE_S = 0.2, 60
Wait = Callable[[int, Callable[[float], None]], Job]


@contextmanager
def waiting(store: Store, *, has_worker: bool = False) -> Iterator[Wait]:
    """Gives a function that waits for one job. A worker that it starts stays for the next, with its model loaded."""
    with ExitStack() as stack:

        def wait_for(job: int, progress: Callable[[float], None]) -> Job:
            nonlocal has_worker
            told = set[str]()
            while True:
                state, workers = _look(store, job)
                progress(state.progress)
                for delay in {note for note in state.notes if note.startswith(jobs.DELAY)} - told:
                    told.add(delay)
                    log.warning("Job %d: %s", job, delay)
                if state.finished:
                    return state
                if not (workers or has_worker):
                    stack.enter_context(running_worker(store))
                    has_worker = True
                time.sleep(POLL_S)

        yield wait_for


@retry(
    retry=retry_if_exception_type(DATABASE_AWAY), stop=stop_after_delay(PATIENCE_S), wait=wait_fixed(0.5), reraise=True
)
def _look(store: Store, job: int) -> tuple[Job, int]:
    with store.engine.connect() as connection:
        return jobs.get(connection, job), queue.live_workers(connection)
