"""The rasters among the files, folders and URLs that the operator names."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from ..errors import BadInput
from .scene import Source

EXTENSIONS = {".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg", ".webp", ".img", ".vrt"}


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def find_sources(given: Iterable[str]) -> Iterator[Source | BadInput]:
    """Each file, URL, and image under each folder; or what is wrong with it."""
    for name in given:
        path = Path(name).expanduser()
        if is_url(name):
            parts = urlsplit(name)  # its credentials and query stay out of messages
            yield Source(name, f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")
        elif path.is_dir():
            found = [
                file
                for file in sorted(path.rglob("*"))
                if file.suffix.lower() in EXTENSIONS
                and not file.is_dir()
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
            ]
            yield from (Source(str(file.absolute()), str(file)) for file in found)
            if not found:
                yield BadInput(f"{name}: the folder holds no imagery ({', '.join(sorted(EXTENSIONS))})")
        elif path.exists():
            yield Source(str(path.absolute()), name)
        else:
            yield BadInput(f"{name}: no such file or folder")


def all_sources(given: Iterable[str]) -> list[Source]:
    """As `find_sources`, for work that one missing file would spoil."""
    sources = []
    for source in find_sources(given):
        if isinstance(source, BadInput):
            raise source
        sources.append(source)
    return sources
