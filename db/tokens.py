"""Tokens, and what each may do. The database holds only their hashes."""

import hashlib
from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, exists, select
from sqlalchemy.dialects.postgresql import insert

from .schema import named_tokens, revoked_tokens, tokens
from .tiles.connections import Connections
from .versions import sql_array


class Role(StrEnum):
    """Each may do all that those before it may."""

    READ = auto()
    REVIEW = auto()
    WRITE = auto()

    def covers(self, needed: Role) -> bool:
        return list(Role).index(self) >= list(Role).index(needed)


class Holder(NamedTuple):
    name: str
    role: Role


OWNER = Holder("owner", Role.WRITE)  # of a home's own token, or of ROADSTREAM_TOKEN

_HOLDERS = f"""
    SELECT sha256, name, role FROM named_tokens WHERE sha256 = ANY(%(hashes)s::text[])
    UNION ALL SELECT sha256, '{OWNER.name}', '{OWNER.role}' FROM tokens WHERE sha256 = ANY(%(hashes)s::text[])
"""


def hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="surrogateescape")).hexdigest()


async def holders(database: Connections, hashes: Iterable[str]) -> dict[str, Holder]:
    rows = await database.rows(_HOLDERS, {"hashes": sql_array(hashes)})
    return {sha256: Holder(name, Role(role)) for sha256, name, role in rows}


def put_for_home(connection: Connection, home: str, token: str) -> None:
    """Any earlier token of that home stops working."""
    row = insert(tokens).values(name=home, sha256=hashed(token))
    connection.execute(row.on_conflict_do_update(index_elements=["name"], set_={"sha256": row.excluded.sha256}))


def revoke_for_homes(connection: Connection) -> None:
    """The hashes are kept, or a home would register its token again at its next start."""
    if gone := set(connection.scalars(delete(tokens).returning(tokens.c.sha256))):
        connection.execute(insert(revoked_tokens).on_conflict_do_nothing(), [{"sha256": sha256} for sha256 in gone])


def is_revoked(connection: Connection, token: str) -> bool:
    return bool(connection.scalar(select(exists().where(revoked_tokens.c.sha256 == hashed(token)))))


def add(connection: Connection, holder: Holder, token: str) -> bool:
    """Returns whether the name was free."""
    row = insert(named_tokens).values(name=holder.name, role=holder.role.value, sha256=hashed(token))
    return bool(connection.scalar(row.on_conflict_do_nothing().returning(named_tokens.c.sha256)))


def revoke(connection: Connection, name: str) -> bool:
    """Returns whether there was such a token."""
    named = delete(named_tokens).where(named_tokens.c.name == name)
    if sha256 := connection.scalar(named.returning(named_tokens.c.sha256)):
        connection.execute(insert(revoked_tokens).values(sha256=sha256).on_conflict_do_nothing())
    return bool(sha256)


def named(connection: Connection) -> list[Row[*tuple[Any, ...]]]:
    return list(connection.execute(select(*named_tokens.c["name", "role", "created"]).order_by(named_tokens.c.name)))
