"""One cell's task: read, segment, warm-start, commit. This is the only part of the application that needs torch."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from sqlalchemy import Connection

from ...db import captures, evidence, imports, jobs, roads
from ...db.captures import StoredCapture
from ...db.commit import Header, Proposal, commit
from ...db.jobs import JobStatus
from ...db.watching import position
from ...optimizer.arrays import Bools, Floats
from ...optimizer.devices import choose_devices
from ...optimizer.errors import BadInput
from ...optimizer.evidence import Evidence
from ...optimizer.grid import MARGIN_PX, Bounds, Cell, Grid
from ...optimizer.observation import observe
from ...optimizer.revision import Revision
from ...optimizer.segmentation.segmenter import Segmenter
from ...optimizer.update.rules import Rules
from ...optimizer.update.surroundings import Surroundings
from ...optimizer.update.warm_start import Outcome, update
from ..outages import Mishap
from ..store import Store
from .cells import cells_of
from .uploads import at_hand

SEGMENTATION_SHARE = 0.85  # of a task's time, for the progress bar


class CellUpdater:
    def __init__(self, store: Store) -> None:
        self._store, self._rules = store, Rules(auto_accept=store.settings.auto_accept)
        self._model_device, self._optimizer_device = choose_devices(store.settings.device)

    @cached_property
    def _segmenter(self) -> Segmenter:
        return Segmenter(self._store.settings.model, self._model_device)

    def __call__(self, job: int, cell: Cell) -> None:
        with self._store.engine.begin() as connection:
            epoch, done = position(connection).epoch, evidence.captures_done(connection, cell)
            sent = [
                stored
                for stored in captures.of_job(connection, job, cell.window.bounds)
                if stored.capture.id not in done
            ]
            own = {stored.capture.id for stored in sent if cell in cells_of(stored.scene.footprint)}
            jobs.report(connection, job, cell, JobStatus.RUNNING if own else JobStatus.DONE)
            if not own:
                return
            survey, author = jobs.survey_and_author(connection, job)
            grid, ids = _working_grid(cell, sent), [stored.capture.id for stored in sent]
            neighbours = [s for s in captures.same_flight(connection, sent[0], grid.bounds) if s.capture.id not in ids]
        observed, reopened = self._observe(sent, neighbours, grid, self._progress(job, cell))
        model = "mask" if sent[0].scene.source.is_mask else self._segmenter.name
        captured = max(filter(None, (stored.capture.captured for stored in sent)), default=None)
        header = Header("ingest", survey, job, captured, model, author=author)

        def basis(connection: Connection) -> tuple[set[int], object, object]:
            """What the task reads besides roads."""
            in_force = imports.ids_in_force(connection)
            return evidence.captures_done(connection, cell), evidence.keys_around(connection, cell, ids), in_force

        def propose(connection: Connection) -> Proposal:
            if position(connection).epoch != epoch:  # a restore has replaced the map, and queued its own jobs
                return Proposal(header, Revision(), grid.bounds)
            read = basis(connection)
            done, outcome = read[0], Outcome(Revision(), [], [])
            if own - done:
                shown = [piece for piece in observed if piece.capture.id not in done]
                around = _surroundings(connection, cell, grid, [piece.capture.id for piece in shown])
                superseded = {stored.capture.id for stored in neighbours} if reopened.any() else ()
                earlier = [
                    piece.except_on(grid, reopened) if piece.capture.id in superseded else piece
                    for piece in around.earlier
                ]
                outcome = update(
                    replace(around, earlier=earlier), shown, grid, cell.bounds, self._rules, self._optimizer_device
                )

            def save_also(connection: Connection, since: int) -> None:
                pieces = [piece for piece in outcome.evidence if piece.capture.id in own]
                evidence.save(connection, cell, job, since, model, pieces, outcome.sightings)
                jobs.report(connection, job, cell, JobStatus.DONE)

            return Proposal(
                header, outcome.revision, grid.bounds, lambda connection: basis(connection) == read, save_also
            )

        commit(self._store.engine, propose)

    def _observe(
        self,
        sent: Sequence[StoredCapture],
        neighbours: Sequence[StoredCapture],
        grid: Grid,
        progress: Callable[[float], None],
    ) -> tuple[list[Evidence], Bools]:
        def segment(rgb: Floats, seen: Bools) -> Floats:
            return self._segmenter(rgb, seen, progress)

        settings, context = self._store.settings, []
        for stored in neighbours:
            with suppress(BadInput):  # its file is gone; it was only for context
                context.append(at_hand(settings, stored))
        scenes = [(stored.capture, at_hand(settings, stored)) for stored in sent]
        try:
            return observe(scenes, context, grid, segment)
        except BadInput as error:
            if any("://" in scene.source.location or scene.source.location.startswith("/vsi") for _, scene in scenes):
                raise Mishap(str(error)) from error  # it could be read when it was checked
            raise

    def _progress(self, job: int, cell: Cell) -> Callable[[float], None]:
        reported = time.monotonic()

        def report(share: float) -> None:
            nonlocal reported
            if time.monotonic() > reported + 1:
                reported = time.monotonic()
                with self._store.engine.begin() as connection:
                    jobs.report(connection, job, cell, JobStatus.RUNNING, progress=SEGMENTATION_SHARE * share)

        return report


def _working_grid(cell: Cell, sent: Sequence[StoredCapture]) -> Grid:
    """The part of the cell's window that these captures can affect."""
    window = cell.window
    covered = Bounds.around([box for stored in sent for box in stored.scene.footprint.boxes])
    return window.part(*window.slices(covered.grown(MARGIN_PX * window.step)))


def _surroundings(connection: Connection, cell: Cell, grid: Grid, new_captures: Sequence[int]) -> Surroundings:
    stored = roads.roads_in(connection, grid.bounds)
    return Surroundings(
        stored,
        evidence.load_around(connection, cell, new_captures, grid),
        imports.extents_in(connection, grid.bounds),
        imports.barriers_in(connection, grid.bounds),
        captures.latest_dates(connection, {road.doubted_by for road in stored if road.doubted_by}),
    )
