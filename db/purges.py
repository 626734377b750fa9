"""How far each purge webhook has been told of the history."""

import hashlib

from sqlalchemy import Connection, func, literal, select, update
from sqlalchemy.dialects.postgresql import insert

from .schema import head, purges

_HEAD = select(head.c.changeset).scalar_subquery()


def _name(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()


def subscribe(connection: Connection, url: str) -> None:
    """A new webhook starts from the present."""
    row = select(literal(_name(url)), head.c.changeset)
    connection.execute(insert(purges).from_select(list(purges.c), row).on_conflict_do_nothing())


def take_next(connection: Connection, url: str) -> int | None:
    """The next changeset to post. It counts as posted if the transaction commits; until then other servers get none."""
    due = select(purges.c.webhook).where(purges.c.webhook == _name(url), purges.c.changeset < _HEAD)
    mine = purges.c.webhook == due.with_for_update(skip_locked=True).correlate(None).scalar_subquery()
    return connection.scalar(
        update(purges).where(mine).values(changeset=purges.c.changeset + 1).returning(purges.c.changeset)
    )


def backlog(connection: Connection, url: str) -> int:
    return connection.scalar(select(func.max(_HEAD - purges.c.changeset)).where(purges.c.webhook == _name(url))) or 0
