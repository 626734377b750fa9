"""One table: the time of each feature through each interface, on a usual input and on one ten times the size.

    ROADSTREAM_TEST_DATA=... python benchmarks/features.py [--small]

The usual input is one scene of 2.25 km² and 11,000 imported roads. Commands are timed with their start-up.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from scale import write_network
from tiles import ROADSTREAM, environment, running
from yardsticks import DATA

from roadstream.optimizer.allocator import keep_freed_memory
from roadstream.optimizer.extraction import extract
from roadstream.optimizer.file_extraction import extract_files
from roadstream.optimizer.metrics.evaluation import evaluate

TRAIN = DATA / "train/massachusetts"
TOKEN = "benchmark"


class Timer:
    def __init__(self, folder):
        self.folder, self.env, self.seconds = folder, environment(folder / "home", token=TOKEN), {}

    def __call__(self, interface, feature, action):
        start = time.perf_counter()
        result = action()
        self.seconds[interface, feature] = time.perf_counter() - start
        print(f"{interface}, {feature}: {self.seconds[interface, feature]:.2f} s", file=sys.stderr)
        return result

    def command(self, line, label=None):
        def run():
            subprocess.run(
                [ROADSTREAM, *line.split()], env=self.env, cwd=self.folder, stdout=subprocess.DEVNULL, check=True
            )

        self("Command", label or f"`{line}`", run)


def prepare(folder, size):
    write_network(folder / "network.gpkg", size)
    (folder / "imagery").mkdir()
    (folder / "masks").mkdir()
    for path in sorted((TRAIN / "imagery").iterdir())[:size]:
        shutil.copy(path, folder / "imagery")
        shutil.copy(TRAIN / "labels" / path.name, folder / "masks")
    # The scenes side by side, for what takes one file.
    with rasterio.open(path) as file:
        place = file.crs, file.transform
    for name in ("imagery", "masks"):
        pixels = np.concatenate([rasterio.open(each).read() for each in sorted((folder / name).iterdir())], 2)
        with rasterio.open(
            folder / f"{name}.tif", "w", "GTiff", *pixels.shape[::-1], *place, "uint8", tiled=True
        ) as out:
            out.write(pixels)
    return pixels[0]


def without_a_database(timer, mask):
    timer.command("--help")
    timer.command("extract imagery -o found.geojson")
    timer.command("extract masks --mask -o true.geojson")
    timer.command("segment imagery.tif -o found.tif")
    timer.command("evaluate true.geojson found.geojson")
    timer.command("evaluate masks.tif found.tif")
    graphs = timer.folder / "true.geojson", timer.folder / "found.geojson"
    for _ in range(2):  # the first loads the compiled code
        timer("Python", "`extract`, of a mask array", lambda: extract(mask, mask=True))
        timer("Python", "`extract_files`, of masks", lambda: extract_files(timer.folder / "masks", mask=True))
        timer("Python", "`evaluate`, of graphs", lambda: evaluate(*graphs))


def commands(timer):
    timer.command("status", "`status`, making a new database")
    timer.command("status")
    timer.command("import network.gpkg")
    timer.command("import network.gpkg", "The same again")
    timer.command("ingest imagery --dry-run")
    timer.command("ingest imagery --captured 2024-05-01")
    timer.command("ingest masks --mask --captured 2025-05-01 --survey masks")
    timer.command("history --json")
    timer.command("history --summary")
    timer.command("review list")
    for line in ("out.geojson", "out.gpkg", "out.csv --changes", "out.pmtiles", "out.pbf --for router"):
        timer.command(f"export {line}")
    timer.command("revert --survey masks")
    timer.command("db check")
    timer.command("db backup backup.tar")


def over_http(timer):
    start = time.perf_counter()
    with running(lambda port: [ROADSTREAM, "up", "--port", port], timer.env) as web:
        timer.seconds["Command", "`up`, until it serves"] = time.perf_counter() - start
        web.headers["authorization"] = f"Bearer {TOKEN}"
        box = "bbox=-72.5,42,-72.48,42.02"
        for path in (
            *("/", "/tiles.json", "/tiles/14/4892/6082.mvt", "/tiles/8/76/95.mvt", "/changes/tiles/8/76/95.mvt"),
            *(f"/roads?{box}", f"/changes?{box}", "/changes/summary", "/review", "/timeline", "/roads/1/history"),
            *("/collections/roads/items", "/metrics"),
        ):
            timer("HTTP", f"`GET {path.replace(box, 'bbox=')}`", lambda path=path: web.get(path).raise_for_status())
        timer("HTTP", "`POST /roads/1/lock`", lambda: web.post("/roads/1/lock").raise_for_status())

        def upload():
            body = (timer.folder / "masks.tif").read_bytes()
            job = web.post("/imagery?mask=true&captured=2026-05-01", content=body).raise_for_status().json()["job"]
            while (status := web.get(f"/jobs/{job}").json()["status"]) in ("queued", "running"):
                time.sleep(0.1)
            assert status == "done"

        timer("HTTP", "`POST /imagery` of a mask, until its job is done", upload)


def measure(size):
    with tempfile.TemporaryDirectory() as folder:
        timer = Timer(Path(folder))
        without_a_database(timer, prepare(timer.folder, size))
        commands(timer)
        over_http(timer)
    return timer.seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", action="store_true", help="only the usual input")
    sizes = [1] if parser.parse_args().small else [1, 10]
    keep_freed_memory()
    columns = [measure(size) for size in sizes]
    print("| Interface | Feature |", *(f"{size}× |" for size in sizes))
    print("|---" * (2 + len(sizes)) + "|")
    for interface, feature in sorted(columns[0], key=lambda row: row[0]):
        print(f"| {interface} | {feature} |", *(f"{column[interface, feature]:.2f} s |" for column in columns))
