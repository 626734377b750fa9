"""Keep the imagery store, and this machine's copies from it, within their bounds."""

import logging
import math
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from ..db import jobs
from .imagery_store import DRAFT, Bucket, Folder, Kept, imagery_store
from .outages import outage_behind
from .store import Store

log = logging.getLogger(__name__)

EVERY_S = 600
DAY_S, GB = 86_400, 1 << 30
IN_USE_S = 3600  # a newer file may be on its way into a job, or open


@contextmanager
def housekeeping(store: Store) -> Iterator[None]:
    """Now, and then at intervals. Any number of processes may do so at once."""

    def attempt() -> None:
        try:
            tidy(store)
        except Exception as error:
            if not (outage := outage_behind(error, store.settings)):
                raise
            log.warning("housekeeping is put off", extra={"cause": str(outage)})

    scheduler = BackgroundScheduler(timezone=UTC)
    scheduler.add_job(attempt, "interval", seconds=EVERY_S, next_run_time=datetime.now(UTC), misfire_grace_time=None)
    scheduler.start()
    try:
        yield
    finally:
        scheduler.shutdown(wait=False)


def tidy(store: Store) -> None:
    settings, imagery = store.settings, imagery_store(store.settings)
    for draft in imagery.folder.glob(f"{DRAFT}*"):  # left by a process that was killed
        with suppress(FileNotFoundError):
            if draft.stat().st_mtime < time.time() - IN_USE_S:
                draft.unlink()
    if isinstance(imagery, Bucket):
        _trim(imagery.copies, imagery.copies.listing(), settings.imagery_cache_gb)
    if settings.imagery_keep_gb or settings.imagery_keep_days:
        files = imagery.listing()
        with store.engine.connect() as connection:
            needed = jobs.uploads_needed(connection)
        if gone := _trim(imagery, files, settings.imagery_keep_gb, settings.imagery_keep_days, needed):
            log.info("uploads deleted", extra={"files": len(gone), "bytes": sum(kept.size for kept in gone)})


def _trim(
    place: Folder, files: list[Kept], gb: float | None, days: float | None = None, needed: Collection[str] = ()
) -> list[Kept]:
    """Delete the oldest first, and return them."""
    excess = sum(kept.size for kept in files) - (gb or math.inf) * GB
    now, gone = time.time(), []
    for kept in sorted(files):
        age_s = now - kept.modified
        if age_s < IN_USE_S or (excess <= 0 and age_s < (days or math.inf) * DAY_S):
            break
        if kept.name in needed:
            continue
        if found := place.find(kept.name):
            if found.modified > now - IN_USE_S:  # it has been sent again since the listing
                continue
            place.delete(kept.name)
            gone.append(kept)
        excess -= kept.size
    return gone
