"""The encoded tiles of an XYZ folder, an MBTiles file or a PMTiles file. Rows count from the north."""

import gzip
import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from pmtiles import tile as pmtiles
from pmtiles.reader import MmapSource, Reader

from ..errors import BadInput, TooLarge

ARCHIVES = {".mbtiles", ".pmtiles"}
MAX_ZOOM, MAX_TILES = 24, 5_000_000
TMS_MARK = "tilemapresource.xml"  # gdal2tiles writes it when rows count from the south, as they do by default
TILE_FILE = re.compile(r"(0|[1-9][0-9]*)(?:@[234]x)?\.(?:png|jpe?g|webp|avif)", re.IGNORECASE)
Places = list[tuple[int, int]]  # columns and rows
Bytes = Callable[[int, int], bytes]  # by offset and length


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def suffix_of(location: str) -> str:
    return PurePath(urlsplit(location).path if is_url(location) else location).suffix.lower()


def tile_of(path: PurePath) -> tuple[int, int, int] | None:
    """The numbers in a path that ends as 17/39651/48474.png does."""
    if len(parts := path.parts) < 3 or not (row := TILE_FILE.fullmatch(parts[-1])):
        return None
    if not re.fullmatch(r"[1-9]?[0-9]/(0|[1-9][0-9]*)", f"{parts[-3]}/{parts[-2]}"):
        return None
    z, x, y = int(parts[-3]), int(parts[-2]), int(row[1])
    return (z, x, y) if z <= MAX_ZOOM and max(x, y) < 2**z else None


class TileFolder:
    def __init__(self, root: Path, name: str) -> None:
        self._root, self._column = root, cache(self._list_column)
        self.tags: Mapping[str, object] = {}
        self._from_south = TMS_MARK in os.listdir(root)  # noqa: PTH208
        if self._from_south and 'profile="mercator"' not in (root / TMS_MARK).read_text(errors="replace"):
            raise BadInput(f"{name}: its {TMS_MARK} says that the tiles are not in Web Mercator")

    def row(self, z: int, y: int) -> int:
        """From the number in a file's name, or back."""
        return 2**z - 1 - y if self._from_south else y

    def _list_column(self, z: int, x: int) -> dict[int, Path]:
        files = sorted((self._root / f"{z}/{x}").glob("*"))
        return {self.row(z, int(row[1])): file for file in files if (row := TILE_FILE.fullmatch(file.name))}

    def read(self, z: int, x: int, y: int) -> bytes | None:
        return file.read_bytes() if (file := self._column(z, x).get(y)) else None


class MBTiles:
    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self._database, self._name = database, name
        self.tags = {str(key): value for key, value in database.execute("SELECT name, value FROM metadata")}
        _check_pictures(name, not re.search("pbf|mvt|vector", str(self.tags.get("format"))))
        self._from_south = self.tags.get("scheme") != "xyz"  # the specification's way, unless the file denies it

    def _row(self, z: int, y: int) -> int:
        return 2**z - 1 - y if self._from_south else y

    def places(self, z: int) -> Places:
        query = "SELECT tile_column, tile_row FROM tiles WHERE zoom_level = ?"
        _check_count(self._name, z, self._database.execute(f"SELECT count(*) FROM ({query})", (z,)).fetchone()[0])
        return [(int(x), self._row(z, int(y))) for x, y in self._database.execute(query, (z,))]

    def read(self, z: int, x: int, y: int) -> bytes | None:
        query = "SELECT CAST(tile_data AS BLOB) FROM tiles WHERE zoom_level = ? AND tile_column = ? AND tile_row = ?"
        found = self._database.execute(query, (z, x, self._row(z, y))).fetchone()
        return found[0] if found else None


class PMTiles:
    """The library's own reader parses the directories again for each tile, and lists tiles only with their bytes."""

    DEEPEST = 4

    def __init__(self, read: Bytes, name: str) -> None:
        self._bytes, self._name, self._directory = read, name, cache(self._read_directory)
        self._header = header = Reader(read).header()
        _check_pictures(name, header["tile_type"].name not in ("MVT", "MLT"))
        for compression in (header["internal_compression"].name, header["tile_compression"].name):
            if compression in ("BROTLI", "ZSTD"):
                raise BadInput(f"{name}: is compressed with {compression.lower()}; only gzip or none can be read")
        self._root = header["root_offset"], header["root_length"]

    @property
    def tags(self) -> Mapping[str, object]:
        return dict(Reader(self._bytes).metadata()) if self._header["metadata_length"] else {}

    def _read_directory(self, offset: int, length: int) -> list[pmtiles.Entry]:
        data, is_plain = self._bytes(offset, length), self._header["internal_compression"].name == "NONE"
        return pmtiles.deserialize_directory(gzip.compress(data, 0) if is_plain else data)

    def _leaf(self, entry: pmtiles.Entry) -> tuple[int, int]:
        return self._header["leaf_directory_offset"] + entry.offset, entry.length

    def _runs(self, directory: tuple[int, int], first: int, stop: int, depth: int = 1) -> Iterator[range]:
        entries = self._directory(*directory)
        for entry, end in zip(entries, [entry.tile_id for entry in entries[1:]] + [stop], strict=False):
            if entry.run_length:
                yield range(max(entry.tile_id, first), min(entry.tile_id + entry.run_length, stop))
            elif entry.tile_id < stop and end > first and depth < self.DEEPEST:
                yield from self._runs(self._leaf(entry), first, stop, depth + 1)

    def places(self, z: int) -> Places:
        first = pmtiles.zxy_to_tileid(z, 0, 0)
        runs = list(self._runs(self._root, first, first + 4**z))
        _check_count(self._name, z, sum(map(len, runs)))
        return [pmtiles.tileid_to_zxy(id)[1:] for run in runs for id in run]

    def read(self, z: int, x: int, y: int) -> bytes | None:
        id, directory = pmtiles.zxy_to_tileid(z, x, y), self._root
        for _ in range(self.DEEPEST):
            if not (entry := pmtiles.find_tile(self._directory(*directory), id)):
                break
            if entry.run_length:
                data = self._bytes(self._header["tile_data_offset"] + entry.offset, entry.length)
                return gzip.decompress(data) if self._header["tile_compression"].name == "GZIP" else data
            directory = self._leaf(entry)
        return None


TileSet = TileFolder | MBTiles | PMTiles


@contextmanager
def open_tiles(location: str, name: str) -> Iterator[TileSet]:
    """Any failure to open or read the set becomes a BadInput."""
    try:
        with ExitStack() as stack:
            if not is_url(location) and Path(location).is_dir():
                yield TileFolder(Path(location), name)
            elif suffix_of(location) == ".pmtiles":
                if is_url(location):
                    yield PMTiles(stack.enter_context(_ranges(location, name)), name)
                else:
                    yield PMTiles(MmapSource(stack.enter_context(Path(location).open("rb"))), name)
            elif is_url(location):
                raise BadInput(f"{name}: MBTiles cannot be read in parts over HTTP; download the file first")
            else:
                address = f"{Path(location).resolve(strict=True).as_uri()}?mode=ro"
                yield MBTiles(stack.enter_context(closing(sqlite3.connect(address, uri=True))), name)
    except (pmtiles.MagicNumberNotFound, pmtiles.SpecVersionUnsupported) as error:
        raise BadInput(f"{name}: not a PMTiles file of version 3") from error
    except (sqlite3.Error, EOFError, ValueError, IndexError, zlib.error, gzip.BadGzipFile) as error:
        raise BadInput(f"{name}: the file is cut off or damaged ({error})") from error
    except OSError as error:
        raise BadInput(f"{name}: cannot be read: {error.strerror}") from error


@contextmanager
def _ranges(url: str, name: str) -> Iterator[Bytes]:
    import httpx

    def read(offset: int, length: int) -> bytes:
        with client.stream("GET", url, headers={"Range": f"bytes={offset}-{offset + length - 1}"}) as response:
            if response.status_code != httpx.codes.PARTIAL_CONTENT:
                raise BadInput(f"{name}: the server answers a range request with {response.status_code}, not 206")
            return response.read()

    try:
        with httpx.Client(follow_redirects=True, timeout=60) as client:
            yield read
    except httpx.HTTPError as error:
        raise BadInput(f"{name}: the download failed ({type(error).__name__})") from error


def _check_pictures(name: str, are_pictures: bool) -> None:
    if not are_pictures:
        raise BadInput(f"{name}: holds vector tiles, not imagery")


def _check_count(name: str, z: int, count: int) -> None:
    if count > MAX_TILES:
        raise TooLarge(f"{name}: {count:,} tiles at zoom {z} is over the limit of {MAX_TILES:,}")
