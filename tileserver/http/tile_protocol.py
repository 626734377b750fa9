"""Answer for a tile in memory straight from uvicorn's HTTP protocol. Going through ASGI would halve the rate.

Only the plainest request takes this way, and gets just what `TileRoute` would send. It passes no middleware.
"""

import asyncio
from functools import partial
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from ..matrix_sets import WEB_MERCATOR, Address
from .tile_replies import reply
from .tile_route import CORS, PATH


class TileProtocol(HttpToolsProtocol):
    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        """uvicorn calls this for each request in its turn, and sees to pipelining, timeouts and shutdown."""
        scope = cycle.scope
        if scope["method"] == "GET" and not scope["query_string"] and (match := PATH.fullmatch(scope["path"])):
            address = (WEB_MERCATOR, int(match[1]), int(match[2]), int(match[3]))
            if (tiles := self.app_state["tiles"]).is_in_memory(address):
                return tiles.caught_up(None).add_done_callback(partial(self._answer, cycle, app, address))
        return super()._start_asgi_task(cycle, app)

    def _answer(self, cycle: RequestResponseCycle, app: Any, address: Address, caught_up: asyncio.Future[Any]) -> None:
        tiles = self.app_state["tiles"]
        plain = not (caught_up.exception() or cycle.disconnected or self.flow.write_paused) and cycle.keep_alive
        if not (plain and (tile := tiles.ready(history := caught_up.result(), address, history.head.changeset))):
            return super()._start_asgi_task(cycle, app)
        status, headers, body = reply(tile, tiles.cache_control, cycle.scope["headers"])
        lines = b"\r\n".join(map(b": ".join, (*cycle.default_headers, *headers, *CORS)))
        self.transport.writelines((STATUS_LINE[status], lines, b"\r\n\r\n", body))
        cycle.response_started = cycle.response_complete = True
        return cycle.on_response()
