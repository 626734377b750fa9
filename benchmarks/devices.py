"""Imagery to graph on a GPU, beside the CPU. Only the middle step runs on the GPU machine, which needs no GDAL.

ROADSTREAM_TEST_DATA=... python benchmarks/devices.py pack FOLDER
python benchmarks/devices.py run FOLDER [--device D] [--model M]
ROADSTREAM_TEST_DATA=... python benchmarks/devices.py score FOLDER
"""

import argparse
import time
from pathlib import Path

import numpy as np

from roadstream.optimizer.allocator import keep_freed_memory
from roadstream.optimizer.extraction import Extractor
from roadstream.optimizer.graph import BezierGraph

SIDE_PX = 2048


def pack(folder, *_):
    import rasterio.merge
    from yardsticks import DATA

    town, transform = rasterio.merge.merge(sorted((DATA / "town/imagery").iterdir()))
    folder.mkdir(exist_ok=True)
    np.savez_compressed(folder / "town.npz", rgb=town.transpose(1, 2, 0), transform=transform[:6])


def run(folder, device, model):
    keep_freed_memory()
    town, extract = np.load(folder / "town.npz")["rgb"], Extractor(model, device)
    np.savez(folder / f"graph-{device}.npz", **vars(extract(town)))
    if device == "cpu":
        return
    for rows in (slice(SIDE_PX), slice(-SIDE_PX, None)):
        for columns in (slice(SIDE_PX), slice(-SIDE_PX, None)):
            seconds = []
            for _ in range(4):
                start = time.perf_counter()
                graph = extract(town[rows, columns])
                seconds.append(time.perf_counter() - start)
            print(f"{SIDE_PX}², {len(graph.ends)} edges: first {seconds[0]:.3f} s, then {np.median(seconds[1:]):.3f} s")


def score(folder, *_):
    import pyproj
    import yardsticks
    from affine import Affine

    from roadstream.tileserver.exporting import graphs

    place, mercator = Affine(*np.load(folder / "town.npz")["transform"]), pyproj.Transformer.from_crs(26986, 3857)
    for path in sorted(folder.glob("graph-*.npz")):
        graph = BezierGraph(**np.load(path)).transformed(lambda xy: np.array(mercator.transform(*(place @ xy.T))).T)
        graphs.write(out := path.with_suffix(".geojson"), graph, None)
        print(path.stem, yardsticks.score(yardsticks.DATA / "town/reference.geojson", out))


if __name__ == "__main__":
    steps = {step.__name__: step for step in (pack, run, score)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    steps[arguments.step](arguments.folder, arguments.device, arguments.model)
