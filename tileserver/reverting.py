"""Undo a changeset or a survey, as a new changeset."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from ..db import reverts, roads
from ..db.commit import Header, Proposal, commit, current
from ..db.jobs import JobStatus
from ..optimizer.errors import NotFound, Refused
from ..optimizer.grid import WORLD, Bounds
from ..optimizer.network import undo
from ..optimizer.network.overlap import line_of, running_along
from ..optimizer.revision import Kind, Revision, Road
from ..optimizer.update.rules import Rules
from .store import Store

AROUND = 50  # in EPSG:3857: at any latitude, more than lies between a road and its double


def revert_changeset(store: Store, changeset: int, author: str | None = None) -> int | None:
    """The roads that it added from imagery are rejected."""

    def propose(connection: Connection) -> Proposal:
        if not 0 < changeset <= current(connection):
            raise NotFound(f"there is no changeset {changeset}")
        revision = _undoing(connection, [changeset], f"changeset {changeset}", reject=True)
        if not revision.changes:
            raise Refused(f"changeset {changeset} has been undone already")
        return _proposal([changeset], author, revision, lambda _: None)

    return commit(store.engine, propose)


def revert_survey(store: Store, survey: str, author: str | None = None) -> int | None:
    """Its evidence is withdrawn, and no road is barred."""

    def propose(connection: Connection) -> Proposal:
        changesets, states = reverts.of_survey(connection, survey), reverts.job_states(connection, survey)
        if not (changesets or states):
            raise NotFound(f"there is no survey {survey!r}")
        if states & {JobStatus.QUEUED, JobStatus.RUNNING}:
            raise Refused(f"the survey {survey!r} is still being ingested")
        revision = _undoing(connection, changesets, f"the survey {survey!r}", reject=False)
        # Those found nothing to add because of this survey. Without it, their ground would stay unmapped.
        added = [change.road for change in revision.changes if change.kind == Kind.REMOVED]
        if states and (others := reverts.witnesses(connection, added, survey, Rules.present)):
            names = ", ".join(map(repr, others))
            raise Refused(
                f"{survey!r} cannot be reverted, since later surveys depend on it: {names}. Revert those first"
            )
        return _proposal(changesets, author, revision, lambda connection: reverts.withdraw_evidence(connection, survey))

    return commit(store.engine, propose)


def _proposal(
    changesets: list[int], author: str | None, revision: Revision, also: Callable[[Connection], None]
) -> Proposal:
    def save_also(connection: Connection, changeset: int) -> None:
        if revision.changes:
            reverts.switch_back(connection, changesets, changeset)
        also(connection)

    return Proposal(Header("revert", reverts=changesets, author=author), revision, WORLD, save_also=save_also)


def _undoing(connection: Connection, changesets: Sequence[int], what: str, *, reject: bool) -> Revision:
    steps = [reverts.step(connection, changeset) for changeset in changesets]
    touched = {id for step in steps for id in step.before.keys() | step.after.keys()}
    now = {road.id: road for road in reverts.heirs(connection, touched)}
    wanted, entangled = undo.rewind(steps, now)
    first = min(changesets, default=0)
    later = reverts.later_on_roads(connection, entangled, first) | _later_at_junctions(
        connection, changesets, wanted, now
    )
    if restored := [line_of(road) for id, road in wanted.items() if road and id not in now]:
        around = Bounds.of_points(np.vstack(restored)).grown(AROUND)
        newer = [road for road in reverts.later_roads(connection, first, around) if road.id not in now]
        later |= reverts.later_on_roads(connection, {road.id for road in running_along(newer, restored)}, first)
    if wanted:
        later |= reverts.later_editions(connection, changesets)
    if names := ", ".join(map(str, sorted(later - set(changesets)))):
        raise Refused(f"{what} cannot be reverted, since later changesets depend on it: {names}. Revert those first")
    return undo.revision_to(wanted, now, reject=reject)


def _later_at_junctions(
    connection: Connection, changesets: Sequence[int], wanted: Mapping[int, Road | None], now: Mapping[int, Road]
) -> set[int]:
    """Later changesets whose roads would be left hanging, or which took away a junction that would be needed again."""
    first = min(changesets, default=0)
    needed = {node: road.curve[3 * side] for road in wanted.values() if road for side, node in enumerate(road.nodes)}
    used = {node for id in wanted if id in now for node in now[id].nodes}
    placed = reverts.nodes_placed(connection, changesets, used)
    hanging, held = set(), set()
    for road in roads.at_nodes(connection, placed | needed.keys()):
        for side, node in enumerate(road.nodes):
            held.add(node)
            misplaced = (needed[node] != road.curve[3 * side]).any() if node in needed else node in placed
            if misplaced and road.id not in wanted:
                hanging.add(road.id)
    return reverts.later_on_roads(connection, hanging, first) | reverts.later_on_nodes(
        connection, needed.keys() - held, first
    )
