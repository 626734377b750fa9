"""Choose what a crowded tile shows of its sketches: the most important ranks, for as long as streets stay apart."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely

from ...optimizer.arrays import Ints, norm
from . import steps
from .grid import Window

PATCH_BITS = 5  # crowding is judged in patches of 32 squares, or 16 pixels
MAX_CROWDING = 0.2  # squares of line per square; a line is two wide, and past this a town is one blot
MIN_SHARE = 0.1  # of a rank's steps: with less in the ranks above it, those alone would not look like the network


class Kind(NamedTuple):
    rank: int
    status: str
    origin: str
    road_class: str | None


def generalise(rows: Iterable[Any], window: Window, most: int) -> list[tuple[Kind, bytes]]:
    """From rows of a Kind's fields and its counted steps, each kind that is shown with its segments as WKB.

    Each layer gets `most` steps, so that proposed roads do not compete with the others.
    """
    layers: dict[bool, dict[Kind, list[bytes]]] = {False: defaultdict(list), True: defaultdict(list)}
    for *fields, counted in rows:
        kind = Kind(*fields)
        layers[kind.status == "proposed"][kind].append(counted)
    return [drawn for layer in layers.values() for drawn in _fitted(_chosen(layer, window, most), window.zoom, most)]


def _chosen(layer: dict[Kind, list[bytes]], window: Window, most: int) -> dict[Kind, Ints]:
    shown: dict[Kind, Ints] = {}
    for rank in sorted({kind.rank for kind in layer}):
        more = shown | {kind: _standing(layer[kind], window) for kind in sorted(layer, key=str) if kind.rank == rank}
        ends = np.concatenate(list(more.values()))
        if _count(shown) > MIN_SHARE * len(ends) and (len(ends) > most or _crowding(ends) > MAX_CROWDING):
            break
        shown = more
    return shown


def _count(shown: dict[Kind, Ints]) -> int:
    return sum(map(len, shown.values()))


def _standing(history: list[bytes], window: Window) -> Ints:
    """The (N, 2, 2) ends of the steps in the window that some road still takes."""
    counted = np.frombuffer(b"".join(history), steps.COUNTED)
    ends = steps.unpack(steps.total(counted["step"], counted["count"])["step"])
    a, b = steps.to_map(ends, window.zoom).transpose(1, 0, 2)
    low, high = np.minimum(a, b), np.maximum(a, b)
    return ends[np.any([((low <= box[2:]) & (high >= box[:2])).all(1) for box in window.boxes], 0)]


def _crowding(ends: Ints) -> float:
    """How dense the lines are around an average stretch of line. Empty country does not dilute it."""
    patch = ends[:, 0] >> PATCH_BITS
    index = np.unique(patch[:, 0] << steps.PLACE_BITS | patch[:, 1], return_inverse=True)[1]
    ink = np.bincount(index, norm((ends[:, 1] - ends[:, 0]).astype(float)))
    return float(ink @ ink / ink.sum() / 4**PATCH_BITS)


def _fitted(shown: dict[Kind, Ints], zoom: int, most: int) -> Iterator[tuple[Kind, bytes]]:
    """On a coarser grid, if what must be shown is too much."""
    while _count(shown) > most:
        halved, zoom = {kind: ends >> 1 for kind, ends in shown.items()}, zoom - 1
        shown = {kind: steps.unpack(np.unique(steps.pack(ends[steps.moving(ends)]))) for kind, ends in halved.items()}
    for kind, ends in shown.items():
        if len(ends):
            yield kind, shapely.multilinestrings(shapely.linestrings(steps.to_map(ends, zoom))).wkb
