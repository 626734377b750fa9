"""An output file is replaced only once the new one is whole."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .errors import BadInput

SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx")  # a GIS adds them, and would use them for the new shapes


def check(out: Path, suffixes: Sequence[str] = (), hint: str = "") -> None:
    """Refuse a name that will not do, before any work."""
    if suffixes and out.suffix.lower() not in suffixes:
        raise BadInput(f"{out}: the format follows the extension, which must be {', '.join(suffixes)}{hint}")
    if not out.parent.is_dir():
        raise BadInput(f"{out}: the folder {out.parent} does not exist")
    if out.is_dir():
        raise BadInput(f"{out}: is a folder")


@contextmanager
def replacing(out: Path, suffixes: Sequence[str] = (), hint: str = "") -> Iterator[Path]:
    """The path to write to."""
    check(out, suffixes, hint)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as folder:
        yield Path(folder, out.name)
        for file in Path(folder).iterdir():  # a Shapefile is several
            file.replace(out.parent / file.name)
    for suffix in SHAPEFILE_INDEXES if out.suffix.lower() == ".shp" else ():
        for spelt in (suffix, suffix.upper()):
            out.with_suffix(spelt).unlink(missing_ok=True)
