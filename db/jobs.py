"""Jobs as users see them. Each has one queued task for each of its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from ..optimizer.errors import NotFound
from ..optimizer.grid import Cell
from . import queue
from .schema import changesets, job_cells, jobs


class JobStatus(StrEnum):
    QUEUED = auto()
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()


@dataclass(frozen=True)
class CellPlan:
    captures: list[int]
    area_km2: float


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


def create(connection: Connection, survey: str | None, notes: Sequence[str], plan: Mapping[Cell, CellPlan]) -> int:
    job = connection.execute(insert(jobs).values(survey=survey or "", notes=notes).returning(jobs.c.id)).scalar_one()
    if not survey:
        connection.execute(update(jobs).where(jobs.c.id == job).values(survey=f"ingest-{job}"))
    if plan:
        rows = [{"job": job, **cell._asdict(), **vars(part)} for cell, part in plan.items()]
        connection.execute(insert(job_cells), rows)
        queue.enqueue(connection, job, list(plan))
    return job


def _is(job: int, cell: Cell) -> ColumnElement[bool]:
    return (job_cells.c.job == job) & (job_cells.c.x == cell.x) & (job_cells.c.y == cell.y)


def task(connection: Connection, job: int, cell: Cell) -> tuple[str, list[int]]:
    """The survey and the captures of one cell's task."""
    row = connection.execute(
        select(jobs.c.survey, job_cells.c.captures).join_from(jobs, job_cells).where(_is(job, cell))
    ).one()
    return row.survey, row.captures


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
