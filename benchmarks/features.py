"""One table: the time of each feature through each interface, on a usual input and on one ten times the size.

    ROADSTREAM_TEST_DATA=... python benchmarks/features.py [--small]

The usual input is one scene of 1 km² and 11,000 imported roads. Commands are timed with their start-up, requests as the
first of their kind to a new server, and Python's calls once the libraries have loaded. A feature that fails is marked,
and the run goes on.
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import mercantile
import numpy as np
import rasterio
from PIL import Image
from rasterio.warp import transform_bounds
from scale import write_network
from tiles import ROADSTREAM, environment, running
from yardsticks import DATA

from roadstream.optimizer.allocator import keep_freed_memory
from roadstream.optimizer.extraction import Extractor, extract
from roadstream.optimizer.file_extraction import extract_files, segment_file
from roadstream.optimizer.metrics.evaluation import evaluate

TRAIN = DATA / "train/massachusetts"
TOKEN = "benchmark"
SIDE_PX = 1024
IMPORTED = -72.44, 42.05  # a place among the imported roads


class Timer:
    def __init__(self, folder):
        self.folder, self.env, self.seconds = folder, environment(folder / "home", token=TOKEN), {}

    def __call__(self, interface, feature, action):
        assert (interface, feature) not in self.seconds
        start, result = time.perf_counter(), None
        try:
            result = action()
            self.seconds[interface, feature] = time.perf_counter() - start
        except Exception:
            traceback.print_exc()
            self.seconds[interface, feature] = None
        print(f"{interface}, {feature}: {shown(self.seconds[interface, feature])}", file=sys.stderr)
        return result

    def run(self, line, home="home", check=True):
        env = self.env | {"ROADSTREAM_HOME": str(self.folder / home)}
        subprocess.run([ROADSTREAM, *line.split()], env=env, cwd=self.folder, stdout=subprocess.DEVNULL, check=check)

    def command(self, line, remark="", **options):
        self("Command", f"`{line}`{remark}", partial(self.run, line, **options))


def shown(seconds):
    return "failed" if seconds is None else f"{seconds * 1000:.0f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def prepare(folder, size):
    """Each scene as a file, and all side by side as one. Returns the latter's imagery and mask."""
    write_network(folder / "network.gpkg", size)
    wholes, corners = [], []
    for name, given in (("imagery", "imagery"), ("masks", "labels")):
        (folder / name).mkdir()
        parts = []
        for path in sorted((TRAIN / given).iterdir())[:size]:
            with rasterio.open(path) as file:
                parts.append(file.read()[:, :SIDE_PX, :SIDE_PX])
                place = file.crs, file.transform
            corners += write_raster(folder / name / path.name, parts[-1], *place)
        wholes.append(np.concatenate(parts, 2))
        fresh_ground = place[1] @ rasterio.Affine.translation(0, -20 * SIDE_PX)
        corners += write_raster(folder / f"{name}.tif", wholes[-1], place[0], fresh_ground)
    write_raster(folder / "late.tif", wholes[1], place[0], place[1] @ rasterio.Affine.translation(0, -40 * SIDE_PX))
    # Two stubs of road, whose extent holds the scenes: what imagery finds there waits for review.
    stubs = [np.add(corner, [(0, 0), (0.001, 0)]).tolist() for corner in (np.min(corners, 0), np.max(corners, 0))]
    (folder / "stubs.geojson").write_text(json.dumps({"type": "MultiLineString", "coordinates": stubs}))
    return np.moveaxis(wholes[0], 0, -1), wholes[1][0]


def write_raster(path, pixels, *place):
    """Returns two corners, in degrees."""
    with rasterio.open(path, "w", "GTiff", *pixels.shape[::-1], *place, "uint8", tiled=True) as out:
        out.write(pixels)
        west, south, east, north = transform_bounds(out.crs, 4326, *out.bounds)
    return [(west, south), (east, north)]


def without_a_database(timer):
    for line in (
        "--help",
        "extract imagery -o found.geojson",
        "extract masks --mask -o true.geojson",
        "segment imagery.tif -o found.tif",
        "evaluate true.geojson found.geojson",
        "evaluate masks.tif found.tif",
        "ingest imagery --dry-run",
    ):
        timer.command(line)

    def train():
        timer.run("train imagery --labels masks --minutes 0.01 -o model", check=False)
        assert (timer.folder / "model.html").exists()  # a model that is no better is refused, but reported

    timer("Command", "`train --labels`: start-up, reading, validation and 0.6 s of training", train)


def from_python(timer, rgb, mask):
    time_it, folder = partial(timer, "Python"), timer.folder
    extractor = Extractor()
    graph = extract(mask, mask=True)
    time_it("`extract`, of a mask", lambda: extract(mask, mask=True))
    time_it("`extract`, of a mask, from a `start`", lambda: extract(mask, mask=True, start=graph))
    time_it("`Extractor`, of imagery", lambda: extractor(rgb))
    time_it("`extract_files`, of masks", lambda: extract_files(folder / "masks", mask=True))
    time_it("`segment_file`", lambda: segment_file(folder / "imagery.tif", folder / "again.tif"))
    time_it("`evaluate`, of graphs", lambda: evaluate(folder / "true.geojson", folder / "found.geojson"))
    time_it("`evaluate`, of masks", lambda: evaluate(folder / "masks.tif", folder / "found.tif"))


def commands(timer):
    timer.command("status", ", making a new database")
    timer.command("import network.gpkg --dry-run")
    timer.command("import network.gpkg")
    timer.command("import network.gpkg", ", unchanged")
    timer.run("import stubs.geojson")
    timer.command("ingest masks --mask --captured 2023-05-01 --survey masks")
    timer.command("revert --survey masks")
    timer.command("ingest imagery --captured 2024-05-01 --survey flight")
    timer.command("ingest imagery --captured 2024-05-01", ", unchanged")
    for line in (
        *("status", "history --json", "history --summary", "review list"),
        *("export out.geojson", "export out.gpkg", "export out.parquet", "export out.csv --changes"),
        *("export out.pmtiles", "export out.pbf --for router", "export out.osm --for josm --status all"),
        *("review lock 1", "review unlock 1", "review confirm --min-length 100", "review reject --kind added"),
        "source add masks --mask --captured 2025-06-01 --settle 0s",
        "ingest late.tif --mask --no-wait",
    ):
        timer.command(line)
    away = (timer.folder / "late.tif").rename(timer.folder / "away")  # so its job fails in the next command's worker
    timer.command("source poll")
    away.rename(timer.folder / "late.tif")
    for line in (
        *("source list", "source remove masks", "jobs list", "jobs retry --all"),
        *("token", "token add ann", "token list", "token revoke ann"),
        *("db check", "db migrate", "db backup map.backup", "db stop"),
    ):
        timer.command(line)
    timer.command("db restore map.backup", ", into a new home", home="restored")


@contextmanager
def served(timer, command):
    start = time.perf_counter()
    with running(lambda port: [ROADSTREAM, command, "--port", port], timer.env) as web:
        web.get("/healthz").raise_for_status()
        timer.seconds["Command", f"`{command}`, until it answers"] = time.perf_counter() - start
        web.headers["authorization"] = f"Bearer {TOKEN}"
        yield web


def request(timer, web, route, body=None, **values):
    """`route` is the row's name, with a place for each of `values`."""
    method, path = route.format(**values).split()
    return timer("HTTP", f"`{route}`", lambda: web.request(method, path, json=body).raise_for_status())


def reads(timer, web):
    added = web.get("/changes?newest=true&kind=added&survey=flight&limit=1").json()["features"][0]
    west, south = IMPORTED
    box = mercantile.LngLatBbox(west, south, west + 0.02, south + 0.02)
    values = {f"z{z}": "{2}/{0}/{1}".format(*mercantile.tile(*IMPORTED, z)) for z in (8, 14)}
    values["seen"] = "{2}/{0}/{1}".format(*mercantile.tile(*added["geometry"]["coordinates"][0], 16))
    values["row"] = "{2}/{1}/{0}".format(*mercantile.tile(*IMPORTED, 13))
    values |= {"box": ",".join(map(str, box)), "change": added["id"]}
    for path in (
        *("/", "/healthz", "/metrics", "/openapi.json", "/tiles.json", "/style.json"),
        *("/tiles/{z14}.mvt", "/tiles/{z14}.pbf", "/tiles/{z14}.mvt?at=1", "/tiles/{z8}.mvt"),
        *("/changes/tiles/{z8}.mvt", "/changesets/1/tiles", "/collections/roads/tiles/WebMercatorQuad/{row}"),
        *("/roads?bbox={box}", "/roads/1", "/roads/1/history", "/review", "/changes?bbox={box}", "/changes/summary"),
        *("/changesets", "/surveys", "/timeline", "/collections", "/collections/roads/items", "/jobs"),
        *("/imagery/{seen}", "/evidence/{seen}", "/changes/{change}/evidence"),
    ):
        request(timer, web, f"GET {path}", **values)
    ring = [[box.west, box.south], [box.east, box.south], [box.east, box.north], [box.west, box.south]]
    request(timer, web, "POST /changes/search", {"type": "Polygon", "coordinates": [ring]})

    def first_event():
        with web.stream("GET", "/events?after=0") as stream:
            next(line for line in stream.raise_for_status().iter_lines() if line.startswith("data:"))

    timer("HTTP", "`GET /events`, to the first", first_event)


def writes(timer, web, rgb):
    def until_done(replies):
        for job in {reply.raise_for_status().json()["job"] for reply in replies}:
            while (state := web.get(f"/jobs/{job}").json())["status"] in ("queued", "running"):
                time.sleep(0.1)
            assert state["status"] == "done", state

    def post(name, query):
        until_done(
            [web.post(f"/imagery?survey={name}-sent&{query}", content=(timer.folder / f"{name}.tif").read_bytes())]
        )

    x, y, z = mercantile.tile(-73, 42, 17)  # pixels of 0.9 m, on ground that the map lacks
    tiles = {}
    for row, column in np.ndindex(rgb.shape[0] // 256, rgb.shape[1] // 256):
        Image.fromarray(rgb[256 * row :, 256 * column :][:256, :256]).save(body := io.BytesIO(), "JPEG", quality=90)
        tiles[f"/imagery/{z}/{x + column}/{y + row}?captured=2026-05-01"] = body.getvalue()

    time_it = partial(timer, "HTTP")
    time_it("`POST /imagery`, to its job's end", lambda: post("imagery", "captured=2026-05-01"))
    request(timer, web, "POST /surveys/imagery-sent/revert")
    time_it("`POST /imagery?mask=true`, to its job's end", lambda: post("masks", "mask=true&captured=2026-06-01"))
    time_it(
        "`PUT /imagery/{z}/{x}/{y}` of the scene as tiles, to their job's end",
        lambda: until_done([web.put(path, content=tile) for path, tile in tiles.items()]),
    )
    request(timer, web, "POST /review/confirm?survey=masks-sent")
    request(timer, web, "POST /roads/1/reject")
    request(timer, web, "POST /changesets/{id}/revert", id=web.get("/healthz").json()["changeset"])


def measure(size):
    with tempfile.TemporaryDirectory() as folder:
        timer = Timer(Path(folder))
        rgb, mask = prepare(timer.folder, size)
        warm_up(timer.folder, rgb)
        without_a_database(timer)
        from_python(timer, rgb, mask)
        commands(timer)
        with served(timer, "serve") as web:
            reads(timer, web)
        with served(timer, "up") as web:
            writes(timer, web, rgb)
    return timer.seconds


def warm_up(folder, rgb):
    """The first run on a machine compiles kernels and exports the model."""
    extract(rgb[:300, :300])
    evaluate(folder / "stubs.geojson", folder / "stubs.geojson")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", action="store_true", help="only the usual input")
    sizes = [1] if parser.parse_args().small else [1, 10]
    keep_freed_memory()
    columns = [measure(size) for size in sizes]
    print("| Interface | Feature |", *(f"{size}× |" for size in sizes))
    print("|---" * (2 + len(sizes)) + "|")
    for interface, feature in sorted(columns[0], key=lambda row: row[0]):
        print(f"| {interface} | {feature} |", *(f"{shown(column[interface, feature])} |" for column in columns))
    sys.exit(any(None in column.values() for column in columns))
