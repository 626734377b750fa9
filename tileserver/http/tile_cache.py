"""Vector tiles that are cached and never stale."""

import asyncio
import gzip
import hashlib
from collections import OrderedDict
from typing import NamedTuple

import numpy as np
import shapely

from ...db.tiles import Head, TileQueries, drawn_bounds

Key = tuple[int, int, int]
ENTRY_BYTES = 400  # what Python spends on an entry besides its tile
MAX_BOXES = 20_000  # past this many changes, starting afresh is quicker than sorting out which tiles they touch


class Tile(NamedTuple):
    gzipped: bytes  # empty for a tile without roads
    digest: str  # of the content, so that every server gives an unchanged tile the same ETag

    @classmethod
    def of(cls, data: bytes) -> "Tile":
        return cls(data and gzip.compress(data, 5, mtime=0), hashlib.blake2b(data, digest_size=12).hexdigest())


class TileCache:
    def __init__(self, queries: TileQueries, max_bytes: int) -> None:
        self._queries, self._max_bytes = queries, max_bytes
        self._tiles: OrderedDict[Key, Tile] = OrderedDict()
        self._bytes = 0
        self._head: Head | None = None  # every cached tile is right at this head
        self._reading = asyncio.Lock()
        self._next_read: asyncio.Task[None] | None = None

    async def live(self, key: Key) -> Tile:
        # NOTIFY can arrive after its commit has returned. Only a read that begins after the request is safe,
        # and all the requests that wait share one.
        self._next_read = self._next_read or asyncio.create_task(self._catch_up())
        await asyncio.shield(self._next_read)
        if (tile := self._tiles.get(key)) is not None:
            self._tiles.move_to_end(key)
            return tile
        head, data = await self._queries.render(*key)
        tile = Tile.of(data)
        if head == self._head:  # else a changeset came between, and may have touched it
            self._keep(key, tile)
        return tile

    async def past(self, key: Key, changeset: int) -> tuple[Tile, bool]:
        """The tile at a changeset, and whether that changeset exists yet."""
        head, data = await self._queries.render(*key, changeset)
        return Tile.of(data), changeset <= head.changeset

    async def _catch_up(self) -> None:
        async with self._reading:
            self._next_read = None
            old, new = self._head, await self._queries.head()
            if old == new:
                return
            boxes = None
            if old and old.epoch == new.epoch and old.changeset < new.changeset:
                boxes = await self._queries.changed_boxes(old.changeset, new.changeset, MAX_BOXES)
            stale = keys = list(self._tiles)
            if keys and boxes and len(boxes) < MAX_BOXES:
                drawn = shapely.box(*np.array([drawn_bounds(*key) for key in keys]).T)
                touched = shapely.STRtree(shapely.box(*np.array(boxes).T)).query(drawn)[0]
                stale = [keys[index] for index in np.unique(touched)]
            for key in stale:
                self._drop(key)
            self._head = new

    def _keep(self, key: Key, tile: Tile) -> None:
        self._drop(key)
        self._tiles[key] = tile
        self._bytes += len(tile.gzipped) + ENTRY_BYTES
        while self._bytes > self._max_bytes:
            self._drop(next(iter(self._tiles)))

    def _drop(self, key: Key) -> None:
        if (tile := self._tiles.pop(key, None)) is not None:
            self._bytes -= len(tile.gzipped) + ENTRY_BYTES
