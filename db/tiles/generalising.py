"""Choose what a crowded tile shows of its sketches: the most important ranks, for as long as streets stay apart."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...optimizer.arrays import Floats, Ints, norm
from . import steps
from .grid import Window

PATCH_BITS = 5  # crowding is judged in patches of 32 squares, or 16 pixels
MAX_CROWDING = 0.2  # squares of line per square; a line is two wide, and past this a town is one blot
MIN_SHARE = 0.1  # if the ranks above one have less of the steps, they alone would not look like the network
BLOCK = 20_000  # steps that are unpacked at once, at about 200 bytes each


class Kind(NamedTuple):
    rank: int
    status: str
    origin: str
    road_class: str | None


class Drawing:
    """One layer of a tile, in at most `most` steps."""

    def __init__(self, window: Window, most: int) -> None:
        self._window, self._most = window, most
        self._shown: dict[Kind, Ints] = {}  # packed steps

    def add(self, rows: Iterable[Any]) -> bool:
        """Take the next rank, as rows of a Kind's fields and its counted steps. False if there is no room for it."""
        histories = defaultdict(list)
        for *fields, counted in rows:
            histories[Kind(*fields)].append(counted)
        more = self._shown | {kind: self._standing(histories[kind]) for kind in sorted(histories, key=str)}
        if _count(self._shown) > MIN_SHARE * _count(more):
            if _count(more) > self._most or _crowding(np.concatenate(list(more.values()))) > MAX_CROWDING:
                return False
        self._shown = more
        return True

    def segments(self) -> dict[Kind, bytes]:
        """As WKB. They are on a coarser grid if what must be shown is too much."""
        shown, zoom = self._shown, self._window.zoom
        while _count(shown) > self._most:
            shown, zoom = {kind: _coarser(packed) for kind, packed in shown.items()}, zoom - 1
        return {kind: _wkb(steps.to_map(steps.unpack(packed), zoom)) for kind, packed in shown.items() if len(packed)}

    def _standing(self, history: list[bytes]) -> Ints:
        """The steps in the window that some road still takes."""
        counted = np.frombuffer(b"".join(history), steps.COUNTED)
        return _in_blocks(self._inside, steps.total(counted["step"], counted["count"])["step"])

    def _inside(self, packed: Ints) -> Ints:
        ends = steps.unpack(packed)
        low, high = np.minimum(ends[:, 0], ends[:, 1]), np.maximum(ends[:, 0], ends[:, 1])
        boxes = steps.to_squares(np.array(self._window.boxes), self._window.zoom)
        return packed[np.any([((low <= box[2:]) & (high >= box[:2])).all(1) for box in boxes], 0)]


def _in_blocks(work: Callable[[Ints], Ints], packed: Ints) -> Ints:
    return np.concatenate([work(block) for block in np.array_split(packed, len(packed) // BLOCK + 1)])


def _coarser(packed: Ints) -> Ints:
    return np.unique(_in_blocks(steps.halved, packed))


def _wkb(segments: Floats) -> bytes:
    """A multi-line of (N, 2, 2) segments. Through shapely, this would take 600 bytes of memory for each."""
    lines = np.empty(len(segments), [("header", "V9"), ("xy", "<f8", (2, 2))])
    lines["header"], lines["xy"] = struct.pack("<BII", 1, 2, 2), segments
    return struct.pack("<BII", 1, 5, len(lines)) + lines.tobytes()


def _count(shown: dict[Kind, Ints]) -> int:
    return sum(map(len, shown.values()))


def _crowding(packed: Ints) -> float:
    """How dense the lines are around an average stretch of line. Empty country does not dilute it."""
    ends = steps.unpack(packed)
    patch = ends[:, 0] >> PATCH_BITS
    index = np.unique(patch[:, 0] << steps.PLACE_BITS | patch[:, 1], return_inverse=True)[1]
    ink = np.bincount(index, norm(ends[:, 1] - ends[:, 0]))
    return float(ink @ ink / ink.sum() / 4**PATCH_BITS)
