"""The rasters among the files, folders and URLs that the operator names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from ..errors import BadInput
from . import patches
from .inspection import locate
from .opening import UNREADABLE
from .patches import Patch
from .scene import Source
from .tile_sets import ARCHIVES, MAX_ZOOM, Places, TileFolder, is_url, open_tiles, suffix_of, tile_of

EXTENSIONS = {".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg", ".webp", ".img", ".vrt"}
WORLD_FILES = {".wld", ".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".jgw", ".jpgw", ".jpegw", ".j2w", ".jp2w", ".wpw"}


def is_imagery(path: PurePath) -> bool:
    """By its name alone. Formats that cannot be read count, so that they get their message."""
    suffix = path.suffix.lower()
    return suffix in EXTENSIONS or suffix in ARCHIVES or suffix in UNREADABLE or tile_of(path) is not None


def files_under(folder: Path) -> Iterator[Path]:
    """Without hidden ones, which is what copies in progress and macOS's resource forks are."""

    def refuse(error: OSError) -> None:
        # A volume's lost+found is closed to everyone but root.
        if Path(error.filename).name != "lost+found":
            raise BadInput(f"{error.filename}: cannot be read: {error.strerror}")

    for parent, folders, files in folder.walk(on_error=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (parent / name for name in sorted(files) if not name.startswith("."))


def find_sources(given: Iterable[str]) -> Iterator[Source | BadInput]:
    """Each file, URL, and image under each folder; or what is wrong with it. A tile set gives one for each patch."""
    files = []
    for name in given:
        path = Path(name).expanduser()
        if is_url(name):
            parts = urlsplit(name)  # its credentials and query stay out of messages
            yield from _expanded(Source(name, f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"))
        elif name.startswith("s3://"):
            yield BadInput(f"{name}: a bucket is read as a source; see `roadstream source add`")
        elif path.is_dir():
            try:
                found = list(filter(is_imagery, files_under(path)))
            except BadInput as error:
                yield error
                continue
            files += found
            if not found:
                yield BadInput(f"{name}: the folder holds no imagery ({', '.join(sorted(EXTENSIONS | ARCHIVES))})")
        elif path.exists():
            files.append(path)
        else:
            yield BadInput(f"{name}: no such file or folder")
    yield from sources_among(files)


def sources_among(files: Iterable[Path], name_of: Callable[[Path], str] = str) -> Iterator[Source | BadInput]:
    """Files whose paths end in z/x/y make up tile sets, unless world files place them."""
    folders, has_world_files = defaultdict[Path, list[tuple[int, int, int]]](list), cache(_has_world_files)
    for file in files:
        if re.search("[\udc80-\udcff]", str(file)):  # which is how Python keeps bytes that are not UTF-8
            yield BadInput(f"{ascii(name_of(file))[1:-1]}: its name is not in UTF-8; rename it")
        elif (tile := tile_of(file.absolute())) and not has_world_files(file.parent):
            folders[(file if len(file.parts) > 3 else file.absolute()).parents[2]].append(tile)
        else:
            yield from _expanded(Source(str(file.absolute()), name_of(file)))
    for root, tiles in folders.items():
        yield from _expanded(Source(str(root.absolute()), name_of(root)), tiles)


def _has_world_files(folder: Path) -> bool:
    return any(file.suffix.lower() in WORLD_FILES for file in folder.glob("*"))


def _expanded(source: Source, tiles: Iterable[tuple[int, int, int]] = ()) -> list[Source] | list[BadInput]:
    if not tiles and suffix_of(source.location) not in ARCHIVES:
        return [source]
    try:
        found = _patches(source, tiles)
        locate(found[0])  # so that a set that is too coarse is refused once, and at once
    except BadInput as error:
        return [error]
    return found


def _patches(source: Source, files: Iterable[tuple[int, int, int]]) -> list[Source]:
    """At the lowest zoom that is fine enough, or else the highest."""
    best: tuple[int, Places, int] | None = None
    with open_tiles(source.location, source.name) as tiles:
        for z in range(MAX_ZOOM + 1):
            if isinstance(tiles, TileFolder):
                places = [(x, tiles.row(z, y)) for zoom, x, y in files if zoom == z]
            else:
                places = tiles.places(z)
            if places:
                tile_px = patches.open_picture(tiles.read(z, *places[0]) or b"", source.name, z, *places[0]).width
                best = z, places, tile_px
                if Patch.around(z, places, tile_px).resolution_m <= patches.FINE_ENOUGH_M:
                    break
    if not best:
        raise BadInput(f"{source.name}: holds no tiles")
    return [replace(source, patch=patch) for patch in patches.cut(*best)]


def all_sources(given: Iterable[str]) -> list[Source]:
    """As `find_sources`, for work that one missing file would spoil."""
    sources = []
    for source in find_sources(given):
        if isinstance(source, BadInput):
            raise source
        sources.append(source)
    return sources
