"""Write the map, or its changes, to a file."""

from dataclasses import dataclass, replace
from pathlib import Path

from ...db import imports, road_queries
from ...db.connection import snapshot
from ...db.filters import Filters, Moment
from ...optimizer.errors import BadInput
from ...optimizer.outputs import replacing
from ...optimizer.revision import Origin, Status
from .. import parsing
from ..store import Store
from . import archives, osm, streets, tables, ways
from .rows import SUFFIXES

OSM_SUFFIXES = {"josm": ".osm", "router": ".pbf"}


@dataclass(frozen=True)
class Exported:
    count: int
    proposals_left_out: int


def export(
    store: Store,
    out: Path,
    filters: Filters,
    at: Moment | None = None,
    *,
    changes: bool = False,
    crs: str | None = None,
    purpose: str | None = None,
    max_zoom: int | None = None,
) -> Exported:
    """`out` is replaced only once the new file is whole."""
    _check(out, changes, crs, purpose, max_zoom)
    suffixes = [OSM_SUFFIXES[purpose]] if purpose else [*SUFFIXES, *archives.FORMATS]
    system, hint = parsing.crs(crs), "" if purpose else "; .osm needs --for josm, and .pbf needs --for router"
    default = not (filters.statuses or changes)
    filters = replace(filters, statuses=(Status.PRESENT, Status.DOUBTFUL)) if default else filters
    with replacing(out, suffixes, hint) as draft, snapshot(store.engine) as connection:
        if is_archive(out):
            count = archives.write(draft, store, connection, filters, at, max_zoom)
        elif purpose == "josm":
            count = osm.write_for_josm(draft, connection, filters, at)
        elif purpose == "router":
            count = osm.write_for_router(draft, connection, filters, at)
        elif changes:
            count = tables.write(draft, streets.changed_streets(connection, filters, at), streets.COLUMNS, system)
        else:
            rows = (way.row() for way in ways.ways(connection, filters, at))
            count = tables.write(draft, rows, ways.columns(imports.field_types(connection)), system)
        proposed = replace(filters, statuses=(Status.PROPOSED,), origin=Origin.IMAGERY)
        return Exported(count, len(road_queries.ids_of(connection, proposed)) if default and at is None else 0)


def is_archive(out: Path) -> bool:
    return out.suffix.lower() in archives.FORMATS


def _check(out: Path, changes: bool, crs: str | None, purpose: str | None, max_zoom: int | None) -> None:
    if purpose and purpose not in OSM_SUFFIXES:
        raise BadInput(f"--for: {purpose!r} is neither josm nor router")
    if purpose and (changes or crs):
        raise BadInput("--for takes neither --changes nor --crs")
    if is_archive(out) and (changes or crs):
        raise BadInput(f"{out}: tiles take neither --changes nor --crs")
    if max_zoom is not None and not is_archive(out):
        raise BadInput(f"--max-zoom is only for {' and '.join(archives.FORMATS)}")
