"""Poll each source when it is due. The schedule is in the database, so any number of processes can share it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from ...db import sources
from ..outages import DATABASE_AWAY
from ..store import Store

LOOK_EVERY_S = 2
AT_ONCE = 4  # so that a long poll of one source does not hold up the others


@contextmanager
def polling(store: Store) -> Iterator[None]:
    """In the background. On exit, a poll queues what it has checked and leaves the rest to the next."""
    stopping, under_way = threading.Event(), set[str]()
    executors = {"default": ThreadPoolExecutor(1), "polls": ThreadPoolExecutor(AT_ONCE)}
    scheduler = BackgroundScheduler(executors=executors, job_defaults={"misfire_grace_time": None}, timezone=UTC)

    def run(name: str) -> None:
        from .poll import poll  # a map without sources is spared its libraries

        try:
            with suppress(*DATABASE_AWAY):  # the worker says so
                poll(store, name, stopping, only_if_due=True)
        finally:
            under_way.discard(name)

    def start_due() -> None:
        with suppress(*DATABASE_AWAY), store.engine.connect() as connection:
            for name in sources.due(connection):
                if name not in under_way and not stopping.is_set():
                    under_way.add(name)
                    scheduler.add_job(run, args=[name], executor="polls")

    scheduler.add_job(start_due, "interval", seconds=LOOK_EVERY_S, next_run_time=datetime.now(UTC))
    scheduler.start()
    try:
        yield
    finally:
        stopping.set()
        scheduler.pause()
        for executor in executors.values():  # not within the scheduler's shutdown, whose lock `add_job` needs
            executor.shutdown()
        scheduler.shutdown()
