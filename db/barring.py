"""Keep rejected roads away."""

from sqlalchemy import Connection, text

REACH_M = 10.0  # wide enough for the same mistake in a capture that is a little misplaced

_BAR = text("""
    INSERT INTO barriers (since, geom, reach_m, bars_imports)
    SELECT changeset, changes.geom, :reach_m, feature IS NOT NULL
    FROM changes JOIN road_versions ON road_versions.id = road AND coalesce(until, 0) = changeset  -- so, by id
    WHERE changeset = :changeset AND kind = 'rejected'
""")


def bar_rejected(connection: Connection, changeset: int) -> None:
    connection.execute(_BAR, {"changeset": changeset, "reach_m": REACH_M})
