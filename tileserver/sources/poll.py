"""One poll of one source: find what is new, check it, and queue it."""

import logging
import random
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection

from ...db import jobs, sources
from ...db.captures import Delivery
from ...db.sources import Outcome, StoredSource
from ...optimizer.errors import BadInput, RoadstreamError
from ...optimizer.imagery.dates import given
from ..ingest.submit import queue_by_date
from ..logs import redacted
from ..outages import outage_behind
from ..store import Store
from . import bucket, folder, stac, tile_service
from .definition import Definition, Kind
from .items import Fetched, Item, Visit
from .keeping import keep
from .web import LONGEST_PAUSE_S, Unavailable, Web

log = logging.getLogger(__name__)

ITEMS = {Kind.FOLDER: folder.items, Kind.BUCKET: bucket.items, Kind.XYZ: tile_service.items, Kind.STAC: stac.items}
FAILURES_IN_A_ROW = 3  # then it is the server that is failing, and not the item
# Files that are queued together are segmented as one mosaic, but workers should not wait long for them.
BATCH_ITEMS, BATCH_S = 500, 120
FIRST_RETRY_S = 60  # after a poll that failed; then four times as long each time, up to the source's own interval


class Interrupted(Exception):
    """The process is stopping, or the source has been removed or taken over."""


@dataclass
class Report:
    taken: int = 0
    jobs: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    error: str | None = None  # why something is left for the next poll


def poll(store: Store, name: str, stopping: threading.Event, *, only_if_due: bool = False) -> Report | None:
    """None if another process is polling the source, or it is not due."""
    with sources.sole_poller(store.engine, name) as (connection, source):
        if not source or (only_if_due and not source.is_due):
            return None
        return _Poll(store, connection, source, stopping).run()


class _Poll:
    """It writes through the connection that holds the lock, and queues nothing once it has lost that."""

    def __init__(self, store: Store, connection: Connection, source: StoredSource, stopping: threading.Event) -> None:
        self._settings, self._connection, self._source, self._stopping = store.settings, connection, source, stopping
        self._definition, self._report = Definition.model_validate(source.definition), Report()
        self._survey = f"{source.name}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
        self._outcomes: list[Outcome] = []
        self._deliveries: list[Delivery] = []
        self._wait_s, self._log = 0.0, logging.LoggerAdapter(log, {"source": source.name}, merge_extra=True)

    def run(self) -> Report:
        try:
            try:
                self._take_all()
            finally:
                self._commit()
        except Interrupted:
            return self._report  # it is still due, so whoever polls next goes on at once
        except Exception as error:
            self._report.error = self._noted(self._explain(error))
        every_s = self._definition.every_s
        if self._report.error:
            every_s = max(min(every_s, FIRST_RETRY_S * 4 ** min(self._source.failures, 10)), self._wait_s)
        with self._connection.begin():
            sources.finish_poll(self._connection, self._source.id, every_s, self._report.error)
        return self._report

    def _sleep(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise Interrupted

    def _explain(self, error: Exception) -> str:
        self._wait_s = error.wait_s if isinstance(error, Unavailable) else 0
        if isinstance(known := outage_behind(error, self._settings) or error, RoadstreamError):
            return str(known)
        if isinstance(error, OSError) and error.strerror:
            return error.strerror
        self._log.error("Source %s met an unexpected fault", self._source.name, exc_info=error)
        return f"{type(error).__name__}: {error}"

    def _noted(self, problem: str) -> str:
        self._report.problems.append(problem := redacted(problem))
        self._log.warning("Source %s: %s", self._source.name, problem)
        return problem

    def _take_all(self) -> None:
        with self._connection.begin():
            versions = sources.versions(self._connection, self._source.id)

        def turn(item: Item) -> float:
            """New items first. Those that failed come last, in a new order each time, so that none blocks another."""
            return 0 if item.key not in versions else 1 if versions[item.key] else 2 + random.random()

        with closing(Web(self._definition, self._sleep)) as web:
            todo = sorted(ITEMS[self._definition.kind](Visit(self._definition, versions, web, self._sleep)), key=turn)
            with self._connection.begin():
                sources.forget_problems(self._connection, self._source.id, versions.keys() - {key for key, _ in todo})
            failures, batch_began = 0, None
            for key, fetch in todo:
                if not fetch:
                    continue
                self._sleep(0)
                if not batch_began:
                    with self._connection.begin():
                        jobs.check_room(self._connection, self._settings.max_queued_cells)
                    batch_began = time.monotonic()
                failures = 0 if self._take(key, fetch) else failures + 1
                if failures >= FAILURES_IN_A_ROW or self._wait_s > LONGEST_PAUSE_S:
                    return
                if len(self._outcomes) >= BATCH_ITEMS or time.monotonic() > batch_began + BATCH_S:
                    self._commit()
                    batch_began = None

    def _take(self, key: str, fetch: Callable[[Path], Fetched | None]) -> bool:
        """Returns whether it could be fetched."""
        try:
            with self._scratch() as scratch:
                if fetched := fetch(scratch):
                    self._check(key, fetched, scratch)
        except Exception as error:
            if isinstance(error, Interrupted) or outage_behind(error, self._settings):
                raise
            self._report.error = self._noted(f"{key}: {self._explain(error)}")
            self._outcomes.append(Outcome(key, None, self._report.error))
            return False
        return True

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """Always the same folder, so that what a killed process left there goes too."""
        scratch = self._settings.home / "downloads" / str(self._source.id)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _check(self, key: str, fetched: Fetched, scratch: Path) -> None:
        definition, deliveries, refusals = self._definition, [], []
        dated = given(definition.captured) if definition.captured else fetched.dated
        for source in fetched.sources:
            self._sleep(0)
            try:
                if isinstance(source, BadInput):
                    raise source
                bands = definition.bands or source.bands
                source = replace(source, is_mask=definition.is_mask, bands=bands, crs=definition.crs, polled=True)
                is_local = definition.kind == Kind.FOLDER
                delivery = folder.deliver_in_place(source) if is_local else keep(self._settings, source, scratch)
                deliveries.append(replace(delivery, dated=dated))
            except BadInput as error:
                refusals.append(self._noted(str(error)))
        self._deliveries += deliveries
        self._outcomes.append(Outcome(key, fetched.version, next(iter(refusals), None)))
        self._report.taken += bool(deliveries)

    def _commit(self) -> None:
        """Jobs and the record of their items are one transaction, so that a crash neither loses nor repeats one."""
        outcomes, deliveries, self._outcomes, self._deliveries = self._outcomes, self._deliveries, [], []
        with self._connection.begin():
            if not sources.record(self._connection, self._source, outcomes):
                raise Interrupted
            made = queue_by_date(self._connection, deliveries, None, self._survey, f"source {self._source.name}")
        self._report.jobs += made
        for job in made:
            self._log.info("Source %s queued job %d", self._source.name, job, extra={"job": job})
