"""What a person's word does to a road."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum, auto

from ..errors import Refused
from ..revision import Kind, Status
from .edit import Edit


class Verdict(StrEnum):
    CONFIRM = auto()
    REJECT = auto()
    LOCK = auto()
    UNLOCK = auto()


def apply(edit: Edit, ids: Sequence[int], verdict: Verdict) -> None:
    """A verdict that a road already has changes nothing."""
    for road in (edit.roads[id] for id in ids):
        if verdict in (Verdict.LOCK, Verdict.UNLOCK):
            if road.locked != (verdict == Verdict.LOCK):
                edit.put(replace(road, locked=not road.locked), Kind.UNLOCKED if road.locked else Kind.LOCKED, "review")
        elif verdict == Verdict.CONFIRM and road.status == Status.PRESENT:
            continue
        elif road.locked:
            raise Refused(f"road {road.id} is locked; unlock it first")
        elif verdict == Verdict.CONFIRM:
            edit.put(replace(road, status=Status.PRESENT, confidence=1.0, doubted_by=None), Kind.CONFIRMED, "review")
        else:
            edit.remove(road.id, Kind.REJECTED, "review")
    if verdict == Verdict.REJECT:
        edit.merge_at(node for id in ids for node in edit.stored[id].nodes)
