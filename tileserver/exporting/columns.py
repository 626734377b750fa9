"""Write rows in the formats that have columns: GeoPackage, Shapefile, FlatGeobuf, GeoParquet and CSV."""

import csv
import itertools
import json
import logging
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet
import pyogrio
import pyproj
import shapely

from ...optimizer.importing.tables import gdal_name
from .rows import BATCH, DRIVERS, Row

log = logging.getLogger(__name__)

TYPES = {"int": pa.int64(), "float": pa.float64(), "bool": pa.bool_(), "date": pa.date32(), "text": pa.string()}
GEOJSON_ONLY = {"control_points", "parents"}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
FORMULA = re.compile(r"\s*[=@]|[\t\r]|\s*[+-](?![0-9.]+$)")


def write(path: Path, rows: Iterable[Row], columns: dict[str, str], crs: pyproj.CRS | None) -> None:
    table, suffix = _table(rows, columns), path.suffix.lower()
    if suffix == ".csv":
        _write_csv(path, table)
    elif suffix in DRIVERS:
        _write_with_gdal(path, table, crs)
    else:
        geometry = {"encoding": "WKB", "geometry_types": [], **({"crs": crs.to_json_dict()} if crs else {})}
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
        pyarrow.parquet.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path)


def _table(rows: Iterable[Row], columns: dict[str, str]) -> pa.Table:
    """Fields that have no column, as most of OpenStreetMap's tags, go into `other_tags` as JSON."""
    schema = pa.schema(
        [
            *((name, TYPES[kind]) for name, kind in columns.items()),
            ("other_tags", pa.string()),
            ("geometry", pa.binary()),
        ]
    )
    batches = []
    for batch in itertools.batched(rows, BATCH, strict=False):
        rest = [
            {name: value for name, value in row.properties.items() if not _fits(name, value, columns)} for row in batch
        ]
        values = [
            {"road": row.id} | row.properties | dict.fromkeys(tags) for row, tags in zip(batch, rest, strict=True)
        ]
        arrays = [_column([row.get(name) for row in values], kind) for name, kind in columns.items()]
        shapes = shapely.to_wkb([shapely.geometry.shape(row.geometry) for row in batch], flavor="iso")
        batches.append(pa.record_batch([*arrays, _column([tags or None for tags in rest], "text"), shapes], schema))
    table = pa.Table.from_batches(batches, schema)
    return table.drop_columns("other_tags") if table["other_tags"].null_count == len(table) else table


def _fits(name: str, value: Any, columns: dict[str, str]) -> bool:
    """A tag may share its name with another import's column of numbers or dates."""
    if name not in columns:
        return name in GEOJSON_ONLY
    kind = columns[name]
    return kind == "text" or not isinstance(value, str) or (kind == "date" and bool(ISO_DATE.fullmatch(value)))


def _column(values: list[Any], kind: str) -> pa.Array:
    if kind in ("text", "date"):
        values = [value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False) for value in values]
        return pa.array(values, pa.string()).cast(TYPES[kind])
    return pa.array(values, TYPES[kind])


def _write_with_gdal(path: Path, table: pa.Table, crs: pyproj.CRS | None) -> None:
    shapes = shapely.from_wkb(table["geometry"].to_numpy(zero_copy_only=False))
    heights, multi = shapely.has_z(shapes), shapely.get_type_id(shapes) == shapely.GeometryType.MULTILINESTRING
    if multi.any() or heights.any():  # a layer has one type
        shapes = shapely.force_3d(shapes) if heights.any() else shapes
        if multi.any():
            parts, owner = shapely.get_parts(shapes, return_index=True)
            shapes = shapely.multilinestrings(parts, indices=owner)
        table = table.set_column(table.num_columns - 1, "geometry", [shapely.to_wkb(shapes, flavor="iso")])
    # These formats do not tell Name from name.
    lower = [name.lower() for name in table.column_names]
    names = [f"{name}_{at}" if name.lower() in lower[:at] else name for at, name in enumerate(table.column_names)]
    with warnings.catch_warnings(record=True, action="always", category=RuntimeWarning) as remarks:
        pyogrio.write_arrow(
            table.rename_columns(names),
            gdal_name(path),
            driver=DRIVERS[path.suffix.lower()],
            geometry_name="geometry",
            geometry_type=f"{'Multi' * bool(multi.any())}LineString{' Z' * bool(heights.any())}",
            crs=crs.to_wkt() if crs else "EPSG:4326",
        )
    for remark in remarks:  # such as that a Shapefile shortened a name
        log.warning("%s: %s", path.name, remark.message)
    if path.suffix.lower() == ".shp" != path.suffix:  # GDAL writes every extension in lower case
        for file in list(path.parent.iterdir()):
            file.rename(path if file.suffix == ".shp" else file.with_suffix(file.suffix.upper()))


def _write_csv(path: Path, table: pa.Table) -> None:
    def cell(value: Any) -> Any:
        """A spreadsheet would run text that begins like a formula."""
        return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value

    # The byte-order mark is what makes Excel read UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*map(cell, table.column_names[:-1]), "WKT"])
        for batch in table.to_batches():
            *columns, wkbs = (column.to_pylist() for column in batch.columns)
            wkts = shapely.to_wkt(shapely.from_wkb(wkbs), rounding_precision=-1)
            writer.writerows(zip(*(map(cell, column) for column in columns), wkts, strict=True))
