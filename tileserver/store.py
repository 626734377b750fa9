"""Open a map: its home folder and its database."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sqlalchemy import Engine

from .. import migrations
from ..db.connection import conninfo_of, engine_for
from ..db.embedded import EmbeddedDatabase
from ..optimizer.errors import RoadstreamError
from .settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Store:
    settings: Settings
    conninfo: str
    engine: Engine


@contextmanager
def open_store(settings: Settings, *, migrate: bool = True) -> Iterator[Store]:
    """Starts or joins the embedded database, unless a URL names another, and migrates it."""
    settings.home.mkdir(0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        if settings.database_url:
            conninfo = conninfo_of(settings.database_url.get_secret_value())
        else:
            database = EmbeddedDatabase(settings.home)
            stack.enter_context(database.in_use())
            stack.enter_context(_kept_alive(database))
            conninfo = database.conninfo
        engine = engine_for(conninfo)
        stack.callback(engine.dispose)
        if migrate:
            migrations.upgrade(engine)
        yield Store(settings, conninfo, engine)


@contextmanager
def _kept_alive(database: EmbeddedDatabase) -> Iterator[None]:
    closing = threading.Event()

    def watch() -> None:
        told = None
        while not closing.wait(1) and database.data.exists():
            try:
                database.start()
                told = None
            except (RoadstreamError, OSError) as error:
                if str(error) != told:
                    log.error("%s", told := str(error))

    watcher = threading.Thread(target=watch, name="database watcher", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        closing.set()
        watcher.join()
