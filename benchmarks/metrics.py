"""TOPO and APLS against the official scripts' scores, and how long they take.

ROADSTREAM_TEST_DATA=... python benchmarks/metrics.py
"""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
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


def clocks():
    """Elapsed time, and the CPU time of this process and its children, which other work disturbs less."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def median_time(job, runs=5):
    readings = [clocks()]
    for _ in range(runs):
        job()
        readings.append(clocks())
    return "{:.2f} s ({:.2f} s of CPU)".format(*np.median(np.diff(readings, axis=0), axis=0))


def timing(name, *files):
    command = [Path(sys.executable).with_name("roadstream"), "evaluate", *files, "--preset", "cityscale"]
    warm = median_time(lambda: evaluate(*files, "cityscale"))
    whole = median_time(lambda: subprocess.run(command, check=True, capture_output=True))
    print(f"{name}: {warm} in a warm process, {whole} as a command")


if __name__ == "__main__":
    agreement()
    timing("the City-Scale case", *files_of("city"))
    timing("the town against itself", *[DATA / "town" / "reference.geojson"] * 2)
