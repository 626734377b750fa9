"""Values as people type them, for both the command line and HTTP."""

import math
import re
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from ..optimizer.errors import BadInput
from ..optimizer.grid import Bounds, to_mercator
from ..optimizer.imagery.dates import as_time, parse_date
from ..optimizer.revision import Kind, Status

if TYPE_CHECKING:  # these take longer to import than a bad file takes to refuse
    import pyproj

    from ..db.filters import Filters, Moment

MAX_ID = 2**63 - 1
MAX_ZOOM = 24
MAX_LATITUDE = 85.06  # just past the edge of web maps


def _date(name: str, text: str) -> date | datetime:
    # A "+" that was not escaped in a URL arrives as a space.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.strip())
    try:
        parsed = parse_date(text)
    except ValueError as error:
        raise BadInput(f"{name}: {text!r} {error}") from None
    if not 1800 <= parsed.year <= 2999:
        raise BadInput(f"{name}: the year of {text!r} is out of range")
    return parsed


def day(name: str, text: str | None) -> date | None:
    return as_time(_date(name, text)).date() if text else None


def moment(name: str, text: str | None, *, start: bool = False) -> Moment | None:
    """A changeset id or a time. A bare date means the end of that day, or with `start` its beginning."""
    if not text:
        return None
    if both := re.fullmatch(r"((?:19|20)[0-9]{2})(0[1-9]|1[0-2])([0-3][0-9])", text.strip()):
        as_date = "-".join(both.groups())
        raise BadInput(f"{name}: {both[0]} could be a date or a changeset; write {as_date} or 0{both[0]}")
    if re.fullmatch(r"[0-9]{1,18}", text.strip()):
        return int(text)
    parsed = _date(name, text)
    if start:
        return as_time(parsed) - timedelta(microseconds=1)
    return as_time(parsed) if isinstance(parsed, datetime) else datetime.combine(parsed, time.max, UTC)


def seconds(name: str, text: str | None) -> float | None:
    if text is None:
        return None
    units = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
    match = re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]+)?) ?([a-z]*)", text.strip().lower())
    if not match or match[2] not in units:
        raise BadInput(f"{name}: {text!r} is not a length of time, such as 30s, 10m, 6h or 7d")
    return float(match[1]) * units[match[2]]


def sides(text: str) -> tuple[float, float, float, float]:
    """West may exceed east, across the antimeridian. Of the OGC's six numbers, the two heights are ignored."""
    try:
        numbers = [float(side) for side in re.split(r"\s*,\s*|\s+", text.strip().strip("[]() "))]
        west, south, east, north = numbers[:2] + numbers[3:5] if len(numbers) == 6 else numbers
    except ValueError:
        raise BadInput(f"bbox: {text!r} is not four numbers: west, south, east, north") from None
    if not (abs(west) <= 180 and abs(east) <= 180 and -90 <= south <= north <= 90):
        raise BadInput(f"bbox: {text!r} is not west, south, east, north in degrees")
    return west, south, east, north


def bbox(text: str) -> shapely.Geometry:
    west, south, east, north = sides(text)
    south, north = (max(-MAX_LATITUDE, min(MAX_LATITUDE, latitude)) for latitude in (south, north))
    spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
    corners = to_mercator(np.array([[(left, south), (right, north)] for left, right in spans]))
    return shapely.union_all(shapely.envelope(shapely.multipoints(corners)))


def tile(z: int, x: int, y: int) -> Bounds:
    if not (0 <= z <= MAX_ZOOM and 0 <= x < 2**z and 0 <= y < 2**z):
        raise BadInput(f"there is no tile {z}/{x}/{y}: zoom runs to {MAX_ZOOM}, and x and y stay under 2 to that power")
    return Bounds.of_tile(z, x, y)


def tile_name(name: str, text: str) -> tuple[int, int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,2})/([0-9]{1,9})/([0-9]{1,9})", text.strip())):
        raise BadInput(f"{name}: {text!r} is not z/x/y")
    return int(match[1]), int(match[2]), int(match[3])


def bands(text: str | None) -> tuple[int, ...] | None:
    if not text:
        return None
    if not re.fullmatch(r"\s*[0-9]{1,3}(\s*[, ]\s*[0-9]{1,3}){2}\s*", text):
        raise BadInput(f"bands: {text!r} is not the numbers of the red, green and blue bands, such as 3,2,1")
    return tuple(map(int, re.findall(r"[0-9]+", text)))


def crs(text: str | None, name: str = "--crs") -> pyproj.CRS | None:
    if not text:
        return None
    import pyproj

    try:
        system = pyproj.CRS(text.strip())
    except pyproj.exceptions.CRSError:
        raise BadInput(f"{name}: {text!r} is not a known coordinate system, such as EPSG:2249") from None
    if not (system.is_projected or system.is_geographic):
        raise BadInput(f"{name}: {system.name} is not a system of places on the ground, such as EPSG:2249")
    return system


def crs_code(text: str | None) -> str | None:
    """For HTTP. The longer ways to write a coordinate system can name files."""
    if text and not re.fullmatch(r"(EPSG:|ESRI:)?[0-9]{4,6}", text.strip().upper()):
        raise BadInput(f"crs: {text!r} is not a code such as EPSG:2249")
    return system.to_string() if (system := crs(text, "crs")) else None


def reading(bands_text: str | None, crs_text: str | None) -> dict[str, Any]:
    """What settles how a file is read, as keyword arguments."""
    return {"bands": bands(bands_text), "crs": system.to_string() if (system := crs(crs_text)) else None}


def _words(text: str | None) -> list[str]:
    return (text or "").lower().replace(",", " ").split()


def ids(name: str, text: str | None) -> list[int] | None:
    if not all(re.fullmatch(r"[0-9]{1,18}", word) for word in _words(text)):
        raise BadInput(f"{name}: {text!r} is not ids separated by commas")
    return list(map(int, _words(text))) or None


def label(name: str, text: str | None) -> str | None:
    if text and (len(text) > 200 or not text.isprintable()):
        raise BadInput(f"{name}: must be at most 200 printable characters")
    return text or None


def _kinds(text: str | None) -> tuple[Kind, ...]:
    try:
        return tuple(map(Kind, _words(text)))
    except ValueError:
        raise BadInput(f"kind: {text!r} is not among {', '.join(Kind)}") from None


def statuses(text: str | None) -> tuple[Status, ...]:
    if _words(text) == ["all"]:
        return tuple(Status)
    try:
        return tuple(map(Status, _words(text)))
    except ValueError:
        raise BadInput(f"status: {text!r} is not among {', '.join(Status)} or all") from None


def polygon(name: str, shapes: Any) -> shapely.Geometry:
    """One area in EPSG:3857, from shapes in longitude and latitude."""
    parts = shapely.get_parts(shapely.force_2d(shapes))
    areas = parts[shapely.get_dimensions(parts) == 2]
    if not len(areas) or not (abs(shapely.get_coordinates(areas)) <= (180, 90)).all():
        raise BadInput(f"{name}: holds no polygon in longitude and latitude")
    limit = np.array([180, MAX_LATITUDE])
    # A side that is straight in degrees bends in Web Mercator.
    areas = shapely.transform(
        shapely.segmentize(shapely.make_valid(areas), 0.01), lambda lonlat: to_mercator(lonlat.clip(-limit, limit))
    )
    return shapely.union_all(shapely.make_valid(areas))


def _number(name: str, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise BadInput(f"{name}: must be a finite number")
    return value


def filters(
    bbox_text: str | None = None,
    tile_text: str | None = None,
    since: str | None = None,
    until: str | None = None,
    kind: str | None = None,
    survey: str | None = None,
    captured_from: str | None = None,
    captured_to: str | None = None,
    min_length: float | None = None,
    min_confidence: float | None = None,
    status: str | None = None,
    within: shapely.Geometry | None = None,
) -> Filters:
    from ..db.filters import Filters

    areas = [bbox(bbox_text)] if bbox_text else []
    if within is not None:
        areas.append(within)
    if tile_text:
        areas.append(shapely.box(*tile(*tile_name("tile", tile_text))))
    return Filters(
        area=shapely.intersection_all(areas) if areas else None,
        since=moment("since", since, start=True),
        until=moment("until", until),
        kinds=_kinds(kind),
        survey=label("survey", survey),
        captured_from=day("captured_from", captured_from),
        captured_to=day("captured_to", captured_to),
        min_length_m=_number("min_length", min_length),
        min_confidence=_number("min_confidence", min_confidence),
        statuses=statuses(status),
    )
