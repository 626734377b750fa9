"""Routes that take imagery in, and follow its jobs."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool

from ...db import jobs
from ...optimizer.errors import BadInput
from ...optimizer.imagery.scene import Source
from .. import parsing
from ..ingest.submit import submit
from ..ingest.uploads import Upload
from ..store import Store
from .dependencies import Id, TheStore, require_token

router = APIRouter()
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
