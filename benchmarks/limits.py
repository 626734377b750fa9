"""How soon `ingest` refuses what it cannot take, and how much memory a very large mask needs.

ROADSTREAM_TEST_DATA=... python benchmarks/limits.py refusals
ROADSTREAM_TEST_DATA=... python benchmarks/limits.py large
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import rasterio
import rasterio.shutil
from rasterio.windows import Window
from yardsticks import DATA

SIDE_PX, PIXEL_M = 40_000, 0.5


def blank(path, side, pixel_m):
    place = {"crs": "EPSG:26986", "transform": rasterio.Affine(pixel_m, 0, 100_000, 0, -pixel_m, 900_000)}
    layout = {"tiled": True, "compress": "deflate", "sparse_ok": True}
    return rasterio.open(path, "w", "GTiff", side, side, 1, dtype="uint8", **place, **layout)


def ingest(folder, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ROADSTREAM_")}
    command = [Path(sys.executable).with_name("roadstream"), "ingest", *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "cwd": folder}
    return psutil.Popen(command, env=environment | {"ROADSTREAM_HOME": str(folder / "home")}, **options)


def refusals(folder):
    for name, side, pixel_m in (("huge.tif", 200_000, 1), ("hollow.tif", 90_000, 1), ("coarse.tif", 7000, 30)):
        blank(folder / name, side, pixel_m).close()
        seconds, before = [], sum(os.times()[2:4])
        for _ in range(5):
            start = time.perf_counter()
            said, _ = ingest(folder, name).communicate()
            seconds.append(time.perf_counter() - start)
        cpu_s = (sum(os.times()[2:4]) - before) / len(seconds)
        print(f"{statistics.median(seconds):.2f} s ({cpu_s:.2f} s of CPU): {said.strip()}")


def large(folder):
    """The town's six real masks lie along the diagonal of a COG that stores every block. The rest is no road."""
    with blank(folder / "draft.tif", SIDE_PX, PIXEL_M) as draft:
        for index, path in enumerate(sorted((DATA / "town/masks").iterdir())):
            with rasterio.open(path) as mask:
                pixels = np.kron(mask.read(1), np.ones((2, 2), "uint8"))
            draft.write(pixels, 1, Window(index * 7400, index * 7400, *pixels.shape[::-1]))
    options = {"compress": "deflate", "level": 1, "overview_resampling": "nearest"}
    rasterio.shutil.copy(folder / "draft.tif", folder / "large.tif", "COG", **options)
    start, largest, together, cpu_s = time.perf_counter(), 0, 0, {}
    with ingest(folder, "large.tif", "--mask") as command:
        while command.poll() is None:
            with suppress(psutil.Error):
                family = [command, *command.children(recursive=True)]
                sizes = [process.memory_info().rss for process in family]
                largest, together = max(largest, *sizes), max(together, sum(sizes))
                cpu_s |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
            time.sleep(0.05)
        print(command.stdout.read().strip())
    print(f"{(folder / 'large.tif').stat().st_size / 1e6:.0f} MB file, {time.perf_counter() - start:.0f} s")
    print(f"{sum(cpu_s.values()):.0f} s of CPU; largest process {largest / 1e9:.2f} GB, all {together / 1e9:.2f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"refusals": refusals, "large": large}[sys.argv[1]](Path(scratch))
