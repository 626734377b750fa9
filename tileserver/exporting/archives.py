"""Write the map's vector tiles to a PMTiles or MBTiles archive."""

import asyncio
import json
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pmtiles.tile import Compression, TileType, zxy_to_tileid
from pmtiles.writer import write as pmtiles_writer
from sqlalchemy import Connection

from ...db.commit import current
from ...db.filters import Filters, Moment, resolve
from ...db.overview import overview
from ...db.tiles.connections import connections
from ...db.tiles.grid import QUARTERS, Window
from ...db.tiles.rendering import Renderer
from ...db.tiles.stored import Tile
from ...db.tiles.touches import Zxy, is_touched
from ...optimizer.errors import BadInput
from ...optimizer.grid import to_lonlat
from .. import tileset
from ..store import Store

MAX_ZOOM = 14  # as is usual: a unit is then under 0.6 m, and maps enlarge these tiles for the higher zooms
AT_ONCE, CONNECTIONS = 64, 4

Put = Callable[[Zxy, bytes], object]

_MBTILES = """
    PRAGMA application_id = 0x4d504258;
    CREATE TABLE metadata (name text PRIMARY KEY, value text);
    CREATE TABLE tiles (zoom_level integer, tile_column integer, tile_row integer, tile_data blob);
    CREATE UNIQUE INDEX tile_index ON tiles (zoom_level, tile_column, tile_row);
"""


@contextmanager
def _mbtiles(path: Path, described: dict[str, Any]) -> Iterator[Put]:
    metadata = {name: str(described[name]) for name in ("name", "attribution", "minzoom", "maxzoom")}
    metadata |= {name: ",".join(map(str, described[name])) for name in ("bounds", "center")}
    metadata |= {"format": "pbf", "json": json.dumps({"vector_layers": described["vector_layers"]})}
    with closing(sqlite3.connect(path)) as archive, archive:
        archive.executescript(_MBTILES)
        archive.executemany("INSERT INTO metadata VALUES (?, ?)", metadata.items())

        def put(zxy: Zxy, gzipped: bytes) -> None:
            z, x, y = zxy
            archive.execute("INSERT INTO tiles VALUES (?, ?, ?, ?)", (z, x, 2**z - 1 - y, gzipped))  # rows run north

        yield put


@contextmanager
def _pmtiles(path: Path, described: dict[str, Any]) -> Iterator[Put]:
    *centre, zoom = described["center"]
    names = ("min_lon", "min_lat", "max_lon", "max_lat", "center_lon", "center_lat")
    header = {f"{name}_e7": round(1e7 * at) for name, at in zip(names, described["bounds"] + centre, strict=True)}
    kinds = {"tile_type": TileType.MVT, "tile_compression": Compression.GZIP, "center_zoom": zoom}
    with pmtiles_writer(path) as archive:
        yield lambda zxy, gzipped: archive.write_tile(zxy_to_tileid(*zxy), gzipped)
        archive.finalize(header | kinds, described)


FORMATS = {".pmtiles": _pmtiles, ".mbtiles": _mbtiles}


def write(
    path: Path, store: Store, connection: Connection, filters: Filters, at: Moment | None, max_zoom: int | None
) -> int:
    """The tiles that touch the filters' area, as the server would send them. Returns how many."""
    if filters != Filters(area=filters.area, statuses=filters.statuses):
        raise BadInput(f"{path.name}: of the filters, tiles take only --bbox and --within")
    max_zoom, latest = MAX_ZOOM if max_zoom is None else max_zoom, current(connection)
    changeset = latest if at is None else min(resolve(connection, at), latest)
    described = tileset.describe(overview(connection), store.settings.tile_field_names, max_zoom)
    nothing = BadInput(f"{path.name}: there are no roads to make tiles of")
    if "bounds" not in described:
        raise nothing
    if filters.area is not None and not filters.area.is_empty:
        corners = to_lonlat(np.reshape(filters.area.bounds, (2, 2))).clip(*np.reshape(described["bounds"], (2, 2)))
        described |= {"bounds": corners.ravel().tolist(), "center": [*corners.mean(0).tolist(), described["center"][2]]}

    async def fill(put: Put) -> int:
        count = 0
        async for zxy, data in _tiles(store, filters, changeset, max_zoom):
            put(zxy, Tile.of(data, changeset).gzipped)
            count += 1
        if not count:
            raise nothing
        return count

    with FORMATS[path.suffix.lower()](path, described) as put:
        return asyncio.run(fill(put))


async def _tiles(store: Store, filters: Filters, changeset: int, max_zoom: int) -> AsyncIterator[tuple[Zxy, bytes]]:
    """Those that are not empty, in PMTiles' order."""
    async with connections(store.conninfo, CONNECTIONS) as database:
        render = Renderer(database, store.settings.tile_field_names, filters.statuses)
        turns = asyncio.Semaphore(CONNECTIONS)

        async def draw(zxy: Zxy) -> bytes | None:
            """None if nothing lies under it either. An empty tile may have roads that are too small to show."""
            window = Window.of_tile(*zxy)
            if filters.area is not None and not filters.area.intersects(shapely.box(*window.bounds)):
                return None
            async with turns:
                return await render(window, changeset) if await is_touched(database, window, 0, changeset) else None

        level: list[Zxy] = [(0, 0, 0)]
        for _ in range(max_zoom + 1):
            below = []
            for start in range(0, len(level), AT_ONCE):
                batch = level[start : start + AT_ONCE]
                for (z, x, y), data in zip(batch, await asyncio.gather(*map(draw, batch)), strict=True):
                    if data is not None:
                        below += [(z + 1, 2 * x + across, 2 * y + down) for across, down in QUARTERS.tolist()]
                    if data:
                        yield (z, x, y), data
            level = sorted(below, key=lambda zxy: zxy_to_tileid(*zxy))
