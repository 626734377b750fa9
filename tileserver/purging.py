"""Tell a CDN which tiles each changeset made stale."""

import itertools
import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from ..db import purges
from ..db.filters import Filters
from ..db.history import changeset_objects
from ..db.tiles.grid import ZOOMS
from ..db.tiles.touches import Zxy, tiles_touched
from ..optimizer.errors import NotFound
from .store import Store

log = logging.getLogger(__name__)

PAGE = 50_000  # tiles: a megabyte, and enough for a whole cell of new roads at every zoom
POLL_S, LONGEST_WAIT_S, TIMEOUT_S = 0.25, 60, 10
EVERYTHING: dict[str, Any] = {"bbox": [-180, -90, 180, 90], "tiles": [], "complete": False, "reset": True}


def stale_tiles(
    connection: Connection, changeset: int, zooms: range = ZOOMS, after: Zxy | None = None, limit: int = PAGE
) -> dict[str, Any]:
    if not (found := list(changeset_objects(connection, Filters(since=changeset - 1, until=changeset)))):
        raise NotFound(f"there is no changeset {changeset}")
    tiles = list(itertools.islice(tiles_touched(connection, changeset, zooms, after), limit + 1))
    return {
        "changeset": changeset,
        "bbox": json.loads(found[0][1])["bbox"],
        "tiles": [f"{z}/{x}/{y}" for z, x, y in tiles[:limit]],
        "complete": len(tiles) <= limit,
    }


@contextmanager
def purging(store: Store) -> Iterator[None]:
    """Post each changeset to the webhook, if one is set, in the background.

    The history is the queue. So nothing is lost if the writer did not know of the webhook, or no server was running.
    """
    if not store.settings.purge_url:
        yield
        return
    url, closing = str(store.settings.purge_url.get_secret_value()), threading.Event()
    with store.engine.begin() as connection:
        purges.subscribe(connection, url)
    thread = threading.Thread(target=_keep_posting, args=(store, url, closing), name="purges", daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        thread.join()


def _keep_posting(store: Store, url: str, closing: threading.Event) -> None:
    import httpx  # only a server with a webhook needs it

    token, wait_s = store.settings.purge_token, 0.0
    headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}
    with httpx.Client(headers=headers, timeout=TIMEOUT_S) as client:
        while not closing.wait(wait_s):
            try:
                with store.engine.begin() as connection:
                    if due := purges.take_next(connection, url):
                        stale = EVERYTHING if due.is_reset else stale_tiles(connection, due.changeset)
                        client.post(url, json={"changeset": due.changeset} | stale).raise_for_status()
                wait_s = 0 if due else POLL_S
            except (httpx.HTTPError, SQLAlchemyError) as error:
                wait_s = min(2 * max(wait_s, POLL_S), LONGEST_WAIT_S)
                # Not the error's own text, which repeats the URL.
                cause = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
                log.warning("The purge webhook failed (%s). The next attempt is in %g s.", cause, wait_s)
