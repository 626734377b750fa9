"""GDAL reads a malformed GeoJSON geometry, or a malformed part of one, as none, and mostly says nothing."""

import itertools
import json
from contextlib import suppress
from typing import Any

# How many lists lie around a position.
DEPTHS = {"point": 0, "multipoint": 1, "linestring": 1, "multilinestring": 2, "polygon": 2, "multipolygon": 3}


def check_geometries(content: bytes) -> None:
    """Raises a ValueError that names the first feature with a malformed geometry."""
    numbers = itertools.count(1)

    def check(member: dict[str, Any]) -> dict[str, Any] | None:
        if member.get("type") != "Feature" or "geometry" not in member:
            return member
        number = next(numbers)
        if not _is_geometry(member["geometry"]):
            raise ValueError(f"feature {number} has a malformed geometry: {json.dumps(member['geometry']):.80}")
        return None  # so that memory holds one feature at a time

    with suppress(json.JSONDecodeError):  # GDAL has read it, so it is one of JSON's looser kin
        json.loads(content.decode("utf-8-sig", "replace"), object_hook=check, strict=False)


def _is_geometry(value: Any) -> bool:
    """A null or empty one counts."""
    if not isinstance(value, dict) or not value:
        return not value
    kind = str(value.get("type")).lower()
    if kind == "geometrycollection":
        return isinstance(parts := value.get("geometries"), list) and all(map(_is_geometry, parts))
    if kind not in DEPTHS or "coordinates" not in value:
        return False
    return not value["coordinates"] or _holds_positions(value["coordinates"], DEPTHS[kind])


def _holds_positions(value: Any, depth: int) -> bool:
    if not isinstance(value, list):
        return False
    if depth:
        return all(_holds_positions(item, depth - 1) for item in value)
    return len(value) > 1 and all(type(number) in (int, float) for number in value[:3])
