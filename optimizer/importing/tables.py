"""Read GeoJSON, GeoPackage, Shapefile, File Geodatabase, FlatGeobuf and GeoParquet as one kind of table."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from ..errors import BadInput


@dataclass(frozen=True)
class VectorFile:
    path: Path
    layer: str | None = None
    where: str | None = None  # an SQL condition on the fields
    crs: str | None = None  # for a file that does not say


def read_table(file: VectorFile, kind: str, id_field: str | None = None) -> tuple[Any, pa.Table]:
    """The shapes in longitude and latitude, and their fields. `kind` ("Line" or "Polygon") chooses among layers."""
    if not file.path.exists():
        raise BadInput(f"{file.path}: no such file")
    try:
        is_parquet = file.path.suffix.lower() in (".parquet", ".geoparquet")
        table, column, crs = _read_parquet(file) if is_parquet else _read_with_gdal(file, kind, id_field)
        shapes = shapely.from_wkb(table[column].to_numpy(zero_copy_only=False), on_invalid="ignore")
    except (DataSourceError, DataLayerError, ValueError, OSError, zipfile.BadZipFile, pa.ArrowException) as error:
        raise BadInput(f"{file.path}: cannot be read as a vector file: {str(error).split(';')[0]}") from error
    return _in_degrees(file, shapes, file.crs or crs), table.drop_columns(column)


def _read_parquet(file: VectorFile) -> tuple[pa.Table, str, Any]:
    table = pyarrow.parquet.read_table(file.path)
    if b"geo" not in (table.schema.metadata or {}):
        raise BadInput(f"{file.path}: is Parquet, but not GeoParquet")
    geo = json.loads(table.schema.metadata[b"geo"])
    column = geo["columns"][geo["primary_column"]]
    if column["encoding"] != "WKB":
        raise BadInput(f"{file.path}: its geometry is encoded as {column['encoding']}; save it as WKB")
    if file.where:
        raise BadInput(f"{file.path}: --where does not apply to GeoParquet")
    index = column.get("covering", {}).get("bbox", {}).get("xmin", [])[:1]
    return table.drop_columns(index), geo["primary_column"], column.get("crs", "OGC:CRS84")


def _read_with_gdal(file: VectorFile, kind: str, id_field: str | None) -> tuple[pa.Table, str, Any]:
    layers = [(source, *layer) for source in _sources(file.path) for layer in pyogrio.list_layers(source)]
    fitting = [layer for layer in layers if layer[1] == file.layer]
    if not file.layer:
        fitting = [layer for layer in layers if kind in (layer[2] or "")] or [layer for layer in layers if layer[2]]
    if not layers:
        raise BadInput(f"{file.path}: holds no layer of vector data")
    if len(fitting) != 1:
        names = ", ".join(name for _, name, _ in fitting or layers)
        raise BadInput(f"{file.path}: choose one of its layers with --layer: {names}")
    source, layer, _ = fitting[0]
    # JSON has no dates, so text that looks like one stays as it was typed.
    options = {"DATE_AS_STRING": "YES"} if file.path.suffix.lower() in (".geojson", ".json") else {}
    try:
        meta, table = pyogrio.read_arrow(source, layer=layer, where=file.where, return_fids=True, **options)
    except ValueError as error:
        raise BadInput(f"{file.path}: {'--where: ' if file.where else ''}{error}") from error
    # GDAL's feature id is the source's own in a geodatabase, or where GeoJSON has one. Else it is a row number.
    ids, table = table.column(0), table.remove_column(0)
    name = "id" if options else meta["fid_column"] or "fid"
    is_own = (
        ids.to_pylist() != list(range(len(ids))) and not file.where
        if options
        else name.lower() not in ("fid", "ogc_fid")
    )
    if (is_own or name.lower() == (id_field or "").lower()) and name.lower() not in map(str.lower, table.column_names):
        table = table.add_column(0, name, ids)
    return table, meta["geometry_name"] or "wkb_geometry", meta["crs"]


def _sources(path: Path) -> list[str]:
    """A zip may hold its data in any folder."""
    if path.suffix.lower() != ".zip":
        return [str(path)]
    with zipfile.ZipFile(path) as archive:
        names = {name for name in archive.namelist() if not name.startswith("__MACOSX")}
    inside = {name for name in names if name.lower().endswith((".shp", ".gpkg", ".geojson", ".fgb"))}
    inside |= {name[: name.lower().index(".gdb/") + 4] for name in names if ".gdb/" in name.lower()}
    return [f"/vsizip/{{{path.absolute()}}}/{name}" for name in sorted(inside)]


def _in_degrees(file: VectorFile, shapes: Any, crs: Any) -> Any:
    if not crs:
        raise BadInput(f"{file.path}: does not name its coordinate system; give it with --crs, such as EPSG:2249")
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise BadInput(f"{file.path}: some of its coordinates are not numbers")
    try:
        system = pyproj.CRS(crs).to_2d()
        if not system.equals("OGC:CRS84", ignore_axis_order=True):
            move = pyproj.Transformer.from_crs(system, 4326, always_xy=True).transform
            shapes = shapely.transform(
                shapes, lambda at: np.column_stack([*move(*at.T[:2]), *at.T[2:]]), include_z=None
            )
    except pyproj.exceptions.ProjError as error:
        raise BadInput(f"{file.path}: its coordinate system cannot be used: {error}") from error
    if not (abs(shapely.get_coordinates(shapes)) <= (180, 90)).all():
        raise BadInput(f"{file.path}: its coordinates do not fit {system.name}; give the right system with --crs")
    return shapes
