"""Commands that look after a map."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from ...optimizer.errors import BadInput
from .opening import the_store
from .reporting import or_exit

db = typer.Typer(help="Look after the database.", no_args_is_help=True)
File = Annotated[Path, typer.Argument(show_default=False)]


def status(as_json: Annotated[bool, typer.Option("--json", help="Print it as one JSON object.")] = False) -> None:
    """Say where the map is, what it holds, and how its work stands."""
    from ..status import status_of

    with the_store() as store:
        facts = status_of(store)
    if as_json:
        return print(json.dumps(facts))
    for name, value in facts.items():
        label, unit = (name.removesuffix("_mb"), " MB") if name.endswith("_mb") else (name, "")
        print(f"{label.replace('_', ' ').capitalize()}: {value}{unit}")
    return None


@db.command()
def stop() -> None:
    """Stop the embedded database. A command that is still using it will start it again."""
    from ...db.embedded import EmbeddedDatabase
    from ..settings import load_settings

    settings = load_settings()
    if settings.database_url:
        raise BadInput("ROADSTREAM_DATABASE_URL names your own database, which Roadstream does not stop")
    print("The database has stopped." if EmbeddedDatabase(settings.home).stop() else "The database is not running.")


@db.command()
def migrate() -> None:
    """Make or upgrade the tables now, as the next command would."""
    from ... import migrations

    with the_store(migrate=False) as store:
        with store.engine.connect() as connection:
            before, after = migrations.revision_of(connection), migrations.revisions()[-1]
        migrations.upgrade(store.engine)
    print(f"The database is at revision {after}{'' if before == after else f', from {before or "nothing"}'}.")


@db.command()
def check() -> None:
    """Check that the map, history, evidence and queue agree."""
    from ..status import faults_of

    with the_store() as store:
        faults = faults_of(store)
    for fault in faults:
        print(f"roadstream: {fault}", file=sys.stderr)
    or_exit(not faults)
    print("The map is sound.")


@db.command()
def backup(
    file: File, imagery: Annotated[bool, typer.Option(help="Whether to include the imagery store.")] = True
) -> None:
    """Write the map, its history, evidence and uploads to one file. Work can go on meanwhile."""
    from ..backups import back_up

    with the_store(migrate=False) as store:
        print(f"{file}: {back_up(store, file, imagery=imagery)}")


@db.command()
def restore(
    file: File, replace: Annotated[bool, typer.Option("--replace", help="Discard the map that is there.")] = False
) -> None:
    """Load a backup, whole or not at all."""
    from .. import backups

    with backups.opened(file) as archive, the_store(migrate=False) as store:
        print(f"Restored {backups.restore(store, archive, replace=replace)}")
