"""A working copy of some stored roads, which keeps the record of what is done to them."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..revision import Change, Kind, Revision, Road
from . import cutting
from .cutting import Cut


class Edit:
    """Ids and lineage follow from the calls made here, never from comparing geometry."""

    def __init__(self, stored: Iterable[Road]) -> None:
        self.stored = {road.id: road for road in stored}
        self.roads = dict(self.stored)
        self._placeholders = itertools.count(-1, -1)
        self._changes: dict[int, tuple[Change, ...]] = {}  # for each road that this edit has touched
        self._splits: dict[int, Change] = {}  # by stored road, with the parts so far
        self._whole: dict[int, int] = {}  # the stored road behind each part

    def new_id(self) -> int:
        """A placeholder for a road or a node."""
        return next(self._placeholders)

    def put(self, road: Road, kind: Kind, reason: str, capture: int | None = None) -> None:
        """Add a road, or change one."""
        self.roads[road.id] = road
        earlier = self._changes.get(road.id, ())
        if not any(change.kind in (kind, Kind.ADDED) for change in earlier):
            self._changes[road.id] = (*earlier, Change(road.id, kind, reason, capture))

    def remove(self, id: int, kind: Kind, reason: str, capture: int | None = None) -> None:
        del self.roads[id]
        self._changes[id] = (Change(id, kind, reason, capture),)

    def split(self, id: int, cuts: Sequence[Cut], reason: str, capture: int | None = None) -> list[Road]:
        """Cut a road at rising places, and return the parts."""
        road, changes = self.roads.pop(id), self._changes.pop(id, ())
        start, end = cutting.ends(road)
        stops = zip([start, *cuts, end], [road.from_node, *(self.new_id() for _ in cuts), road.to_node], strict=True)
        if id in self.stored:
            road = replace(road, parents=(id,), ancestors=(*road.ancestors, id))
            self._splits[id], self._whole[id] = Change(id, Kind.SPLIT, reason, capture, (id,)), id
        parts = [
            replace(cutting.between(road, a, b), id=self.new_id(), from_node=from_node, to_node=to_node)
            for (a, from_node), (b, to_node) in itertools.pairwise(stops)
        ]
        ids = tuple(part.id for part in parts)
        self.roads |= dict(zip(ids, parts, strict=True))
        self._changes |= {part: tuple(replace(change, road=part) for change in changes) for part in ids}
        if whole := self._whole.pop(id, None):
            self._whole |= dict.fromkeys(ids, whole)
            split = self._splits[whole]
            at = split.parts.index(id)
            self._splits[whole] = replace(split, parts=split.parts[:at] + ids + split.parts[at + 1 :])
        return parts

    def by_node(self) -> defaultdict[int, list[Road]]:
        meeting = defaultdict(list)
        for road in self.roads.values():
            meeting[road.from_node].append(road)
            meeting[road.to_node].append(road)
        return meeting

    def merge_at(self, nodes: Iterable[int], capture: int | None = None) -> None:
        """Where a junction is gone, make the parts that it had cut one road again. All its roads must be loaded.

        This comes last in an edit.
        """
        meeting = self.by_node()
        for node in sorted(set(nodes)):
            pair = sorted(meeting[node], key=lambda road: road.from_node == node)
            if [road.from_node == node for road in pair] != [False, True] or any(r.id in self._changes for r in pair):
                continue
            if whole := cutting.rejoined(*pair):
                parents = (pair[0].id, pair[1].id)
                ancestors = tuple(sorted({*pair[0].ancestors, *pair[1].ancestors, *parents}))
                whole = replace(whole, id=self.new_id(), parents=parents, ancestors=ancestors)
                self.roads[whole.id], self._changes[whole.id] = whole, ()
                for id in parents:
                    del self.roads[id]
                    self._changes[id] = (Change(id, Kind.MERGED, "junction", capture, (whole.id,)),)

    def revision(self) -> Revision:
        revision, changes = Revision(), dict(self._changes)
        for id, split in self._splits.items():
            left = [part for part in split.parts if part in self.roads]
            lost = [changes.pop(part)[0] for part in split.parts if part not in self.roads]
            if len(left) == 1:  # only shortened, so it keeps its id
                old = self.stored[id]
                revision.roads.append(replace(self.roads[left[0]], id=id, parents=old.parents, ancestors=old.ancestors))
                others = [replace(change, road=id) for change in changes.pop(left[0]) if change.kind != Kind.RESHAPED]
                revision.changes += [replace(lost[0], road=id, kind=Kind.RESHAPED), *others]
            else:
                revision.retired.append(id)
                revision.changes.append(replace(split, parts=tuple(left)) if left else replace(lost[0], road=id))
        for id, own in changes.items():
            if id in self.roads:
                revision.roads.append(self.roads[id])
            elif id in self.stored:
                revision.retired.append(id)
            else:
                continue
            revision.changes += own
        return revision
