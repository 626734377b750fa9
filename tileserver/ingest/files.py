"""Files and URLs that the operator names. They are read where they lie."""

import hashlib
import os
import stat
from dataclasses import replace
from pathlib import Path

from ...db.captures import Delivery, StoredCapture
from ...optimizer.errors import BadInput
from ...optimizer.imagery.inspection import inspect
from ...optimizer.imagery.scene import Scene, Source
from ...optimizer.imagery.tile_sets import is_url, open_tiles


def deliver(source: Source) -> Delivery:
    """Check a file and identify it."""
    stamp = None if is_url(source.location) else _stamp(source)
    scene = inspect(source)
    return Delivery(scene, fingerprint(scene, _sha256(source)), stamp)


def fingerprint(scene: Scene, sha256: str) -> str:
    """A capture is its bytes, place and read options."""
    identity = f"{sha256} {scene.footprint.place} {scene.source.is_mask} {scene.tones.bands}"
    return hashlib.sha256(identity.encode()).hexdigest()


def readable(stored: StoredCapture, imagery: Path) -> Scene:
    """A registered capture's scene, if its file is still what it was. `imagery` is the folder of uploads."""
    source = stored.scene.source
    if source.uploaded:
        return replace(stored.scene, source=replace(source, location=str(imagery / source.location)))
    if stored.file_stamp and stored.file_stamp != _stamp(source):
        raise BadInput(f"{source.name}: has changed since it was queued; ingest it again")
    return stored.scene


def _stamp(source: Source) -> str:
    try:
        status = Path(source.location).stat()
    except OSError as error:
        raise BadInput(f"{source.name}: cannot be read: {os.strerror(error.errno or 0)}") from error
    # A folder's own size and time say nothing of its tiles.
    return "folder" if stat.S_ISDIR(status.st_mode) else f"{status.st_size} {status.st_mtime_ns}"


def _sha256(source: Source) -> str:
    digest = hashlib.sha256()
    if patch := source.patch:
        with open_tiles(source.location, source.name) as tiles:
            for place in patch.places:
                digest.update(hashlib.sha256(tiles.read(patch.z, *place) or b"").digest())
        return digest.hexdigest()
    if not is_url(source.location):
        with Path(source.location).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    import httpx

    try:
        with httpx.stream("GET", source.location, follow_redirects=True, timeout=60) as response:
            for chunk in response.raise_for_status().iter_bytes():
                digest.update(chunk)
    except httpx.HTTPError as error:
        raise BadInput(f"{source.name}: the download failed ({type(error).__name__})") from error
    return digest.hexdigest()
