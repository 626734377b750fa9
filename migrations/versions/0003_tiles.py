"""Sketches of the low zooms, stored tiles, and the purge webhook's place in the history."""

from alembic import op

from roadstream.db.tiles import sketches

revision, down_revision = "0003", "0002"

SCHEMA = """
LOCK head IN EXCLUSIVE MODE;

CREATE TABLE street_lengths (road bigint PRIMARY KEY, street_m float8 NOT NULL);

CREATE TABLE touched_tiles (
    zoom int,
    x int,
    y int,
    changeset bigint,
    began int NOT NULL,
    ended int NOT NULL,
    PRIMARY KEY (zoom, x, y, changeset)
);
CREATE INDEX ix_touched_tiles_changeset ON touched_tiles (changeset);

CREATE TABLE sketches (
    zoom int NOT NULL,
    x int NOT NULL,
    y int NOT NULL,
    changeset bigint NOT NULL,
    rank int NOT NULL,
    status text NOT NULL,
    origin text NOT NULL,
    road_class text,
    steps bytea NOT NULL
);
CREATE INDEX sketches_tile ON sketches (zoom, x, y, changeset);
ALTER TABLE sketches ALTER steps SET STORAGE EXTERNAL;  -- quicker to write and to read than compressed

CREATE UNLOGGED TABLE stored_tiles (
    recipe uuid,
    zoom int,
    x int,
    y int,
    changeset bigint NOT NULL,
    digest bytea NOT NULL,
    gzipped bytea NOT NULL,
    checked timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (recipe, zoom, x, y)
);
ALTER TABLE stored_tiles ALTER gzipped SET STORAGE EXTERNAL;  -- it is compressed already

CREATE TABLE purges (webhook text PRIMARY KEY, changeset bigint NOT NULL);
"""


def upgrade() -> None:
    connection = op.get_bind()
    connection.connection.cursor().execute(SCHEMA)
    for changeset in connection.exec_driver_sql("SELECT id FROM changesets ORDER BY id").scalars().all():
        sketches.record(connection, changeset)
