"""Run the application on uvicorn."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from ...optimizer.errors import BadInput, RoadstreamError
from .. import logs
from ..settings import Settings

OPTIONS: dict[str, Any] = {
    "http": f"{__package__}.tile_protocol:TileProtocol",
    "log_level": "warning",
    "log_config": None,  # the command has set logging up
    "access_log": False,
    "timeout_graceful_shutdown": 5,
    "proxy_headers": False,  # `BehindProxy` reads them, and must see the proxy's own address
}


class _BackgroundServer(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Event streams end by themselves only at a signal, which a thread does not get."""
        self.lifespan.state["feed"].close()
        await super().shutdown(sockets)


def claim_port(host: str, port: int) -> socket.socket:
    """Bind before any slow work, so that a taken port is reported at once."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise BadInput(f"cannot listen on {host}:{port}: {error.strerror}; choose another --host or --port") from error
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "127.0.0.1" if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


@contextmanager
def running_server(settings: Settings, listener: socket.socket) -> Iterator[None]:
    """A server in the background, which is answering on entry."""
    from .app import create_app

    server = _BackgroundServer(uvicorn.Config(create_app(settings), **OPTIONS))
    thread = threading.Thread(target=server.run, args=([listener],), name="server", daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise RoadstreamError("the server could not start")
            time.sleep(0.01)
        yield
    finally:
        server.should_exit = True
        thread.join()


def serve_in_processes(listener: socket.socket, workers: int) -> None:
    """Until a signal. Each process reads its settings from the environment."""
    options: dict[str, Any] = OPTIONS | {"log_config": logs.for_children(), "workers": workers}
    config = uvicorn.Config(f"{__package__}.app:create_app", factory=True, **options)
    if workers == 1:
        (server := uvicorn.Server(config)).run([listener])
        started = server.started
    else:
        (supervisor := Multiprocess(config, [listener])).run()
        started = all(process.exitcode != STARTUP_FAILURE for process in supervisor.processes)
    if not started:
        raise RoadstreamError("the server could not start")
