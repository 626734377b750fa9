"""Read a road network from any supported file."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from ..arrays import Bools
from ..errors import BadInput
from . import osm
from .source import Feature, SourceNetwork, digest, served_name, to_json
from .tables import VectorFile, read_table

# What road files usually call these fields, in order of preference.
ID_FIELDS = ("id", "osm_id", "linearid", "segment_id", "seg_id", "segid", "road_id", "objectid", "fid")
NAME_FIELDS = (
    *("name", "fullname", "full_name", "street_name", "streetname"),
    *("st_name", "road_name", "roadname", "street"),
)
LIKE_A_NAME = re.compile(r"(^|(^|_)(l?st|str|street|rd|road|route|full|label)_?)nam", re.IGNORECASE)  # not OWNER_NAME
CLASS_FIELDS = ("highway", "class", "road_class", "roadclass", "fclass", "func_class", "mtfcc")
MAX_LATITUDE = 85.05


def read_network(file: VectorFile, id_field: str | None = None, name_field: str | None = None) -> SourceNetwork:
    if file.path.name.lower().endswith(osm.SUFFIXES) and file.path.is_file():
        if file.layer or file.where or file.crs or id_field or name_field:
            raise BadInput(
                f"{file.path}: OpenStreetMap files take no --layer, --where, --crs, --id-field or --name-field"
            )
        network = osm.read_osm(file.path)
    else:
        network = _from_table(file, id_field, name_field)
    if not network.features:
        raise BadInput(f"{file.path}: holds no road lines{' that match --where' if file.where else ''}")
    if twice := [key for key, count in Counter(feature.key for feature in network.features).items() if count > 1]:
        raise BadInput(f"{file.path}: the id {twice[0]!r} belongs to more than one feature")
    west, south, east, north = shapely.bounds(shapely.get_parts(shapely.from_wkb([f.wkb for f in network.features]))).T
    if (east - west > 180).any():
        raise BadInput(f"{file.path}: a line crosses the antimeridian; cut it there, as with ogr2ogr -wrapdateline")
    if max(-south.min(), north.max()) > MAX_LATITUDE:
        raise BadInput(f"{file.path}: a line lies beyond 85° of latitude, outside web maps; is its CRS right?")
    return network


def _from_table(file: VectorFile, id_field: str | None, name_field: str | None) -> SourceNetwork:
    shapes, table = read_table(file, "Line", id_field)
    for index in np.flatnonzero(shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION):
        parts = shapely.get_parts(shapely.get_parts(shapes[index]))
        shapes[index] = shapely.MultiLineString([part for part in parts if part.geom_type == "LineString"])
    usable = (shapely.get_dimensions(shapes) == 1) & (shapely.length(shapes) > 2e-7)
    columns = table.column_names
    guessed_name = [*NAME_FIELDS, *filter(LIKE_A_NAME.search, columns)]
    ids, names, classes = (
        _find(file, columns, id_field, ID_FIELDS),
        _find(file, columns, name_field, guessed_name),
        _find(file, columns, None, CLASS_FIELDS),
    )
    served = {column: served_name(column, columns) for column in columns}
    network = SourceNetwork([], {served[f.name]: _type_of(f.type) for f in table.schema}, skipped=int((~usable).sum()))
    network.id_field = id_field

    def features(chosen: Bools) -> Iterator[Feature]:
        wkbs = shapely.to_wkb(shapes[chosen], output_dimension=3)
        for wkb, row in zip(wkbs, _rows(table.filter(chosen), len(wkbs)), strict=True):
            fields = to_json({served[column]: value for column, value in row.items()})
            yield Feature("", wkb, fields, _text(row.get(ids)), _text(row.get(names)), _text(row.get(classes)))

    network.features = list(features(usable))
    network.shapeless = list(features(~usable & np.isin(shapely.get_dimensions(shapes), (-1, 1))))
    if id_field and (lacking := sum(feature.source_id is None for feature in network.features)):
        raise BadInput(f"{file.path}: {id_field!r} is empty in {lacking} of its features; give each an id of its own")
    copies = Counter[str]()
    for feature in network.features:
        if id_field and feature.source_id:
            feature.key = feature.source_id
        else:  # row numbers change between editions of a file, so a feature is known by its shape
            copies[shape := digest(feature.wkb)] += 1
            feature.key = f"{shape}-{copies[shape]}"
    return network


def _find(file: VectorFile, columns: Sequence[str], given: str | None, usual: Sequence[str]) -> str:
    by_lower_case = {column.lower(): column for column in columns}
    if given and given.lower() not in by_lower_case:
        raise BadInput(f"{file.path}: has no field {given!r}; its fields are {', '.join(columns) or 'none'}")
    return next(
        (by_lower_case[name.lower()] for name in ([given] if given else usual) if name.lower() in by_lower_case), ""
    )


def _text(value: Any) -> str | None:
    if isinstance(value, dict):  # Overture's names
        value = value.get("primary")
    if isinstance(value, float) and value.is_integer():  # Shapefiles hold long ids as reals
        value = int(value)
    return None if value in (None, "") else str(value).replace("\0", "")


def _rows(table: pa.Table, count: int) -> Iterator[dict[str, Any]]:
    nested = [field.name for field in table.schema if isinstance(field.type, pa.JsonType)]
    if not table.num_columns:
        yield from ({} for _ in range(count))
        return
    for batch in table.to_batches(10_000):
        for row in batch.to_pylist():
            for name in nested:
                with suppress(TypeError, ValueError):  # GDAL leaves plain text in such a column unquoted
                    row[name] = json.loads(row[name])
            yield row


def _type_of(kind: pa.DataType) -> str:
    tests = {
        "int": pa.types.is_integer,
        "float": pa.types.is_floating,
        "bool": pa.types.is_boolean,
        "date": pa.types.is_date,
    }
    return next((name for name, test in tests.items() if test(kind)), "text")
