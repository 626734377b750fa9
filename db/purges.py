"""How far each purge webhook has been told of the history."""

import hashlib
from typing import NamedTuple

from sqlalchemy import Connection, case, literal, select, update
from sqlalchemy.dialects.postgresql import insert

from .schema import head, purges

_HEAD = select(head.c.changeset).scalar_subquery()
_AFRESH = -1  # in place of the last changeset that was posted


class Due(NamedTuple):
    changeset: int
    is_reset: bool  # every tile is stale


def _name(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()


def subscribe(connection: Connection, url: str) -> None:
    """A new webhook starts from the present."""
    row = select(literal(_name(url)), head.c.changeset)
    connection.execute(insert(purges).from_select(list(purges.c), row).on_conflict_do_nothing())


def start_afresh(connection: Connection) -> None:
    """When another history has taken the place of the one that the webhooks were told of."""
    connection.execute(update(purges).values(changeset=_AFRESH))


def take_next(connection: Connection, url: str) -> Due | None:
    """It counts as posted if the transaction commits; until then other servers get none."""
    mine = purges.c.webhook == _name(url)
    behind = select(purges.c.changeset, _HEAD).where(mine, purges.c.changeset < _HEAD)
    if not (row := connection.execute(behind.with_for_update(skip_locked=True)).first()):
        return None
    posted, latest = row
    due = Due(latest, True) if posted == _AFRESH else Due(posted + 1, False)
    connection.execute(update(purges).where(mine).values(changeset=due.changeset))
    return due


def backlog(connection: Connection, url: str) -> int:
    posts = case((purges.c.changeset == _AFRESH, 1), else_=_HEAD - purges.c.changeset)
    return connection.scalar(select(posts).where(purges.c.webhook == _name(url))) or 0
