"""Named tokens, authors in the history, and a count of each cell's failures."""

from alembic import op

revision, down_revision = "0005", "0004"

SCHEMA = """
CREATE TABLE named_tokens (
    name text PRIMARY KEY,
    sha256 text NOT NULL UNIQUE,
    role text NOT NULL,
    created timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE revoked_tokens (sha256 text PRIMARY KEY);

ALTER TABLE changesets ADD author text;
ALTER TABLE jobs ADD author text;
ALTER TABLE job_cells ADD failures int NOT NULL DEFAULT 0;
CREATE INDEX job_cells_undone ON job_cells (status, job) WHERE status <> 'done';
"""


def upgrade() -> None:
    op.get_bind().connection.cursor().execute(SCHEMA)
