"""Read GeoJSON, GeoPackage, Shapefile, File Geodatabase, FlatGeobuf and GeoParquet as one kind of table."""

import json
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pyogrio
import pyogrio.raw
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from ..errors import BadInput
from .geojson import check_geometries

# Measures along a line mean nothing to a map.
warnings.filterwarnings("ignore", r"Measured \(M\) geometry types|OGRGeoJSONReadRawPoint\(\): too many members")

ONE_POINT_WKB = 41  # bytes, at most, of a line with one vertex: GEOS cannot hold one, but it is no road either
_READ_ERRORS = (DataSourceError, DataLayerError, ValueError, OSError, NotImplementedError, zipfile.BadZipFile)


@dataclass(frozen=True)
class VectorFile:
    path: Path
    layer: str | None = None
    where: str | None = None  # an SQL condition on the fields
    crs: str | None = None  # for a file that does not say
    flag: str | None = "--"  # how the user's options for these begin, if there are any

    def advice(self, text: str) -> str:
        return f"; {text.replace('--', self.flag)}" if self.flag else ""


def read_table(file: VectorFile, kind: str, id_field: str | None = None) -> tuple[Any, pa.Table]:
    """The shapes in longitude and latitude, and their fields. `kind` ("Line" or "Polygon") chooses among layers."""
    if not file.path.exists():
        raise BadInput(f"{file.path}: no such file")
    try:
        is_parquet = file.path.suffix.lower() in (".parquet", ".geoparquet")
        wkbs, table, crs = _read_parquet(file) if is_parquet else _read_with_gdal(file, kind, id_field)
        shapes = shapely.from_wkb(wkbs, on_invalid="fix")
    except (*_READ_ERRORS, pa.ArrowException) as error:
        cause = str(error).split(";")[0].partition(" Set SHAPE_RESTORE_SHX")[0]
        raise BadInput(f"{file.path}: cannot be read as a vector file: {cause}") from error
    for row in np.flatnonzero(shapely.is_missing(shapes)):
        if len(wkbs[row] or b"") > ONE_POINT_WKB:
            raise BadInput(f"{file.path}: feature {row + 1} has a malformed geometry, such as a part of one point")
    try:
        table.validate(full=True)
    except pa.ArrowInvalid as error:
        raise BadInput(
            f"{file.path}: its text is not in UTF-8; save it so, or name a Shapefile's encoding in its .cpg file"
        ) from error
    return _in_degrees(file, shapes, file.crs or crs), table


def _read_parquet(file: VectorFile) -> tuple[Any, pa.Table, Any]:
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
    wkbs = table[geo["primary_column"]].to_numpy()
    return wkbs, table.drop_columns([*index, geo["primary_column"]]), column.get("crs", "OGC:CRS84")


def _read_with_gdal(file: VectorFile, kind: str, id_field: str | None) -> tuple[Any, pa.Table, Any]:
    source, layer = _choose_layer(file, kind)
    is_json = source.lower().endswith((".geojson", ".json"))
    # JSON has no dates, so text that looks like one stays as it was typed.
    options = {"DATE_AS_STRING": "YES"} if is_json else {}
    try:
        meta, table = pyogrio.read_arrow(source, layer=layer, where=file.where, return_fids=True, **options)
    except ValueError as error:
        raise BadInput(f"{file.path}: {'--where: ' if file.where else ''}{error}") from error
    column = meta["geometry_name"] or "wkb_geometry"
    if is_json:
        wkbs = table[column].to_numpy()
        check_geometries(_content(file.path, source))
    else:
        # Unlike the Arrow reader, this one makes lines of arcs, and fails at a record that is cut off.
        wkbs = pyogrio.raw.read(source, layer=layer, where=file.where, columns=None if file.where else [])[2]
    if source.lower().endswith(".shp"):  # but it takes a shape that is cut off for a null one
        content = _content(file.path, source)
        if len(content) < 2 * int.from_bytes(content[24:28]):
            raise BadInput(f"{file.path}: the file is cut off")

    # GDAL's feature id is the source's own in a geodatabase, or where GeoJSON has one. Else it is a row number.
    ids, table = table.column(0), table.remove_column(0).drop_columns(column)
    if is_json:
        name, is_own = "id", not file.where and ids.to_pylist() != list(range(len(ids)))
    else:
        name = meta["fid_column"] or "fid"
        is_own = name.lower() not in ("fid", "ogc_fid")
    if (is_own or name.lower() == (id_field or "").lower()) and name.lower() not in map(str.lower, table.column_names):
        table = table.add_column(0, name, ids)
    return wkbs, table, meta["crs"]


def _choose_layer(file: VectorFile, kind: str) -> tuple[str, str]:
    """GDAL's name for the data set, and the layer's."""
    layers = [
        (source, name, shape)
        for source in _sources(file.path)
        for name, shape in pyogrio.list_layers(source)
        if shape  # else it is a plain table
    ]
    if not layers:
        raise BadInput(f"{file.path}: holds no layer of vector data")
    if file.layer:
        fitting = [layer for layer in layers if layer[1].lower() == file.layer.lower()]
    else:
        fitting = [layer for layer in layers if kind in layer[2]] or layers
    if len(fitting) != 1:
        cause = "has several layers" if fitting else f"has no layer {file.layer!r}"
        names = ", ".join(name for _, name, _ in fitting or layers)
        raise BadInput(f"{file.path}: {cause}{file.advice('choose with --layer')}: {names}")
    return fitting[0][:2]


def _content(path: Path, source: str) -> bytes:
    return path.read_bytes() if source == str(path) else zipfile.Path(path, source.rpartition("}/")[2]).read_bytes()


def gdal_name(path: Path) -> str:
    if "!" in str(path) or ";" in path.name:  # pyogrio takes these for parts of a URL
        raise BadInput(f"{path.name}: this format allows no ! in the file's path and no ; in its name")
    return str(path)


def _sources(path: Path) -> list[str]:
    """A zip may hold its data in any folder."""
    if path.suffix.lower() != ".zip":
        return [gdal_name(path)]
    with zipfile.ZipFile(path) as archive:
        names = {name for name in archive.namelist() if not name.startswith("__MACOSX")}
    inside = {name for name in names if name.lower().endswith((".shp", ".gpkg", ".geojson", ".fgb"))}
    inside |= {name[: name.lower().index(".gdb/") + 4] for name in names if ".gdb/" in name.lower()}
    return [f"/vsizip/{{{path.absolute()}}}/{name}" for name in sorted(inside)]


def _in_degrees(file: VectorFile, shapes: Any, crs: Any) -> Any:
    if not crs:
        advice = file.advice("give it with --crs, such as EPSG:2249")
        raise BadInput(f"{file.path}: does not name its coordinate system{advice}")
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise BadInput(f"{file.path}: some of its coordinates are not numbers")
    try:
        system = pyproj.CRS(crs).to_2d()
        if not (system.is_projected or system.is_geographic):
            advice = file.advice("give the right system with --crs")
            raise BadInput(f"{file.path}: {system.name} does not say where on the Earth it lies{advice}")
        if not system.equals("OGC:CRS84", ignore_axis_order=True):
            move = pyproj.Transformer.from_crs(system, 4326, always_xy=True).transform
            shapes = shapely.transform(
                shapes, lambda at: np.column_stack([*move(*at.T[:2]), *at.T[2:]]), include_z=None
            )
    except pyproj.exceptions.ProjError as error:
        raise BadInput(f"{file.path}: its coordinate system cannot be used: {error}") from error
    if not (abs(shapely.get_coordinates(shapes)) <= (180, 90)).all():
        advice = file.advice("give the right system with --crs")
        raise BadInput(f"{file.path}: its coordinates do not fit {system.name}{advice}")
    return shapes
