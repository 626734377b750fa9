"""A file can spell out its coordinate system, and name a grid or a definition there. PROJ opens that as soon as GDAL
opens the image, so a stranger's file is screened first: as bytes, which no difference between parsers can get past."""

import mmap
import re
from pathlib import Path

from ..errors import BadInput

LONGEST_TEXT = 1 << 16  # of a GeoTIFF key
# GeoTIFF keys, which JPEG 2000 embeds too, hold free text in this one place.
ESRI_TEXT = b"ESRI PE String = "
_KEYWORDS = (
    "PROJCS|GEOGCS|VERTCS|VERT_CS|COMPD_CS|LOCAL_CS|DATUM|VDATUM|VERT_DATUM|LOCAL_DATUM|SPHEROID|PRIMEM|UNIT|LINUNIT"
    "|PROJECTION|PARAMETER|AUTHORITY|AXIS|TOWGS84|NORTH|EAST|SOUTH|WEST|UP"
)
PLAIN_WKT = re.compile(rf'(?:"[^"=\0]*"|\b(?:{_KEYWORDS})\b|[][,\s\d.eE+-])*+(?=[|\0])'.encode())
# Older versions of GDAL end Web Mercator with this.
HARMLESS = re.compile(
    rb'EXTENSION\["PROJ4","\+proj=merc(?: +\+(?:\w+=[\d.-]+|units=m|nadgrids=@null|wktext|no_defs))* *"\]'
)
# GMLJP2 refers to a system by a name such as urn:ogc:def:crs:EPSG::2249, in an attribute or an element.
ODD_GML_NAME = re.compile(
    rb"""srsName (?! \s*=\s* (?:"[\w:,./\#-]*" | '[\w:,./\#-]*') | (?:\s+\w[^<>]*)? > [^=\[{&<]* <[\w/] )""",
    re.IGNORECASE | re.VERBOSE,
)


def screen(path: Path, name: str) -> None:
    if not path.stat().st_size:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        is_odd, at = data[4:8] == b"jP  " and bool(ODD_GML_NAME.search(data)), -1
        while not is_odd and (at := data.find(ESRI_TEXT, at + 1)) >= 0:
            is_odd = not _is_plain(data[at + len(ESRI_TEXT) : at + LONGEST_TEXT] + b"\0")
    if is_odd:
        raise BadInput(f"{name}: its coordinate system may refer to another file; give it an EPSG code in its place")


def _is_plain(text: bytes) -> bool:
    if not (wkt := PLAIN_WKT.match(HARMLESS.sub(b"", text))):
        return False
    brackets = re.sub(rb'"[^"]*"', b"", wkt[0])
    return 0 < brackets.count(b"[") == brackets.count(b"]")
