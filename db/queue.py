"""The Procrastinate queue, in the map's own database."""

from collections.abc import Sequence
from datetime import datetime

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


def requeue(connection: Connection, task: Job, at: datetime) -> bool:
    """In the caller's transaction, as Procrastinate's own call is not. False if this attempt has been dealt with."""
    query = text("""
        SELECT procrastinate_retry_job_v2(id, :at, NULL, NULL, NULL) FROM (
            SELECT id FROM procrastinate_jobs WHERE id = :id AND attempts = :attempts AND status = 'doing'
            FOR UPDATE SKIP LOCKED
        ) AS task
    """)
    return connection.execute(query, {"id": task.id, "attempts": task.attempts, "at": at}).first() is not None


def drop(connection: Connection, task: Job) -> None:
    connection.execute(text("SELECT procrastinate_finish_job_v1(:id, 'failed', true)"), {"id": task.id})


def live_workers(connection: Connection) -> int:
    query = text(
        "SELECT count(*) FROM procrastinate_workers WHERE last_heartbeat > now() - make_interval(secs => :age)"
    )
    return int(connection.execute(query, {"age": 2 * HEARTBEAT_S}).scalar_one())
