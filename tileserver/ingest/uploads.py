"""Check imagery that is sent to the map, keep it in the imagery store, and find it again."""

import hashlib
import shutil
import socket
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from ...db.captures import Delivery, StoredCapture
from ...optimizer.errors import BadInput, TooLarge
from ...optimizer.imagery.inspection import inspect
from ...optimizer.imagery.scene import Scene, Source
from ..imagery_store import Folder, imagery_store
from ..outages import DiskFull
from ..settings import Settings
from .files import fingerprint, readable

RESERVE_BYTES = 64 << 20  # for the embedded database, which stops when its disk is full


class Upload:
    """Write the bytes, then call `keep`. Whatever is not kept is deleted on exit."""

    def __init__(self, settings: Settings, announced_bytes: int = 0) -> None:
        self._settings, self._store = settings, imagery_store(settings)
        self._announced, self._digest = announced_bytes, hashlib.sha256()
        self._check_size(announced_bytes)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._path = stack.enter_context(self._store.draft())
            self._check_room(self._announced)
            self._file = stack.enter_context(self._path.open("wb"))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def write(self, chunk: bytes) -> None:
        self._check_size(self._file.tell() + len(chunk))
        self._check_room(len(chunk))
        self._digest.update(chunk)
        self._file.write(chunk)

    def keep(self, source: Source) -> Delivery:
        """Check the image, and store it durably. `source` says how to read it."""
        self._file.flush()
        return _keep(self._store, self._path, self._digest.hexdigest(), source)

    def _check_size(self, size: int) -> None:
        if size > (limit_mb := self._settings.max_upload_mb) << 20:
            raise TooLarge(f"the upload is over the limit of {limit_mb} MB (ROADSTREAM_MAX_UPLOAD_MB)")

    def _check_room(self, size: int) -> None:
        folder, free = self._store.folder, shutil.disk_usage(self._store.folder).free
        if size <= free - RESERVE_BYTES:
            return
        shared = not self._settings.database_url and folder.stat().st_dev == self._settings.home.stat().st_dev
        if shared or size > free:
            raise DiskFull(f"the disk of {folder} is full: {free >> 20} MB are free")


def keep_file(settings: Settings, path: Path, source: Source) -> Delivery:
    """As `Upload`, for a file of any size that the operator's source gave. The file is moved."""
    store = imagery_store(settings)
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    with store.draft() as draft:
        path.move(draft).touch()  # or housekeeping may take it for an abandoned one
        return _keep(store, draft, sha256, source)


def _keep(store: Folder, draft: Path, sha256: str, source: Source) -> Delivery:
    if not draft.stat().st_size:
        raise BadInput(f"{source.name}: is empty")
    scene = inspect(replace(source, location=str(draft), uploaded=True))
    store.put(draft, sha256)
    # Relative, so that the store can be moved.
    return Delivery(replace(scene, source=replace(scene.source, location=sha256)), fingerprint(scene, sha256))


def at_hand(settings: Settings, stored: StoredCapture) -> Scene:
    """A capture's scene as this machine can read it."""
    if stored.scene.source.uploaded:
        imagery_store(settings).fetch(stored.scene.source.location)
    try:
        return readable(stored, settings.imagery)
    except BadInput as error:
        if not (settings.database_url and isinstance(error.__cause__, OSError)):
            raise
        where = f"the worker on {socket.gethostname()} needs it at {stored.scene.source.location}"
        raise BadInput(f"{error}; {where}") from error
