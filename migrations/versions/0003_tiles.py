"""The roads as tiles draw them, sketches, stored tiles, and the purge webhook's place in the history."""

from alembic import op

from roadstream.db.tiles import copies, sketches

revision, down_revision = "0003", "0002"

SCHEMA = """
LOCK head IN EXCLUSIVE MODE;

CREATE TABLE street_lengths (road bigint PRIMARY KEY, street_m float8 NOT NULL);

CREATE TABLE tile_roads (
    id bigint NOT NULL,
    since bigint NOT NULL,
    until bigint,
    from_node bigint NOT NULL,
    to_node bigint NOT NULL,
    feature bigint,
    width_m float8,
    confidence float8 NOT NULL,
    rank int NOT NULL,
    status text NOT NULL,
    origin text NOT NULL,
    name text,
    road_class text,
    geom geometry(LineString, 3857) NOT NULL,
    curve geometry(LineString, 3857)
);
CREATE INDEX ix_tile_roads_since ON tile_roads (since);
CREATE UNIQUE INDEX tile_roads_current ON tile_roads (id) WHERE until IS NULL;
CREATE INDEX tile_roads_geom ON tile_roads USING gist (geom);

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

-- A worker of the earlier release may still be running. What it wrote would be missing from the tiles for good.
CREATE FUNCTION require_tiles() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
    IF NOT EXISTS (SELECT FROM touched_tiles WHERE changeset = NEW.id) THEN
        RAISE 'a newer Roadstream has migrated the database; upgrade this one and restart it';
    END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER require_tiles AFTER INSERT ON changesets INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION require_tiles();
"""


def upgrade() -> None:
    connection = op.get_bind()
    connection.connection.cursor().execute(SCHEMA)
    for changeset in connection.exec_driver_sql("SELECT id FROM changesets ORDER BY id").scalars().all():
        sketches.record(connection, changeset)
        copies.record(connection, changeset)
    connection.exec_driver_sql("ANALYZE tile_roads")
