"""Prometheus metrics."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead
from prometheus_client.registry import Collector
from sqlalchemy.exc import OperationalError

from ...db import jobs, purges, queue
from ...db.commit import current
from ..store import Store
from .dependencies import TheStore

router = APIRouter()
FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # where it is set, prometheus_client keeps the values in files
RENDER_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)


class Metrics:
    """Of one server process."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        tiles = Counter("roadstream_tiles", "Road tiles served, by where from", ["source"], registry=self.registry)
        self.from_memory, self.from_store = tiles.labels("memory"), tiles.labels("stored")
        self.rendered, self.shared = tiles.labels("rendered"), tiles.labels("shared")
        self.render_seconds = Histogram(
            "roadstream_tile_render_seconds", "Time to render a tile", buckets=RENDER_BUCKETS_S, registry=self.registry
        )
        self.cache_bytes = Gauge(
            "roadstream_tile_cache_bytes",
            "Size of the tiles in memory",
            multiprocess_mode="livesum",
            registry=self.registry,
        )


class _OfTheMap(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        values: dict[str, tuple[str, int]] = {}
        with suppress(OperationalError), self._store.engine.connect() as connection:
            values["changeset"] = "The latest changeset", current(connection)
            values["cells_waiting"] = "Cells of imagery that are queued or running", jobs.cells_waiting(connection)
            values["jobs_failed"] = "Jobs in which a cell has failed", jobs.failed_count(connection)
            values["workers"] = "Workers that are alive", queue.live_workers(connection)
            if url := self._store.settings.purge_url:
                backlog = purges.backlog(connection, str(url.get_secret_value()))
                values["purge_backlog"] = "Changesets that the purge webhook has yet to accept", backlog
        values["database_up"] = "Whether the database answers", int(bool(values))
        for name, (text, value) in values.items():
            yield GaugeMetricFamily(f"roadstream_{name}", text, value)


@contextmanager
def shared_by(workers: int) -> Iterator[None]:
    """Server processes that start within this answer a scrape with the sums of them all."""
    if workers == 1 or FOLDER in os.environ:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="roadstream-metrics-") as os.environ[FOLDER]:
        yield


def _of_all_processes(folder: str) -> Collector:
    for file in Path(folder).glob("gauge_livesum_*.db"):  # uvicorn replaces a dead process without telling us
        try:
            os.kill(pid := int(file.stem.rpartition("_")[2]), 0)
        except ProcessLookupError:
            with suppress(FileNotFoundError):  # another scrape came first
                mark_process_dead(pid)
    return MultiProcessCollector(None, folder)


@router.get("/metrics", summary="Prometheus metrics", response_class=Response)
def scrape(request: Request, store: TheStore) -> Response:
    folder = os.environ.get(FOLDER)
    counted = _of_all_processes(folder) if folder else request.state.metrics.registry
    return Response(generate_latest(counted) + generate_latest(_OfTheMap(store)), media_type=CONTENT_TYPE_PLAIN_0_0_4)
