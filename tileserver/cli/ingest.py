"""The `ingest` command."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...optimizer.errors import BadInput
from .opening import the_store
from .options import Bands, Imagery, IsMask
from .reporting import described, progress_bar

if TYPE_CHECKING:
    from ...db.captures import Delivery
    from ...optimizer.imagery.scene import Source
    from ..store import Store


# On two CPU cores: see docs/figures.md.
START_S, IMAGERY_S_PER_KM2, MASK_S_PER_KM2 = 10, 7, 1.2


def ingest(
    imagery: Imagery,
    captured: Annotated[
        str | None, typer.Option(metavar="DATE", help="When the imagery was taken, as 2026-05-31.")
    ] = None,
    survey: Annotated[
        str | None, typer.Option(metavar="NAME", help="The flight or delivery that it belongs to.")
    ] = None,
    mask: IsMask = False,
    bands: Bands = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only give the area, date and expected time.")] = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Only queue the job, for a worker to take.")] = False,
) -> None:
    """Update the map from imagery."""
    from .. import parsing
    from ..ingest.submit import submit

    day, survey = parsing.day("--captured", captured), parsing.label("--survey", survey)
    options = {"is_mask": mask, "bands": parsing.bands(bands)}
    if dry_run:
        return _estimate(imagery, day, options)
    deliveries, all_good = check_files(imagery, **options)
    or_exit(bool(deliveries))
    with the_store() as store:
        job = submit(store, deliveries, day, survey)
        if no_wait:
            print(f"Queued job {job}. `roadstream up` or `roadstream worker` will run it.")
        else:
            all_good &= follow(store, job)
    return or_exit(all_good)


def or_exit(good: bool) -> None:
    """The cause has been printed already."""
    if not good:
        raise typer.Exit(1)


def _each[T](given: Sequence[str], options: dict[str, Any], check: Callable[[Source], T]) -> tuple[list[T], bool]:
    """The results for the good files, and whether all were good. Each bad one gets a line."""
    from rich.console import Console
    from rich.progress import track

    from ...optimizer.imagery.finding import find_sources

    sources, results = list(find_sources(given)), []
    for source in track(
        sources, "Checking", console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ):
        try:
            if isinstance(source, BadInput):
                raise source
            results.append(check(replace(source, **options)))
        except BadInput as error:
            print(f"roadstream: {error}", file=sys.stderr)
    return results, len(results) == len(sources)


def check_files(given: Sequence[str], **options: Any) -> tuple[list[Delivery], bool]:
    from ..ingest.files import deliver

    return _each(given, options, deliver)


def _estimate(given: Sequence[str], day: date | None, options: dict[str, Any]) -> None:
    from ...optimizer.imagery.inspection import locate
    from ..ingest.submit import cells_of

    footprints, all_good = _each(given, options, locate)
    or_exit(bool(footprints))
    area_km2 = sum(footprint.area_km2 for footprint in footprints)
    cells = {cell for footprint in footprints for cell in cells_of(footprint)}
    seconds = START_S + area_km2 * (MASK_S_PER_KM2 if options["is_mask"] else IMAGERY_S_PER_KM2)
    print(f"Files: {len(footprints)}\nArea: {area_km2:.2f} km², in {len(cells)} cells")
    print(f"Date: {day or 'none given, so it would rank by arrival'}")
    print(f"Expected time: about {f'{seconds:.0f} s' if seconds < 180 else f'{seconds / 60:.0f} min'} on two CPU cores")
    or_exit(all_good)


def follow(store: Store, job: int, *, has_worker: bool = False, notes: bool = True) -> bool:
    """Show a job's progress, then what it changed. Returns whether it succeeded."""
    from ..ingest.worker import wait_for

    with progress_bar(f"Job {job}") as progress:
        done = wait_for(store, job, lambda state: progress(state.progress), has_worker=has_worker)
    for note in done.notes if notes else ():
        print(note)
    if done.changesets or not done.reason:
        print(f"{done.survey}: {described(store, done.changesets)}", flush=True)
    if done.reason:
        print(f"roadstream: job {job} failed: {done.reason}", file=sys.stderr)
    return not done.reason
