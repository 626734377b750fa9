"""The `ingest` command."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...optimizer.errors import BadInput
from .following import see_through
from .opening import the_store
from .options import Bands, Captured, Crs, Imagery, IsMask, NoWait
from .reporting import or_exit, progress_bar

if TYPE_CHECKING:
    from ...db.captures import Delivery
    from ...optimizer.imagery.scene import Source


# On two CPU cores: see docs/figures.md.
START_S, IMAGERY_S_PER_KM2, MASK_S_PER_KM2 = 6, 2.5, 0.4
CHECKS_AT_ONCE = 4  # each holds up to a few hundred megabytes


def ingest(
    imagery: Imagery,
    captured: Captured = None,
    survey: Annotated[
        str | None, typer.Option(metavar="NAME", help="The flight or delivery that it belongs to.")
    ] = None,
    mask: IsMask = False,
    bands: Bands = None,
    crs: Crs = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only give the area, date and expected time.")] = False,
    no_wait: NoWait = False,
) -> None:
    """Update the map from imagery."""
    from .. import parsing

    day, survey = parsing.day("--captured", captured), parsing.label("--survey", survey)
    options = {"is_mask": mask, **parsing.reading(bands, crs)}
    if dry_run:
        return _estimate(imagery, day, options)
    deliveries, all_good = check_files(imagery, **options)
    or_exit(bool(deliveries))
    from ..ingest.submit import submit_by_date

    with the_store() as store:
        all_good &= see_through(store, submit_by_date(store, deliveries, day, survey), no_wait)
    return or_exit(all_good)


def _each[T](
    given: Sequence[str], options: dict[str, Any], check: Callable[[Source], T]
) -> tuple[dict[Source, T], bool]:
    """The results for the good files, and whether all were good. Each bad one gets a line."""
    from ...optimizer.imagery.finding import find_sources

    def attempt(source: Source | BadInput) -> dict[Source, T] | BadInput:
        try:
            return source if isinstance(source, BadInput) else {source: check(replace(source, **options))}
        except BadInput as error:
            return error

    sources, results, faults = list(find_sources(given)), dict[Any, T](), set()
    with ThreadPoolExecutor(min(CHECKS_AT_ONCE, os.process_cpu_count() or 1)) as pool, progress_bar("Checking") as show:
        for done, result in enumerate(pool.map(attempt, sources), 1):
            if not isinstance(result, BadInput):
                results |= result
            elif str(result) not in faults:  # the patches of a tile set may share one
                faults.add(str(result))
                print(f"roadstream: {result}", file=sys.stderr)
            show(done / len(sources))
    return results, not faults


def check_files(given: Sequence[str], **options: Any) -> tuple[list[Delivery], bool]:
    from ...optimizer.imagery.inspection import locate

    def check(source: Source) -> Delivery:
        locate(source)  # what the header shows is refused before the database's libraries have loaded
        from ..ingest.files import deliver

        return deliver(source)

    deliveries, all_good = _each(given, options, check)
    return list(deliveries.values()), all_good


def _estimate(given: Sequence[str], day: date | None, options: dict[str, Any]) -> None:
    from ...optimizer.imagery.inspection import locate, own_date
    from ..ingest.cells import cells_of

    footprints, all_good = _each(given, options, locate)
    or_exit(bool(footprints))
    area_km2 = sum(footprint.area_km2 for footprint in footprints.values())
    cells = {cell for footprint in footprints.values() for cell in cells_of(footprint)}
    files = {source.location: source for source in footprints}
    dates = (
        {day}
        if day
        else {own_date(source) or "none given or found, so it would rank by arrival" for source in files.values()}
    )
    seconds = START_S + area_km2 * (MASK_S_PER_KM2 if options["is_mask"] else IMAGERY_S_PER_KM2)
    print(f"Files: {len(files)}\nArea: {area_km2:.2f} km², in {len(cells)} cells")
    print(*sorted(f"Date: {dated}" for dated in dates), sep="\n")
    print(f"Expected time: about {f'{seconds:.0f} s' if seconds < 180 else f'{seconds / 60:.0f} min'} on two CPU cores")
    or_exit(all_good)
