"""Jobs as users see them. Each has one queued task for each of its cells."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum, auto

from sqlalchemy import ColumnElement, Connection, func, select, update
from sqlalchemy.dialects.postgresql import insert

from ..optimizer.errors import NotFound
from ..optimizer.grid import Cell
from . import queue
from .schema import changesets, job_captures, job_cells, jobs

QUIET, LONGEST_GATHERING = timedelta(seconds=3), timedelta(minutes=2)


class JobStatus(StrEnum):
    QUEUED = auto()
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Job:
    id: int
    status: JobStatus
    progress: float  # 0 to 1, by area
    survey: str
    created: datetime
    area_km2: float
    changesets: list[int]
    notes: list[str]
    reason: str | None  # for a failure

    @property
    def finished(self) -> bool:
        return self.status in (JobStatus.DONE, JobStatus.FAILED)


def open_job(connection: Connection, survey: str | None, notes: Sequence[str], gathering: str | None) -> int:
    """A new job, or the one that is still gathering under this key."""
    if gathering:
        joined = update(jobs).where(jobs.c.gathering == gathering).values(last_arrival=func.clock_timestamp())
        if job := connection.scalar(joined.returning(jobs.c.id)):
            return int(job)
    row = insert(jobs).values(survey=survey or "", notes=notes, gathering=gathering)
    job = connection.execute(row.returning(jobs.c.id)).scalar_one()
    if not survey:
        connection.execute(update(jobs).where(jobs.c.id == job).values(survey=f"ingest-{job}"))
    return int(job)


def add_work(connection: Connection, job: int, captures: Collection[int], areas_km2: Mapping[Cell, float]) -> None:
    if not captures:
        return
    connection.execute(insert(job_captures).on_conflict_do_nothing(), [{"job": job, "capture": id} for id in captures])
    queued = {Cell(*row) for row in connection.execute(select(*job_cells.c["x", "y"]).where(job_cells.c.job == job))}
    row = insert(job_cells)
    row = row.on_conflict_do_update(
        index_elements=["job", "x", "y"], set_={"area_km2": job_cells.c.area_km2 + row.excluded.area_km2}
    )
    connection.execute(row, [{"job": job, **cell._asdict(), "area_km2": area} for cell, area in areas_km2.items()])
    if fresh := sorted(areas_km2.keys() - queued):
        queue.enqueue(connection, job, fresh)


def close_if_quiet(connection: Connection, job: int) -> bool:
    """Stop gathering once tiles stop coming, or have kept coming for long. Returns whether the job is closed."""
    now = func.clock_timestamp()
    quiet = (jobs.c.last_arrival < now - QUIET) | (jobs.c.created < now - LONGEST_GATHERING)
    connection.execute(
        update(jobs).where(jobs.c.id == job, jobs.c.gathering.is_not(None), quiet).values(gathering=None)
    )
    return connection.scalar(select(jobs.c.gathering).where(jobs.c.id == job)) is None


def _is(job: int, cell: Cell) -> ColumnElement[bool]:
    return (job_cells.c.job == job) & (job_cells.c.x == cell.x) & (job_cells.c.y == cell.y)


def survey_of(connection: Connection, job: int) -> str:
    return str(connection.execute(select(jobs.c.survey).where(jobs.c.id == job)).scalar_one())


def report(
    connection: Connection, job: int, cell: Cell, status: JobStatus, progress: float, error: str | None = None
) -> None:
    """A cell that is done stays done, whatever a second run of it says."""
    unfinished = update(job_cells).where(_is(job, cell), job_cells.c.status != JobStatus.DONE.value)
    connection.execute(unfinished.values(status=status.value, progress=progress, error=error))


def get(connection: Connection, job: int) -> Job:
    row = connection.execute(select(jobs).where(jobs.c.id == job)).first()
    if not row:
        raise NotFound(f"there is no job {job}")
    cells = connection.execute(
        select(*job_cells.c["status", "progress", "area_km2", "error"]).where(job_cells.c.job == job)
    ).all()
    states, area_km2 = {cell.status for cell in cells}, sum(cell.area_km2 for cell in cells)
    if states <= {JobStatus.DONE, JobStatus.FAILED}:
        status, progress = JobStatus.FAILED if JobStatus.FAILED in states else JobStatus.DONE, 1.0
    else:
        status = JobStatus.QUEUED if states == {JobStatus.QUEUED} else JobStatus.RUNNING
        progress = sum(cell.progress * cell.area_km2 for cell in cells) / area_km2
    made = connection.scalars(select(changesets.c.id).where(changesets.c.job == job).order_by(changesets.c.id))
    reason = "; ".join(sorted({cell.error for cell in cells if cell.error})) or None
    return Job(
        job, status, round(progress, 3), row.survey, row.created, round(area_km2, 3), list(made), row.notes, reason
    )


def cells_waiting(connection: Connection) -> int:
    waiting = job_cells.c.status.in_([JobStatus.QUEUED.value, JobStatus.RUNNING.value])
    return connection.execute(select(func.count()).where(waiting)).scalar_one()
