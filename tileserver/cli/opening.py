"""What every command starts from."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..store import Store


@contextmanager
def the_store(*, demo: bool = False, device: str | None = None) -> Iterator[Store]:
    from ..settings import load_settings
    from ..store import open_store

    settings = load_settings().for_demo() if demo else load_settings()
    with open_store(settings.model_copy(update={"device": device}) if device else settings) as store:
        yield store
