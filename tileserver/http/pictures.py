"""Routes that show stored imagery and evidence. All but the demo's needs a token.

Each imports the raster libraries when it runs: a server of road tiles alone is spared 40 MB.
"""

import hashlib
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response
from numpy.typing import NDArray

from ...db.tokens import Role
from ...optimizer.errors import BadInput
from ...optimizer.evidence import composite
from ...optimizer.grid import Grid
from .. import parsing
from ..explaining import Explanation, explain
from ..imagery_store import imagery_store
from ..store import Store
from .dependencies import At, Caller, Id, TheStore
from .guard import require

if TYPE_CHECKING:
    from ...db.captures import StoredCapture

router = APIRouter()
MIN_ZOOM = 12  # a wider tile would read too many files
TILE_PX = 256
REVALIDATE = {"Cache-Control": "private, no-cache"}
Rgba = NDArray[np.uint8]

# Probability as colour: a veil where there is no road, rising through purple and orange to pale yellow.
RAMP = {0: (8, 8, 24, 150), 0.2: (70, 20, 120, 190), 0.5: (200, 60, 110, 220), 0.8: (250, 150, 60, 235)}
RAMP[1] = (255, 245, 180, 245)


def _open_share(store: Store) -> str:
    from ...db import captures

    with store.engine.connect() as connection:
        return "none" if store.settings.private_reads else captures.open_share(connection)


def _only_open(store: TheStore, caller: Caller) -> bool:
    if not caller and _open_share(store) == "none":
        require(caller, Role.READ)
    return not caller


async def _capture_ids(
    captures: Annotated[str | None, Query(description="Only these captures: ids, separated by commas")] = None,
) -> list[int] | None:
    return parsing.ids("captures", captures)


OnlyOpen = Annotated[bool, Depends(_only_open)]
CaptureIds = Annotated[list[int] | None, Depends(_capture_ids)]


@router.get("/imagery/access")
def get_access(store: TheStore, caller: Caller) -> dict[str, Any]:
    """The request's token and its role, and whether all, some or none of the imagery is open without one."""
    holder = caller._asdict() if caller else {"name": None, "role": None}
    return {"token": bool(caller), **holder, "open": _open_share(store), "private_reads": store.settings.private_reads}


@router.get("/imagery/{z}/{x}/{y}", response_class=Response)
def get_imagery(
    request: Request,
    store: TheStore,
    only_open: OnlyOpen,
    z: int,
    x: int,
    y: int,
    at: At,
    ids: CaptureIds,
    captured: str | None = None,
) -> Response:
    """The latest imagery, or the latest taken by `captured` or in use at `at`."""
    from ...db import captures

    bounds, day = parsing.tile(z, x, y), parsing.day("captured", captured)
    if z < MIN_ZOOM:
        return Response(status_code=204, headers=REVALIDATE)
    with store.engine.connect() as connection:
        found = captures.pictures_in(connection, bounds, only_open=only_open, captured=day, at=at, ids=ids)
    return _tile(request, found, lambda: _paint_imagery(store, found, Grid.over(bounds, TILE_PX)))


def _paint_imagery(store: Store, latest_first: Sequence[StoredCapture], grid: Grid) -> Rgba:
    from ...optimizer.imagery.mosaic import mosaic
    from ..ingest.uploads import at_hand

    rgba = np.zeros((*grid.shape, 4), "uint8")
    for stored in latest_first:
        with suppress(BadInput):  # the operator has moved the file, or retention has deleted it
            image, owner = mosaic([at_hand(store.settings, stored)], grid)
            showing = (owner >= 0) & (rgba[..., 3] == 0)
            rgba[showing, :3], rgba[showing, 3] = (image[:, showing].T * 255).round(), 255
        if rgba[..., 3].all():
            break
    return rgba


@router.get("/evidence/{z}/{x}/{y}", response_class=Response)
def get_evidence(
    request: Request, store: TheStore, only_open: OnlyOpen, z: int, x: int, y: int, at: At, ids: CaptureIds
) -> Response:
    """The stored road probabilities as colours, now or at `at`. Ground that could not be seen is transparent."""
    from ...db import evidence

    grid = Grid.over(parsing.tile(z, x, y), 2 * TILE_PX)  # halved below, which smooths the steps between pixels
    if z < MIN_ZOOM:
        return Response(status_code=204, headers=REVALIDATE)
    with store.engine.connect() as connection:
        pieces = evidence.load_in(connection, grid.bounds, only_open=only_open, at=at, ids=ids)

    def paint() -> Rgba:
        probability = composite(pieces, grid).probability.reshape(TILE_PX, 2, TILE_PX, 2).mean((1, 3))
        channels = [np.interp(probability, list(RAMP), channel) for channel in zip(*RAMP.values(), strict=True)]
        return np.nan_to_num(np.stack(channels, -1)).astype("uint8")

    return _tile(request, [(piece.capture, piece.grid) for piece in pieces], paint)


def _tile(request: Request, ingredients: Any, paint: Callable[[], Rgba]) -> Response:
    """The ETag names what goes into the tile, so that a 304 reads no imagery."""
    from PIL import Image

    etag = f'"{hashlib.blake2b(repr(ingredients).encode(), digest_size=12).hexdigest()}"'
    if etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=REVALIDATE | {"ETag": etag})
    if not (rgba := paint())[..., 3].any():
        return Response(status_code=204, headers=REVALIDATE)
    body = io.BytesIO()
    Image.fromarray(rgba).save(body, "WEBP", quality=88, method=1)
    return Response(body.getvalue(), media_type="image/webp", headers=REVALIDATE | {"ETag": etag})


@router.get("/changes/{id}/evidence")
def get_explanation(store: TheStore, only_open: OnlyOpen, id: Id) -> Explanation:
    """What the captures before a change, and its own, showed along the road."""
    with store.engine.connect() as connection:
        return explain(connection, imagery_store(store.settings), id, only_open)
