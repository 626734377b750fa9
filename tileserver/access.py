"""Issue and revoke tokens, and tell who holds one."""

import secrets
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from ..db import tokens
from ..db.locks import locked
from ..db.tiles.batching import Batched
from ..db.tiles.connections import connections
from ..db.tokens import OWNER, Holder, Role
from ..optimizer.errors import BadInput, NotFound, Refused
from . import parsing
from .store import Store

Keyring = Batched[str, Holder | None]


def _new_token() -> str:
    return secrets.token_urlsafe(32)


def write_token(store: Store) -> str:
    """The owner's: ROADSTREAM_TOKEN, or else the one in the home, which is made on first use."""
    if store.settings.token:
        return store.settings.token.get_secret_value()
    path = store.settings.home / "token"
    with locked(path.with_suffix(".lock")), store.engine.begin() as connection:
        path.touch(0o600)
        if not (token := path.read_text().strip()) or tokens.is_revoked(connection, token):
            path.write_text(f"{(token := _new_token())}\n")
        # One row for each home that shares the database, so that a new token file revokes the old token.
        home = "this home" if not store.settings.database_url else f"{socket.gethostname()}:{store.settings.home}"
        tokens.put_for_home(connection, home, token)
    return token


def issue(store: Store, name: str, role: Role) -> str:
    if not parsing.label("the token's name", name.strip()):
        raise BadInput("the token's name: is empty")
    token = _new_token()
    with store.engine.begin() as connection:
        if name == OWNER.name or not tokens.add(connection, Holder(name, role), token):
            raise Refused(f"there is a token named {name!r} already; revoke it, or choose another name")
    return token


def revoke(store: Store, name: str) -> None:
    """The owner's is revoked for every home, and each makes another when it is next asked for one."""
    if name == OWNER.name and store.settings.token:
        raise Refused("the owner's token is ROADSTREAM_TOKEN; change that, and restart the servers")
    with store.engine.begin() as connection:
        if name == OWNER.name:
            tokens.revoke_for_homes(connection)
        elif not tokens.revoke(connection, name):
            raise NotFound(f"there is no token named {name!r}")


@asynccontextmanager
async def keyring(store: Store) -> AsyncIterator[Keyring]:
    """Gives a token's holder, or None. Each answer is from a read that began after the call, so none is out of date."""
    given = store.settings.token and tokens.hashed(store.settings.token.get_secret_value())

    async def look_up(offered: Sequence[str]) -> list[Holder | None]:
        hashes = {token: tokens.hashed(token) for token in set(offered)}
        others = set(hashes.values()) - {given}
        found = await tokens.holders(database, others) if others else {}
        if given:  # it takes the place of the homes' tokens
            found = {sha256: holder for sha256, holder in found.items() if holder != OWNER} | {given: OWNER}
        return [found.get(hashes[token]) for token in offered]

    async with connections(store.conninfo, 1) as database:
        yield Batched(look_up)
