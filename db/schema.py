"""The tables, as the migrations leave them. Geometry is EPSG:3857."""

from typing import Any

from geoalchemy2 import Geometry
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Sequence,
    Table,
    Text,
    Uuid,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSON, JSONB

metadata = MetaData()
CURRENT = text("until IS NULL")


def _required(name: str, *details: Any, **options: Any) -> Column[Any]:
    return Column(name, *details, nullable=False, **options)


def _geometry(kind: str) -> Geometry:
    return Geometry(kind, 3857, spatial_index=False)


def _id() -> Column[int]:
    return Column("id", BigInteger, Identity(), primary_key=True)


def _versioned() -> list[Column[int]]:
    """A version holds for the changesets in [since, until)."""
    return [
        Column("id", BigInteger, primary_key=True),
        Column("since", BigInteger, primary_key=True),
        Column("until", BigInteger),
    ]


# One row. Writers lock it and take `changeset + 1`, so changesets become visible in order, with no gaps.
head = Table(
    "head",
    metadata,
    _required("changeset", BigInteger),
    _required("epoch", Uuid),  # tells this history from another with the same numbers, as after a restore
)

captures = Table(
    "captures",
    metadata,
    _id(),
    _required("fingerprint", Text),  # of its bytes, place and read options
    _required("scene", JSONB),
    Column("file_stamp", Text),  # size and time of a file that is read where it lies
    Column("captured", Date),
    _required("received", Date, server_default=func.current_date()),
    _required("resolution_m", Double),
    _required("footprint", _geometry("MULTIPOLYGON")),
    _required("replaced", Boolean, server_default="false"),
    Column("open_licence", Text),  # the credit for imagery that anyone may see
    Index("captures_fingerprint", "fingerprint", unique=True, postgresql_where=text("NOT replaced")),
    Index("captures_footprint", "footprint", postgresql_using="gist"),
)

jobs = Table(
    "jobs",
    metadata,
    _id(),
    _required("survey", Text),
    _required("created", DateTime(timezone=True), server_default=func.now()),
    _required("notes", ARRAY(Text)),
    Column("gathering", Text),  # while set, further tiles with this date and survey join the job
    _required("last_arrival", DateTime(timezone=True), server_default=func.now()),
    Column("author", Text),
    Index("jobs_gathering", "gathering", postgresql_where=text("gathering IS NOT NULL")),
)

job_captures = Table(
    "job_captures",
    metadata,
    Column("job", ForeignKey("jobs.id"), primary_key=True),
    Column("capture", ForeignKey("captures.id"), primary_key=True),
)

job_cells = Table(
    "job_cells",
    metadata,
    Column("job", ForeignKey("jobs.id"), primary_key=True),
    Column("x", Integer, primary_key=True),
    Column("y", Integer, primary_key=True),
    _required("area_km2", Double),
    _required("status", Text, server_default="queued"),
    _required("progress", Double, server_default="0"),
    Column("error", Text),  # why it failed, or why it waits
    _required("failures", Integer, server_default="0"),
    Index("job_cells_undone", "status", "job", postgresql_where=text("status <> 'done'")),
)

changesets = Table(
    "changesets",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    _required("time", DateTime(timezone=True), index=True),
    _required("action", Text),
    Column("survey", Text, index=True),
    Column("job", ForeignKey("jobs.id"), index=True),
    Column("captured", Date),
    Column("model", Text),
    _required("reverts", ARRAY(BigInteger)),
    _required("bounds", _geometry("GEOMETRY")),
    _required("summary", JSONB),  # count and length for each kind of change
    Column("author", Text),  # a token's name; none for the command line
)

road_ids, node_ids = Sequence("road_ids", metadata=metadata), Sequence("node_ids", metadata=metadata)

nodes = Table(
    "node_versions",
    metadata,
    *_versioned(),
    _required("geom", _geometry("POINT")),
    Index("node_versions_current", "id", unique=True, postgresql_where=CURRENT),
)

roads = Table(
    "road_versions",
    metadata,
    *_versioned(),
    _required("from_node", BigInteger),
    _required("to_node", BigInteger),
    _required("curve", _geometry("LINESTRING")),  # the four control points
    _required("geom", _geometry("LINESTRING")),  # the line that is served
    _required("length_m", Double),
    Column("width_m", Double),
    _required("confidence", Double),
    _required("status", Text),
    _required("origin", Text),
    _required("locked", Boolean),
    Column("doubted_by", BigInteger),  # a capture
    _required("parents", ARRAY(BigInteger)),
    _required("ancestors", ARRAY(BigInteger)),
    Column("feature", BigInteger),
    Column("span", ARRAY(Double)),
    Index("road_versions_since", "since"),
    Index("road_versions_until", "until", postgresql_where=text("until IS NOT NULL")),
    Index("road_versions_feature", "feature", postgresql_where=text("until IS NULL AND feature IS NOT NULL")),
    Index("road_versions_ancestors", "ancestors", postgresql_using="gin", postgresql_where=text("ancestors <> '{}'")),
    Index("road_versions_unsettled", "id", postgresql_where=text("until IS NULL AND (status <> 'present' OR locked)")),
    Index("road_versions_current", "id", unique=True, postgresql_where=CURRENT),
    Index("road_versions_from_node", "from_node", postgresql_where=CURRENT),
    Index("road_versions_to_node", "to_node", postgresql_where=CURRENT),
    Index("road_versions_current_geom", "geom", postgresql_using="gist", postgresql_where=CURRENT),
    Index("road_versions_geom", "geom", postgresql_using="gist"),
)

changes = Table(
    "changes",
    metadata,
    _id(),  # drawn under the head's lock, so a reader that pages by id misses none
    _required("changeset", BigInteger, index=True),
    _required("road", BigInteger, index=True),
    _required("kind", Text),
    _required("reason", Text),
    Column("capture", BigInteger),
    _required("parts", ARRAY(BigInteger)),
    _required("length_m", Double),
    _required("confidence", Double),
    _required("geom", _geometry("LINESTRING")),
    Column("geom_before", _geometry("LINESTRING")),  # only where it differs
    Index("changes_geom", "geom", postgresql_using="gist"),
    Index(
        "changes_geom_before", "geom_before", postgresql_using="gist", postgresql_where=text("geom_before IS NOT NULL")
    ),
)

# The key also makes a job that runs twice do nothing the second time.
evidence = Table(
    "evidence",
    metadata,
    Column("capture", ForeignKey("captures.id"), primary_key=True),
    Column("x", Integer, primary_key=True),
    Column("y", Integer, primary_key=True),
    _required("job", ForeignKey("jobs.id")),
    _required("since", BigInteger),  # the first changeset that could draw on it
    _required("model", Text),
    _required("grid", ARRAY(Double)),  # left, top, step, rows, columns
    _required("data", LargeBinary),
    Column("picture", LargeBinary),
    Index("evidence_cell", "x", "y"),
)

# Outside the versions, so that seeing a road again writes no version.
sightings = Table(
    "sightings",
    metadata,
    Column("road", BigInteger, primary_key=True),
    Column("capture", ForeignKey("captures.id"), primary_key=True),
    _required("support", Double),
)


def _in_force() -> list[Column[int]]:
    """For rows that count only as they stand now, and that a revert switches off or on again.

    Each value is a changeset. An `until` of 0 is for good: the row was replaced with no change to any road.
    """
    return [_required("since", BigInteger, index=True), Column("until", BigInteger), Column("reopened", BigInteger)]


imports = Table(
    "imports",
    metadata,
    _id(),
    *_in_force(),
    _required("name", Text),
    Column("attribution", Text),
    Column("id_field", Text),
    _required("extent", _geometry("POLYGON")),
    _required("field_types", JSON),
    _required("restrictions", JSONB),
    _required("barriers_digest", Text),
)

feature_ids = Sequence("feature_ids", metadata=metadata)

# What an import's file said. Apart from being in force, a row never changes.
features = Table(
    "features",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    *_in_force(),
    _required("import_name", Text),
    _required("key", Text),
    _required("wkb", LargeBinary),  # in longitude and latitude
    _required("fields", Text),  # JSON, as text to keep its order and its numbers' spelling
    Column("source_id", Text),
    Column("name", Text),
    Column("road_class", Text),
    Column("osm_nodes", LargeBinary),
    _required("shape_digest", Text),
    _required("fields_digest", Text),
)

# Where imagery may add no road: along a rejected one, or along an import's path, railway or runway.
barriers = Table(
    "barriers",
    metadata,
    _id(),
    *_in_force(),
    Column("import_name", Text),
    _required("bars_imports", Boolean, server_default="false"),  # the rejected road was an imported one
    _required("reach_m", Double),
    _required("geom", _geometry("GEOMETRY")),
    Index("barriers_geom", "geom", postgresql_using="gist", postgresql_where=CURRENT),
)

# The owner's token, for each home. The others are apart, since a server of 0.1.0 lets any token here write.
tokens = Table("tokens", metadata, Column("name", Text, primary_key=True), _required("sha256", Text))

named_tokens = Table(
    "named_tokens",
    metadata,
    Column("name", Text, primary_key=True),
    _required("sha256", Text, unique=True),
    _required("role", Text),
    _required("created", DateTime(timezone=True), server_default=func.now()),
)

revoked_tokens = Table("revoked_tokens", metadata, Column("sha256", Text, primary_key=True))

# For each road without a known class: how long its street was when it was mapped.
street_lengths = Table(
    "street_lengths",
    metadata,
    Column("road", BigInteger, primary_key=True, autoincrement=False),
    _required("street_m", Double),
)

# Of each road version, what tiles draw.
tile_roads = Table(
    "tile_roads",
    metadata,
    _required("id", BigInteger),
    _required("since", BigInteger, index=True),
    Column("until", BigInteger),
    _required("from_node", BigInteger),
    _required("to_node", BigInteger),
    Column("feature", BigInteger),
    Column("width_m", Double),
    _required("confidence", Double),
    _required("rank", Integer),
    _required("status", Text),
    _required("origin", Text),
    Column("name", Text),
    Column("road_class", Text),
    _required("geom", _geometry("LINESTRING")),
    Column("curve", _geometry("LINESTRING")),  # unless it is imported
    Index("tile_roads_current", "id", unique=True, postgresql_where=CURRENT),
    Index("tile_roads_geom", "geom", postgresql_using="gist"),
)


def _tile(*, key: bool) -> list[Column[int]]:
    return [_required(name, Integer, primary_key=key) for name in ("zoom", "x", "y")]


# The low-zoom tiles that each changeset touched, with how many road versions it began and ended there.
touched_tiles = Table(
    "touched_tiles",
    metadata,
    *_tile(key=True),
    Column("changeset", BigInteger, primary_key=True, index=True),
    _required("began", Integer),
    _required("ended", Integer),
)

# What it drew and erased in them, for each kind of road.
sketches = Table(
    "sketches",
    metadata,
    *_tile(key=False),
    _required("changeset", BigInteger),
    _required("rank", Integer),
    _required("status", Text),
    _required("origin", Text),
    Column("road_class", Text),
    _required("steps", LargeBinary),
    Index("sketches_tile", "zoom", "x", "y", "changeset"),
)

stored_tiles = Table(
    "stored_tiles",
    metadata,
    Column("recipe", Uuid, primary_key=True),  # of the epoch, the release and the tile settings
    *_tile(key=True),
    _required("changeset", BigInteger),  # at which it is known to be right
    _required("digest", LargeBinary),
    _required("gzipped", LargeBinary),
    _required("checked", DateTime(timezone=True), server_default=func.now()),
    prefixes=["UNLOGGED"],  # a crash may empty it
)

# The last changeset that each webhook has accepted. A URL can hold a secret, so this has its hash.
purges = Table("purges", metadata, Column("webhook", Text, primary_key=True), _required("changeset", BigInteger))

sources = Table(
    "sources",
    metadata,
    _id(),
    _required("name", Text, unique=True),
    _required("definition", JSONB),  # it names the variables that hold its secrets, and never their values
    _required("next_poll", DateTime(timezone=True), server_default=func.now()),
    Column("last_poll", DateTime(timezone=True)),
    _required("failures", Integer, server_default="0"),  # polls in a row
    Column("error", Text),
)

source_items = Table(
    "source_items",
    metadata,
    Column("source", ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("version", Text),  # that was taken, or refused; none if it could not be fetched
    Column("error", Text),
)
