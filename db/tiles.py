"""The queries behind vector tiles. They bypass SQLAlchemy, since they run for every request."""

from typing import Any, LiteralString, NamedTuple
from uuid import UUID

import psycopg
from psycopg_pool import AsyncConnectionPool

from ..optimizer.grid import Bounds

EXTENT, BUFFER = 4096, 64
CONNECTIONS = 4
ZOOMS = range(23)


class Head(NamedTuple):
    epoch: UUID
    changeset: int


def _tile_query(versions: LiteralString) -> LiteralString:
    """One statement, so that the tile and the head come from one snapshot."""
    return f"""
        WITH shown AS (
            SELECT road.id, from_node, to_node, width_m, confidence, status, origin, road.since AS changeset,
                name, road_class AS class,
                CASE WHEN cardinality(%(fields)s::text[]) > 0 THEN (
                    SELECT jsonb_object_agg(key, value) FROM jsonb_each(fields::jsonb) WHERE key = ANY(%(fields)s)
                ) END AS fields,
                ST_AsMVTGeom(geom, ST_TileEnvelope(%(z)s, %(x)s, %(y)s), %(extent)s, %(buffer)s) AS geom
            FROM road_versions AS road LEFT JOIN features ON features.id = feature
            WHERE {versions} AND geom && ST_MakeEnvelope(%(left)s, %(bottom)s, %(right)s, %(top)s, 3857)
            ORDER BY road.id
        )
        SELECT epoch, changeset,
            (SELECT ST_AsMVT(shown, 'roads', %(extent)s, 'geom', 'id') FROM shown WHERE status <> 'proposed')
            || (SELECT ST_AsMVT(shown, 'proposed', %(extent)s, 'geom', 'id') FROM shown WHERE status = 'proposed')
        FROM head
    """


_TILE_NOW = _tile_query("road.until IS NULL")
_TILE_AT = _tile_query("road.since <= %(at)s AND (road.until IS NULL OR road.until > %(at)s)")

_CHANGED = """
    SELECT ST_XMin(geom), ST_YMin(geom), ST_XMax(geom), ST_YMax(geom) FROM road_versions
    WHERE since > %(after)s AND since <= %(until)s OR until > %(after)s AND until <= %(until)s LIMIT %(limit)s
"""


def drawn_bounds(z: int, x: int, y: int) -> Bounds:
    """The tile and its buffer."""
    bounds = Bounds.of_tile(z, x, y)
    return bounds.grown((bounds.right - bounds.left) * BUFFER / EXTENT)


class TileQueries:
    def __init__(self, conninfo: str, fields: list[str]) -> None:
        """`fields` are the imported fields that tiles may hold, besides the name and class."""
        self._fields = [field for field in fields if field not in ("name", "class")]
        options: dict[str, Any] = {"kwargs": {"autocommit": True}, "open": False, "min_size": 1, "timeout": 10}
        # The head has its own connection, so that cached tiles never queue behind slow renders.
        self._heads = AsyncConnectionPool(conninfo, max_size=1, **options)
        self._renders = AsyncConnectionPool(conninfo, max_size=CONNECTIONS, **options)

    async def __aenter__(self) -> "TileQueries":
        await self._heads.open()
        await self._renders.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._heads.close()
        await self._renders.close()

    async def head(self) -> Head:
        return Head(*(await _rows(self._heads, "SELECT epoch, changeset FROM head", {}))[0])

    async def changed_boxes(self, after: int, until: int, limit: int) -> list[Any]:
        return await _rows(self._heads, _CHANGED, {"after": after, "until": until, "limit": limit})

    async def render(self, z: int, x: int, y: int, at: int | None = None) -> tuple[Head, bytes]:
        values = {
            "z": z,
            "x": x,
            "y": y,
            "at": at,
            "fields": self._fields,
            "extent": EXTENT,
            "buffer": BUFFER,
            **drawn_bounds(z, x, y)._asdict(),
        }
        epoch, changeset, tile = (await _rows(self._renders, _TILE_NOW if at is None else _TILE_AT, values))[0]
        return Head(epoch, changeset), tile


async def _rows(pool: AsyncConnectionPool[Any], query: LiteralString, values: dict[str, Any]) -> list[Any]:
    async def fetch() -> list[Any]:
        async with pool.connection() as connection:
            return list(await (await connection.execute(query, values, binary=True)).fetchall())

    try:
        return await fetch()
    except psycopg.OperationalError:  # the database restarted under the pool
        await pool.check()
        return await fetch()
