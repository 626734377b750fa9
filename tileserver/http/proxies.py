"""Make each request look as its client sent it, so that the URLs in replies are right behind a proxy."""

import re
from collections.abc import Callable
from functools import cache
from urllib.parse import quote

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from ..settings import PATH_PREFIX, Settings

FORWARDING = {b"forwarded", b"x-forwarded-proto", b"x-forwarded-host", b"x-forwarded-port", b"x-forwarded-prefix"}
FORWARDED_PAIR = re.compile(r'(?:^|;)\s*(proto|host)="?([^";\s]+)', re.IGNORECASE)


class BehindProxy:
    def __init__(self, app: ASGIApp, settings: Settings, own_paths: Callable[[], list[str]]) -> None:
        """`own_paths` gives the paths of the application's routes."""
        self._app, self._root_path = app, settings.root_path
        self._trusted = ProxyHeadersMiddleware(app, settings.trusted_proxies).trusted_hosts  # type: ignore[arg-type]
        self._own_folders = cache(lambda: {_first_folder(path) for path in own_paths()})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            said = [(name, value) for name, value in scope["headers"] if name in FORWARDING]
            prefix = self._root_path
            if said and (scope.get("client") or ("",))[0] in self._trusted:
                forwarded = _parse(said)
                _set_origin(scope, forwarded)
                if not prefix and re.fullmatch(PATH_PREFIX, forwarded.get("prefix", "")):
                    prefix = forwarded.get("prefix", "").rstrip("/")
            if prefix and not scope.get("root_path"):
                self._set_prefix(scope, prefix)
        await self._app(scope, receive, send)

    def _set_prefix(self, scope: Scope, prefix: str) -> None:
        """ASGI wants the prefix in `path` too, whether or not the proxy has stripped it."""
        path = scope["path"]
        kept = f"{path}/".startswith(f"{prefix}/")
        if kept and _first_folder(prefix) in self._own_folders():  # under /roads, /roads/7 has been stripped
            kept = path != prefix and _first_folder(path.removeprefix(prefix)) in self._own_folders()
        scope["root_path"] = prefix
        if not kept:
            scope["path"], scope["raw_path"] = prefix + path, quote(prefix + path).encode()


def _first_folder(path: str) -> str:
    return path.split("/")[1]


def _parse(headers: list[tuple[bytes, bytes]]) -> dict[str, str]:
    """`proto`, `host`, `port` and `prefix`. Of a list, the first entry is from the proxy that met the client."""
    first = {name.decode(): value.decode("latin-1").split(",")[0].strip() for name, value in reversed(headers)}
    standard = {name.lower(): value for name, value in FORWARDED_PAIR.findall(first.pop("forwarded", ""))}
    return standard | {name.removeprefix("x-forwarded-"): value for name, value in first.items()}


def _set_origin(scope: Scope, forwarded: dict[str, str]) -> None:
    if (scheme := forwarded.get("proto", "").lower()) in ("http", "https"):
        scope["scheme"] = scheme
    host = forwarded.get("host") or dict(scope["headers"]).get(b"host", b"").decode("latin-1")
    port = forwarded.get("port", "")
    if port.isdigit() and port not in ("80", "443") and not re.search(r":\d+$", host):
        host = f"{host}:{port}"
    scope["headers"] = [(b"host", host.encode("latin-1")), *(pair for pair in scope["headers"] if pair[0] != b"host")]
