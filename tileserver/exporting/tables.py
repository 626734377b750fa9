"""Write lines with properties as GeoJSON, GeoPackage, Shapefile, FlatGeobuf, GeoParquet or CSV."""

import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyproj

from ...optimizer.errors import BadInput
from ..geojson import feature_collection
from .rows import BATCH, Row


def write(path: Path, rows: Iterable[Row], columns: dict[str, str], crs: pyproj.CRS | None) -> int:
    """Returns the number of rows."""
    counter = itertools.count()
    rows = (row for row, _ in zip(_projected(rows, crs) if crs else rows, counter, strict=False))
    if path.suffix.lower() in (".geojson", ".json"):
        _write_geojson(path, rows, crs)
    else:
        from .columns import write  # Arrow and GDAL take longer to load than a town takes to write

        write(path, rows, columns, crs)
    return next(counter)


def _projected(rows: Iterable[Row], crs: pyproj.CRS) -> Iterator[Row]:
    move = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    for batch in itertools.batched(rows, BATCH, strict=False):
        vertices = [at for row in batch for line in row.lines for at in line]
        xy = np.column_stack(move(*np.array([at[:2] for at in vertices]).T))
        if not np.isfinite(xy).all():
            raise BadInput(f"the roads lie outside the area of {crs.name}")
        moved = (place + at[2:] for place, at in zip(xy.tolist(), vertices, strict=True))
        for row in batch:
            yield row._replace(lines=[list(itertools.islice(moved, len(line))) for line in row.lines])


def _write_geojson(path: Path, rows: Iterable[Row], crs: pyproj.CRS | None) -> None:
    member = f'"crs": {json.dumps({"type": "name", "properties": {"name": crs.to_string()}})}, ' if crs else ""
    features = (
        {"type": "Feature", "id": row.id, "geometry": row.geometry, "properties": row.properties} for row in rows
    )
    with path.open("w", encoding="utf-8") as file:
        file.writelines(feature_collection((json.dumps(feature, ensure_ascii=False) for feature in features), member))
