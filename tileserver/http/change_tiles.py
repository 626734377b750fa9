"""Routes where the history meets the tiles."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from ...db.tiles.changes import change_tile
from ...db.tiles.grid import ZOOMS, Window
from ...db.tiles.stored import Tile
from ...optimizer.errors import BadInput
from .. import parsing
from ..matrix_sets import xyz
from ..purging import PAGE, stale_tiles
from .dependencies import Id, Limit, TheFilters, TheStore
from .tile_replies import as_response, reply

router = APIRouter()
Zoom = Annotated[int, Query(ge=ZOOMS[0], le=ZOOMS[-1])]


@router.get("/changes/tiles/{z}/{x}/{y}.mvt", summary="The changes as a vector tile", response_class=Response)
def changes(request: Request, store: TheStore, filters: TheFilters, z: int, x: int, y: int) -> Response:
    window = Window.of_tile(*xyz(z, x, y)[1:])
    with store.engine.connect() as connection:
        tile = Tile.of(change_tile(connection, window, filters), 0)
    return as_response(reply(tile, b"no-cache", request.headers.raw))


@router.get("/changesets/{id}/tiles", summary="The tiles that a changeset made stale")
def stale(
    request: Request,
    store: TheStore,
    id: Id,
    minzoom: Zoom = ZOOMS[0],
    maxzoom: Zoom = ZOOMS[-1],
    after: Annotated[str | None, Query(description="The last tile of the page before, as z/x/y")] = None,
    limit: Limit = PAGE,
) -> dict[str, Any]:
    if minzoom > maxzoom:
        raise BadInput(f"minzoom: {minzoom} is above maxzoom, {maxzoom}")
    start = parsing.tile_name("after", after) if after else None
    with store.engine.connect() as connection:
        page = stale_tiles(connection, id, range(minzoom, maxzoom + 1), start, limit)
    return page | {"next": None if page["complete"] else str(request.url.include_query_params(after=page["tiles"][-1]))}
