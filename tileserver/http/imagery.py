"""Routes that take imagery in, follow its jobs, and show it."""

import io
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse
from PIL import Image
from starlette.concurrency import run_in_threadpool

from ...db import captures, jobs
from ...optimizer.errors import BadInput
from ...optimizer.grid import Grid
from ...optimizer.imagery.mosaic import mosaic
from ...optimizer.imagery.scene import Source
from .. import parsing
from ..ingest.files import readable
from ..ingest.submit import submit
from ..ingest.uploads import Upload
from ..store import Store
from .dependencies import At, HasToken, Id, TheStore, require_token

router = APIRouter()
MIN_ZOOM = 12  # a wider tile would read too many files
BINARY_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}


Captured = Annotated[str | None, Query(description="The ISO date of the capture")]
ACCEPTS_IMAGERY: dict[str, Any] = {
    "status_code": 202,
    "dependencies": [Depends(require_token)],
    "openapi_extra": BINARY_BODY,
}


async def _accept(request: Request, store: Store, source: Source, captured: str | None, survey: str | None) -> Response:
    day, survey = parsing.day("captured", captured), parsing.label("survey", survey)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise BadInput("send the file itself as the body, not in a form: curl --data-binary @FILE")
    with Upload(store.settings, int(request.headers.get("content-length", 0))) as upload:
        async for chunk in request.stream():
            await run_in_threadpool(upload.write, chunk)
        delivery = await run_in_threadpool(upload.keep, source)
    job = await run_in_threadpool(submit, store, [delivery], day, survey)
    return JSONResponse({"job": job}, 202, {"Location": str(request.url_for("get_job", id=job))})


@router.post("/imagery", **ACCEPTS_IMAGERY)
async def post_imagery(
    request: Request,
    store: TheStore,
    captured: Captured = None,
    survey: str | None = None,
    mask: Annotated[bool, Query(description="The body holds road probabilities, not imagery")] = False,
    bands: Annotated[str | None, Query(description="The red, green and blue bands, such as 3,2,1")] = None,
) -> Response:
    """Update the map from a georeferenced raster, sent as the body."""
    source = Source("", "the upload", is_mask=mask, bands=parsing.bands(bands))
    return await _accept(request, store, source, captured, survey)


@router.put("/imagery/{z}/{x}/{y}", **ACCEPTS_IMAGERY)
async def put_tile(
    request: Request, store: TheStore, z: int, x: int, y: int, captured: Captured = None, survey: str | None = None
) -> Response:
    """Update the map from a PNG, JPEG or WebP tile. Tiles that arrive together share a job."""
    parsing.tile(z, x, y)
    return await _accept(request, store, Source("", f"tile {z}/{x}/{y}", tile=(z, x, y)), captured, survey)


@router.get("/jobs/{id}")
def get_job(store: TheStore, id: Id) -> jobs.Job:
    """A job's status, progress and changesets."""
    with store.engine.connect() as connection:
        return jobs.get(connection, id)


@router.get("/imagery/access")
def get_access(store: TheStore, has_token: HasToken) -> dict[str, bool | str]:
    """Whether the request's token is right, and whether all, some or none of the imagery is open without one."""
    with store.engine.connect() as connection:
        return {"token": has_token, "open": captures.open_share(connection)}


@router.get("/imagery/{z}/{x}/{y}", response_class=Response)
def get_imagery(
    store: TheStore, has_token: HasToken, z: int, x: int, y: int, at: At, captured: str | None = None
) -> Response:
    """The latest imagery, or the latest taken by `captured` or in use at `at`. All but the demo's needs the token."""
    bounds, day = parsing.tile(z, x, y), parsing.day("captured", captured)
    with store.engine.connect() as connection:
        found = captures.pictures_in(connection, bounds, only_open=not has_token, captured=day, at=at)
        if not found and captures.open_share(connection) == "none":
            require_token(has_token)
    grid = Grid.over(bounds, 256)
    rgba = np.zeros((*grid.shape, 4), "uint8")
    for stored in found if z >= MIN_ZOOM else []:
        with suppress(BadInput):  # the operator has moved the file
            image, owner = mosaic([readable(stored, store.settings.imagery)], grid)
            showing = (owner >= 0) & (rgba[..., 3] == 0)
            rgba[showing, :3], rgba[showing, 3] = (image[:, showing].T * 255).round(), 255
        if rgba[..., 3].all():
            break
    headers = {"Cache-Control": "private, no-cache"}
    if not rgba[..., 3].any():
        return Response(status_code=204, headers=headers)
    body = io.BytesIO()
    Image.fromarray(rgba).save(body, "WEBP", quality=88, method=1)
    return Response(body.getvalue(), media_type="image/webp", headers=headers)
