"""Commands that read the map."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .filters import MOMENT, with_filters
from .opening import the_store
from .reporting import print_features, print_rows

if TYPE_CHECKING:
    from ...db.filters import Filters

AsJson = Annotated[bool, typer.Option("--json", help="Print what the HTTP route returns, all pages as one.")]
Statuses = Annotated[str | None, typer.Option(help="present, proposed, doubtful, or all; separated by commas.")]


@with_filters
def history(
    filters: Filters,
    road: Annotated[int | None, typer.Option(min=0, max=2**63 - 1, help="The story of one road.")] = None,
    summary: Annotated[bool, typer.Option("--summary", help="Kilometres by survey and kind.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the changes, oldest first."""
    from ...db import history

    filters = replace(filters, road=road)
    with the_store() as store, store.engine.connect() as connection:
        if not summary:
            widths = {
                "changeset": 9,
                "time": 27,
                "captured": 10,
                "kind": 9,
                "reason": 10,
                "road": 8,
                "length_m": 8,
                "survey": 0,
            }
            print_features((text for _, text in history.change_features(connection, filters)), widths, as_json)
        elif as_json:
            print(json.dumps({"summary": history.summary(connection, filters, "survey")}))
        else:
            rows = ({"survey": row["period"]} | row for row in history.summary(connection, filters, "survey"))
            print_rows({"kind": 9, "count": 8, "km": 10, "survey": 0}, rows)


@with_filters
def export(
    filters: Filters,
    out: Annotated[
        Path,
        typer.Argument(
            help="A .geojson, .gpkg, .shp, .fgb, .parquet, .csv, .pmtiles or .mbtiles file.", show_default=False
        ),
    ],
    at: Annotated[str | None, typer.Option(help=f"The map as it was. {MOMENT}")] = None,
    status: Statuses = None,
    changes: Annotated[bool, typer.Option("--changes", help="One row for each street that changed.")] = False,
    crs: Annotated[str | None, typer.Option(help="A coordinate system, such as EPSG:2249.")] = None,
    purpose: Annotated[str | None, typer.Option("--for", help="josm (a .osm file) or router (a .pbf file).")] = None,
    max_zoom: Annotated[int | None, typer.Option(min=0, max=22, help="Of tiles; by default 14.")] = None,
) -> None:
    """Write the roads, or their changes, to a file."""
    from .. import parsing
    from ..exporting import map_files

    filters, moment = replace(filters, statuses=parsing.statuses(status)), parsing.moment("--at", at)
    with the_store() as store:
        done = map_files.export(
            store, out, filters, moment, changes=changes, crs=crs, purpose=purpose, max_zoom=max_zoom
        )
    what = "tiles" if map_files.is_archive(out) else "streets" if changes else "ways" if purpose else "roads"
    print(f"{out}: {done.count} {what}")
    if done.proposals_left_out:
        print(f"{done.proposals_left_out} proposed roads were left out; --status all includes them.")
