"""Routes that take imagery in, and follow its jobs. The raster libraries load with the first upload."""

import logging
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from ...db import jobs
from ...db.tokens import Holder
from ...optimizer.errors import BadInput
from .. import parsing
from ..store import Store
from .dependencies import Id, TheStore, Writer

if TYPE_CHECKING:
    from ..ingest.uploads import Upload

log = logging.getLogger(__name__)
router = APIRouter()
BINARY_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}


Captured = Annotated[str | None, Query(description="The ISO date of the capture")]
ACCEPTS_IMAGERY: dict[str, Any] = {"status_code": 202, "openapi_extra": BINARY_BODY}


def _begin(store: Store, announced_bytes: int) -> Upload:
    from ..ingest.uploads import Upload

    upload = Upload(store.settings, announced_bytes)
    with store.engine.connect() as connection:
        jobs.check_room(connection, store.settings.max_queued_cells)
    return upload


def _finish(
    store: Store, upload: Upload, reading: dict[str, Any], day: date | None, survey: str | None, author: str
) -> int:
    from ...optimizer.imagery.scene import Source
    from ..ingest.submit import submit

    return submit(store, [upload.keep(Source("", **reading))], day, survey, author)


async def _accept(
    request: Request, store: Store, holder: Holder, reading: dict[str, Any], captured: str | None, survey: str | None
) -> Response:
    """`reading` holds the fields of a `Source`."""
    day, survey = parsing.day("captured", captured), parsing.label("survey", survey)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise BadInput("send the file itself as the body, not in a form: curl --data-binary @FILE")
    with await run_in_threadpool(_begin, store, int(request.headers.get("content-length", 0))) as upload:
        try:
            async for chunk in request.stream():
                await run_in_threadpool(upload.write, chunk)
        except ClientDisconnect:
            raise BadInput(f"{reading['name']}: was cut off") from None
        job = await run_in_threadpool(_finish, store, upload, reading, day, survey, holder.name)
    log.info("upload accepted", extra={"job": job, "author": holder.name})
    return _accepted(request, job)


def _accepted(request: Request, job: int) -> Response:
    return JSONResponse({"job": job}, 202, {"Location": str(request.url_for("get_job", id=job))})


@router.post("/imagery", **ACCEPTS_IMAGERY)
async def post_imagery(
    request: Request,
    store: TheStore,
    holder: Writer,
    captured: Captured = None,
    survey: str | None = None,
    mask: Annotated[bool, Query(description="The body holds road probabilities, not imagery")] = False,
    bands: Annotated[str | None, Query(description="The red, green and blue bands, such as 3,2,1")] = None,
    crs: Annotated[str | None, Query(description="The coordinate system of a file that names none: EPSG:2249")] = None,
) -> Response:
    """Update the map from a georeferenced raster, sent as the body."""
    reading = {"name": "the upload", "is_mask": mask, "bands": parsing.bands(bands), "crs": parsing.crs_code(crs)}
    return await _accept(request, store, holder, reading, captured, survey)


@router.put("/imagery/{z}/{x}/{y}", **ACCEPTS_IMAGERY)
async def put_tile(
    request: Request,
    store: TheStore,
    holder: Writer,
    z: int,
    x: int,
    y: int,
    captured: Captured = None,
    survey: str | None = None,
) -> Response:
    """Update the map from a PNG, JPEG or WebP tile. Tiles that arrive together share a job."""
    parsing.tile(z, x, y)
    return await _accept(request, store, holder, {"name": f"tile {z}/{x}/{y}", "tile": (z, x, y)}, captured, survey)


@router.get("/jobs")
def list_jobs(
    store: TheStore,
    failed: Annotated[bool, Query(description="Only those in which a cell has failed")] = False,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> dict[str, list[jobs.Job]]:
    """The latest jobs, newest first."""
    with store.engine.connect() as connection:
        return {"jobs": jobs.latest(connection, limit, failed=failed)}


@router.post("/jobs/{id}/retry", status_code=202)
def retry_job(request: Request, store: TheStore, _: Writer, id: Id) -> Response:
    """Queue a job's failed cells again."""
    with store.engine.begin() as connection:
        jobs.retry(connection, id)
    return _accepted(request, id)


@router.get("/jobs/{id}")
def get_job(store: TheStore, id: Id) -> jobs.Job:
    """A job's status, progress and changesets."""
    with store.engine.connect() as connection:
        return jobs.get(connection, id)
