"""What every command starts from."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..store import Store


@contextmanager
def the_store(*, demo: bool = False, device: str | None = None, migrate: bool = True) -> Iterator[Store]:
    from ..settings import load_settings
    from ..store import open_store

    settings = load_settings().for_demo() if demo else load_settings()
    with open_store(settings.model_copy(update={"device": device}) if device else settings, migrate=migrate) as store:
        yield store


def start_logs(*, shows_progress: bool = False) -> None:
    """For a command that runs until it is stopped."""
    from .. import logs
    from ..settings import load_settings

    settings, terminal = load_settings(), sys.stderr.isatty()
    level = "warning" if terminal and shows_progress else "info"
    logs.start(settings.log_format or ("text" if terminal else "json"), settings.log_level or level)
