"""Geometry in and out of SQL."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from sqlalchemy import JSON, ColumnElement, Text, cast, func, literal_column

from ..optimizer.arrays import Floats
from ..optimizer.grid import Bounds
from ..optimizer.precision import DIGITS


def envelope(bounds: Bounds) -> ColumnElement[Any]:
    return func.ST_MakeEnvelope(*bounds, 3857)


def literal(geometry: shapely.Geometry) -> ColumnElement[Any]:
    return func.ST_GeomFromWKB(shapely.to_wkb(geometry), 3857)


def hex_ewkb(geometries: Any) -> Any:
    """What COPY takes."""
    return shapely.to_wkb(shapely.set_srid(geometries, 3857), hex=True, include_srid=True)


def geojson(column: ColumnElement[Any]) -> ColumnElement[Any]:
    return cast(func.ST_AsGeoJSON(func.ST_Transform(column, 4326), DIGITS), JSON)


def json_object(*columns: Any, **members: Any) -> ColumnElement[Any]:
    members = {column.name: column for column in columns} | members
    pairs = ((literal_column(f"'{name}'", Text), value) for name, value in members.items())
    return func.json_build_object(*(item for pair in pairs for item in pair), type_=JSON)


def feature(id: ColumnElement[int], line: ColumnElement[Any], properties: ColumnElement[Any]) -> ColumnElement[str]:
    """A GeoJSON feature as text, ready to send."""
    return cast(json_object(type=cast("Feature", Text), id=id, geometry=geojson(line), properties=properties), Text)


def lonlat_box(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """West, south, east and north, as a JSON array."""
    degrees = func.ST_Transform(column, 4326)
    sides = (func.ST_XMin, func.ST_YMin, func.ST_XMax, func.ST_YMax)
    return func.json_build_array(*(side(degrees) for side in sides), type_=JSON)


def lines_of(wkbs: Iterable[Any]) -> list[Floats]:
    """The vertices of each line, and of each part of a multi-line."""
    xy, owner = shapely.get_coordinates(shapely.get_parts(shapely.from_wkb(list(wkbs))), return_index=True)
    return np.split(xy, np.flatnonzero(np.diff(owner)) + 1) if len(xy) else []
