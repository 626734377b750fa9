"""Extract and score the test tiles of SpaceNet or City-Scale, laid out as for SAM-Road and Sat2Graph.

python benchmarks/datasets.py FOLDER [--model M] [--device D] [--plots FOLDER]

City-Scale: FOLDER/20cities/region_N_sat.png and region_N_graph_gt.pickle
SpaceNet:   FOLDER/RGB_1.0_meter/NAME__rgb.png and NAME__gt_graph.p, with the split in data_split.json or dataset.json

FOLDER may also be the inner folder itself.
"""

import argparse
import json
import pickle
import struct
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from roadstream.optimizer.errors import BadInput, RoadstreamError
from roadstream.optimizer.extraction import extract
from roadstream.optimizer.metrics.graphs import published_means, score_graphs
from roadstream.optimizer.metrics.line_graph import LineGraph
from roadstream.optimizer.metrics.plots import plot_graphs
from roadstream.optimizer.metrics.presets import CITYSCALE, SPACENET
from roadstream.optimizer.metrics.scores import mean_scores

CITYSCALE_TEST = [region for region in range(180) if region % 10 == 9 or region % 20 == 8]
SHOWN = ("topo_precision", "topo_recall", "topo_f1", "apls", "nodes_per_km", "edges_per_km", "seconds")


class NumberType:
    """Stands in for the dtype of a pickled NumPy number, as some of Sat2Graph's coordinates are."""

    def __init__(self, code, *_):
        self.format = {"f8": "d", "f4": "f", "i8": "q", "i4": "i"}[code]

    def __setstate__(self, state):
        self.format = state[1] + self.format  # the byte order

    def decode(self, data):
        return struct.unpack(self.format, data.encode("latin1") if isinstance(data, str) else data)[0]


class PlainUnpickler(pickle.Unpickler):
    """A pickle can run any code, but only by naming a class or a function. This imports none."""

    def find_class(self, module, name):
        if module.partition(".")[0] == "numpy" and name in ("dtype", "scalar"):
            return NumberType if name == "dtype" else NumberType.decode
        raise pickle.UnpicklingError(f"it names {module}.{name}, and only plain numbers, tuples and lists are read")


def read_graph(path):
    """The pickle maps each node's (y, x) to its neighbours'."""
    try:
        with path.open("rb") as file:
            neighbours = PlainUnpickler(file, encoding="latin1").load()
        ends = np.array([(node, other) for node, others in neighbours.items() for other in others], float)
        return LineGraph.of_segments(ends.reshape(len(ends), 2, 2)[..., ::-1])
    except (
        pickle.UnpicklingError,
        EOFError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        raise BadInput(f"{path}: is not a graph in Sat2Graph's form: {error}") from error


def find_tiles(folder):
    """The preset, and each test tile's image and graph by name."""
    for inner in (folder, folder / "20cities", folder / "RGB_1.0_meter"):
        if any(inner.glob("region_*_sat.png")):
            names = [f"region_{region}" for region in CITYSCALE_TEST]
            return CITYSCALE, {name: (inner / f"{name}_sat.png", inner / f"{name}_graph_gt.pickle") for name in names}
        if any(inner.glob("*__rgb.png")):
            names = spacenet_test(inner.resolve())
            return SPACENET, {name: (inner / f"{name}__rgb.png", inner / f"{name}__gt_graph.p") for name in names}
    raise BadInput(f"{folder}: holds neither 20cities/region_N_sat.png nor RGB_1.0_meter/NAME__rgb.png")


def spacenet_test(inner):
    for split in (place / name for place in (inner, inner.parent) for name in ("data_split.json", "dataset.json")):
        if split.is_file():
            try:
                return json.loads(split.read_bytes())["test"]
            except (ValueError, KeyError, TypeError) as error:
                raise BadInput(f'{split}: is not JSON with a list of "test" tiles') from error
    raise BadInput(f"{inner}: no data_split.json or dataset.json, in it or beside it, lists the test tiles")


def to_benchmark_frame(xy_px, preset):
    """The benchmarks count from the first pixel's centre, and SpaceNet's y runs up from the tile's bottom."""
    xy = xy_px - 0.5
    return xy * (1, -1) + (0, preset.tile_m) if preset is SPACENET else xy


def print_scores(name, scores):
    print(f"{name:22}", *(f"{key} {scores[key]:.2f}" for key in SHOWN if key in scores), flush=True)


def main(folder, model=None, device="auto", plots=None):
    preset, listed = find_tiles(folder)
    present = {name: paths for name, paths in listed.items() if all(path.is_file() for path in paths)}
    if not present:
        raise BadInput(f"{folder}: has the image and the graph of none of the {len(listed)} test tiles")
    references, tiles = {name: read_graph(graph) for name, (_, graph) in present.items()}, []
    for name, reference in references.items():
        image = np.array(Image.open(present[name][0]).convert("RGB"))
        start = time.perf_counter()
        graph = extract(image, model=model, device=device)
        seconds = time.perf_counter() - start
        proposal = LineGraph.of(graph.transformed(lambda xy_px: to_benchmark_frame(xy_px, preset)))
        tiles.append(score_graphs(reference, proposal, preset, on_tile=True) | {"seconds": seconds})
        print_scores(name, tiles[-1])
        if plots:
            plots.mkdir(parents=True, exist_ok=True)
            plot_graphs(reference, proposal, plots / f"{name}.png")
    print(f"{preset.name}: {len(tiles)} of the {len(listed)} test tiles")
    print_scores("mean", mean_scores(tiles))
    print_scores("mean as published", published_means(tiles, preset))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", type=Path, help="a road model, in place of the shipped one")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--plots", type=Path, help="a folder for a picture of each tile's misses")
    try:
        main(**vars(parser.parse_args()))
    except (RoadstreamError, OSError) as error:
        sys.exit(str(error))
