"""Which changesets touch which tiles. One does if a road version that it began or ended is in the tile's reach."""

import itertools
from collections.abc import Iterator

import numpy as np
import shapely
from sqlalchemy import Connection, func, or_, select, tuple_

from ...optimizer.grid import Bounds
from ..geometry import envelope
from ..schema import roads, touched_tiles
from ..watching import Position
from .connections import Connections
from .grid import SKETCH_ZOOMS, ZOOMS, Window, touching
from .windows import COVERING, in_reach, values_of

Zxy = tuple[int, int, int]
BLOCK_ZOOM = SKETCH_ZOOMS[-1]

_BOUNDS = """
    SELECT id, ST_XMin(bounds), ST_YMin(bounds), ST_XMax(bounds), ST_YMax(bounds) FROM changesets
    WHERE id > %(after)s AND id <= %(until)s
"""
_RECORDED = f"SELECT FROM {COVERING.format('touched_tiles')} AND changeset > %(after)s AND changeset <= %(until)s"
_BETWEEN = "(since + 0 > %(after)s AND since + 0 <= %(until)s OR until + 0 > %(after)s AND until + 0 <= %(until)s)"


async def head(database: Connections) -> Position:
    return Position(*(await database.rows("SELECT epoch, changeset FROM head"))[0])


async def changeset_bounds(database: Connections, after: int, until: int) -> dict[int, Bounds]:
    return {id: Bounds(*box) for id, *box in await database.rows(_BOUNDS, {"after": after, "until": until})}


async def is_touched(database: Connections, window: Window, after: int, until: int) -> bool:
    """Whether any of the changesets in (after, until] touches the window."""
    if not window.boxes:
        return False
    query = _RECORDED
    if window.zoom not in SKETCH_ZOOMS:  # `+ 0` keeps it to the index of place, since a changeset can be any size
        query = (
            f"SELECT FROM road_versions WHERE {_BETWEEN} AND {in_reach('ST_Intersects(geom, {})', len(window.boxes))}"
        )
    return (await database.rows(f"SELECT EXISTS ({query})", values_of(window) | {"after": after, "until": until}))[0][0]


def _place(tile: Zxy) -> tuple[int, ...]:
    """In the list of a changeset's tiles: first the low zooms, then all that lies under each block."""
    z, x, y = tile
    return (-1, -1, *tile) if z <= BLOCK_ZOOM else (x >> z - BLOCK_ZOOM, y >> z - BLOCK_ZOOM, *tile)


def tiles_touched(
    connection: Connection, changeset: int, zooms: range = ZOOMS, after: Zxy | None = None
) -> Iterator[Zxy]:
    """Worked out as they are asked for, since an import can touch many millions. `after` resumes the list."""
    start = _place(after) if after else (-1, -1)
    zxy = touched_tiles.c["zoom", "x", "y"]
    recorded = select(*zxy).where(touched_tiles.c.changeset == changeset).order_by(*zxy)
    low = recorded.where(touched_tiles.c.zoom.between(zooms[0], zooms[-1]))
    blocks = recorded.where(touched_tiles.c.zoom == BLOCK_ZOOM, tuple_(*touched_tiles.c["x", "y"]) >= start[:2])
    tiles = itertools.chain(
        ((z, x, y) for z, x, y in connection.execute(low)),
        (tile for _, x, y in connection.execute(blocks) for tile in _under(connection, changeset, (x, y), zooms)),
    )
    return itertools.dropwhile(lambda tile: _place(tile) <= start, tiles)


def _under(connection: Connection, changeset: int, block: tuple[int, int], zooms: range) -> Iterator[Zxy]:
    if zooms[-1] <= BLOCK_ZOOM:
        return
    query = select(func.ST_AsBinary(roads.c.geom)).where(
        or_(roads.c.since == changeset, roads.c.until == changeset),
        roads.c.geom.intersects(envelope(*Window.of_tile(BLOCK_ZOOM, *block).boxes)),
    )
    lines = shapely.from_wkb(connection.scalars(query).all())
    for zoom, _, xy in touching(lines, range(BLOCK_ZOOM, zooms.stop), block):
        if zoom > BLOCK_ZOOM and zoom in zooms:
            places = np.unique(xy[:, 0] << zoom | xy[:, 1]).tolist()
            yield from ((zoom, place >> zoom, place % 2**zoom) for place in places)
