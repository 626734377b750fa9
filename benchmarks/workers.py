"""The town's masks, mapped by one worker and by four at once.

ROADSTREAM_TEST_DATA=... python benchmarks/workers.py [RUNS OF FOUR]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely
from sqlalchemy import text
from yardsticks import DATA, score, tools

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from chaos import GROUND, embedded_site, plot
from ground import GRID, eventually, exported, network, queue

from roadstream.optimizer.grid import CELL_ZOOM, HALF_WORLD, metres_per_unit, to_mercator
from roadstream.tileserver.status import faults_of

TOWN = DATA / "town"
SEAM_M, DOUBLE_M = 10, 2
WAITING = "SELECT count(*) FROM job_cells WHERE status IN ('queued', 'running')"


def ends_at_borders(features):
    """A seam would show as dead ends along the cells' borders."""
    ends = to_mercator(np.array([end for end, degree in network(features).degree if degree == 1]))
    side = 2 * HALF_WORLD / 2**CELL_ZOOM
    return int((abs((ends + side / 2) % side - side / 2).min(1) * metres_per_unit(ends[:, 1]) < SEAM_M).sum())


def doubled_m(path):
    """The length of road that runs beside another, away from the ends of both."""
    lines = tools.read(path)
    (lines,) = tools.to_metres(tools.centre(lines, path), lines)
    first, second = shapely.STRtree(lines).query(lines, "dwithin", DOUBLE_M)
    first, second = lines[first[first < second]], lines[second[first < second]]
    shared_ends = shapely.buffer(shapely.intersection(shapely.boundary(first), shapely.boundary(second)), 15)
    beside = shapely.length(
        shapely.difference(shapely.intersection(first, shapely.buffer(second, DOUBLE_M)), shared_ends)
    )
    return round(float(beside[beside > 10].sum()), 1)  # a shorter stretch is a crossing


def map_town(folder, workers):
    with embedded_site(folder) as site:
        for _ in range(workers):
            site.start("worker")
        # Blank masks far away, until every worker has loaded its libraries: then they start on the town together.
        eventually(lambda: site.count("SELECT count(*) FROM procrastinate_workers") == workers)
        for index in range(workers):
            queue(site.store, GROUND.mask(folder / f"{index}.tif", [], plot(32 * index, GRID)[1], seed=index))
        eventually(lambda: site.count(WAITING) == 0, 600)
        job, most = queue(site.store, *sorted((TOWN / "masks").iterdir())), 0
        while site.count(WAITING):
            most = max(most, site.count("SELECT count(*) FROM job_cells WHERE status = 'running'"))
            time.sleep(0.05)
        features = exported(site.store, path := folder / "map.geojson")
        with site.store.engine.connect() as connection:
            cells = connection.scalar(text("SELECT count(*) FROM job_cells WHERE job = :job"), {"job": job})
        assert not site.count("SELECT count(*) FROM job_cells WHERE status <> 'done'")
        facts = {"workers": workers, "cells": cells, "most at once": most, "faults": faults_of(site.store)}
    facts["deadlocks"] = (folder / "home/postgres/server.log").read_text().count("deadlock detected")
    return path, facts | {"dead ends at borders": ends_at_borders(features), "doubled_m": doubled_m(path)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        alone = None
        for workers in [1, *[4] * int(sys.argv[1] if sys.argv[1:] else 3)]:
            path, facts = map_town(Path(tempfile.mkdtemp(dir=work)), workers)
            alone = alone or path
            facts |= score(TOWN / "reference.geojson", path) | {"apls against one worker": score(alone, path)["apls"]}
            print(json.dumps(facts), flush=True)
