"""Procrastinate's schema, from the migration files that it ships."""

from pathlib import Path

from alembic import op
from procrastinate.schema import SchemaManager


def apply_queue_files(*, after: str, through: str) -> None:
    """The bounds are compared with the files' names, which start with a version."""
    cursor = op.get_bind().connection.cursor()
    for path in sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql")):
        if after < path.name <= through:
            # An upgrade is one transaction, in which no index can be built concurrently.
            cursor.execute(path.read_text().replace(" INDEX CONCURRENTLY ", " INDEX "))
