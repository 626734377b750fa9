"""Read a reference graph and a proposed one into one frame of metres."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from ..errors import BadInput, TooLarge
from .line_graph import LineGraph
from .options import LineOptions

MAX_LENGTH_KM = 2000  # APLS compares every pair of controls, so its time grows with the square of the length


class Graphs(NamedTuple):
    reference: LineGraph
    proposal: LineGraph
    georeferenced: bool


def read_graphs(reference: Path, proposal: Path, options: LineOptions) -> Graphs:
    truth, guess = _read_plain(reference), _read_plain(proposal)
    if truth and guess:
        graphs = Graphs(truth, guess, georeferenced=False)
    else:
        from . import line_files  # GDAL and Arrow take longer to load than a tile takes to score

        if truth or guess:
            plain, other = (reference, proposal) if truth else (proposal, reference)
            raise BadInput(
                f"{plain}: has plain x and y, so it can only be scored against another such file, not {other}"
            )
        graphs = Graphs(*line_files.read_in_metres(reference, proposal, options), georeferenced=True)
    for path, graph in ((reference, graphs.reference), (proposal, graphs.proposal)):
        if graph.length_km > MAX_LENGTH_KM:
            raise TooLarge(
                f"{path}: {graph.length_km:,.0f} km is over the limit of {MAX_LENGTH_KM:,}; score it in tiles"
            )
    return graphs


def _read_plain(path: Path) -> LineGraph | None:
    """{"nodes": [[x, y], ...], "edges": [[node, node], ...]} in metres, or None for any other kind of file."""
    if path.suffix.lower() != ".json":
        return None
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise BadInput(f"{path}: is not JSON: {error}") from error
    if not isinstance(content, dict) or not content.keys() & {"nodes", "edges"}:
        return None
    xy_m, edges = _pairs(path, content, "nodes"), _pairs(path, content, "edges")
    if len(wrong := edges[(edges < 0) | (edges >= len(xy_m)) | (edges % 1 != 0)]):
        raise BadInput(f"{path}: an edge names node {wrong[0]:g}, but there are {len(xy_m)}, counted from 0")
    return LineGraph.of_segments(xy_m[edges.astype(int)])


def _pairs(path: Path, content: dict[str, list[Any]], key: str) -> Floats:
    with suppress(KeyError, TypeError, ValueError):
        if np.isfinite(pairs := np.array(content[key], float).reshape(len(content[key]), 2)).all():
            return pairs
    raise BadInput(f'{path}: "{key}" must be a list of pairs of numbers')
