"""Scratch maps for benchmarks, updated in this process so that one segmentation can serve many scenarios."""

import hashlib
import itertools
import tempfile
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path

import numpy as np
import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import select

from roadstream.db.embedded import EmbeddedDatabase
from roadstream.db.filters import Filters
from roadstream.db.schema import job_cells
from roadstream.optimizer.grid import Cell
from roadstream.optimizer.imagery.scene import Source
from roadstream.optimizer.importing.reading import read_network
from roadstream.optimizer.importing.tables import VectorFile
from roadstream.optimizer.revision import Status
from roadstream.optimizer.segmentation.segmenter import Segmenter
from roadstream.tileserver.exporting.map_files import export
from roadstream.tileserver.importing import import_network
from roadstream.tileserver.ingest.cell_update import CellUpdater
from roadstream.tileserver.ingest.files import deliver
from roadstream.tileserver.ingest.submit import submit
from roadstream.tileserver.settings import Settings
from roadstream.tileserver.store import open_store


def remember_segmentations(folder):
    plain = Segmenter.__call__

    def remembered(self, rgb, seen, progress=None):
        path = folder / f"{self.name}-{hashlib.sha1((rgb * seen).tobytes()).hexdigest()}.npz"
        if not path.exists():
            np.savez_compressed(path, plain(self, rgb, seen).astype("float16"))
        return np.load(path)["arr_0"].astype("float32")

    Segmenter.__call__ = remembered


class Map:
    def __init__(self, store, new_map):
        self.store, self._new_map, self._updater, self._exports = store, new_map, CellUpdater(store), itertools.count()

    def copy(self):
        self.store.engine.dispose()
        return self._new_map(conninfo_to_dict(self.store.conninfo)["dbname"])

    def ingest(self, folder, year, mask=False):
        deliveries = [deliver(Source(str(path), path.name, is_mask=mask)) for path in sorted(folder.iterdir())]
        return self.run(submit(self.store, deliveries, date(year, 5, 1), None))

    def run(self, job):
        with self.store.engine.connect() as connection:
            cells = connection.execute(select(*job_cells.c["x", "y"]).where(job_cells.c.job == job)).all()
        for cell in sorted(cells):
            self._updater(job, Cell(*cell))
        return self

    def load(self, path):
        import_network(self.store, read_network(VectorFile(path)), "reference")
        return self

    def export(self, everything=False):
        path = self.store.settings.home / f"{next(self._exports)}.geojson"
        export(self.store, path, Filters(statuses=tuple(Status) if everything else ()))
        return path


@contextmanager
def scratch_maps():
    """Gives a function that makes an empty map."""
    with ExitStack() as stack:
        folder, numbers = Path(stack.enter_context(tempfile.TemporaryDirectory())), itertools.count()
        database = EmbeddedDatabase(folder)
        stack.enter_context(database.in_use())
        admin = stack.enter_context(psycopg.connect(database.conninfo, autocommit=True))

        def new_map(template="template1"):
            name = f"map{next(numbers)}"
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
            url = make_conninfo(database.conninfo, dbname=name)
            settings = Settings(home=folder / name, database_url=url, token="benchmark", auto_accept=False, model=None)
            return Map(stack.enter_context(open_store(settings)), new_map)

        yield new_map
