"""Vector tiles that are cached and never stale.

A commit drops nothing. Each tile says at which changeset it was right, and is served at another only once it is known
that none between the two touched it.
"""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from psycopg.errors import DiskFull

from ...db.tiles import touches
from ...db.tiles.batching import Batched
from ...db.tiles.connections import Connections, connections
from ...db.tiles.grid import Window
from ...db.tiles.rendering import Renderer
from ...db.tiles.stored import StoredTiles, Tile
from ...db.watching import Position
from ...optimizer.grid import Bounds
from ..matrix_sets import WEB_MERCATOR, Address, window_of
from ..store import Store
from .metrics import Metrics
from .tile_replies import PRIVATE

ENTRY_BYTES = 600  # what Python spends on an entry besides its tile
RECENT = 1000  # changesets whose bounds are at hand; looking through more would take longer than asking the database
RENDERS, LOOKUPS = 4, 2  # connections

Key = Address | tuple[Address, int]  # a live tile, or one at a changeset


class Memory:
    """The most recently used tiles that fit."""

    def __init__(self, max_bytes: int) -> None:
        self._tiles: OrderedDict[Key, Tile] = OrderedDict()
        self._max_bytes, self.bytes = max_bytes, 0

    def get(self, key: Key) -> Tile | None:
        if (tile := self._tiles.get(key)) is not None:
            self._tiles.move_to_end(key)
        return tile

    def put(self, key: Key, tile: Tile) -> None:
        if (old := self._tiles.pop(key, None)) is not None:
            self.bytes -= len(old.gzipped) + ENTRY_BYTES
        self._tiles[key] = tile
        self.bytes += len(tile.gzipped) + ENTRY_BYTES
        while self.bytes > self._max_bytes:
            self.bytes -= len(self._tiles.popitem(last=False)[1].gzipped) + ENTRY_BYTES


@dataclass
class _History:
    """All that holds for one history of the map. A restore starts another, which late renders cannot reach."""

    head: Position
    memory: Memory
    stored: StoredTiles
    recent: dict[int, Bounds] = field(default_factory=dict)
    underway: dict[tuple[Key, int], asyncio.Task[Tile]] = field(default_factory=dict)


class TileCache:
    def __init__(
        self, store: Store, metrics: Metrics, heads: Connections, lookups: Connections, renders: Connections
    ) -> None:
        self._settings, self._metrics, self._heads, self._lookups = store.settings, metrics, heads, lookups
        self._render = Renderer(renders, store.settings.tile_field_names)
        self._history: _History | None = None
        self.cache_control = PRIVATE if store.settings.private_reads else store.settings.tile_cache_control.encode()
        # NOTIFY can arrive after its commit has returned. Only a read that begins after the request is safe.
        self.caught_up = Batched(self._catch_up)

    async def get(self, address: Address, at: int | None = None) -> tuple[Tile, bool]:
        """The tile now or at a changeset, and whether that changeset exists, so that the tile will never change."""
        history = await self.caught_up(None)
        key: Key = address
        changeset, final = history.head.changeset, False
        if at is not None and at <= changeset:
            key, changeset, final = (address, at), at, True
        if tile := self.ready(history, key, changeset):
            return tile, final
        if (task := history.underway.get((key, changeset))) is None:
            task = history.underway[key, changeset] = asyncio.create_task(self._fill(history, key, address, changeset))
        else:
            self._metrics.shared.inc()
        return await asyncio.shield(task), final

    def is_in_memory(self, address: Address) -> bool:
        """Whether or not it is still right."""
        return self._history is not None and self._history.memory.get(address) is not None

    def ready(self, history: _History, key: Key, changeset: int) -> Tile | None:
        if (tile := history.memory.get(key)) is None or tile.changeset != changeset:
            return None
        self._metrics.from_memory.inc()
        return tile

    async def _catch_up(self, callers: Sequence[None]) -> list[_History]:
        head, history = await touches.head(self._heads), self._history
        if history is None or head.epoch != history.head.epoch or head.changeset < history.head.changeset:
            stored = StoredTiles(self._lookups, self._render.recipe, head.epoch)
            await stored.prune_others()
            memory = Memory(self._settings.tile_cache_mb << 20)
            history = self._history = _History(head, memory, stored)
        elif head != history.head:
            oldest = head.changeset - RECENT
            news = await touches.changeset_bounds(self._heads, max(history.head.changeset, oldest), head.changeset)
            history.recent = {id: bounds for id, bounds in history.recent.items() if id > oldest} | news
            history.head = head
        return [history] * len(callers)

    async def _fill(self, history: _History, key: Key, address: Address, changeset: int) -> Tile:
        try:
            tile = await self._find(history, address, changeset, live=key == address)
        finally:
            del history.underway[key, changeset]
        if (kept := history.memory.get(key)) is None or kept.changeset < changeset:
            history.memory.put(key, tile)
            self._metrics.cache_bytes.set(history.memory.bytes)
        return tile

    async def _find(self, history: _History, address: Address, changeset: int, *, live: bool) -> Tile:
        """From the live tile in memory, or else the stored one, or else anew."""
        window, zxy = window_of(address), address[1:]
        if (tile := history.memory.get(address)) and await self._holds(history, window, tile, changeset):
            self._metrics.from_memory.inc()
            return tile._replace(changeset=changeset)
        storable = address[0] == WEB_MERCATOR and window.zoom <= self._settings.tile_store_zoom
        stored = await history.stored.get(zxy) if storable else None
        if stored and await self._holds(history, window, stored, changeset):
            self._metrics.from_store.inc()
            tile = stored._replace(changeset=changeset)
            worth_storing = changeset - stored.changeset > RECENT  # so that the next check is quick again
        else:
            with self._metrics.render_seconds.time():
                tile = Tile.of(await self._render(window, changeset), changeset)
            self._metrics.rendered.inc()
            worth_storing = bool(tile.gzipped or stored)  # else a crawler could fill the table with empty sea
        if live and storable and worth_storing:
            with suppress(DiskFull):  # the tile can be served all the same
                await history.stored.put(zxy, tile)
        return tile

    async def _holds(self, history: _History, window: Window, tile: Tile, changeset: int) -> bool:
        after, until = sorted((tile.changeset, changeset))
        between = map(history.recent.get, range(after + 1, until + 1))
        if all(bounds is not None and not window.meets(bounds) for bounds in between):
            return True
        return not await touches.is_touched(self._lookups, window, after, until)


@asynccontextmanager
async def tile_cache(store: Store, metrics: Metrics) -> AsyncIterator[TileCache]:
    # Three pools, so that a cached tile never queues behind a stored one, nor a stored one behind a slow render.
    async with (
        connections(store.conninfo, 1) as heads,
        connections(store.conninfo, LOOKUPS) as lookups,
        connections(store.conninfo, RENDERS) as renders,
    ):
        yield TileCache(store, metrics, heads, lookups, renders)
