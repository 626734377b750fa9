"""Commands with which a person changes the map."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...optimizer.errors import BadInput
from .filters import with_filters
from .opening import the_store
from .queries import AsJson, Statuses
from .reporting import print_changeset, print_features

if TYPE_CHECKING:
    from ...db.filters import Filters

review = typer.Typer(help="Judge proposed and doubtful roads, or lock roads.", no_args_is_help=True)


def import_network(
    file: Annotated[Path, typer.Argument(help="OpenStreetMap data, or a vector file of lines.", show_default=False)],
    name: Annotated[
        str | None, typer.Option(help="The import to make or refresh.", show_default="the file's name")
    ] = None,
    layer: Annotated[str | None, typer.Option(help="Which layer, if the file has several.")] = None,
    id_field: Annotated[str | None, typer.Option(help="The field that identifies a road across editions.")] = None,
    name_field: Annotated[str | None, typer.Option(help="The field with the road's name.")] = None,
    where: Annotated[str | None, typer.Option(help="Take only the features that meet this SQL condition.")] = None,
    crs: Annotated[str | None, typer.Option(help="The coordinate system, if the file lacks or misstates it.")] = None,
    attribution: Annotated[str | None, typer.Option(help="The credit that maps should show.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
) -> None:
    """Start from a road network that you have, or refresh it."""
    from ...db import imports
    from ...optimizer.importing.reading import read_network
    from ...optimizer.importing.tables import VectorFile
    from .. import importing, parsing

    name = parsing.label("--name", name) or re.sub(r"\.(osm|shp|gdb)$", "", file.absolute().stem, flags=re.IGNORECASE)
    attribution = parsing.label("--attribution", attribution)
    with the_store() as store:
        with store.engine.connect() as connection:
            id_field = id_field or imports.id_field(connection, name)
        network = read_network(VectorFile(file, layer, where, crs), id_field, name_field)
        network.attribution = attribution or network.attribution
        done = importing.import_network(store, network, name, dry_run=dry_run)
        print(f"{name}: {len(network.features)} features: {done.new} new, {done.changed} changed, {done.gone} gone")
        for count, why in (
            (network.skipped, "were skipped, since they are not lines"),
            (done.held_elsewhere, "were skipped, since another import has them"),
            (done.held_back, "stay as they were, since they are locked"),
        ):
            if count:
                print(f"{count} {why}")
        if not dry_run:
            print_changeset(store, done.changeset)


def revert(
    changeset: Annotated[int | None, typer.Argument(min=0, max=2**63 - 1, show_default=False)] = None,
    survey: Annotated[
        str | None, typer.Option(metavar="NAME", help="Undo a whole survey, and withdraw its evidence.")
    ] = None,
) -> None:
    """Undo a changeset or a survey, as a new changeset."""
    from ..reverting import revert_changeset, revert_survey

    if (changeset is None) == (survey is None):
        raise BadInput("revert: give a changeset or --survey, one or the other")
    with the_store() as store:
        made = revert_survey(store, survey) if survey is not None else revert_changeset(store, changeset or 0)
        print_changeset(store, made)


@review.command("list")
@with_filters
def list_queue(filters: Filters, status: Statuses = None, as_json: AsJson = False) -> None:
    """List what awaits review. The surest and longest changes come first."""
    from ...db.road_queries import review_queue
    from .. import parsing

    with the_store() as store, store.engine.connect() as connection:
        queue = review_queue(connection, replace(filters, statuses=parsing.statuses(status)))
        widths = {"road": 8, "status": 9, "length_m": 8, "confidence": 10, "origin": 8, "changeset": 0}
        print_features((text for _, text in queue), widths, as_json)


def _add_verdict(verdict: str, help: str) -> None:
    @review.command(verdict, help=help)
    @with_filters
    def give(
        filters: Filters,
        roads: Annotated[
            list[int] | None,
            typer.Argument(min=0, max=2**63 - 1, help="Road ids, in place of filters.", show_default=False),
        ] = None,
        status: Statuses = None,
    ) -> None:
        from ...optimizer.network.review import Verdict
        from .. import parsing
        from ..reviewing import review_roads

        with the_store() as store:
            made = review_roads(
                store, Verdict(verdict), roads or [], replace(filters, statuses=parsing.statuses(status))
            ).changeset
            print_changeset(store, made)


_add_verdict("confirm", "Accept proposed roads, or clear doubts.")
_add_verdict("reject", "Take roads out of the map. Imagery will not add them again.")
_add_verdict("lock", "Keep roads from changing.")
_add_verdict("unlock", "Let roads change again.")
