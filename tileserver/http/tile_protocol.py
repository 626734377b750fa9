"""Answer for a tile in memory before uvicorn parses the request. Its scope, cycle and task cost more than the tile.

Only the plainest request takes this way, and gets just what `TileRoute` would send. It passes no middleware, so
with private reads it checks the token itself. Anything else goes to uvicorn untouched.
"""

import asyncio
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from ..matrix_sets import WEB_MERCATOR, Address
from .guard import bearer_token
from .tile_replies import CORS, Headers, reply
from .tile_route import PATH

_REQUEST_LINE = re.compile(rb"GET %b HTTP/1\.1\r\n" % PATH.pattern.encode())
_FIELDS = re.compile(rb"(?:[A-Za-z0-9-]+:[ -~]*\r\n)+\r\n")
_FRAMING = {b"connection", b"content-length", b"expect", b"proxy-connection", b"transfer-encoding", b"upgrade"}
MAX_BYTES = 4096  # of a request
LINGER_S = 0.25  # for the rest of a refused body: some clients read no reply until they have sent it all


@lru_cache(256)  # a client sends the same ones for tile after tile
def _plain_headers(rest: bytes) -> Headers | None:
    """None unless these bytes end one request, which has no body and keeps its connection open."""
    if not _FIELDS.fullmatch(rest):
        return None
    fields = (line.partition(b":") for line in rest.splitlines()[:-1])
    headers = [(name.lower(), value.strip()) for name, _, value in fields]
    names = [name for name, value in headers if (name, value.lower()) != (b"connection", b"keep-alive")]
    return headers if names.count(b"host") == 1 and _FRAMING.isdisjoint(names) else None


class TileProtocol(HttpToolsProtocol):
    _held: bytes | None = None  # the request that waits for a read of `head`

    def data_received(self, data: Any) -> None:
        self._hand_over()  # a pipelined request must not overtake it
        if len(data) <= MAX_BYTES and (match := _REQUEST_LINE.match(data)) and self._is_between_requests():
            address, tiles = (WEB_MERCATOR, int(match[1]), int(match[2]), int(match[3])), self.app_state["tiles"]
            if tiles.is_in_memory(address) and (headers := _plain_headers(data[match.end() :])):
                self._held = data
                self._unset_keepalive_if_required()
                answer = partial(self._answer, data, address, headers)
                if not self.app_state["private_reads"]:
                    return tiles.caught_up(None).add_done_callback(answer)
                holder = self.app_state["keyring"](bearer_token(headers) or "")
                return holder.add_done_callback(partial(self._admit, data, answer))
        return super().data_received(data)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if (cycle := self.cycle) and cycle.more_body and cycle.response_complete:  # uvicorn would read gigabytes on
            self.loop.call_later(LINGER_S, self._hang_up, cycle)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if self.cycle:
            self.cycle.more_body = False  # uvicorn leaves it set if the reply came first

    def _hang_up(self, cycle: RequestResponseCycle) -> None:
        if cycle.more_body:
            self.transport.close()

    def _admit(self, data: bytes, answer: Callable[[asyncio.Future[Any]], None], holder: asyncio.Future[Any]) -> None:
        if not holder.exception() and holder.result():
            self.app_state["tiles"].caught_up(None).add_done_callback(answer)
        elif self._held is data and not self.transport.is_closing():
            self._hand_over()  # to be refused

    def shutdown(self) -> None:
        self._hand_over()
        super().shutdown()

    def _is_between_requests(self) -> bool:
        if (last := self.cycle) is None:
            return self.scope is None
        return last.scope is self.scope and last.response_complete and not last.more_body

    def _hand_over(self) -> None:
        if (held := self._held) is not None:
            self._held = None
            super().data_received(held)

    def _answer(self, data: bytes, address: Address, asked: Headers, caught_up: asyncio.Future[Any]) -> None:
        failed, tiles = caught_up.exception(), self.app_state["tiles"]
        if self._held is not data or self.transport.is_closing():
            return None
        if failed or self.flow.write_paused:
            return self._hand_over()
        if not (tile := tiles.ready(history := caught_up.result(), address, history.head.changeset)):
            return self._hand_over()
        self._held = None
        status, headers, body = reply(tile, tiles.cache_control, asked)
        lines = b"\r\n".join(map(b": ".join, (*self.server_state.default_headers, *headers, *CORS)))
        self.transport.writelines((STATUS_LINE[status], lines, b"\r\n\r\n", body))
        return self.on_response_complete()
