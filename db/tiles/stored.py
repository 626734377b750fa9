"""Tiles that are kept ready in the database, for every server and across restarts.

Each says at which changeset it was right, and its reader checks that none has touched it since. So a commit deletes
nothing, and cannot race with a server that is storing a tile.
"""

import hashlib
from typing import NamedTuple
from uuid import UUID

from isal import igzip

from .connections import Connections
from .touches import Zxy

_KEY = "recipe = %(recipe)s AND zoom = %(z)s AND x = %(x)s AND y = %(y)s"
_GET = f"SELECT gzipped, digest, changeset FROM stored_tiles WHERE {_KEY}"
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
    def of(cls, data: bytes, changeset: int) -> "Tile":
        digest = hashlib.blake2b(data, digest_size=12).hexdigest().encode()
        return cls(data and igzip.compress(data, 2, mtime=0), digest, changeset)


class StoredTiles:
    """Those of one renderer's recipe, in one history of the map."""

    def __init__(self, database: Connections, recipe: str, epoch: UUID) -> None:
        self._database = database
        self._recipe = UUID(bytes=hashlib.blake2b(f"{epoch} {recipe}".encode(), digest_size=16).digest())

    async def get(self, zxy: Zxy) -> Tile | None:
        return next((Tile(*row) for row in await self._database.rows(_GET, self._key(zxy))), None)

    async def put(self, zxy: Zxy, tile: Tile) -> None:
        await self._database.rows(_PUT, self._key(zxy) | tile._asdict())

    async def prune_others(self) -> None:
        await self._database.rows(_PRUNE, {"recipe": self._recipe})

    def _key(self, zxy: Zxy) -> dict[str, object]:
        return {"recipe": self._recipe, "z": zxy[0], "x": zxy[1], "y": zxy[2]}
