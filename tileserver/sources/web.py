"""Requests to a source's servers: paced, and repeated after a fault that may pass. No message holds a URL."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import parse_qsl, quote, urlsplit

import httpx
import tenacity

from ...optimizer.errors import RoadstreamError
from ...optimizer.imagery.dates import as_time
from ..ingest.uploads import RESERVE_BYTES
from . import secrets
from .definition import Definition, Kind

ATTEMPTS, FIRST_PAUSE_S, TIMEOUT_S = 6, 0.5, 30
LONGEST_PAUSE_S = 60  # if a server asks for more, the poll ends and the next one waits
LONGEST_RETRY_AFTER_S = 7 * 86400
LARGEST_REPLY = 64 << 20  # of a tile or a page
PASSING = {408, 425, 429, 500, 502, 503, 504}
WRONG_REGION = {301, 400}  # S3's 301 has no Location to follow


class Unavailable(RoadstreamError):
    """It could not be fetched now. A later poll tries again, though not within `wait_s`."""

    def __init__(self, cause: str, wait_s: float = 0) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


class Passing(Unavailable):
    """Worth another attempt within this poll."""


class Web:
    """Safe between threads, which share its pace."""

    def __init__(self, definition: Definition, sleep: Callable[[float], None]) -> None:
        self._sleep, self._gap_s = sleep, 1 / definition.rate
        self._lock, self._next_turn, self._not_before = threading.Lock(), 0.0, 0.0
        self._sent_away: Unavailable | None = None
        self._headers = {name: secrets.expanded(value) for name, value in definition.headers.items()}
        self.home, self._keys = "", {}
        if definition.kind in (Kind.XYZ, Kind.STAC):
            self.home = secrets.expanded(definition.location, lambda value: quote(value, safe=""))
            query = parse_qsl(urlsplit(definition.location).query)
            self._keys = {name: secrets.expanded(value) for name, value in query if secrets.VARIABLE.search(value)}
        self._client = httpx.Client(
            headers={"User-Agent": f"roadstream/{version('roadstream')}"},
            follow_redirects=True,
            timeout=TIMEOUT_S,
            event_hooks={"request": [self._identify]},
        )

    def close(self) -> None:
        self._client.close()

    def _identify(self, request: httpx.Request) -> None:
        """Secrets go to the source's own server, and to none that it links or redirects to."""
        if not self.home:
            return
        home = httpx.URL(self.home)
        if (request.url.scheme, request.url.netloc) != (home.scheme, home.netloc):
            for name in self._headers:
                request.headers.pop(name, None)
            return
        request.headers.update(self._headers)
        if missing := {name: value for name, value in self._keys.items() if name not in request.url.params}:
            request.url = request.url.copy_merge_params(missing)
        if home.userinfo:
            next(httpx.BasicAuth(home.username, home.password).auth_flow(request))

    def _take_turn(self) -> None:
        while not self._sent_away:
            with self._lock:
                turn = max(self._next_turn, self._not_before, time.monotonic())
                self._next_turn = turn + self._gap_s
            self._sleep(max(0, turn - time.monotonic()))
            if time.monotonic() >= self._not_before:  # or else another thread has been told to wait since
                return
        raise self._sent_away

    def with_retries[T](self, attempt: Callable[[], T]) -> T:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Passing),
            wait=tenacity.wait_exponential(FIRST_PAUSE_S) + tenacity.wait_random(0, FIRST_PAUSE_S),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            sleep=self._sleep,
            reraise=True,
        )(attempt)

    @contextmanager
    def _reply(self, method: str, url: str, accepted: tuple[int, ...] = (), **options: Any) -> Iterator[httpx.Response]:
        self._take_turn()
        try:
            with self._client.stream(method, url, **options) as response:
                if not response.is_success and response.status_code not in accepted:
                    raise self._fault(response)
                yield response
        except httpx.ConnectError as error:
            raise Passing(f"the server cannot be reached: {error}") from None
        except (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError, httpx.DecodingError) as error:
            raise Passing(f"the connection was cut ({type(error).__name__})") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"the request failed ({type(error).__name__})") from None

    def _fault(self, response: httpx.Response) -> Unavailable:
        cause = f"the server answers {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
        if response.status_code in WRONG_REGION and (region := response.headers.get("x-amz-bucket-region")):
            cause += f"; the bucket is in {region!a}, which --region must name"
        if (wait_s := _retry_after_s(response)) > LONGEST_PAUSE_S:
            self._sent_away = Unavailable(f"{cause}, and asks for a pause of {wait_s:,.0f} s", wait_s)
        self._not_before = max(self._not_before, time.monotonic() + min(wait_s, LONGEST_PAUSE_S))
        if self._sent_away:
            return self._sent_away
        return Passing(cause, wait_s) if response.status_code in PASSING else Unavailable(cause)

    def ask[T](self, method: str, url: str, read: Callable[[httpx.Response], T], **options: Any) -> T:
        """`read` takes the reply, and may raise Passing."""

        def attempt() -> T:
            with self._reply(method, url, **options) as response:
                return read(response)

        return self.with_retries(attempt)

    def body(self, response: httpx.Response) -> bytes:
        data = bytearray()
        for chunk in response.iter_bytes():
            data += chunk
            if len(data) > LARGEST_REPLY:
                raise Unavailable(f"the server's reply is over the limit of {LARGEST_REPLY >> 20} MB")
        return bytes(data)

    def download(self, url: str, path: Path) -> None:
        """After a cut it goes on from where it was, if the server can."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            transfer = _Transfer(file, lambda: self._sleep(0))

            def attempt() -> bool:
                furthest = transfer.furthest
                try:
                    with self._reply("GET", url, headers=transfer.headers) as response:
                        transfer.receive(response)
                except Passing:
                    if transfer.furthest == furthest:
                        raise
                    return False  # an attempt that got further than all before it is not counted
                return True

            while not self.with_retries(attempt):
                pass


class _Transfer:
    def __init__(self, file: BinaryIO, check_stop: Callable[[], None]) -> None:
        self._file, self._check_stop = file, check_stop
        self._validator, self.furthest = "", 0

    @property
    def headers(self) -> dict[str, str]:
        rest = {"Range": f"bytes={self._file.tell()}-", "If-Range": self._validator} if self._validator else {}
        return rest | {"Accept-Encoding": "identity"}

    def receive(self, response: httpx.Response) -> None:
        etag = response.headers.get("etag", "")
        if response.status_code != httpx.codes.PARTIAL_CONTENT:
            self._file.seek(0)
            self._file.truncate()
        elif etag != self._validator:  # S3 ignores If-Range
            self._validator = ""
            raise Passing("it changed during the download")
        self._validator = "" if etag.startswith("W/") or "content-encoding" in response.headers else etag
        self._check_room(int(response.headers.get("content-length", 0)))
        for chunk in response.iter_bytes():
            self._check_stop()
            self._check_room(len(chunk))
            self._file.write(chunk)
            self.furthest = max(self.furthest, self._file.tell())
        if not self._file.tell():
            raise Passing("the server's reply is empty")

    def _check_room(self, more: int) -> None:
        if more > (free := shutil.disk_usage(self._file.name).free) - RESERVE_BYTES:
            raise Unavailable(f"the disk of ROADSTREAM_HOME has no room for it: {free >> 20:,} MB are free")


def _retry_after_s(response: httpx.Response) -> float:
    """The header holds seconds, or a date."""
    text, wait_s = response.headers.get("retry-after", ""), 0.0
    with suppress(ValueError):
        wait_s = float(text)
    with suppress(ValueError):
        wait_s = (as_time(parsedate_to_datetime(text)) - datetime.now(UTC)).total_seconds()
    return min(wait_s, LONGEST_RETRY_AFTER_S) if wait_s > 0 else 0
