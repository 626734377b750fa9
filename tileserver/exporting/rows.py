"""A line with properties, and the formats that hold such rows."""

from typing import Any, NamedTuple

DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile", ".fgb": "FlatGeobuf"}
SUFFIXES = [".geojson", ".json", *DRIVERS, ".parquet", ".geoparquet", ".csv"]
BATCH = 20_000  # rows at a time


class Row(NamedTuple):
    id: int
    lines: list[list[list[float]]]
    multi: bool
    properties: dict[str, Any]

    @property
    def geometry(self) -> dict[str, Any]:
        return {
            "type": "MultiLineString" if self.multi else "LineString",
            "coordinates": self.lines if self.multi else self.lines[0],
        }
