"""Undo changesets by writing the earlier versions again, under their old ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..revision import Change, Kind, Origin, Revision, Road, Status

Roads = Mapping[int, Road]


@dataclass(frozen=True)
class Step:
    """The versions that one changeset closed and opened."""

    changeset: int
    before: Roads
    after: Roads


def _same(a: Road | None, b: Road | None) -> bool:
    return a is b if a is None or b is None else a.same(b)


def rewind(steps: Sequence[Step], now: Roads) -> tuple[dict[int, Road | None], set[int]]:
    """What each touched road would be without these steps, and the roads that have been changed since.

    Only the state counts, so a later change that was itself undone is no obstacle.
    """
    state: dict[int, Road | None] = dict(now)
    entangled: set[int] = set()
    for step in sorted(steps, key=lambda step: -step.changeset):
        ids = step.before.keys() | step.after.keys()
        if all(_same(state.get(id), step.before.get(id)) for id in ids) and (step.before or not _lives_on(ids, now)):
            continue  # undone already
        entangled |= {id for id in ids if not _same(state.get(id), step.after.get(id))}
        state |= {id: step.before.get(id) for id in ids}
    return {id: road for id, road in state.items() if not _same(road, now.get(id))}, entangled


def _lives_on(ids: set[int], now: Roads) -> bool:
    return any(not ids.isdisjoint(road.ancestors) for road in now.values())


def revision_to(wanted: Mapping[int, Road | None], now: Roads, *, reject: bool) -> Revision:
    """With `reject`, roads from imagery that vanish count as rejected, and so will not come back."""
    revision = Revision([road for road in wanted.values() if road], [id for id, road in wanted.items() if not road])
    restored = {road.id for road in revision.roads if road.id not in now}
    accounted_for: set[int] = set()
    for id in revision.retired:
        forebears = tuple(sorted(restored.intersection(now[id].ancestors)))
        if forebears:
            revision.changes.append(
                Change(id, Kind.MERGED if len(forebears) == 1 else Kind.SPLIT, "revert", parts=forebears)
            )
        else:
            rejected = reject and now[id].origin == Origin.IMAGERY
            revision.changes.append(Change(id, Kind.REJECTED if rejected else Kind.REMOVED, "revert"))
        accounted_for.update(forebears)
    for road in revision.roads:
        if road.id not in accounted_for:
            revision.changes.append(Change(road.id, _kind(now.get(road.id), road), "revert"))
    return revision


def _kind(old: Road | None, new: Road) -> Kind:
    if old is None:
        return Kind.ADDED
    if not old.same_shape(new):
        return Kind.RESHAPED
    if old.locked != new.locked:
        return Kind.LOCKED if new.locked else Kind.UNLOCKED
    if old.status != new.status and new.status != Status.PROPOSED:
        return Kind.DOUBTED if new.status == Status.DOUBTFUL else Kind.CONFIRMED
    return Kind.EDITED
