"""Confirm, reject, lock or unlock roads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from ..db import road_queries, roads
from ..db.commit import Header, Proposal, commit
from ..db.filters import Filters
from ..optimizer.errors import BadInput, NotFound
from ..optimizer.grid import WORLD
from ..optimizer.network import review
from ..optimizer.network.edit import Edit
from ..optimizer.network.review import Verdict
from .store import Store


@dataclass(frozen=True)
class Reviewed:
    roads: list[int]
    changeset: int | None  # none if they all had this verdict already


def review_roads(
    store: Store, verdict: Verdict, ids: Sequence[int], filters: Filters, author: str | None = None
) -> Reviewed:
    """The named roads, or those that pass the filters. By filter, confirm and reject touch only what awaits review."""
    if bool(ids) == (filters != Filters()):
        raise BadInput(f"{verdict}: name the roads or give filters, one or the other")
    if verdict in (Verdict.CONFIRM, Verdict.REJECT):
        filters = replace(filters, statuses=filters.statuses or road_queries.AWAITING_REVIEW)
    chosen: list[int] = []

    def propose(connection: Connection) -> Proposal:
        found = roads.with_ids(connection, ids or road_queries.ids_of(connection, filters))
        if missing := set(ids) - {road.id for road in found}:
            raise NotFound(f"there is no road {min(missing)} in the map")
        chosen[:] = [road.id for road in found if ids or not road.locked or verdict == Verdict.UNLOCK]
        edit = Edit(roads.at_nodes(connection, {node for road in found for node in road.nodes}))
        review.apply(edit, [id for id in chosen if id in edit.roads], verdict)
        return Proposal(Header("review", author=author), edit.revision(), WORLD)

    return Reviewed(chosen, commit(store.engine, propose))
