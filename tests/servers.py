"""Real HTTP servers on this machine, which fail as they are told to."""

import json
import threading
import time
from collections import deque
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from zlib import crc32

import httpx


class Request(NamedTuple):
    method: str
    url: httpx.URL
    headers: httpx.Headers
    body: bytes
    time: float


class Reply(NamedTuple):
    status: int = 200
    body: bytes = b""
    headers: tuple = ()


CUT = "cut"  # half of the true reply, then the connection closes
HANG_UP = "hang up"  # no reply at all


def busy(seconds):
    return Reply(429, headers=(("Retry-After", str(seconds)),))


def as_json(value):
    return Reply(body=json.dumps(value).encode(), headers=(("Content-Type", "application/json"),))


def as_file(request, data):
    """With an ETag, conditional requests and ranges."""
    if data is None:
        return Reply(404)
    etag = f'"{crc32(data)}"'
    if request.headers.get("if-none-match") == etag:
        return Reply(304)
    if "range" not in request.headers or request.headers.get("if-range", etag) != etag:
        return Reply(200, data, (("ETag", etag),))
    first, last = request.headers["range"].removeprefix("bytes=").split("-")
    part = data[int(first) : int(last) + 1 if last else None]
    span = f"bytes {first}-{int(first) + len(part) - 1}/{len(data)}"
    return Reply(206, part, (("ETag", etag), ("Content-Range", span)))


def passing_on(endpoint):
    """The Host header goes along, since S3's signatures cover it."""

    def answer(request):
        with httpx.Client(verify=False) as client:  # it is plain HTTP, and loading certificates is slow
            reply = client.request(request.method, f"{endpoint}{request.url}", headers=request.headers)
        kept = [(name, reply.headers[name]) for name in ("etag", "content-range") if name in reply.headers]
        return Reply(reply.status_code, reply.content, tuple(kept))

    return answer


class Server:
    def __init__(self, answer):
        self.answer, self.requests, self.url, self._faults = answer, [], "", {}

    def fail(self, part_of_url, *faults):
        """The next requests whose URL holds that text get these, one each."""
        self._faults[part_of_url] = deque(faults)

    def asked(self, part_of_url):
        return [request for request in self.requests if part_of_url in str(request.url)]

    @property
    def faults_left(self):
        return sum(map(len, self._faults.values()))

    def next_fault(self, request):
        self.requests.append(request)
        return next((due.popleft() for part, due in self._faults.items() if due and part in str(request.url)), None)


@contextmanager
def serving(answer):
    server, lock = Server(answer), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            request = Request(
                self.command, httpx.URL(self.path), httpx.Headers(self.headers.items()), body, time.time()
            )
            with lock:
                fault = server.next_fault(request)
            self.close_connection = fault in (CUT, HANG_UP)
            if fault == HANG_UP:
                return
            reply = fault if isinstance(fault, Reply) else server.answer(request)
            self.send_response(reply.status)
            for header in (*reply.headers, ("Content-Length", len(reply.body))):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.body[: len(reply.body) // 2] if fault == CUT else reply.body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        server.url = f"http://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            listener.shutdown()
