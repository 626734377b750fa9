"""What a writer asks the store to commit."""

from dataclasses import dataclass, field
from enum import StrEnum, auto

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


@dataclass(frozen=True, slots=True)
class Road:
    """One version of one edge. A negative road or node id stands for one that the commit will assign."""

    id: int
    from_node: int
    to_node: int
    curve: Floats  # (4, 2) control points in EPSG:3857
    width_m: float
    confidence: float
    status: Status = Status.PRESENT
    origin: Origin = Origin.IMAGERY
    parents: tuple[int, ...] = ()  # the roads that it was split or merged from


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
