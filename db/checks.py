"""What must hold in every map. Each query finds the exceptions."""

import zlib
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, select, text

from .schema import evidence

EXAMPLES = 5

_VERSIONS = """
    SELECT DISTINCT id FROM (
        SELECT id, since, until, lead(since) OVER (PARTITION BY id ORDER BY since) AS next FROM {}
    ) AS version, head
    WHERE since < 1 OR until <= since OR greatest(since, until) > head.changeset
        OR next < coalesce(until, head.changeset + 1)
"""
_ENDS = """(
    SELECT id, from_node AS node, ST_StartPoint(curve) AS place FROM road_versions WHERE until IS NULL
    UNION ALL SELECT id, to_node, ST_EndPoint(curve) FROM road_versions WHERE until IS NULL
) AS ends"""

QUERIES = {
    "changesets are missing, or lie past the head": """
        SELECT id FROM generate_series(1, (SELECT changeset FROM head)) AS due (id) FULL JOIN changesets USING (id)
        WHERE due.id IS NULL OR changesets.id IS NULL
    """,
    "changesets do not have the changes that they sum up": """
        SELECT coalesce(id, changeset)
        FROM (SELECT changeset, count(*) FROM changes GROUP BY 1) AS found FULL JOIN changesets ON id = changeset
        WHERE count IS DISTINCT FROM (SELECT sum((value->'count')::int) FROM jsonb_each(summary))
    """,
    "roads have versions that overlap, or lie outside the history": _VERSIONS.format("road_versions"),
    "nodes have versions that overlap, or lie outside the history": _VERSIONS.format("node_versions"),
    "roads are in a change, but have no version that begins or ends with it": """
        SELECT road FROM (
            SELECT road, changeset FROM changes
            EXCEPT SELECT id, unnest(ARRAY[since, until]) FROM road_versions
        ) AS unfounded
    """,
    "roads are in the map, but no change brought them there": """
        SELECT id FROM road_versions WHERE until IS NULL
        EXCEPT SELECT unnest(road || parts) FROM changes
    """,
    "roads do not end at their nodes": f"""
        SELECT DISTINCT ends.id FROM {_ENDS}
        LEFT JOIN node_versions AS node ON node.id = ends.node AND until IS NULL WHERE geom IS DISTINCT FROM place
    """,
    "nodes have no road": f"SELECT id FROM node_versions WHERE until IS NULL EXCEPT SELECT node FROM {_ENDS}",
    "roads from imagery are in the map twice": """
        SELECT max(id) FROM road_versions WHERE until IS NULL AND origin = 'imagery'
        GROUP BY ST_AsBinary(curve) HAVING count(*) > 1
    """,
    "imported roads have lost their feature": """
        SELECT DISTINCT id FROM road_versions AS road
        WHERE feature IS NOT NULL AND NOT EXISTS (SELECT FROM features WHERE id = road.feature)
    """,
    "roads differ from the copy that tiles are drawn from": """
        SELECT DISTINCT id FROM road_versions AS road FULL JOIN tile_roads AS copy USING (id, since)
        WHERE (road.until, road.status) IS DISTINCT FROM (copy.until, copy.status)
    """,
    "jobs have more changesets than finished cells": """
        SELECT job FROM changesets WHERE job IS NOT NULL GROUP BY job
        HAVING count(*) > (SELECT count(*) FROM job_cells WHERE job = changesets.job AND status = 'done')
    """,
    "jobs are done, but a capture of theirs has left no evidence": """
        SELECT DISTINCT job FROM job_captures AS sent JOIN captures ON id = capture
        WHERE NOT replaced AND NOT EXISTS (SELECT FROM evidence WHERE capture = sent.capture)
            AND NOT EXISTS (SELECT FROM job_cells WHERE job = sent.job AND status <> 'done')
    """,
    "jobs wait for a cell that is not in the queue": """
        SELECT DISTINCT job FROM (
            SELECT job, x, y FROM job_cells WHERE status IN ('queued', 'running')
            EXCEPT SELECT (args->'job')::bigint, (args->'x')::int, (args->'y')::int FROM procrastinate_jobs
            WHERE status IN ('todo', 'doing') AND task_name = 'update_cell'
        ) AS forgotten
    """,
}


def described(fault: str, found: Sequence[object]) -> list[str]:
    examples = ", ".join(map(str, found[:EXAMPLES])) + ", …" * (len(found) > EXAMPLES)
    return [f"{len(found)} {fault}: {examples}"] if found else []


def faults(connection: Connection) -> Iterator[str]:
    """The connection must keep one snapshot."""
    for fault, query in QUERIES.items():
        yield from described(fault, sorted(connection.scalars(text(query))))
    yield from described("captures have evidence that cannot be decoded", sorted(set(_undecodable(connection))))


def _undecodable(connection: Connection) -> Iterator[int]:
    query = select(*evidence.c["capture", "grid", "data"]).execution_options(yield_per=100)
    for capture, (*_, rows, columns), data in connection.execute(query):
        try:
            if len(zlib.decompress(data)) != rows * columns:
                yield capture
        except zlib.error:
            yield capture
