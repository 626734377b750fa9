"""A folder. Its files are read where they lie."""

import socket
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from ...db.captures import Delivery
from ...optimizer.errors import BadInput
from ...optimizer.imagery.finding import files_under, sources_among
from ...optimizer.imagery.scene import Source
from ..ingest.files import deliver
from .items import Fetched, Item, Visit
from .listings import Group, Listing, listed_items


def items(visit: Visit) -> list[Item]:
    return listed_items(visit, partial(_list, Path(visit.definition.location)), _fetch)


def _list(folder: Path) -> Listing:
    if not folder.is_dir():
        raise BadInput(f"{folder}: no such folder on {socket.gethostname()}")
    files = {}
    for file in files_under(folder):
        with suppress(FileNotFoundError):  # it has just been renamed, or is a link to nothing
            status = file.stat()
            # The last also moves when a file is made readable, or is replaced by one of the same size and time.
            files[PurePosixPath(file)] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return files


def deliver_in_place(source: Source) -> Delivery:
    """Raises an OSError if the fault is the disk's or the network's, since such a file is worth another try."""
    try:
        return deliver(source)
    except BadInput:
        if not source.patch:
            with Path(source.location).open("rb") as file:
                while file.read(1 << 20):
                    pass
        raise


def _fetch(group: Group, _: Path) -> Fetched:
    return Fetched(group.version, list(sources_among(map(Path, group.images))))
