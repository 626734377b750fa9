"""One cell's task: read, segment, warm-start, commit. This is the only part of the application that needs torch."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from ...db import captures, evidence, jobs, roads
from ...db.captures import StoredCapture
from ...db.commit import Header, Proposal, commit
from ...db.jobs import JobStatus
from ...optimizer.devices import choose_devices
from ...optimizer.evidence import Evidence
from ...optimizer.grid import MARGIN_PX, Bounds, Cell, Grid
from ...optimizer.imagery.mosaic import mosaic
from ...optimizer.revision import Revision
from ...optimizer.segmentation.segmenter import Segmenter
from ...optimizer.update.rules import Rules
from ...optimizer.update.warm_start import Outcome, update
from ..store import Store
from .files import readable
from .submit import cells_of

SEGMENTATION_SHARE = 0.85  # of a task's time, for the progress bar


class CellUpdater:
    def __init__(self, store: Store) -> None:
        self._store, self._rules = store, Rules()
        self._model_device, self._optimizer_device = choose_devices(store.settings.device)

    @cached_property
    def _segmenter(self) -> Segmenter:
        return Segmenter(self._store.settings.model, self._model_device)

    def __call__(self, job: int, cell: Cell) -> None:
        engine = self._store.engine
        with engine.begin() as connection:
            survey, ids = jobs.task(connection, job, cell)
            sent = captures.by_id(connection, sorted(set(ids) - evidence.captures_done(connection, cell)))
            own = {stored.capture.id for stored in sent if cell in cells_of(stored.scene.footprint)}
            jobs.report(connection, job, cell, *((JobStatus.RUNNING, 0) if own else (JobStatus.DONE, 1)))
        if not own:
            return
        grid = _working_grid(cell, sent)
        model, observed = self._observe(sent, grid, self._progress(job, cell))
        header = Header(
            "ingest", survey, job, max(filter(None, (s.capture.captured for s in sent)), default=None), model
        )

        def propose(connection: Connection) -> Proposal:
            done = evidence.captures_done(connection, cell)
            shown = [piece for piece in observed if piece.capture.id not in done]
            ids = [piece.capture.id for piece in shown]
            known = evidence.keys_around(connection, cell, ids)
            outcome = Outcome(Revision(), [], [])
            if own - done:
                stored, earlier = (
                    roads.roads_in(connection, grid.bounds),
                    evidence.load_around(connection, cell, ids, grid),
                )
                outcome = update(stored, shown, earlier, grid, cell.bounds, self._rules, self._optimizer_device)

            def still_holds(connection: Connection) -> bool:
                return (done, known) == (
                    evidence.captures_done(connection, cell),
                    evidence.keys_around(connection, cell, ids),
                )

            def save_also(connection: Connection, since: int) -> None:
                pieces = [piece for piece in outcome.evidence if piece.capture.id in own]
                evidence.save(connection, cell, job, since, model, pieces, outcome.sightings)
                jobs.report(connection, job, cell, JobStatus.DONE, 1)

            return Proposal(header, outcome.revision, grid.bounds, still_holds, save_also)

        commit(engine, propose)

    def _observe(
        self, sent: Sequence[StoredCapture], grid: Grid, progress: Callable[[float], None]
    ) -> tuple[str, list[Evidence]]:
        """The model's name, and each capture's share of the mosaic's road probability."""
        image, owner = mosaic([readable(stored, self._store.settings.imagery) for stored in sent], grid)
        if sent[0].scene.source.is_mask:
            model, probability = "mask", image[0]
        else:
            model, probability = self._segmenter.name, self._segmenter(image, owner >= 0, progress)
        pieces = []
        for index, stored in enumerate(sent):
            part = grid.slices(Bounds.around(stored.scene.footprint.boxes).grown(grid.step))
            pieces.append(
                Evidence(stored.capture, grid.part(*part), np.where(owner[part] == index, probability[part], np.nan))
            )
        return model, pieces

    def _progress(self, job: int, cell: Cell) -> Callable[[float], None]:
        reported = time.monotonic()

        def report(share: float) -> None:
            nonlocal reported
            if time.monotonic() > reported + 1:
                reported = time.monotonic()
                with self._store.engine.begin() as connection:
                    jobs.report(connection, job, cell, JobStatus.RUNNING, SEGMENTATION_SHARE * share)

        return report


def _working_grid(cell: Cell, sent: Sequence[StoredCapture]) -> Grid:
    """The part of the cell's window that these captures can affect."""
    window = cell.window
    covered = Bounds.around([box for stored in sent for box in stored.scene.footprint.boxes])
    return window.part(*window.slices(covered.grown(MARGIN_PX * window.step)))
