"""GET /events: the changesets as server-sent events."""

import json
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from sse_starlette import EventSourceResponse, ServerSentEvent

from ...db.watching import position
from ..parsing import MAX_ID
from .dependencies import TheStore
from .feed import Feed
from .guard import holder_of

router = APIRouter()
RECONNECT_MS = 2000


@router.get(
    "/events", summary="Server-sent events: each changeset, with its bounds", response_class=EventSourceResponse
)
def events(
    request: Request,
    store: TheStore,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_ID, description="Resume after this changeset")] = None,
    after: Annotated[int | None, Query(ge=0, le=MAX_ID, description="The same, for a first connection")] = None,
) -> EventSourceResponse:
    """Without a changeset to resume after, the stream begins with the next one."""
    feed: Feed = request.state.feed
    with store.engine.connect() as connection:
        head = position(connection)
    resumed = after if last_event_id is None else last_event_id

    async def stream() -> AsyncIterator[ServerSentEvent]:
        # An id without data fires no event, but lets a browser resume even if it is cut off before the first.
        yield ServerSentEvent(id=str(head.changeset) if resumed is None else None, retry=RECONNECT_MS)
        async for id, text in feed.follow(head if resumed is None else head._replace(changeset=resumed)):
            if store.settings.private_reads and not await holder_of(request.scope):  # revoked since the stream began
                return
            yield ServerSentEvent(text or json.dumps({"id": id}), id=str(id), event=None if text else "reset")

    return EventSourceResponse(stream())
