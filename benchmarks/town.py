"""The whole loop on the town, through the command line: quality, time, memory, and one update.

ROADSTREAM_TEST_DATA=... python benchmarks/town.py
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import shapely
from yardsticks import DATA, changed, recapture, score, tools

TOWN = DATA / "town"


def roadstream(home, *arguments):
    command = [Path(sys.executable).with_name("roadstream"), *map(str, arguments)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ROADSTREAM_")}
    start = time.perf_counter()
    result = subprocess.run(command, env=environment | {"ROADSTREAM_HOME": str(home)}, capture_output=True, check=True)
    return result.stdout.decode(), round(time.perf_counter() - start, 1)


def export(home, name):
    roadstream(home, "export", path := home / f"{name}.geojson")
    return path


def kept_share(before, after, streets):
    """Of the roads more than 30 m from the streets, the share with the same id and geometry afterwards."""
    old, new = (json.loads(path.read_text())["features"] for path in (before, after))
    lines = tools.read(before)
    lines, streets = tools.to_metres(tools.centre(lines, before), lines, tools.read(streets))
    far = shapely.distance(lines, shapely.multilinestrings(streets)) > 30
    now = {road["id"]: road["geometry"] for road in new}
    kept = [now.get(road["id"]) == road["geometry"] for road, counts in zip(old, far, strict=True) if counts]
    return f"{100 * sum(kept) / len(kept):.2f}% of {len(kept)}"


def main(work):
    for kind, options in (("masks", ["--mask"]), ("imagery", [])):
        _, seconds = roadstream(work / kind, "ingest", TOWN / kind, *options)
        print(f"{kind}: {seconds} s,", score(TOWN / "reference.geojson", export(work / kind, "map")))
    print(f"largest process: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.2f} GB")
    said, seconds = roadstream(work / "imagery", "ingest", TOWN / "imagery")
    print(f"the same files again: {seconds} s, {said.splitlines()[-1]}")

    home, built = work / "update", TOWN / "built.geojson"
    roadstream(home, "ingest", recapture(TOWN / "imagery", work / "erased", erase=built), "--captured", "2024-05-01")
    before = export(home, "before")
    said, seconds = roadstream(home, "ingest", TOWN / "imagery", "--captured", "2025-05-01")
    after = export(home, "after")
    print(f"update: {seconds} s, {said.strip()}\n{changed(before, after, built)}")
    print("roads elsewhere that keep id and geometry:", kept_share(before, after, built))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
