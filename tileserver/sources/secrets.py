"""A source names its secrets as ${VARIABLE}. They are looked up by whichever process polls, and never stored."""

import os
import re
import socket
from collections.abc import Callable
from urllib.parse import parse_qsl, urlsplit

from ...optimizer.errors import BadInput

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
SECRET_NAME = re.compile(r"key|token|secret|passw|auth|sig(nature)?$|cookie|credential", re.IGNORECASE)


def expanded(text: str, escape: Callable[[str], str] = str) -> str:
    def value(variable: re.Match[str]) -> str:
        if not os.environ.get(variable[1]):
            raise BadInput(
                f"the variable {variable[1]} is not set for the process that polls, on {socket.gethostname()}"
            )
        return escape(os.environ[variable[1]].strip())

    return VARIABLE.sub(value, text)


def check_url(url: str) -> None:
    parts = urlsplit(url)
    if parts.username or parts.password:  # a token may stand in the user's place
        check_value("password", parts.password or parts.username or "")
    for name, value in parse_qsl(parts.query):
        check_value(name, value)


def check_value(name: str, value: str) -> None:
    if SECRET_NAME.search(name) and not VARIABLE.search(value):
        raise BadInput(
            f"{name}: looks like a secret, and a source stores none. Write ${{NAME}} in its place, within single "
            "quotes, and set the variable NAME where workers run"
        )
