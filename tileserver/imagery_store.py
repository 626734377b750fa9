"""Where uploads are kept, each under its SHA-256: a folder or a bucket that all machines share."""

import hashlib
import os
import re
import secrets
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..optimizer.errors import BadInput
from .logs import redacted
from .outages import NO_ROOM, DiskFull, Outage
from .settings import Settings

NAME = re.compile(r"[0-9a-f]{64}")  # whatever else lies there is not ours
DRAFT = ".upload-"
CHUNK_BYTES = 1 << 20


class Kept(NamedTuple):
    modified: float
    name: str
    size: int


class Folder:
    def __init__(self, folder: Path) -> None:
        self.folder, self.place = folder, str(folder)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A path to write to. Unless it is then `put`, it is deleted."""
        path = self.folder / f"{DRAFT}{secrets.token_hex(8)}"
        try:
            self.folder.mkdir(0o700, exist_ok=True)
            yield path
        except OSError as error:
            if error.errno in NO_ROOM:
                raise DiskFull(f"the disk of {self.folder} is full") from error
            if not error.errno:  # a library's, about the content
                raise
            raise Outage(f"{error.filename or self.folder}: {error.strerror}") from error
        finally:
            with suppress(OSError):
                path.unlink()

    def put(self, draft: Path, name: str) -> None:
        """Durably."""
        draft.touch()  # retention counts from now
        sync(draft)
        draft.replace(self.folder / name)
        sync(self.folder)

    def put_chunks(self, name: str, chunks: Iterable[bytes]) -> None:
        with self.draft() as draft:
            digest = hashlib.sha256()
            with draft.open("wb") as file:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(chunk)
            if digest.hexdigest() != name:
                raise BadInput(f"the upload {name} is damaged: its bytes have another SHA-256")
            self.put(draft, name)

    def chunks(self, name: str) -> Iterator[bytes]:
        with (self.folder / name).open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def fetch(self, name: str) -> None:
        """Make sure that the upload is in `folder`."""
        if not self.find(name):
            raise _gone(name, f"{self.place} on {socket.gethostname()}")

    def find(self, name: str) -> Kept | None:
        with suppress(FileNotFoundError):
            status = (self.folder / name).stat()
            return Kept(status.st_mtime, name, status.st_size)
        return None

    def listing(self) -> list[Kept]:
        names = (path.name for path in self.folder.glob("*"))
        return [kept for name in names if NAME.fullmatch(name) and (kept := self.find(name))]

    def delete(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)


class Bucket(Folder):
    """`folder` holds copies of the uploads that this machine has read, since each is read for many cells and tiles."""

    def __init__(self, url: str, folder: Path) -> None:
        from obstore.store import S3Store

        self.folder, self.place, self.copies = folder, url, Folder(folder)
        with self._reaching():
            self._objects = S3Store.from_url(
                url,
                # An http:// endpoint is the operator's own choice. The default limit on a whole transfer is 30 s.
                client_options={"allow_http": True, "timeout": timedelta(hours=1), "read_timeout": "60s"},
                retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=20)},
            )

    @contextmanager
    def _reaching(self, name: str | None = None) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            if name and isinstance(error, FileNotFoundError):
                raise _gone(name, self.place) from error
            # Of S3's XML only the code: the rest may repeat the request, with its keys.
            cause = re.sub(r"(?s)<.*?<Code>(\w*)</Code>.*|<\?xml.*|\n\nDebug source.*", r"\1", str(error))
            raise Outage(f"the imagery store {self.place} cannot be used: {redacted(cause)}") from error

    def put(self, draft: Path, name: str) -> None:
        with self._reaching():
            self._objects.put(name, draft)

    def chunks(self, name: str) -> Iterator[bytes]:
        with self._reaching(name):
            yield from map(bytes, self._objects.get(name).stream(CHUNK_BYTES))

    def fetch(self, name: str) -> None:
        try:
            os.utime(self.folder / name)  # the copies that were read longest ago go first
        except FileNotFoundError:
            self.copies.put_chunks(name, self.chunks(name))

    def find(self, name: str) -> Kept | None:
        with self._reaching(), suppress(FileNotFoundError):
            found = self._objects.head(name)
            return Kept(found["last_modified"].timestamp(), name, found["size"])
        return None

    def listing(self) -> list[Kept]:
        with self._reaching():
            found = self._objects.list().collect()
        return [Kept(o["last_modified"].timestamp(), o["path"], o["size"]) for o in found if NAME.fullmatch(o["path"])]

    def delete(self, name: str) -> None:
        with self._reaching():
            self._objects.delete(name)
        self.copies.delete(name)


def _gone(name: str, place: str) -> BadInput:
    return BadInput(f"the upload {name[:12]} is not in {place}; every machine needs the same ROADSTREAM_IMAGERY_STORE")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@cache
def _opened(bucket: str | None, folder: Path) -> Folder:
    return Bucket(bucket, folder) if bucket else Folder(folder)


def imagery_store(settings: Settings) -> Folder:
    return _opened(settings.imagery_bucket, settings.imagery)
