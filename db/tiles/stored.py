"""Tiles that are kept ready in the database, for every server and across restarts.

Each says at which changeset it was right, and its reader checks that none has touched it since. So a commit deletes
nothing, and cannot race with a server that is storing a tile.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from isal import igzip

from ..versions import sql_array
from .batching import Batched
from .connections import Connections
from .touches import Zxy

_GET = """
    SELECT gzipped, digest, changeset
    FROM unnest(%(zs)s::int[], %(xs)s::int[], %(ys)s::int[]) WITH ORDINALITY AS wanted (z, x, y, place)
    LEFT JOIN LATERAL (
        SELECT * FROM stored_tiles WHERE recipe = %(recipe)s AND (zoom, x, y) = (z, wanted.x, wanted.y) OFFSET 0
    ) AS stored ON true ORDER BY place
"""
_PUT = """
    INSERT INTO stored_tiles VALUES (%(recipe)s, %(z)s, %(x)s, %(y)s, %(changeset)s, %(digest)s, %(gzipped)s)
    ON CONFLICT (recipe, zoom, x, y) DO UPDATE
    SET changeset = excluded.changeset, digest = excluded.digest, gzipped = excluded.gzipped, checked = now()
    WHERE stored_tiles.changeset < excluded.changeset
"""
# The week is for servers that run side by side with other settings or versions.
_PRUNE = "DELETE FROM stored_tiles WHERE recipe <> %(recipe)s AND checked < now() - interval '7 days'"


class Tile(NamedTuple):
    gzipped: bytes  # empty for a tile without roads
    digest: bytes  # of the content, so that every server gives an unchanged tile the same ETag
    changeset: int  # at which it is known to be right

    @classmethod
    def of(cls, data: bytes, changeset: int) -> Tile:
        digest = hashlib.blake2b(data, digest_size=12).hexdigest().encode()
        return cls(data and igzip.compress(data, 2, mtime=0), digest, changeset)


class StoredTiles:
    """Those of one renderer's recipe, in one history of the map."""

    def __init__(self, database: Connections, recipe: str, epoch: UUID) -> None:
        self._database, self.get = database, Batched(self._get_all)
        self._recipe = UUID(bytes=hashlib.blake2b(f"{epoch} {recipe}".encode(), digest_size=16).digest())

    async def _get_all(self, wanted: Sequence[Zxy]) -> list[Tile | None]:
        places = {
            name: sql_array(column) for name, column in zip(("zs", "xs", "ys"), zip(*wanted, strict=True), strict=True)
        }
        rows = await self._database.rows(_GET, {"recipe": self._recipe, **places})
        return [None if row[0] is None else Tile(*row) for row in rows]

    async def put(self, zxy: Zxy, tile: Tile) -> None:
        z, x, y = zxy
        await self._database.rows(_PUT, {"recipe": self._recipe, "z": z, "x": x, "y": y, **tile._asdict()})

    async def prune_others(self) -> None:
        await self._database.rows(_PRUNE, {"recipe": self._recipe})
