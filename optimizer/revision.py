"""What a writer asks the store to commit."""

from dataclasses import dataclass, field, fields
from enum import StrEnum, auto

import numpy as np

from .arrays import Floats


class Kind(StrEnum):
    ADDED = auto()
    REMOVED = auto()
    RESHAPED = auto()
    SPLIT = auto()
    MERGED = auto()
    DOUBTED = auto()
    CONFIRMED = auto()
    REJECTED = auto()
    LOCKED = auto()
    UNLOCKED = auto()
    EDITED = auto()


class Status(StrEnum):
    PRESENT = auto()
    PROPOSED = auto()
    DOUBTFUL = auto()


class Origin(StrEnum):
    IMAGERY = auto()
    IMPORT = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Road:
    """One version of one edge. A negative road or node id stands for one that the commit will assign."""

    id: int
    from_node: int
    to_node: int
    curve: Floats  # (4, 2) control points in EPSG:3857
    width_m: float | None
    confidence: float
    status: Status = Status.PRESENT
    origin: Origin = Origin.IMAGERY
    locked: bool = False
    doubted_by: int | None = None  # the capture, while it is doubtful
    parents: tuple[int, ...] = ()  # the roads that it was split or merged from
    ancestors: tuple[int, ...] = ()  # and theirs too

    # An imported road is a part of a feature. It keeps that part's own vertices; its curve is for the optimizer.
    feature: int | None = None
    line: Floats | None = None  # (P, 2)
    span: tuple[float, float] | None = None  # from which of the feature's vertices to which; 2.5 is between two

    @property
    def nodes(self) -> tuple[int, int]:
        return self.from_node, self.to_node

    def same_shape(self, other: "Road") -> bool:
        if self.line is None or other.line is None:
            return self.line is other.line and np.array_equal(self.curve, other.curve)
        return np.array_equal(self.line, other.line)

    def same(self, other: "Road") -> bool:
        plain = [field.name for field in fields(self) if field.name not in ("curve", "line")]
        return self.same_shape(other) and all(getattr(self, name) == getattr(other, name) for name in plain)


@dataclass(frozen=True, slots=True)
class Change:
    road: int
    kind: Kind
    reason: str
    capture: int | None = None
    parts: tuple[int, ...] = ()  # what a split or merged road became


@dataclass
class Revision:
    roads: list[Road] = field(default_factory=list)  # new roads, and new versions of stored ones
    retired: list[int] = field(default_factory=list)  # roads that end here
    changes: list[Change] = field(default_factory=list)
