"""Jobs as users see them. Each has one queued task for each of its cells."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum, auto
from itertools import groupby
from operator import itemgetter

from sqlalchemy import ColumnElement, Connection, func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from ..optimizer.errors import NotFound, Refused, RoadstreamError
from ..optimizer.grid import Cell
from . import queue
from .row_locks import lock_row
from .schema import captures as stored_captures
from .schema import changesets, job_captures, job_cells, jobs

QUIET, LONGEST_GATHERING = timedelta(seconds=3), timedelta(minutes=2)
DELAY = "Will try again: "
MISHAPS = 6  # a cell that meets this many fails, and the others go on
RETRIABLE = timedelta(days=30)  # for how long retention spares a failed job's uploads


class JobStatus(StrEnum):
    QUEUED = auto()
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()


UNDONE = text("job_cells.status <> 'done'")  # as a literal, so that a prepared query can use the index of such cells
WAITING = job_cells.c.status.in_([JobStatus.QUEUED.value, JobStatus.RUNNING.value]) & UNDONE
FAILED = (job_cells.c.status == JobStatus.FAILED.value) & UNDONE


class QueueFull(RoadstreamError):
    """No more imagery is taken until the workers catch up."""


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
    author: str | None

    @property
    def finished(self) -> bool:
        return self.status in (JobStatus.DONE, JobStatus.FAILED)


def open_job(
    connection: Connection, survey: str | None, notes: Sequence[str], gathering: str | None, author: str | None = None
) -> int:
    """A new job, or the author's that is still gathering under this key."""
    if gathering:
        joined = update(jobs).where(jobs.c.gathering == gathering, jobs.c.author.is_not_distinct_from(author))
        joined = joined.values(last_arrival=func.clock_timestamp())
        if job := connection.scalar(joined.returning(jobs.c.id)):
            return int(job)
    row = insert(jobs).values(survey=survey or "", notes=notes, gathering=gathering, author=author)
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


def survey_and_author(connection: Connection, job: int) -> tuple[str, str | None]:
    survey, author = connection.execute(select(*jobs.c["survey", "author"]).where(jobs.c.id == job)).one()
    return survey, author


def report(
    connection: Connection, job: int, cell: Cell, status: JobStatus, error: str | None = None, *, progress: float = 0
) -> None:
    """Whatever a second run of a cell says, one that is done stays done, and one that has failed can only be done."""
    unfinished = update(job_cells).where(_is(job, cell), UNDONE if status == JobStatus.DONE else WAITING)
    progress = 1 if status in (JobStatus.DONE, JobStatus.FAILED) else progress
    connection.execute(unfinished.values(status=status.value, progress=progress, error=error))


def record_mishap(connection: Connection, job: int, cell: Cell, cause: str) -> bool:
    """Count a failure that another attempt may not meet. Returns whether one is due; if not, the cell has failed."""
    failures = (lock_row(connection, job_cells.c.failures, _is(job, cell)) or 0) + 1
    connection.execute(update(job_cells).where(_is(job, cell)).values(failures=failures))
    again = failures < MISHAPS
    report(connection, job, cell, JobStatus.QUEUED if again else JobStatus.FAILED, cause)
    return again


def retry(connection: Connection, job: int) -> int:
    """Queue the job's failed cells again. Returns how many."""
    status = get(connection, job).status
    again = update(job_cells).where(job_cells.c.job == job, FAILED)
    again = again.values(status=JobStatus.QUEUED.value, progress=0, error=None, failures=0)
    if not (cells := sorted(Cell(*row) for row in connection.execute(again.returning(*job_cells.c["x", "y"])))):
        raise Refused(f"job {job} is {status}, and no cell of it has failed")
    queue.enqueue(connection, job, cells)
    return len(cells)


def enqueue_waiting(connection: Connection) -> None:
    """Fill an empty queue from the cells that are not finished."""
    waiting = update(job_cells).where(WAITING).values(status=JobStatus.QUEUED.value, progress=0)
    for job, rows in groupby(
        sorted(connection.execute(waiting.returning(*job_cells.c["job", "x", "y"]))), itemgetter(0)
    ):
        queue.enqueue(connection, job, [Cell(x, y) for _, x, y in rows])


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
    reason = "; ".join(sorted({cell.error for cell in cells if cell.status == JobStatus.FAILED})) or None
    delays = {DELAY + cell.error for cell in cells if cell.error and cell.status == JobStatus.QUEUED}
    facts = row.survey, row.created, round(area_km2, 3), list(made), [*row.notes, *sorted(delays)]
    return Job(job, status, round(progress, 3), *facts, reason, row.author)


def latest(connection: Connection, limit: int | None, *, failed: bool = False) -> list[Job]:
    """Newest first. With `failed`, only those in which a cell has failed."""
    where = [jobs.c.id.in_(select(job_cells.c.job).where(FAILED))] if failed else []
    ids = connection.scalars(select(jobs.c.id).where(*where).order_by(jobs.c.id.desc()).limit(limit)).all()
    return [get(connection, id) for id in ids]


def failed_count(connection: Connection) -> int:
    return connection.execute(select(func.count(job_cells.c.job.distinct())).where(FAILED)).scalar_one()


def cells_waiting(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(WAITING)).scalar_one()


def check_room(connection: Connection, most_cells: int) -> None:
    if cells_waiting(connection) >= most_cells:
        limit = f"{most_cells:,} cells (ROADSTREAM_MAX_QUEUED_CELLS)"
        raise QueueFull(f"the queue is at its limit of {limit}; send this again when the workers have caught up")


def uploads_needed(connection: Connection, *, by_failed: bool = True) -> set[str]:
    """The names, in the imagery store, of those that jobs have yet to read."""
    wanted = WAITING | (FAILED & (jobs.c.created > func.now() - RETRIABLE)) if by_failed else WAITING
    unfinished = select(job_cells.c.job).join(jobs).where(wanted)
    source = stored_captures.c.scene["source"]
    query = select(source["location"].astext).join(job_captures).where(job_captures.c.job.in_(unfinished))
    return set(connection.scalars(query.where(source["uploaded"].as_boolean(), ~stored_captures.c.replaced)))
