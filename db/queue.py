"""The Procrastinate queue, in the map's own database."""

from collections.abc import Sequence

from procrastinate import SyncPsycopgConnector
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from sqlalchemy import Connection, text

from ..optimizer.grid import Cell
from .connection import driver

TASK, QUEUE = "update_cell", "cells"
HEARTBEAT_S, STALLED_S = 3, 15


def enqueue(connection: Connection, job: int, cells: Sequence[Cell]) -> None:
    """In the caller's transaction. The lock makes each cell's tasks run one at a time, in order of arrival."""
    tasks = [
        Job(queue=QUEUE, task_name=TASK, lock=f"{x}/{y}", queueing_lock=None, task_kwargs={"job": job, "x": x, "y": y})
        for x, y in cells
    ]
    JobManager(SyncPsycopgConnector()).batch_defer_jobs(tasks, connection=driver(connection))


def live_workers(connection: Connection) -> int:
    query = text(
        "SELECT count(*) FROM procrastinate_workers WHERE last_heartbeat > now() - make_interval(secs => :age)"
    )
    return int(connection.execute(query, {"age": 2 * HEARTBEAT_S}).scalar_one())
