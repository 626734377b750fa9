"""Write a Bézier graph that is in no database."""

import math
from pathlib import Path

import numpy as np

from ...optimizer import bezier, outputs
from ...optimizer.graph import BezierGraph
from ...optimizer.grid import ground_lengths_m, metres_per_unit, to_lonlat
from ...optimizer.precision import DIGITS, TOLERANCE_M
from .. import parsing
from . import tables
from .rows import SUFFIXES, Row

COLUMNS = {"road": "int", "from_node": "int", "to_node": "int", "length_m": "float", "width_m": "float"}


def write(out: str | Path, graph: BezierGraph, crs: str | None = None) -> float:
    """Write a graph that is in EPSG:3857, in the format of the extension. Returns its length in metres."""
    curves = graph.curves
    xy, edge = bezier.flatten(curves, TOLERANCE_M / metres_per_unit(curves[:, 0, 1]))
    lengths_m = np.bincount(edge[1:], ground_lengths_m(xy) * (edge[1:] == edge[:-1]), len(curves))
    vertices, stops = to_lonlat(xy).round(DIGITS).tolist(), np.cumsum([0, *np.bincount(edge)]).tolist()
    columns = graph.ends + 1, lengths_m.round(2), graph.width_m.round(1), to_lonlat(curves).round(DIGITS)
    rows = (
        Row(
            index + 1,
            [vertices[stops[index] : stops[index + 1]]],
            False,
            {
                "from_node": start,
                "to_node": end,
                "length_m": length_m,
                "width_m": None if math.isnan(width_m) else width_m,
                "control_points": points,
            },
        )
        for index, ((start, end), length_m, width_m, points) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        )
    )
    with outputs.replacing(Path(out), SUFFIXES) as draft:
        tables.write(draft, rows, COLUMNS, parsing.crs(crs, "crs"))
    return float(lengths_m.sum())
