"""GET /tiles/{z}/{x}/{y}.mvt, as plain ASGI in front of FastAPI, whose routing would cost more than a cached tile."""

import gzip
import re
from datetime import datetime

import psycopg
import sqlalchemy
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ...db.filters import resolve
from ...optimizer.errors import RoadstreamError
from .. import parsing
from .errors import error_response

PATH = re.compile(r"/tiles/(-?[0-9]{1,20})/(-?[0-9]{1,20})/(-?[0-9]{1,20})\.(?:mvt|pbf)")
ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))")


class TileRoute:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") not in ("GET", "HEAD") or not (match := PATH.fullmatch(scope["path"])):
            return await self._app(scope, receive, send)
        request = Request(scope)
        try:
            response = await _respond(request, *map(int, match.groups()))
        except (RoadstreamError, psycopg.OperationalError, sqlalchemy.exc.OperationalError) as error:
            response = await error_response(request, error)
        return await response(scope, receive, send)


async def _respond(request: Request, z: int, x: int, y: int) -> Response:
    parsing.tile(z, x, y)
    at = parsing.moment("at", request.query_params.get("at")) if request.scope["query_string"] else None
    final = False
    if at is None:
        tile = await request.state.tiles.live((z, x, y))
    elif isinstance(at, datetime):
        tile, _ = await request.state.tiles.past((z, x, y), await run_in_threadpool(_changeset, request, at))
    else:
        tile, final = await request.state.tiles.past((z, x, y), at)

    zipped = ACCEPTS_GZIP.search(request.headers.get("accept-encoding", ""))
    headers = {
        "etag": f'"{tile.digest}{"-gzip" if zipped else ""}"',
        "cache-control": "public, max-age=31536000, immutable" if final else "no-cache",
        "vary": "Accept-Encoding",
    }
    if headers["etag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    if not tile.gzipped:
        return Response(status_code=204, headers=headers)
    if zipped:
        headers["content-encoding"] = "gzip"
    body = tile.gzipped if zipped else gzip.decompress(tile.gzipped)
    return Response(body, headers=headers, media_type="application/vnd.mapbox-vector-tile")


def _changeset(request: Request, at: datetime) -> int:
    with request.state.store.engine.connect() as connection:
        return resolve(connection, at)
