"""What a revert must read, and what it undoes besides roads."""

from collections.abc import Sequence

from sqlalchemy import ARRAY, BigInteger, Connection, bindparam, delete, func, or_, select, text, union, update

from ..optimizer.grid import Bounds
from ..optimizer.network.undo import Step
from ..optimizer.revision import Road
from . import geometry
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
        opened = among(table.c.since, undone) | among(func.coalesce(table.c.reopened, 0), undone)
        connection.execute(update(table).where(opened, table.c.until.is_(None)).values(until=changeset))
        ended = update(table).where(among(table.c.until, undone), ~opened)
        connection.execute(ended.values(until=None, reopened=changeset))


def later_editions(connection: Connection, undone: Sequence[int]) -> set[int]:
    """The changesets that have since brought back a feature which those ended."""
    old = features.alias()
    same = (old.c.import_name == features.c.import_name) & (old.c.key == features.c.key)
    query = select(features.c.since).join(old, same).where(among(old.c.until, undone), features.c.until.is_(None))
    return set(connection.scalars(query.distinct()))


def later_roads(connection: Connection, after: int, bounds: Bounds) -> list[Road]:
    there = roads.c.geom.intersects(geometry.envelope(bounds))
    return road_store.load(connection, road_store.standing(None), roads.c.since > after, there)


def witnesses(connection: Connection, ids: Sequence[int], but: str, support: float) -> list[str]:
    """The other surveys that have seen any of these roads."""
    seen = select(sightings.c.capture).where(among(sightings.c.road, ids), sightings.c.support >= support)
    query = select(jobs.c.survey).join_from(evidence, jobs).where(evidence.c.capture.in_(seen), jobs.c.survey != but)
    return sorted(connection.scalars(query.distinct()))


def withdraw_evidence(connection: Connection, survey: str) -> None:
    """Its captures then count as never sent."""
    of_its_jobs = evidence.c.job.in_(select(jobs.c.id).where(jobs.c.survey == survey))
    gone = set(connection.scalars(delete(evidence).where(of_its_jobs).returning(evidence.c.capture)))
    connection.execute(delete(sightings).where(among(sightings.c.capture, gone)))
    connection.execute(update(captures).where(among(captures.c.id, gone)).values(replaced=True))
