"""Extraction beside tools/skeleton.py: quality, time, memory, and the paper's ablation.

ROADSTREAM_TEST_DATA=... python benchmarks/extraction.py [PART...] [--model M]
"""

import argparse
import csv
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import rasterio
import rasterio.merge
import shapely
from maps import scratch_maps
from yardsticks import DATA, score, tools

from roadstream.optimizer import bezier, extraction
from roadstream.optimizer.allocator import keep_freed_memory
from roadstream.optimizer.doge import growth, loop
from roadstream.optimizer.doge.settings import DogeSettings
from roadstream.optimizer.file_extraction import extract_files
from roadstream.tileserver.exporting import graphs

baseline = importlib.import_module("skeleton")
SCENES = {"town": ("town", "*.tif", "reference.geojson")} | {
    f"urban {path.stem}": ("urban", f"{path.stem}.tif", f"reference/{path.name}")
    for path in sorted((DATA / "urban/reference").iterdir())
}
MASKS = sorted((DATA / "town/masks").iterdir())
NO_CURVE_PRIORS = {"offset_weight": 0, "spacing_weight": 0}
NO_PRIORS = NO_CURVE_PRIORS | {"g1_weight": 0}
ABLATIONS = {
    "everything": {},
    "no overlap loss": {"overlap_weight": 0},
    "no curve priors": NO_CURVE_PRIORS,
    "no priors": NO_PRIORS,
    "coverage loss alone": NO_PRIORS | {"overlap_weight": 0},
    "no DiffAlign": {"max_steps": 0},
}


def ours(out, *files, **options):
    graphs.write(out, extract_files(*files, **options), None)
    return out


def quality(work, model):
    for name, (folder, pattern, reference) in SCENES.items():
        masks, imagery = (sorted((DATA / folder / kind).glob(pattern)) for kind in ("masks", "imagery"))
        baseline.main(out := work / "roads.geojson", *masks)
        print(f"{name}, skeleton.py on the masks:", score(DATA / folder / reference, out))
        print(f"{name}, the masks:", score(DATA / folder / reference, ours(out, *masks, mask=True)))
        print(f"{name}, the imagery:", score(DATA / folder / reference, ours(out, *imagery, model=model)))


def ingested(work, model):
    with scratch_maps() as new_map:
        for name, (folder, pattern, reference) in SCENES.items():
            for kind in ("masks", "imagery"):
                (links := work / name / kind).mkdir(parents=True)
                for path in (DATA / folder / kind).glob(pattern):
                    (links / path.name).symlink_to(path)
                out = new_map().ingest(links, 2020, mask=kind == "masks").export()
                print(f"{name}, the {kind} through ingest:", score(DATA / folder / reference, out), flush=True)


def lines_of(graph):
    xy, edge = bezier.flatten(graph.curves, 0.05)
    return shapely.linestrings(xy, indices=edge) if len(xy) else np.array([], object)


def clean(work, model):
    tiles, scores = defaultdict(list), []
    with (DATA / "spacenet-validation.csv").open() as file:
        for name, wkt in list(csv.reader(file))[1:]:
            tiles[name].append(shapely.transform(shapely.from_wkt(wkt), lambda xy: xy * 400 / 1300))
    for lines in tiles.values():
        if len(truth := np.array([line for line in lines if not line.is_empty])):
            shapely.prepare(roads := shapely.union_all(shapely.buffer(truth, 3.5)))
            mask = shapely.contains_xy(roads, *(np.mgrid[:400, :400][::-1] + 0.5))
            found = lines_of(extraction.extract(mask, mask=True)), baseline.trace(mask)
            scores.append([tools.score(truth, proposal)["apls"] for proposal in found])
    scores = np.array([pair for pair in scores if pair[0] is not None])
    print("clean masks, {} tiles: APLS {:.2f}, and {:.2f} for skeleton.py".format(len(scores), *scores.mean(0)))


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def speed(work, model):
    out, larger = work / "roads.geojson", work / "larger"
    # Mirrored copies, so that roads run on across the seams.
    (town,), transform = rasterio.merge.merge(MASKS)
    larger.mkdir()
    for row, column in np.ndindex(2, 5):
        place = transform @ rasterio.Affine.translation(column * town.shape[1], row * town.shape[0])
        layout = {"crs": "EPSG:26986", "transform": place, "dtype": "uint8", "compress": "deflate", "tiled": True}
        with rasterio.open(larger / f"{row}{column}.tif", "w", "GTiff", *town.shape[::-1], 1, **layout) as file:
            file.write(town[:: (-1) ** row, :: (-1) ** column], 1)
    # First, since a child's peak memory starts from its parent's.
    for folder in (DATA / "town/masks", larger):
        command = [Path(sys.executable).with_name("roadstream"), "extract", folder, "--mask", "-o", out]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        start, usage = time.perf_counter(), os.wait4(child.pid, 0)[2]
        print(f"the command on {folder.name}: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 2**20:.2f} GB")

    rivals = lambda: baseline.main(out, *MASKS), lambda: ours(out, *MASKS, mask=True)
    theirs, own = np.median([[seconds(rival) for rival in rivals] for _ in range(6)][1:], 0)
    print(f"town masks: {own:.2f} s, {own / theirs:.2f} times the {theirs:.2f} s of skeleton.py")
    tenfold = statistics.median(seconds(lambda: ours(out, larger, mask=True)) for _ in range(3))
    print(f"ten times the area: {tenfold:.1f} s, {tenfold / own:.1f} times as long")


def ablation(work, model):
    def row(name, **settings):
        with patch.object(extraction, "DogeSettings", lambda: DogeSettings(**settings)):
            out = ours(work / "roads.geojson", *MASKS, mask=True)
        print(f"{name}:", json.dumps(score(DATA / "town/reference.geojson", out)), flush=True)

    for name, settings in ABLATIONS.items():
        row(name, **settings)
    with ExitStack() as stack:
        for operator in ("_connect_and_simplify", "prune_fragments"):
            stack.enter_context(patch.object(loop, operator, return_value=0))
        row("no TopoAdapt", addition_m2=10**9)
    # As in the paper, every edge then comes from road addition.
    with patch.object(growth, "seed"):
        row("no seed")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, ingested, clean, speed, ablation)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART", help=", ".join(parts))
    parser.add_argument("--model")
    arguments = parser.parse_args()
    keep_freed_memory()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](Path(folder), arguments.model)
