"""How a map stands, and whether it is sound."""

import shutil
from typing import Any

from .. import migrations
from ..db import checks, jobs, queue, sources
from ..db.commit import current
from ..db.connection import snapshot, whereabouts
from ..db.overview import road_count, size_in_bytes
from .imagery_store import imagery_store
from .outages import Outage
from .store import Store


def status_of(store: Store) -> dict[str, Any]:
    settings = store.settings
    with store.engine.connect() as connection:
        facts = {
            "home": str(settings.home),
            "database": whereabouts(connection) if settings.database_url else str(settings.home / "postgres"),
            "revision": migrations.revision_of(connection),
            "database_size_mb": size_in_bytes(connection) >> 20,
            "roads": road_count(connection),
            "changeset": current(connection),
            "cells_waiting": jobs.cells_waiting(connection),
            "jobs_failed": jobs.failed_count(connection),
            "workers": queue.live_workers(connection),
            "sources": len(polled := sources.named(connection)),
            "sources_failing": sum(bool(source.error) for source in polled),
            "reads": "private" if settings.private_reads else "open",
            "free_disk_mb": shutil.disk_usage(settings.home).free >> 20,
        }
    try:
        files = (imagery := imagery_store(settings)).listing()
    except Outage as outage:
        return facts | {"imagery_store": str(outage)}
    size_mb = sum(kept.size for kept in files) >> 20
    return facts | {"imagery_store": imagery.place, "uploads": len(files), "imagery_size_mb": size_mb}


def faults_of(store: Store) -> list[str]:
    with snapshot(store.engine) as connection:
        faults, needed = list(checks.faults(connection)), jobs.uploads_needed(connection, by_failed=False)
    imagery = imagery_store(store.settings)
    missing = [name for name in sorted(needed) if not imagery.find(name)]
    return faults + checks.described(f"uploads that waiting jobs need are not in {imagery.place}", missing)
