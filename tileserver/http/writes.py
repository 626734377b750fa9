"""Routes for review and revert."""

from fastapi import APIRouter

from ...db.filters import Filters
from ...db.history import action_of
from ...db.tokens import Role
from ...optimizer.network.review import Verdict
from .. import parsing
from ..reverting import revert_changeset, revert_survey
from ..reviewing import Reviewed, review_roads
from .dependencies import Id, Reviewer, TheFilters, TheStore, Writer
from .guard import require

router = APIRouter()


@router.post("/roads/{id}/{verdict}", summary="Confirm, reject, lock or unlock one road")
def review_one(store: TheStore, holder: Reviewer, id: Id, verdict: Verdict) -> Reviewed:
    return review_roads(store, verdict, [id], Filters(), holder.name)


@router.post("/review/{verdict}", summary="Confirm, reject, lock or unlock the roads that pass the filters")
def review_many(store: TheStore, holder: Reviewer, verdict: Verdict, filters: TheFilters) -> Reviewed:
    return review_roads(store, verdict, [], filters, holder.name)


@router.post("/changesets/{id}/revert", summary="Undo a changeset, and reject the roads that it added")
def revert_one(store: TheStore, holder: Reviewer, id: Id) -> dict[str, int | None]:
    """A review token can undo only verdicts."""
    with store.engine.connect() as connection:
        if action_of(connection, id) != "review":
            require(holder, Role.WRITE)
    return {"changeset": revert_changeset(store, id, holder.name)}


@router.post("/surveys/{name:path}/revert", summary="Undo a survey, and withdraw its evidence")
def revert_all(store: TheStore, holder: Writer, name: str) -> dict[str, int | None]:
    return {"changeset": revert_survey(store, parsing.label("survey", name) or "", holder.name)}
