"""Read georeferenced lines, as `import` does, and project them."""

import logging
from pathlib import Path

import numpy as np
import pyproj

from ..arrays import Floats, Ints, norm
from ..errors import BadInput
from ..importing import osm
from ..importing.reading import read_network
from ..importing.source import vertices
from ..importing.tables import VectorFile, read_table
from .line_graph import LineGraph
from .options import LineOptions

log = logging.getLogger(__name__)

APART_M = 1000  # networks with a wider gap are of different places, which is a mistake and not a score of 0


def read_in_metres(reference: Path, proposal: Path, options: LineOptions) -> tuple[LineGraph, LineGraph]:
    lines = [
        _read(VectorFile(reference, options.layer, crs=options.crs)),
        _read(VectorFile(proposal, options.proposal_layer, crs=options.proposal_crs, flag="--proposal-")),
    ]
    lonlat = lines[0][0] if len(lines[0][0]) else lines[1][0]
    # The origin is a vertex near the middle: a mean of longitudes fails at the antimeridian.
    longitude, latitude = lonlat[norm(lonlat - np.median(lonlat, axis=0)).argmin()] if len(lonlat) else (0, 0)
    project = pyproj.Proj(proj="aeqd", lon_0=longitude, lat_0=latitude, datum="WGS84")
    truth, guess = (LineGraph.of_lines(np.column_stack(project(*at.T)) * (1, -1), line) for at, line in lines)
    if len(truth.xy_m) and len(guess.xy_m):
        gaps_m = np.maximum(truth.xy_m.min(0) - guess.xy_m.max(0), guess.xy_m.min(0) - truth.xy_m.max(0))
        if (gap_m := norm(gaps_m.clip(0))) > APART_M:
            raise BadInput(f"{proposal}: does not overlap {reference}; they lie {gap_m / 1000:,.0f} km apart")
    return truth, guess


def _read(file: VectorFile) -> tuple[Floats, Ints]:
    """(P, 2) longitudes and latitudes, equal where lines join, and the line that each is on."""
    try:
        network = read_network(file)
    except BadInput:
        if file.path.name.lower().endswith(osm.SUFFIXES) or len(read_table(file, "Line")[0]):
            raise
        log.warning("%s: holds no features", file.path)  # `import` refuses this, but an extractor may find nothing
        return np.empty((0, 2)), np.empty(0, int)
    if network.skipped:
        log.warning("%s: features that are not lines were left out: %d", file.path, network.skipped)
    lonlat, line, _, keys = vertices(network.features)
    _, first, node = np.unique(keys, return_index=True, return_inverse=True)
    return lonlat[first[node]], line
