"""Import a million roads, and compare a cell's update and a history query with those on a map of ten thousand.

    ROADSTREAM_TEST_DATA=... python benchmarks/scale.py

The roads are the town's reference network, with copies of Baltimore's OpenStreetMap ways beside it.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyogrio
import shapely
from maps import scratch_maps
from yardsticks import DATA, tools

from roadstream.db.history import change_features
from roadstream.db.overview import road_count
from roadstream.optimizer.importing.osm import read_osm
from roadstream.tileserver import parsing

TOWN = DATA / "town"


def write_network(path, copies):
    ways = read_osm(DATA / "osm/baltimore.osm.pbf").features
    lines, town = shapely.from_wkb([way.wkb for way in ways]), tools.read(TOWN / "reference.geojson")
    corner, far = shapely.total_bounds(lines).reshape(2, 2)
    places = [np.array([-72.5, 42.0]) - corner + np.divmod(copy, 12) * (far - corner) * 1.01 for copy in range(copies)]
    shapes = np.concatenate([town, *(shapely.transform(lines, place.__add__) for place in places)])
    table = pa.table(
        {
            "segment_id": np.arange(len(shapes)),
            "name": [None] * len(town) + [way.name for way in ways] * copies,
            "highway": [None] * len(town) + [way.road_class for way in ways] * copies,
            "geometry": shapely.to_wkb(shapes),
        }
    )
    pyogrio.write_arrow(table, path, geometry_name="geometry", geometry_type="Unknown", crs="EPSG:4326")


def imported(map, path):
    """Seconds and peak gigabytes of the command."""
    settings = {"ROADSTREAM_HOME": str(map.store.settings.home), "ROADSTREAM_DATABASE_URL": map.store.conninfo}
    start = time.perf_counter()
    process = subprocess.Popen(
        [Path(sys.executable).with_name("roadstream"), "import", path], env=os.environ | settings
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return round(time.perf_counter() - start, 1), round(usage.ru_maxrss / 2**20, 2)


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def history(map):
    with map.store.engine.connect() as connection:
        return list(change_features(connection, parsing.filters("-72.65,42.09,-72.64,42.10"), limit=10_000))


def main(sizes):
    with scratch_maps() as new_map:
        maps = [new_map() for _ in sizes]
        for map, copies in zip(maps, sizes, strict=True):
            write_network(path := map.store.settings.home / "network.gpkg", copies)
            took_s, peak_gb = imported(map, path)
            with map.store.engine.connect() as connection:
                print(json.dumps({"roads": road_count(connection), "import_s": took_s, "peak_gb": peak_gb}), flush=True)
        (folder := maps[0].store.settings.home / "scene").mkdir()
        (folder / "mask.tif").symlink_to(TOWN / "masks/10528720_15.tif")
        new_map().ingest(folder, 2019, True)  # compiles the kernels
        # In turns, so that a change in the machine's load falls on both. Each new date is a new capture.
        updates = np.array([[seconds(map.ingest, folder, year, True) for map in maps] for year in range(2020, 2025)])
        queries = zip(*([seconds(history, map) for map in maps] for _ in range(50)), strict=True)
        print(
            "first update of a scene, s:", updates[0].round(2), "later ones:", np.median(updates[1:], axis=0).round(2)
        )
        print(
            f"history of {len(history(maps[0]))} changes, ms:",
            [round(1e3 * statistics.median(times), 1) for times in queries],
        )


if __name__ == "__main__":
    main([int(copies) for copies in sys.argv[1:]] or [1, 105])
