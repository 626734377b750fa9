"""Who a request is from. With private reads, it must be from someone, whatever its route."""

from collections.abc import Iterable

from fastapi import HTTPException
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...db.tokens import Holder, Role
from ..outages import DATABASE_AWAY
from .errors import error_response
from .tile_replies import CORS, PRIVATE

# They hold nothing of the map, and a browser needs them to ask for the token.
OPEN_PATHS = {"/", "/docs", "/openapi.json", "/healthz", "/imagery/access"}
OPEN_FOLDERS = ("/viewer/", "/swagger/")


def bearer_token(headers: Iterable[tuple[bytes, bytes]]) -> str | None:
    for name, value in headers:
        if name == b"authorization":
            scheme, _, token = value.partition(b" ")
            return token.strip().decode(errors="surrogateescape") if scheme.lower() == b"bearer" else None
    return None


async def holder_of(scope: Scope) -> Holder | None:
    token = bearer_token(scope["headers"])
    return await scope["state"]["keyring"](token) if token else None


def require(holder: Holder | None, needed: Role) -> Holder:
    if not holder:
        detail = "this needs the header 'Authorization: Bearer TOKEN'; `roadstream token` prints the token"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    if not holder.role.covers(needed):
        raise HTTPException(403, f"this needs a {needed} token, and {holder.name!r} is a {holder.role} token")
    return holder


class PrivateReads:
    """It lists what is open, so that a new route is closed."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["cache-control"] = PRIVATE.decode()
            await send(message)

        path = scope["path"].removeprefix(scope.get("root_path", ""))
        # A browser's preflight carries no token, and no route answers OPTIONS.
        if not (scope["method"] == "OPTIONS" or path in OPEN_PATHS or path.startswith(OPEN_FOLDERS)):
            try:
                require(await holder_of(scope), Role.READ)
            except (HTTPException, *DATABASE_AWAY) as error:
                refusal = await error_response(Request(scope), error)
                refusal.raw_headers += CORS
                return await refusal(scope, receive, send_privately)
        return await self._app(scope, receive, send_privately)
