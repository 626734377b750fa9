"""A road network as it was read from a file."""

import hashlib
import json
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from ..arrays import Floats, Ints

# The properties that Roadstream gives a road, and the names that file formats keep for themselves.
RESERVED = {
    *("from_node", "to_node", "width_m", "length_m", "confidence", "status", "origin", "locked", "changeset"),
    *("parents", "control_points", "source_id", "other_tags", "road", "fid", "geom", "geometry", "wkt"),
}
PREFIX = "import_"


def served_name(name: str, others: Container[str]) -> str:
    """A field's name beside Roadstream's own properties and the source's `others`."""
    if name.lower() not in RESERVED:
        return name
    while (name := PREFIX + name) in others:
        pass
    return name


def to_json(value: Any) -> str:
    """Dates and the like become their ISO text. JSON has no NaN, and PostgreSQL's text no NUL."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_as_text)
    if any(trouble in text for trouble in ("\\u0000", "NaN", "Infinity")):
        return json.dumps(_without_nul(json.loads(text, parse_constant=lambda _: None)), ensure_ascii=False)
    return text


def _as_text(value: Any) -> str:
    return value.hex() if isinstance(value, bytes) else value.isoformat() if hasattr(value, "isoformat") else str(value)


def _without_nul(value: Any) -> Any:
    if isinstance(value, dict):
        return {_without_nul(key): _without_nul(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nul(item) for item in value]
    return value.replace("\0", "") if isinstance(value, str) else value


def digest(*parts: bytes) -> str:
    return hashlib.blake2b(b"".join(parts), digest_size=12).hexdigest()


@dataclass(slots=True)
class Feature:
    key: str  # what makes it the same feature in a newer file
    wkb: bytes  # a LineString or MultiLineString in longitude and latitude, as the source has it
    fields: str  # a JSON object
    source_id: str | None = None
    name: str | None = None
    road_class: str | None = None
    osm_nodes: bytes | None = None  # an int64 for each vertex; 0 for a node that was never uploaded
    id: int = 0

    @property
    def shape_digest(self) -> str:
        return digest(self.wkb, self.osm_nodes or b"")

    @property
    def fields_digest(self) -> str:
        return digest(f"{self.key}{self.fields}{self.source_id}{self.name}".encode())


@dataclass
class SourceNetwork:
    features: list[Feature]
    field_types: dict[str, str]  # int, float, bool, date or text, for formats with columns
    attribution: str | None = None
    id_field: str | None = None
    barriers: list[tuple[bytes, float]] = field(default_factory=list)  # lines that are no roads, and their reach_m
    restrictions: list[dict[str, Any]] = field(default_factory=list)  # OpenStreetMap's turn restrictions
    skipped: int = 0  # features that are no lines
    shapeless: list[Feature] = field(default_factory=list)  # those of them with no geometry, or a line of no length


def vertices(features: list[Feature]) -> tuple[Floats, Ints, Ints, Ints]:
    """For all vertices of the features: longitude and latitude, which line and feature each is on, and its key.

    Lines meet where keys are equal: at one OpenStreetMap node, or else within a centimetre.
    """
    lines, feature_of = shapely.get_parts(shapely.from_wkb([feature.wkb for feature in features]), return_index=True)
    lonlat, line = shapely.get_coordinates(lines, return_index=True)
    x, y = np.round((lonlat + np.array([180, 90])) * 1e7).astype("int64").T
    keys, owner = -1 - (x << 31 | y), feature_of[line]
    from_osm = np.array([feature.osm_nodes is not None for feature in features], bool)[owner]
    osm_nodes = np.frombuffer(b"".join(feature.osm_nodes or b"" for feature in features), "<i8")
    keys[from_osm] = np.where(osm_nodes > 0, osm_nodes, keys[from_osm])
    return lonlat, line, owner, keys
