"""Uploaded imagery, kept under its SHA-256."""

import hashlib
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Self

from ...db.captures import Delivery
from ...optimizer.errors import BadInput, TooLarge
from ...optimizer.imagery.inspection import inspect
from ...optimizer.imagery.scene import Source
from ..settings import Settings
from .files import fingerprint


class Upload:
    """Write the bytes, then call `keep`. Whatever is not kept is deleted on exit."""

    def __init__(self, settings: Settings, announced_bytes: int = 0) -> None:
        self._folder, self._limit_mb = settings.imagery, settings.max_upload_mb
        self._check_size(announced_bytes)
        self._folder.mkdir(exist_ok=True)
        self._digest = hashlib.sha256()

    def __enter__(self) -> Self:
        self._file = tempfile.NamedTemporaryFile(dir=self._folder, prefix=".upload-", delete=False)
        return self

    def __exit__(self, *_: object) -> None:
        Path(self._file.name).unlink(missing_ok=True)
        self._file.close()

    def write(self, chunk: bytes) -> None:
        self._check_size(self._file.tell() + len(chunk))
        self._digest.update(chunk)
        self._file.write(chunk)

    def keep(self, source: Source) -> Delivery:
        """Check the image, and store it durably. `source` says how to read it."""
        if not self._file.tell():
            raise BadInput(f"{source.name}: is empty")
        self._file.flush()
        scene = inspect(replace(source, location=self._file.name, uploaded=True))
        sha256 = self._digest.hexdigest()
        os.fsync(self._file.fileno())
        Path(self._file.name).replace(self._folder / sha256)
        folder = os.open(self._folder, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
        # Relative, so that the home can be moved.
        return Delivery(replace(scene, source=replace(scene.source, location=sha256)), fingerprint(scene, sha256))

    def _check_size(self, size: int) -> None:
        if size > self._limit_mb << 20:
            raise TooLarge(f"the upload is over the limit of {self._limit_mb} MB (ROADSTREAM_MAX_UPLOAD_MB)")
