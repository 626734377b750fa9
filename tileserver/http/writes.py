"""Routes for review and revert."""

from fastapi import APIRouter, Depends

from ...db.filters import Filters
from ...optimizer.network.review import Verdict
from .. import parsing
from ..reverting import revert_changeset, revert_survey
from ..reviewing import Reviewed, review_roads
from .dependencies import Id, TheFilters, TheStore, require_token

router = APIRouter(dependencies=[Depends(require_token)])


@router.post("/roads/{id}/{verdict}", summary="Confirm, reject, lock or unlock one road")
def review_one(store: TheStore, id: Id, verdict: Verdict) -> Reviewed:
    return review_roads(store, verdict, [id], Filters())


@router.post("/review/{verdict}", summary="Confirm, reject, lock or unlock the roads that pass the filters")
def review_many(store: TheStore, verdict: Verdict, filters: TheFilters) -> Reviewed:
    return review_roads(store, verdict, [], filters)


@router.post("/changesets/{id}/revert", summary="Undo a changeset, and reject the roads that it added")
def revert_one(store: TheStore, id: Id) -> dict[str, int | None]:
    return {"changeset": revert_changeset(store, id)}


@router.post("/surveys/{name:path}/revert", summary="Undo a survey, and withdraw its evidence")
def revert_all(store: TheStore, name: str) -> dict[str, int | None]:
    return {"changeset": revert_survey(store, parsing.label("survey", name) or "")}
