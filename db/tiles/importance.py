"""Rank roads from 0, a motorway, to 5, a driveway: by their class, or else by the length of their street.

Sketches are sums over ranked roads, so a change to the ranking needs a migration that draws them again.
"""

import numpy as np
from sqlalchemy import Connection, text

from ...optimizer.network.streets import chain
from ..connection import copy_rows
from ..geometry import lines_of

# OpenStreetMap's and Overture's classes, and the US Census Bureau's.
CLASSES = (
    ("motorway", "trunk", "s1100"),
    ("primary", "s1200"),
    ("secondary",),
    ("tertiary", "motorway_link", "trunk_link", "primary_link", "secondary_link", "tertiary_link", "s1630"),
    ("unclassified", "residential", "living_street", "road", "busway", "s1400"),
    ("service", "track", "s1500", "s1640", "s1730", "s1740", "s1780"),
)
RANKS = range(len(CLASSES))
# The least length for ranks 1 to 5: a road between towns, one across a whole cell, a collector, two blocks, a stub.
STREET_M = (4000, 1500, 700, 200, 0)
BATCH = 50_000  # roads that are chained at once; a batch is still far wider than the longest of those lengths

_CLASS_RANK = "CASE {} END".format(
    " ".join(f"WHEN lower(road_class) = ANY('{{{','.join(names)}}}') THEN {rank}" for rank, names in enumerate(CLASSES))
)
_STREET_RANK = "CASE {} END".format(
    " ".join(f"WHEN street_m >= {length_m} THEN {rank}" for rank, length_m in enumerate(STREET_M, 1))
)

# Both are SQL, over `road_versions AS road` joined to `features`.
RANK = f"coalesce({_CLASS_RANK}, (SELECT {_STREET_RANK} FROM street_lengths WHERE street_lengths.road = road.id))"
KNOWN_CLASS = f"CASE WHEN {_CLASS_RANK} IS NOT NULL THEN road_class END"

_UNMEASURED = f"""
    FROM road_versions AS road LEFT JOIN features ON features.id = feature
    WHERE road.since = :changeset AND {_CLASS_RANK} IS NULL
        AND NOT EXISTS (SELECT FROM street_lengths WHERE street_lengths.road = road.id)
"""
_INHERIT = text(f"""
    INSERT INTO street_lengths
    SELECT id, max(street_m) FROM (SELECT road.id, unnest(parents) AS parent {_UNMEASURED}) AS part
    JOIN street_lengths ON road = parent GROUP BY id
""")
_NEW = text(f"""
    SELECT road.id, from_node, to_node, length_m, ST_AsBinary(geom) AS line, origin {_UNMEASURED}
    ORDER BY geom, road.id  -- along a Hilbert curve, which keeps a batch together
""")
# By place, since only the current versions are indexed by node, and a migration replays the past.
_ADJOINING = text("""
    SELECT DISTINCT old.id, old.from_node, old.to_node, street_m, ST_AsBinary(old.geom) AS line
    FROM unnest(CAST(:ids AS bigint[])) AS wanted (id)
    JOIN road_versions AS new ON new.id = wanted.id AND new.since = :changeset,
    LATERAL (SELECT * FROM road_versions WHERE geom && new.geom OFFSET 0) AS old
    JOIN street_lengths ON road = old.id
    WHERE old.since <= :changeset AND coalesce(old.until > :changeset, true)
        AND ARRAY[old.from_node, old.to_node] && ARRAY[new.from_node, new.to_node]
    ORDER BY old.id
""")


def measure_streets(connection: Connection, changeset: int) -> None:
    """Give the changeset's roads that have no known class a street length, which each then keeps for good.

    Were it to grow with the street, a changeset would alter tiles that it does not touch.
    """
    values = {"changeset": changeset}
    connection.execute(_INHERIT, values)
    for new in connection.execute(_NEW.execution_options(yield_per=BATCH), values).partitions():
        # Imagery maps a street cell by cell, so a new stretch counts the stored one that it carries on.
        extracted = [row.id for row in new if row.origin == "imagery"]
        rows = [*new, *connection.execute(_ADJOINING, values | {"ids": extracted})]
        lengths_m, measured = np.array([row[3] for row in rows]), []
        for street in chain([(row.from_node, row.to_node) for row in rows], lines_of(row.line for row in rows)):
            edges = np.array([edge for edge, _ in street])
            own, stored = edges[edges < len(new)], edges[edges >= len(new)]
            street_m = float(lengths_m[own].sum() + lengths_m[stored].max(initial=0))
            measured += [(new[edge].id, street_m) for edge in own]
        copy_rows(connection, "street_lengths", ("road", "street_m"), measured)
