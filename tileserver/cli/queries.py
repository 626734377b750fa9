"""Commands that read the map."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from .opening import the_store

MOMENT = "A changeset id, or an ISO date or time."
Bbox = Annotated[str | None, typer.Option(metavar="W,S,E,N", help="An area, in degrees.")]


def history(
    bbox: Bbox = None,
    since: Annotated[str | None, typer.Option(help=MOMENT)] = None,
    until: Annotated[str | None, typer.Option(help=MOMENT)] = None,
    kind: Annotated[str | None, typer.Option(help="Kinds of change, separated by commas.")] = None,
    survey: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    min_length: Annotated[float | None, typer.Option(metavar="METRES")] = None,
    min_confidence: Annotated[float | None, typer.Option(min=0, max=1)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print GeoJSON, as GET /changes does.")] = False,
) -> None:
    """List the changes, oldest first."""
    from ...db.history import change_features
    from .. import parsing
    from ..export import feature_collection

    filters = parsing.filters(bbox, None, since, until, kind, survey, None, None, min_length, min_confidence)
    with the_store() as store, store.engine.connect() as connection:
        features = (text for _, text in change_features(connection, filters))
        if as_json:
            sys.stdout.writelines(feature_collection(features))
            return
        row = (
            "{changeset:>9}  {time:<19.19}  {captured:<10}  {kind:<9}  {reason:<9}  {road:>8}  {length_m:>8}  {survey}"
        )
        print(
            row.format(
                **{
                    name: name
                    for name in ("changeset", "time", "captured", "kind", "reason", "road", "length_m", "survey")
                }
            )
        )
        for feature in features:
            print(
                row.format(
                    **{
                        name: "-" if value is None else value
                        for name, value in json.loads(feature)["properties"].items()
                    }
                )
            )


def export(
    out: Annotated[Path, typer.Argument(help="A .geojson file.", show_default=False)],
    bbox: Bbox = None,
    at: Annotated[str | None, typer.Option(help=f"The map as it was. {MOMENT}")] = None,
) -> None:
    """Write the roads to a file."""
    from .. import parsing
    from ..export import export as write

    filters, moment = parsing.filters(bbox), parsing.moment("--at", at)
    with the_store() as store:
        print(f"{out}: {write(store, out, filters, moment)} roads")
