"""Turn checked files into a job."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from sqlalchemy import Connection

from ...db import captures, evidence, jobs
from ...db.captures import Delivery
from ...optimizer.evidence import Capture
from ...optimizer.grid import Cell
from ...optimizer.imagery.dates import Dated, given
from ..store import Store
from .cells import cells_of, covered_km2

UNDATED = "No capture date was given or found: this imagery ranks by when it arrived, and will remove no road."


def submit(
    store: Store, deliveries: Sequence[Delivery], captured: date | None, survey: str | None, author: str | None = None
) -> int:
    """One job, for one file or for files of one date."""
    with store.engine.begin() as connection:
        return _queue(connection, _registered(connection, deliveries, captured), survey, author)


def submit_by_date(
    store: Store, deliveries: Sequence[Delivery], captured: date | None, survey: str | None
) -> list[int]:
    with store.engine.begin() as connection:
        return queue_by_date(connection, deliveries, captured, survey)


def queue_by_date(
    connection: Connection,
    deliveries: Sequence[Delivery],
    captured: date | None,
    survey: str | None,
    author: str | None = None,
) -> list[int]:
    """A job for each date, oldest first and all in one survey: in one mosaic, one date would hide another."""
    days, made = defaultdict[date, list[Registered]](list), []
    for entry in _registered(connection, deliveries, captured):
        days[entry.capture.captured or date.max].append(entry)
    for day in sorted(days):
        made.append(_queue(connection, days[day], survey, author))
        survey, _ = jobs.survey_and_author(connection, made[0])
    return made


class Registered(NamedTuple):
    delivery: Delivery
    capture: Capture


def _registered(connection: Connection, deliveries: Sequence[Delivery], captured: date | None) -> list[Registered]:
    if captured:
        deliveries = [replace(delivery, dated=given(captured)) for delivery in deliveries]
    return [Registered(delivery, captures.register(connection, delivery)) for delivery in deliveries]


def _queue(connection: Connection, entries: Sequence[Registered], survey: str | None, author: str | None) -> int:
    """Queue the cells that are not in the map yet, so that sending a file again resumes it or does nothing.

    XYZ tiles join a job that is still gathering others of the same date and survey.
    """
    pending, areas_km2 = [], defaultdict[Cell, float](float)
    for entry in entries:
        footprint = entry.delivery.scene.footprint
        if cells := set(cells_of(footprint)) - evidence.cells_done(connection, entry.capture.id):
            pending.append(entry)
            for cell in cells:
                areas_km2[cell] += covered_km2(footprint, cell)
    names, fresh = ({delivery.scene.source.name for delivery, _ in some} for some in (entries, pending))
    notes = [f"{name}: already ingested, so it changes nothing" for name in sorted(names - fresh)]
    notes += sorted({_date_note(*entry) for entry in pending})
    is_tile = pending and pending[0].delivery.scene.source.tile
    job = jobs.open_job(
        connection, survey, notes, f"{pending[0].capture.captured} {survey}" if is_tile else None, author
    )
    jobs.add_work(connection, job, {capture.id for _, capture in pending}, areas_km2)
    return job


def _date_note(delivery: Delivery, capture: Capture) -> str:
    if not capture.captured:
        return UNDATED
    dated = delivery.dated or delivery.scene.dated
    if not dated or dated.day != capture.captured:
        dated = Dated(capture.captured, "when it was first sent")
    return f"Captured {dated}."
