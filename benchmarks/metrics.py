"""TOPO and APLS against the official scripts' scores, and how long they take.

ROADSTREAM_TEST_DATA=... python benchmarks/metrics.py
"""

import csv
import statistics
import subprocess
import sys
import time
from pathlib import Path

from yardsticks import DATA

from roadstream.optimizer.metrics.evaluation import evaluate

CASES = DATA / "metric-cases"


def files_of(case):
    return CASES / f"{case}-reference.json", CASES / f"{case}-proposal.json"


def agreement():
    gaps = []
    for row in csv.DictReader((CASES / "official.csv").read_text().splitlines()):
        scores = evaluate(*files_of(row["case"]), row["preset"]).scores
        gaps.append([abs(scores[name] - float(row[name])) for name in ("topo_f1", "apls")])
        print(f"{row['case']:9}", *(f"{name} {scores[name]:.2f} ({row[name]})" for name in ("topo_f1", "apls")))
    topo_gap, apls_gap = map(max, zip(*gaps, strict=True))
    within = sum(max(gap) <= 1 for gap in gaps)
    print(f"{within} of {len(gaps)} within 1 point; the widest gaps: TOPO F1 {topo_gap:.2f}, APLS {apls_gap:.2f}")


def median_seconds(job, runs=5):
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def timing(name, *files):
    command = [Path(sys.executable).with_name("roadstream"), "evaluate", *files, "--preset", "cityscale"]
    warm = median_seconds(lambda: evaluate(*files, "cityscale"))
    whole = median_seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    print(f"{name}: {warm:.2f} s in a warm process, {whole:.2f} s as a command")


if __name__ == "__main__":
    agreement()
    timing("the City-Scale case", *files_of("city"))
    timing("the town against itself", *[DATA / "town" / "reference.geojson"] * 2)
