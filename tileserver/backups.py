"""A backup is one ZIP file: a manifest, each table as PostgreSQL copies it, and the uploads."""

import io
import time
import zipfile
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection

from .. import migrations
from ..db import dumps
from ..db.commit import current
from ..db.connection import refresh_statistics, snapshot
from ..optimizer.errors import BadInput, Refused
from ..optimizer.outputs import replacing
from .imagery_store import CHUNK_BYTES, NAME, Folder, imagery_store, sync
from .outages import NO_ROOM, DiskFull
from .store import Store

MANIFEST = "roadstream.json"


class Manifest(BaseModel):
    made: datetime
    revision: str
    changeset: int
    tables: dict[str, list[str]]
    last_ids: dict[str, int]
    uploads: list[str] = []

    def __str__(self) -> str:
        return f"the map at changeset {self.changeset}, with {len(self.uploads)} uploads, as of {self.made:%F %T} UTC"


class Backup(NamedTuple):
    file: zipfile.ZipFile
    manifest: Manifest


def back_up(store: Store, out: Path, *, imagery: bool = True) -> Manifest:
    """Of the database's revision as it is, so that it can be taken before an upgrade."""
    try:
        with replacing(out) as draft:
            draft.touch(0o600)
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_ZSTANDARD, compresslevel=1) as file:
                manifest = _write_tables(store, file)
                # After the snapshot, so that each upload that it knows is there.
                manifest.uploads = list(_write_uploads(imagery_store(store.settings), file)) if imagery else []
                file.writestr(MANIFEST, manifest.model_dump_json(indent=1), zipfile.ZIP_STORED)
            sync(draft)
    except OSError as error:
        if error.errno in NO_ROOM:
            raise DiskFull(f"{out}: its disk is full") from error
        raise
    sync(out.parent)
    return manifest


def _write_tables(store: Store, file: zipfile.ZipFile) -> Manifest:
    with snapshot(store.engine) as connection:
        if not (revision := migrations.revision_of(connection)):
            raise Refused("there is no map here to back up; is ROADSTREAM_HOME or ROADSTREAM_DATABASE_URL right?")
        changeset, tables = current(connection), dumps.tables(connection)
        for name, columns in tables.items():
            # Rows come one at a time, which is slow to compress.
            with io.BufferedWriter(file.open(f"tables/{name}", "w", force_zip64=True), CHUNK_BYTES) as member:
                dumps.copy_out(connection, name, columns, member)
        last_ids = dumps.last_ids(connection)
    return Manifest(made=datetime.now(UTC), revision=revision, changeset=changeset, tables=tables, last_ids=last_ids)


def _write_uploads(imagery: Folder, file: zipfile.ZipFile) -> Iterator[str]:
    for kept in sorted(imagery.listing()):
        entry = zipfile.ZipInfo(f"imagery/{kept.name}", time.gmtime()[:6])  # stored as it is: most is compressed
        with suppress(FileNotFoundError, BadInput):  # retention has just deleted it
            with file.open(entry, "w", force_zip64=True) as member:
                member.writelines(imagery.chunks(kept.name))
            yield kept.name


@contextmanager
def opened(path: Path) -> Iterator[Backup]:
    """Damage that comes to light while it is read becomes a BadInput."""
    try:
        with zipfile.ZipFile(path) as file:
            if MANIFEST not in file.namelist():
                raise BadInput(f"{path}: is not a backup of Roadstream")
            manifest = Manifest.model_validate_json(file.read(MANIFEST))
            if manifest.revision not in migrations.revisions():
                raise BadInput(f"{path}: is of revision {manifest.revision}, from a newer Roadstream; upgrade this one")
            members = {f"tables/{name}" for name in manifest.tables} | {f"imagery/{name}" for name in manifest.uploads}
            if not (members <= set(file.namelist()) and all(map(NAME.fullmatch, manifest.uploads))):
                raise zipfile.BadZipFile
            yield Backup(file, manifest)
    except zipfile.BadZipFile, ZstdError, EOFError, ValidationError:
        raise BadInput(f"{path}: is cut off or damaged, or is not a backup of Roadstream") from None


def restore(store: Store, backup: Backup, *, replace: bool = False) -> Manifest:
    """In one transaction. A backup of an earlier revision is loaded into tables of that revision, then migrated."""
    file, manifest = backup
    with store.engine.connect() as connection:
        _check_target(connection, manifest, replace)
    imagery = imagery_store(store.settings)
    for name in manifest.uploads:  # first, since they take longest and servers need not wait for them
        if not imagery.find(name):
            with file.open(f"imagery/{name}") as member:
                imagery.put_chunks(name, iter(partial(member.read, CHUNK_BYTES), b""))
    with store.engine.begin() as connection:
        migrations.upgrade_to(connection, manifest.revision)
        dumps.lock_out(connection)
        _check_target(connection, manifest, replace)
        tables = dumps.tables(connection)
        if tables != manifest.tables:
            raise BadInput(f"{file.filename}: its tables are not those of revision {manifest.revision}")
        if dumps.hold_rows(connection, dumps.ACCESS & tables.keys()):  # or a revoked token would work again
            tables = {name: columns for name, columns in tables.items() if name not in dumps.ACCESS}
        dumps.empty(connection, tables)
        for name, columns in tables.items():
            with file.open(f"tables/{name}") as member:
                dumps.copy_in(connection, name, columns, member)
        dumps.skip_ids(connection, manifest.last_ids)
        dumps.settle(connection)
        migrations.upgrade_to(connection, migrations.revisions()[-1])
        dumps.begin_epoch(connection)
    refresh_statistics(store.engine)
    return manifest


def _check_target(connection: Connection, manifest: Manifest, replace: bool) -> None:
    if not (revision := migrations.revision_of(connection)):
        return
    if revision > manifest.revision:
        raise Refused(
            f"the backup is of revision {manifest.revision}, and the tables here are of {revision}; "
            "restore it into a new home or database, before any other command runs there"
        )
    if not replace and dumps.hold_rows(connection, dumps.tables(connection).keys() - dumps.ACCESS - {"head"}):
        raise Refused("there is a map here already; restore into an empty home, or give --replace to discard it")
