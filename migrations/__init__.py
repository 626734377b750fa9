"""Alembic revisions, the queue's schema included."""

from pathlib import Path

from sqlalchemy import Connection, Engine, func, select, text

from ..optimizer.errors import RoadstreamError

FOLDER = Path(__file__).parent
VERSION_TABLE = "roadstream_version"  # not Alembic's default, which the database's other users may have taken


def revisions() -> list[str]:
    return sorted(path.name[:4] for path in FOLDER.glob("versions/[0-9]*.py"))


def revision_of(connection: Connection) -> str | None:
    """None for a database that holds no map yet."""
    if connection.scalar(select(func.to_regclass(VERSION_TABLE))) is None:
        return None
    found = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if found and found not in revisions():
        raise RoadstreamError(f"the database is at revision {found}, from a newer Roadstream; upgrade this one")
    return found


def upgrade(engine: Engine) -> None:
    """Bring the database to the latest revision, in one transaction."""
    with engine.begin() as connection:
        upgrade_to(connection, revisions()[-1])


def upgrade_to(connection: Connection, revision: str) -> None:
    if revision_of(connection) == revision:
        return
    # Imported late: most commands find the database up to date.
    from alembic import command, config

    connection.execute(select(func.pg_advisory_xact_lock(func.hashtext("roadstream migrations"))))
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(settings, revision)
