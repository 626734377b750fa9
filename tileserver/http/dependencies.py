"""What routes ask FastAPI to hand them."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request
from fastapi.security import HTTPBearer

from ...db.filters import Filters, Moment
from ...db.tokens import Holder, Role
from .. import parsing
from ..store import Store
from .guard import holder_of, require

MOMENT = "A changeset id, or an ISO date or time"


async def _store(request: Request) -> Store:
    return request.state.store


TheStore = Annotated[Store, Depends(_store)]


BEARER = Depends(HTTPBearer(auto_error=False))  # only for the API's description


async def _holder(request: Request, _: Annotated[object, BEARER]) -> Holder | None:
    return await holder_of(request.scope)


Caller = Annotated[Holder | None, Depends(_holder)]


async def _reviewer(caller: Caller) -> Holder:
    return require(caller, Role.REVIEW)


async def _writer(caller: Caller) -> Holder:
    return require(caller, Role.WRITE)


Reviewer = Annotated[Holder, Depends(_reviewer)]
Writer = Annotated[Holder, Depends(_writer)]


async def _filters(
    bbox: Annotated[str | None, Query(description="West, south, east, north in degrees")] = None,
    tile: Annotated[str | None, Query(description="z/x/y")] = None,
    since: Annotated[str | None, Query(description=MOMENT)] = None,
    until: Annotated[str | None, Query(description=MOMENT)] = None,
    kind: Annotated[str | None, Query(description="Kinds of change, separated by commas")] = None,
    survey: str | None = None,
    captured_from: str | None = None,
    captured_to: str | None = None,
    min_length: Annotated[float | None, Query(description="Metres")] = None,
    min_confidence: float | None = None,
    status: Annotated[str | None, Query(description="Of roads: present, proposed, doubtful or all")] = None,
) -> Filters:
    return parsing.filters(
        bbox, tile, since, until, kind, survey, captured_from, captured_to, min_length, min_confidence, status
    )


async def _at(at: Annotated[str | None, Query(description=MOMENT)] = None) -> Moment | None:
    return parsing.moment("at", at)


TheFilters = Annotated[Filters, Depends(_filters)]
At = Annotated[Moment | None, Depends(_at)]
Id = Annotated[int, Path(ge=0, le=parsing.MAX_ID)]
After = Annotated[int, Query(ge=0, le=parsing.MAX_ID, description="The last id of the page before")]
Limit = Annotated[int, Query(ge=1, le=100_000)]
