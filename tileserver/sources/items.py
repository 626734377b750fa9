"""What each kind of source is given for a poll, and what it gives back."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...optimizer.errors import BadInput
from ...optimizer.imagery.dates import Dated
from ...optimizer.imagery.scene import Source
from .definition import Definition
from .web import Web


@dataclass(frozen=True)
class Visit:
    definition: Definition
    versions: Mapping[str, str | None]  # of the items that earlier polls met; None if one could not be fetched
    web: Web
    sleep: Callable[[float], None]  # raises if the process is stopping


class Fetched(NamedTuple):
    version: str
    sources: Sequence[Source | BadInput]  # on this machine
    dated: Dated | None = None


class Item(NamedTuple):
    """What is taken, or refused, as one."""

    key: str
    # It is given an empty folder, and returns None if nothing has changed. There is none if the listing shows that.
    fetch: Callable[[Path], Fetched | None] | None


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
