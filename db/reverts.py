"""What a revert must read, and what it undoes besides roads."""

from collections.abc import Sequence

from sqlalchemy import ARRAY, BigInteger, Connection, bindparam, delete, or_, select, text, union, update

from ..optimizer.network.undo import Step
from ..optimizer.revision import Road
from . import roads as road_store
from .connection import among
from .schema import (
    barriers,
    captures,
    changesets,
    evidence,
    features,
    imports,
    job_cells,
    jobs,
    nodes,
    roads,
    sightings,
)


def of_survey(connection: Connection, survey: str) -> list[int]:
    return list(
        connection.scalars(select(changesets.c.id).where(changesets.c.survey == survey).order_by(changesets.c.id))
    )


def job_states(connection: Connection, survey: str) -> set[str | None]:
    """The states of the survey's cells; None for a job that has no cell."""
    return set(
        connection.scalars(select(job_cells.c.status).outerjoin_from(jobs, job_cells).where(jobs.c.survey == survey))
    )


def step(connection: Connection, changeset: int) -> Step:
    before, after = (road_store.load(connection, column == changeset) for column in (roads.c.until, roads.c.since))
    return Step(changeset, {road.id: road for road in before}, {road.id: road for road in after})


def heirs(connection: Connection, ids: set[int]) -> list[Road]:
    """These roads as they stand, and those that were split or merged from them."""
    descended = text("ancestors <> '{}' AND EXISTS (SELECT FROM unnest(ancestors) AS old WHERE old = ANY(:ids))")
    wanted = or_(among(roads.c.id, ids), descended.bindparams(bindparam("ids", sorted(ids), ARRAY(BigInteger))))
    return road_store.load(connection, road_store.standing(None), wanted)


def later_on_roads(connection: Connection, ids: set[int], after: int) -> set[int]:
    """The changesets after that one which touched any of these roads."""
    both = union(
        *(select(column).where(among(roads.c.id, ids), column > after) for column in roads.c["since", "until"])
    )
    return set(connection.scalars(both))


def nodes_placed(connection: Connection, by: Sequence[int], of: set[int]) -> set[int]:
    """Which of these nodes the changesets made or moved."""
    return set(connection.scalars(select(nodes.c.id).where(among(nodes.c.id, of), among(nodes.c.since, by))))


def later_on_nodes(connection: Connection, ids: set[int], after: int) -> set[int]:
    """The changesets after that one which ended or moved any of these nodes."""
    return set(connection.scalars(select(nodes.c.until).where(among(nodes.c.id, ids), nodes.c.until > after)))


def switch_back(connection: Connection, undone: Sequence[int], changeset: int) -> None:
    """End the features, imports and barriers that those changesets put in force, and restore those that they ended."""
    for table in (features, imports, barriers):
        for old in sorted(undone, reverse=True):
            opened = or_(table.c.since == old, table.c.reopened == old)
            connection.execute(update(table).where(opened, table.c.until.is_(None)).values(until=changeset))
            connection.execute(update(table).where(table.c.until == old).values(until=None, reopened=changeset))


def withdraw_evidence(connection: Connection, survey: str) -> None:
    """Its captures then count as never sent."""
    of_its_jobs = evidence.c.job.in_(select(jobs.c.id).where(jobs.c.survey == survey))
    gone = set(connection.scalars(delete(evidence).where(of_its_jobs).returning(evidence.c.capture)))
    connection.execute(delete(sightings).where(among(sightings.c.capture, gone)))
    connection.execute(update(captures).where(among(captures.c.id, gone)).values(replaced=True))
