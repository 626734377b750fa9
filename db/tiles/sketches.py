"""Record what a changeset did to each low-zoom tile, so that drawing one never reads a million roads.

Rows are only ever added. A tile at any changeset is the sum of its rows up to there.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from sqlalchemy import Connection, Row, text
from sqlalchemy.dialects.postgresql import insert

from ...optimizer.arrays import Ints
from ..connection import copy_rows
from ..schema import sketches, touched_tiles
from . import steps
from .grid import SKETCH_ZOOMS, touching
from .importance import KNOWN_CLASS, RANK, measure_streets

BATCH = 50_000

_VERSIONS = text(f"""
    SELECT CASE WHEN road.since = :changeset THEN 1 ELSE -1 END, ST_AsBinary(geom),
        {RANK}, status, origin, {KNOWN_CLASS}
    FROM road_versions AS road LEFT JOIN features ON features.id = feature
    WHERE road.since = :changeset OR road.until = :changeset
""")
_TOUCH = (_row := insert(touched_tiles)).on_conflict_do_update(
    constraint=touched_tiles.primary_key,
    set_={name: touched_tiles.c[name] + _row.excluded[name] for name in ("began", "ended")},
)


def record(connection: Connection, changeset: int) -> None:
    """Once its road versions and their features are written."""
    measure_streets(connection, changeset)
    for batch in connection.execute(
        _VERSIONS.execution_options(yield_per=BATCH), {"changeset": changeset}
    ).partitions():
        _record_batch(connection, changeset, batch)


def _record_batch(connection: Connection, changeset: int, batch: Sequence[Row[*tuple[Any, ...]]]) -> None:
    sign, lines = np.array([row[0] for row in batch]), shapely.from_wkb([row[1] for row in batch])
    numbers: dict[Any, int] = {}
    kind = np.array([numbers.setdefault(row[2:], len(numbers)) for row in batch])
    kinds, (finest, owner) = list(numbers), steps.snap(lines)
    touches, drawings = [], []
    for zoom, line, xy in touching(lines, SKETCH_ZOOMS):
        ends = finest >> SKETCH_ZOOMS[-1] - zoom
        moves = steps.moving(ends)
        packed, first = steps.pack(ends[moves]), np.searchsorted(owner[moves], np.arange(len(lines) + 1))
        for pairs in _groups(xy[:, 0] << zoom | xy[:, 1]):
            (x, y), here = xy[pairs[0]].tolist(), line[pairs]
            began = int((sign[here] > 0).sum())
            touches.append((zoom, x, y, changeset, began, len(here) - began))
            for alike in (here[group] for group in _groups(kind[here])):
                counts = first[alike + 1] - first[alike]
                theirs = np.arange(counts.sum()) + (first[alike] - counts.cumsum() + counts).repeat(counts)
                if len(drawn := steps.total(packed[theirs], sign[alike].repeat(counts))):
                    drawings.append((zoom, x, y, changeset, *kinds[kind[alike[0]]], drawn.tobytes()))
    if touches:
        connection.execute(_TOUCH, [dict(zip(touched_tiles.c.keys(), row, strict=True)) for row in touches])
    copy_rows(connection, sketches.name, sketches.c.keys(), drawings)


def _groups(labels: Ints) -> Iterator[Ints]:
    """The indices that share each label."""
    order = np.argsort(labels)
    return filter(len, np.split(order, np.flatnonzero(np.diff(labels[order])) + 1))
