"""Open a file with GDAL, within what its sender may make it read, and say why if that fails."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError, RasterioIOError
from rasterio.io import DatasetReader

from ..errors import BadInput
from .tile_sets import suffix_of

# `Source.place` says this as an error. A filter for the call alone would not be safe between threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

SAFE_DRIVERS = ["GTiff", "PNG", "JPEG", "WEBP", "JP2OpenJPEG"]  # none can name another file, as a VRT does
GRID_FILE = re.compile(r"PARAMETERFILE\[|(grids|\+init|\+file)=(?!@null\b)")  # in a CRS: PROJ would open it

_CONVERT = (
    "needs a proprietary decoder. Convert it to GeoTIFF with a GDAL that has one, such as that of QGIS for Windows: "
    "gdal_translate -of COG in{} out.tif"
)
UNREADABLE = {".sid": f"MrSID {_CONVERT.format('.sid')}", ".ecw": f"ECW {_CONVERT.format('.ecw')}"}
SIGNATURES = {
    rb"msid": UNREADABLE[".sid"],
    rb"e[\x02\x03]": UNREADABLE[".ecw"],
    rb"PMTiles|SQLite format 3": "a tile archive must be named *.pmtiles or *.mbtiles, and cannot be uploaded",
    rb"(?s).*<VRTDataset": "not an image but a VRT, which names other files; only the command line takes one",
}


@contextmanager
def open_file(location: str, name: str, *, confined: bool, alone: bool) -> Iterator[DatasetReader]:
    """A `confined` file may not name another. Of one that is read `alone`, the side-cars are ignored too."""
    options: dict[str, object] = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_CACHEMAX": 128 << 20}
    if alone:
        options |= {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": False}
    with _legible(name), rasterio.Env(**options), _dataset(location, name, confined) as dataset:
        if confined and dataset.tags(ns="OVERVIEWS"):
            raise BadInput(f"{name}: refers to another file for its overviews")
        if confined and dataset.crs and GRID_FILE.search(dataset.crs.to_wkt(version="WKT2_2019")):
            raise BadInput(f"{name}: its coordinate system refers to another file")
        try:
            yield dataset
        except RasterioError as error:
            if dataset.driver == "VRT":
                raise BadInput(f"{name}: a file that it names cannot be read: {error.__cause__ or error}") from error
            raise BadInput(f"{name}: the file is cut off or damaged; its pixels cannot be decoded") from error


@contextmanager
def _legible(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:  # from rasterio
        raise BadInput(f"{name}: its header is damaged, or names its CRS in text that is not UTF-8") from None


def _dataset(location: str, name: str, confined: bool) -> DatasetReader:
    try:
        return DatasetReader(location, driver=SAFE_DRIVERS) if confined else rasterio.open(location)
    except RasterioIOError as error:
        if "not recognized as" in str(error):
            raise BadInput(f"{name}: {_what_it_is(location)}") from error
        if "TIFFReadDirectory" in str(error) or "TIFF header" in str(error):
            raise BadInput(f"{name}: the file is cut off or damaged; its header cannot be read") from error
        cause = str(error).replace(location, name).removeprefix(f"{name}: ")
        raise BadInput(f"{name}: cannot be opened: {cause}") from error


def _what_it_is(location: str) -> str:
    start = b""
    with suppress(OSError), Path(location).open("rb") as file:  # a URL has only its name to go by
        start = file.read(1024)
    causes = (cause for signature, cause in SIGNATURES.items() if re.match(signature, start))
    return next(causes, UNREADABLE.get(suffix_of(location), "not an image in a supported format, such as GeoTIFF"))
