"""A tile as an HTTP reply: its encoding, its validator, and how long others may keep it."""

import re
from collections.abc import Iterable
from functools import lru_cache

from isal import igzip
from starlette.responses import Response

from ...db.tiles.grid import MEDIA_TYPE
from ...db.tiles.stored import Tile

IMMUTABLE = b"public, max-age=31536000, immutable"
PRIVATE = b"private, no-cache"  # no shared cache keeps it, and a browser shows its token each time
EXPOSED = ["ETag", "Location", "Retry-After"]  # to the scripts of other origins
# On every reply, with or without an Origin, so that a CDN keeps one copy that suits all.
CORS = [(b"access-control-allow-origin", b"*"), (b"access-control-expose-headers", ", ".join(EXPOSED).encode())]
CODING = re.compile(rb"(?:^|,)\s*(gzip|\*)\s*(?:;\s*q=([0-9.]+))?\s*(?=,|$)")
_CONTENT_TYPE, _GZIP = (b"content-type", MEDIA_TYPE.encode()), (b"content-encoding", b"gzip")

Headers = list[tuple[bytes, bytes]]
Reply = tuple[int, Headers, bytes]


@lru_cache(64)
def _accepts_gzip(accept_encoding: bytes) -> bool:
    wanted = {name: not weight or bool(weight.strip(b"0.")) for name, weight in CODING.findall(accept_encoding.lower())}
    return wanted.get(b"gzip", wanted.get(b"*", False))


def reply(tile: Tile, cache_control: bytes, request_headers: Iterable[tuple[bytes, bytes]]) -> Reply:
    zipped, known = False, b""
    for name, value in request_headers:
        if name == b"accept-encoding":
            zipped = zipped or _accepts_gzip(value)
        elif name == b"if-none-match":
            known += value
    etag = (b'"%b-gzip"' if zipped else b'"%b"') % tile.digest  # a strong ETag stands for one encoding
    headers = [(b"etag", etag), (b"cache-control", cache_control), (b"vary", b"Accept-Encoding")]
    if etag in known or known == b"*":
        return 304, headers, b""
    if not tile.gzipped:
        return 204, headers, b""
    body = tile.gzipped if zipped else igzip.decompress(tile.gzipped)
    headers += [_CONTENT_TYPE, (b"content-length", b"%d" % len(body))]
    if zipped:
        headers.append(_GZIP)
    return 200, headers, body


def as_response(answer: Reply) -> Response:
    status, headers, body = answer
    response = Response(body, status)
    response.raw_headers = headers
    return response
