"""The write token."""

import os
import secrets
import socket

from ..db import tokens
from ..db.locks import locked
from .store import Store


def write_token(store: Store) -> str:
    """ROADSTREAM_TOKEN, or else the one in the home, which is made on first use."""
    if store.settings.token:
        return store.settings.token.get_secret_value()
    path = store.settings.home / "token"
    with locked(path.with_suffix(".lock")):
        path.touch(0o600)
        if not (token := path.read_text().strip()):
            path.write_text(f"{(token := secrets.token_urlsafe(32))}\n")
    with store.engine.begin() as connection:
        # One row for each home that shares the database, so that a new token file revokes the old token.
        home = "this home" if not store.settings.database_url else f"{socket.gethostname()}:{store.settings.home}"
        tokens.put(connection, home, token)
    return token


def is_write_token(store: Store, token: str) -> bool:
    if store.settings.token:
        return secrets.compare_digest(os.fsencode(token), os.fsencode(store.settings.token.get_secret_value()))
    with store.engine.connect() as connection:
        return tokens.is_valid(connection, token)
