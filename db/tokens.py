"""Write tokens. The database holds only their hashes."""

import hashlib

from sqlalchemy import Connection, exists, select
from sqlalchemy.dialects.postgresql import insert

from .schema import tokens


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def put(connection: Connection, name: str, token: str) -> None:
    """Any earlier token of that name stops working."""
    row = insert(tokens).values(name=name, sha256=_hash(token))
    connection.execute(row.on_conflict_do_update(index_elements=["name"], set_={"sha256": row.excluded.sha256}))


def is_valid(connection: Connection, token: str) -> bool:
    return bool(connection.scalar(select(exists().where(tokens.c.sha256 == _hash(token)))))
