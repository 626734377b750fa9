"""Keep `tile_roads`: of each road version, only what tiles draw. Without a join, a render takes a third less time.

A copy never needs amending: a version's feature and street length are written once, and a new name is a new version.
"""

from sqlalchemy import Connection, text

from .importance import RANK

_END = text("""
    UPDATE tile_roads SET until = :changeset
    WHERE until IS NULL AND id = ANY(ARRAY(SELECT id FROM road_versions WHERE until = :changeset))
""")
_BEGIN = text(f"""
    INSERT INTO tile_roads
    SELECT road.id, road.since, NULL, from_node, to_node, feature, width_m, confidence, {RANK}, status, origin,
        name, road_class, geom, CASE WHEN feature IS NULL THEN curve END
    FROM road_versions AS road LEFT JOIN features ON features.id = feature WHERE road.since = :changeset
    ORDER BY geom  -- along a Hilbert curve, so that a tile's roads share pages
""")


def record(connection: Connection, changeset: int) -> None:
    """After `sketches.record`, which measures the streets."""
    for statement in (_END, _BEGIN):
        connection.execute(statement, {"changeset": changeset})
