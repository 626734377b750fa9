"""Commands that look after a map."""

import typer

from ...optimizer.errors import BadInput
from .opening import the_store

db = typer.Typer(help="Look after the database.", no_args_is_help=True)


def status() -> None:
    """Say where the map is, and what it holds."""
    from ...db import jobs, queue
    from ...db.commit import current
    from ...db.overview import road_count

    with the_store() as store, store.engine.connect() as connection:
        home = store.settings.home
        print(f"Home: {home}")
        print(f"Database: {'ROADSTREAM_DATABASE_URL' if store.settings.database_url else home / 'postgres'}")
        print(f"Roads: {road_count(connection)}\nChangeset: {current(connection)}")
        print(f"Cells waiting: {jobs.cells_waiting(connection)}\nWorkers: {queue.live_workers(connection)}")


def token() -> None:
    """Print the token that writes over HTTP need."""
    from ..access import write_token

    with the_store() as store:
        print(write_token(store))


@db.command()
def stop() -> None:
    """Stop the embedded database. A command that is still using it will start it again."""
    from ...db.embedded import EmbeddedDatabase
    from ..settings import load_settings

    settings = load_settings()
    if settings.database_url:
        raise BadInput("ROADSTREAM_DATABASE_URL names your own database, which Roadstream does not stop")
    print("The database has stopped." if EmbeddedDatabase(settings.home).stop() else "The database is not running.")
