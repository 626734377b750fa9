"""Write a revision as road versions, node versions and changes. Only `commit` calls this, under its lock."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import shapely
from sqlalchemy import Connection, Sequence, func, select, text

from ..optimizer import bezier
from ..optimizer.grid import ground_lengths_m, metres_per_unit
from ..optimizer.precision import TOLERANCE_M
from ..optimizer.revision import Revision, Road
from .connection import copy_rows
from .geometry import hex_ewkb
from .schema import node_ids, road_ids, roads

BATCH = 50_000

_CLOSE_ROADS = text("""
    UPDATE road_versions SET until = :changeset WHERE until IS NULL AND id = ANY(CAST(:ids AS bigint[]))
    RETURNING from_node, to_node
""")

# A node lives while a road ends on it, and lies where that road ends.
_UPDATE_NODES = [
    text("""
        CREATE TEMPORARY TABLE placed_nodes ON COMMIT DROP AS
        SELECT id, coalesce(
            (SELECT ST_StartPoint(curve) FROM road_versions WHERE until IS NULL AND from_node = node.id LIMIT 1),
            (SELECT ST_EndPoint(curve) FROM road_versions WHERE until IS NULL AND to_node = node.id LIMIT 1)
        ) AS geom FROM unnest(CAST(:ids AS bigint[])) AS node (id)
    """),
    text("""
        UPDATE node_versions AS old SET until = :changeset FROM placed_nodes AS new
        WHERE old.until IS NULL AND old.id = new.id AND old.id = ANY(CAST(:ids AS bigint[]))
            AND old.geom IS DISTINCT FROM new.geom
    """),
    text("""
        INSERT INTO node_versions (id, since, geom) SELECT id, :changeset, geom FROM placed_nodes WHERE geom IS NOT NULL
        ON CONFLICT (id) WHERE until IS NULL DO NOTHING
    """),
]

_NEW_CHANGES = text("""
    CREATE TEMPORARY TABLE new_changes (
        place int, road bigint, kind text, reason text, capture bigint, parts bigint[]
    ) ON COMMIT DROP
""")
# "+ 0" and coalesce keep the planner off the indexes of changesets: its statistics take a new one for a single row.
_INSERT_CHANGES = text("""
    INSERT INTO changes (changeset, road, kind, reason, capture, parts, confidence, length_m, geom, geom_before)
    SELECT :changeset, road, kind, reason, capture, parts, coalesce(new.confidence, old.confidence),
        coalesce(new.length_m, old.length_m), coalesce(new.geom, old.geom),
        CASE WHEN NOT new.geom = old.geom THEN old.geom END
    FROM new_changes
    LEFT JOIN LATERAL (SELECT * FROM road_versions WHERE id = road AND since + 0 = :changeset LIMIT 1) AS new ON true
    LEFT JOIN LATERAL (
        SELECT * FROM road_versions WHERE id = road AND coalesce(until, 0) = :changeset LIMIT 1
    ) AS old ON true
    ORDER BY place
""")


def write_versions(connection: Connection, changeset: int, revision: Revision) -> None:
    ends = [node for road in revision.roads for node in (road.from_node, road.to_node)]
    road_id = _assign(connection, road_ids, (road.id for road in revision.roads))
    node_id = _assign(connection, node_ids, ends)

    closing = revision.retired + [road.id for road in revision.roads if road.id > 0]
    touched = {
        node
        for row in connection.execute(_CLOSE_ROADS, {"changeset": changeset, "ids": sql_array(closing)})
        for node in row
    }
    for start in range(0, len(revision.roads), BATCH):
        rows = _rows(revision.roads[start : start + BATCH], changeset, road_id, node_id)
        copy_rows(connection, roads.name, [name for name in roads.c.keys() if name != "until"], rows)  # noqa: SIM118
    nodes = sql_array(sorted(touched | set(node_id.values())))
    for statement in _UPDATE_NODES:
        connection.execute(statement, {"changeset": changeset, "ids": nodes})

    connection.execute(_NEW_CHANGES)
    changes = (
        (place, road_id.get(change.road, change.road), change.kind.value, change.reason, change.capture,
         sql_array(road_id.get(part, part) for part in change.parts))
        for place, change in enumerate(revision.changes)
    )  # fmt: skip
    copy_rows(connection, "new_changes", ["place", "road", "kind", "reason", "capture", "parts"], changes)
    connection.execute(_INSERT_CHANGES, {"changeset": changeset})


def _rows(
    batch: list[Road], changeset: int, road_id: dict[int, int], node_id: dict[int, int]
) -> Iterator[tuple[Any, ...]]:
    """In the order of the table's columns."""
    curves = np.array([road.curve for road in batch])
    drawn = curves[[road.line is None for road in batch]]
    vertices, owner = bezier.flatten(drawn, TOLERANCE_M / metres_per_unit(drawn[:, 0, 1]))
    flattened = iter(np.split(vertices, np.flatnonzero(np.diff(owner)) + 1))
    lines = [next(flattened) if road.line is None else road.line for road in batch]
    vertices, owner = np.vstack(lines), np.repeat(np.arange(len(batch)), [len(line) for line in lines])
    lengths_m = np.bincount(owner[1:], ground_lengths_m(vertices) * (owner[1:] == owner[:-1])).round(2).tolist()
    shapes = hex_ewkb(shapely.linestrings(curves)), hex_ewkb(shapely.linestrings(vertices, indices=owner))
    for road, curve, line, length_m in zip(batch, *shapes, lengths_m, strict=True):
        yield (
            road_id[road.id], changeset, node_id[road.from_node], node_id[road.to_node], curve, line, length_m,
            road.width_m, road.confidence, road.status.value, road.origin.value, road.locked, road.doubted_by,
            sql_array(road.parents), sql_array(road.ancestors), road.feature, road.span and sql_array(road.span),
        )  # fmt: skip


def sql_array(values: Iterable[object]) -> str:
    """Of numbers or plain words, as text, which is far quicker for the driver than a list."""
    return f"{{{','.join(map(str, values))}}}"


def _assign(connection: Connection, sequence: Sequence, ids: Iterable[int]) -> dict[int, int]:
    """Each id's lasting value: its own, or a new one for a placeholder."""
    lasting = {id: id for id in ids}
    placeholders = [id for id in lasting if id < 0]
    fresh = connection.scalars(select(sequence.next_value()).select_from(func.generate_series(1, len(placeholders))))
    return lasting | dict(zip(placeholders, fresh, strict=True))
