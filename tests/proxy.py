"""A small reverse proxy, for tests of what lies behind one."""

import http.client
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOP_BY_HOP = {"connection", "transfer-encoding", "host"}


@contextmanager
def reverse_proxy(upstream, prefix, strip, announce=False):
    """Yields the public URL. Only paths under `prefix` pass; `announce` names it in X-Forwarded-Prefix."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(prefix):
                return self.send_error(404)
            headers = {name: value for name, value in self.headers.items() if name.lower() not in HOP_BY_HOP}
            headers |= {"X-Forwarded-Host": self.headers["Host"], "X-Forwarded-For": "192.0.2.1"}
            headers |= {"X-Forwarded-Proto": "http"} | ({"X-Forwarded-Prefix": prefix} if announce else {})
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            connection = http.client.HTTPConnection(upstream.host, upstream.port)
            with suppress(OSError, http.client.HTTPException):  # either side may hang up
                connection.request(self.command, self.path.removeprefix(prefix if strip else ""), body, headers)
                reply = connection.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name.lower() not in HOP_BY_HOP:
                        self.send_header(name, value)
                self.end_headers()
                while chunk := reply.read1():
                    self.wfile.write(chunk)
            return connection.close()

        do_GET = do_POST = forward

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Forward) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}/"
        finally:
            server.shutdown()
