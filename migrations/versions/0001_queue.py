"""Procrastinate's schema, from the migration files that it ships."""

from pathlib import Path

from alembic import op
from procrastinate.schema import SchemaManager

revision, down_revision = "0001", None

LAST = "03.04.00_50_post_add_retry_failed_job_procedure.sql"


def upgrade() -> None:
    cursor = op.get_bind().connection.cursor()
    for path in sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql")):
        if path.name <= LAST:
            cursor.execute(path.read_text())
