"""How much road gets a width, how right it is, and how long it takes.

ROADSTREAM_TEST_DATA=... python benchmarks/width.py
"""

import itertools
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image
from yardsticks import DATA

from roadstream.optimizer import bezier
from roadstream.optimizer.extraction import extract
from roadstream.optimizer.width import measure_widths

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from drawn_roads import drawn_road

YEARS = (2016, 2018, 2020)
PLACE_PX = 154  # a side of one of Claremont's places, at 1 m


def picture(path):
    return np.array(Image.open(path))


def bands(image):
    return np.ascontiguousarray(image.transpose(2, 0, 1), "float32") / 255


def share(curves, widths_m):
    return f"{100 * np.average(np.isfinite(widths_m), weights=bezier.lengths(curves)):.0f}% of the length"


def drawn():
    random, true_m = np.random.default_rng(1), np.geomspace(3, 30, 300)
    errors_m = np.array([measure_widths(*drawn_road(random, width_m))[0] for width_m in true_m]) - true_m
    found = errors_m[np.isfinite(errors_m)]
    print(
        f"drawn: {len(found)} of {len(true_m)} roads; bias {found.mean():.2f} m,",
        f"mean error {abs(found).mean():.2f} m, worst {abs(found).max():.2f} m",
    )


def scenes(name):
    """Returns each scene's bands and curves."""
    found = [
        (bands(picture(path)), extract(picture(DATA / name / "masks" / path.name), mask=True).curves)
        for path in sorted((DATA / name / "imagery").iterdir())
    ]
    widths_m = np.concatenate([measure_widths(*scene) for scene in found])
    curves = np.concatenate([curves for _, curves in found])
    print(f"{name}: {share(curves, widths_m)}, median {np.nanmedian(widths_m):.1f} m")
    return found


def between_years(name, images, curves):
    widths_m = np.array([measure_widths(bands(image), curves) for image in images])
    gaps_m = np.concatenate([abs(one - other) for one, other in itertools.combinations(widths_m, 2)])
    gaps_m = gaps_m[np.isfinite(gaps_m)]
    print(
        f"{name}: {share(np.concatenate([curves] * len(images)), widths_m.ravel())}; {len(gaps_m)} pairs of years,",
        f"median gap {np.median(gaps_m):.2f} m,",
        f"{np.mean(gaps_m < 1):.0%} within 1 m, {np.mean(gaps_m < 2):.0%} within 2",
    )


def claremont_sheet(year):
    sheet = Image.new("RGB", (10 * PLACE_PX, 10 * PLACE_PX))
    for index, path in enumerate(sorted((DATA / "claremont" / str(year)).glob("*.tif"))):
        sheet.paste(Image.open(path).resize((PLACE_PX, PLACE_PX)), (index % 10 * PLACE_PX, index // 10 * PLACE_PX))
    return np.array(sheet)


def timing(town):
    """On a 2048² image made of the busiest scene, with its edges repeated up to 400."""
    rgb, curves = max(town, key=lambda scene: len(scene[1]))
    rgb, curves = np.pad(rgb, [(0, 0), *((0, 2048 - side) for side in rgb.shape[1:])]), np.resize(curves, (400, 4, 2))
    seconds = []
    for _ in range(21):
        start = time.process_time()
        measure_widths(rgb, curves)
        seconds.append(time.process_time() - start)
    print(f"400 edges ({bezier.lengths(curves).sum() / 1000:.0f} km) at 2048²: {1000 * np.median(seconds):.0f} ms")


if __name__ == "__main__":
    drawn()
    timing(scenes("town"))
    scenes("urban")
    sheets = [claremont_sheet(year) for year in YEARS]
    between_years("Claremont", sheets, extract(sheets[-1]).curves)
    city = DATA / "train" / "santa-monica"
    labels = np.where(picture(city / "labels" / "2020.png") == 255, 255, 0).astype("uint8")
    sheets = [picture(city / "imagery" / f"{year}.jpg") for year in YEARS]
    between_years("Santa Monica", sheets, extract(labels, mask=True).curves)
