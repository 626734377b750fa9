"""Draw a tile as it was at one changeset. Its bytes depend only on the road versions that touch it."""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from ...optimizer.grid import Bounds
from ...optimizer.revision import Status
from ..versions import sql_array
from . import steps
from .batching import Batched
from .connections import Connections
from .generalising import Drawing, Kind
from .grid import BUFFER, EXTENT, MAX_BYTES, MERCATOR, SKETCH_ZOOMS, Window, fewer
from .importance import RANKS
from .windows import COVERING, in_reach, values_of

FEW_ROADS = 4000  # a low-zoom tile with no more than a small town's holds each one, with its id
FEW_VERSIONS = 100_000  # that can be sifted for those in a fraction of a second
MAX_STEPS = 45_000  # of a sketch: PostGIS joins that many into lines in about a fifth of a second
BATCH = 8  # tiles in one query, under load; more would save little, and keep the first one waiting
CURVE_ZOOM = 18  # from here on, the corners of a curve's stored line would show

_THREAD = ThreadPoolExecutor(1, "sketches")  # each further thread would keep its own tens of megabytes

_CENSUS = f"""
    SELECT coalesce(sum(began - ended) FILTER (WHERE changeset <= %(at)s), 0),
        coalesce(sum(began) FILTER (WHERE changeset <= %(at)s), 0), coalesce(sum(began), 0)
    FROM {COVERING.format("touched_tiles")}
"""
_SKETCHES = f"""
    SELECT rank, status, origin, road_class, steps FROM {COVERING.format("sketches")}
        AND changeset <= %(at)s AND rank = %(rank)s AND status = ANY(%(statuses)s)
"""
_FIELDS = """(
    SELECT jsonb_object_agg(field.key, value) FROM features, jsonb_each(fields::jsonb) AS field
    WHERE features.id = feature AND field.key = ANY(%(fields)s)
) AS fields,"""

# `bezier.flatten`, to within one unit of the tile.
_FLATTENED = """(
    SELECT ST_MakeLine(ST_SetSRID(ST_MakePoint(
        s * s * s * x[1] + 3 * s * s * t * x[2] + 3 * s * t * t * x[3] + t * t * t * x[4],
        s * s * s * y[1] + 3 * s * s * t * y[2] + 3 * s * t * t * y[3] + t * t * t * y[4]
    ), 3857) ORDER BY t)
    FROM (
        SELECT array_agg(ST_X(point.geom) ORDER BY path) AS x, array_agg(ST_Y(point.geom) ORDER BY path) AS y
        FROM ST_DumpPoints(curve) AS point
    ) AS control,
    greatest(
        (x[1] - 2 * x[2] + x[3]) ^ 2 + (y[1] - 2 * y[2] + y[3]) ^ 2,
        (x[2] - 2 * x[3] + x[4]) ^ 2 + (y[2] - 2 * y[3] + y[4]) ^ 2
    ) AS bend_squared,
    greatest(ceil(sqrt(0.75 * sqrt(bend_squared) / %(unit)s)), 1) AS pieces,
    generate_series(0, pieces::int) AS piece, LATERAL (SELECT piece / pieces AS t, 1 - piece / pieces AS s) AS place
)"""


def _in_tile(line: str, srid: int, *, snapped: bool = False) -> str:
    line = line if srid == MERCATOR else f"ST_Transform({line}, %(srid)s::int)"
    if snapped:  # ST_AsMVTGeom drops a road that is shorter than a unit, even one that leads from a unit to the next
        across, up = f"(%(right)s - %(left)s) / {EXTENT}", f"(%(top)s - %(bottom)s) / {EXTENT}"
        line = f"ST_SnapToGrid({line}, %(left)s, %(bottom)s, {across}, {up})"
    box = "(SELECT ST_MakeEnvelope(%(left)s, %(bottom)s, %(right)s, %(top)s)::box2d)"  # a subquery runs only once
    return f"ST_AsMVTGeom({line}, {box}, {EXTENT}, {BUFFER})"


def _encoded(features: str, id: str) -> str:
    """A query for the tile, and how many features it holds."""
    roads, proposed = (
        f"ST_AsMVT(shown, '{layer}', {EXTENT}, 'geom', {id}) FILTER (WHERE status {test} 'proposed')"
        for layer, test in (("roads", "<>"), ("proposed", "="))
    )
    return f"SELECT {roads} || {proposed}, count(*) FROM ({features}) AS shown WHERE geom IS NOT NULL"


@cache
def _roads_query(zoom: int, srid: int, boxes: int, *, fields: bool, early: bool, thinned: bool) -> str:
    curve = _FLATTENED if zoom >= CURVE_ZOOM else "ST_Simplify(geom, %(unit)s, true)"
    line = f"CASE WHEN curve IS NOT NULL THEN {curve} ELSE geom END"
    near = in_reach("ST_Intersects(geom, {})" if thinned else "geom && {}", boxes)
    # Each form leaves the planner one index: that of time for a map's early days, and otherwise that of place.
    found = f"{near} IS TRUE AND road.since <= %(at)s" if early else f"{near} AND road.since + 0 <= %(at)s"
    order = "status = 'present', rank, ST_Length(geom) DESC, road.id LIMIT %(limit)s" if thinned else "road.id OFFSET 0"
    one = _encoded(
        f"""
        SELECT road.id, from_node, to_node, width_m, confidence, status, origin, road.since AS changeset,
            name, road_class AS class, {_FIELDS if fields else ""}
            {_in_tile(line, srid, snapped=zoom in SKETCH_ZOOMS)} AS geom
        FROM tile_roads AS road
        WHERE {found} AND coalesce(road.until > %(at)s, true) AND status = ANY(%(statuses)s::text[])
        ORDER BY {order}
        """,
        "'id'",
    )
    # For a JSON list of tiles: what differs between them becomes a column, in place of a parameter.
    edges = [f"{edge}{box}" for edge in Bounds._fields for box in ("", *range(boxes))]
    types = dict.fromkeys([*edges, "unit"], "float8") | {"srid": "int", "at": "bigint", "limit": "int"}
    columns = {name: f"wanted.{name}" for name in types} | {name: f"%({name})s" for name in ("fields", "statuses")}
    record = ", ".join(f'"{name}" {type}' for name, type in types.items())
    return f"""
        SELECT drawn.* FROM ROWS FROM (json_to_recordset(%(tiles)s::json) AS ({record})) WITH ORDINALITY AS wanted,
        LATERAL ({one % columns}) AS drawn ORDER BY ordinality
    """


@cache
def _sketch_query(srid: int) -> str:
    # Simplifying by one square takes out the stairs that snapping made.
    line = "ST_Simplify(ST_LineMerge(ST_GeomFromWKB(segments, 3857)), %(square)s, true)"
    return _encoded(
        f"""
        SELECT rank, status, origin, class, {_in_tile(line, srid)} AS geom FROM unnest(
            %(rank)s::int[], %(status)s::text[], %(origin)s::text[], %(road_class)s::text[], %(segments)b::bytea[]
        ) AS kind (rank, status, origin, class, segments) OFFSET 0
        """,
        "NULL",
    )


class Renderer:
    def __init__(self, database: Connections, fields: Sequence[str], statuses: Sequence[Status] = (*Status,)) -> None:
        """`fields` are the imported fields that tiles may hold, besides the name and class."""
        self._database, self._fields = database, sorted(set(fields) - {"name", "class"})
        self._values = {"fields": self._fields, "statuses": sql_array(statuses)}
        self._layers = [set(statuses) - {Status.PROPOSED}, set(statuses) & {Status.PROPOSED}]
        self._batches: dict[str, Batched[dict[str, Any], tuple[bytes, int]]] = {}
        self._drawing = asyncio.Semaphore(2)  # one reads while the other draws, and the rest hold no memory
        # Renderers with the same recipe draw the same bytes.
        self.recipe = hashlib.sha256(repr((version("roadstream"), self._values)).encode()).hexdigest()

    async def __call__(self, window: Window, changeset: int) -> bytes:
        """Empty if no road shows. The changeset must exist."""
        if not window.boxes:
            return b""
        values = values_of(window) | {"at": changeset}
        if window.zoom not in SKETCH_ZOOMS:
            return await self._roads(window, values)
        ((roads, versions_then, versions_now),) = await self._database.rows(_CENSUS, values)
        if roads > FEW_ROADS or versions_then > FEW_VERSIONS:
            return await self._sketch(window, values)
        return await self._roads(window, values, early=versions_now > FEW_VERSIONS) if roads else b""

    async def _roads(self, window: Window, values: dict[str, Any], *, early: bool = False) -> bytes:
        """Road by road. If they are too many, the least important are left out."""
        limit = None
        while True:
            form = {"fields": bool(self._fields), "early": early, "thinned": limit is not None}
            query = _roads_query(window.zoom, window.srid, len(window.boxes), **form)
            if query not in self._batches:
                self._batches[query] = Batched(partial(self._render_all, query), self._database.size, BATCH)
            tile, count = await self._batches[query](values | {"limit": limit})
            if len(tile) <= MAX_BYTES:
                return tile
            limit = fewer(count, len(tile))

    async def _render_all(self, query: str, tiles: Sequence[dict[str, Any]]) -> list[Any]:
        return await self._database.rows(query, self._values | {"tiles": json.dumps(tiles)})

    async def _sketch(self, window: Window, values: dict[str, Any]) -> bytes:
        most = MAX_STEPS
        while True:
            drawn: dict[Kind, bytes] = {}
            for statuses in self._layers:  # each for itself, so that proposed roads do not compete with the others
                drawn |= await self._generalised(Drawing(window, most), values | {"statuses": sql_array(statuses)})
            kinds = {name: [getattr(kind, name) for kind in drawn] for name in Kind._fields}
            lines = {"segments": list(drawn.values()), "square": steps.square(window.zoom)}
            ((tile, _),) = await self._database.rows(_sketch_query(window.srid), values | kinds | lines)
            if len(tile) <= MAX_BYTES:
                return tile
            most = fewer(most, len(tile))

    async def _generalised(self, drawing: Drawing, values: dict[str, Any]) -> dict[Kind, bytes]:
        loop = asyncio.get_running_loop()
        async with self._drawing:
            for rank in RANKS:
                rows = await self._database.rows(_SKETCHES, values | {"rank": rank})
                if rows and not await loop.run_in_executor(_THREAD, drawing.add, rows):
                    break
            return await loop.run_in_executor(_THREAD, drawing.segments)
