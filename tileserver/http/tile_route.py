"""GET /tiles/{z}/{x}/{y}.mvt, as plain ASGI in front of FastAPI, whose routing would cost more than a cached tile."""

import re
from datetime import datetime

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from ...db.filters import Moment, resolve
from .. import parsing
from ..matrix_sets import Address, xyz
from ..store import Store
from .errors import HANDLED, error_response
from .tile_replies import CORS, IMMUTABLE, Reply, reply

PATH = re.compile(r"/tiles/(-?[0-9]{1,20})/(-?[0-9]{1,20})/(-?[0-9]{1,20})\.(?:mvt|pbf)")


class TileRoute:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reads = scope.get("method") in ("GET", "HEAD")
        if not (reads and (match := PATH.fullmatch(scope["path"].removeprefix(scope.get("root_path", ""))))):
            return await self._app(scope, receive, send)
        try:
            query = scope["query_string"]
            at = parsing.moment("at", QueryParams(query).get("at")) if query else None
            status, headers, body = await road_tile(scope, xyz(*map(int, match.groups())), at)
        except HANDLED as error:
            response = await error_response(Request(scope), error)
            status, headers, body = response.status_code, response.raw_headers, bytes(response.body)
        await send({"type": "http.response.start", "status": status, "headers": headers + CORS})
        return await send({"type": "http.response.body", "body": body})


async def road_tile(scope: Scope, address: Address, at: Moment | None) -> Reply:
    state, cache_control = scope["state"], b"no-cache"
    if isinstance(at, datetime):  # which changeset a time means can still change, and no purge names such a tile
        tile, _ = await state["tiles"].get(address, await run_in_threadpool(_changeset, state["store"], at))
    else:
        tile, final = await state["tiles"].get(address, at)
        if final:
            cache_control = IMMUTABLE
        elif at is None:
            cache_control = state["tiles"].cache_control
    return reply(tile, cache_control, scope["headers"])


def _changeset(store: Store, at: datetime) -> int:
    with store.engine.connect() as connection:
        return resolve(connection, at)
