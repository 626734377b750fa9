"""How much of the F1 that false colour costs is won back by each mode of training.

python benchmarks/adaptation.py [MODE...] [--minutes 15] [--threads N] [--model M]

The ground is Santa Monica in three years, turned to a simulated colour-infrared. Two columns of places are the test.
With --threads 1, minutes are of the process, not of the clock, so that other work on the machine costs no steps.
"""

import argparse
import copy
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from scipy import ndimage
from shipped_models import CROP_PX, read
from skimage.morphology import skeletonize

from roadstream.optimizer.allocator import keep_freed_memory
from roadstream.optimizer.segmentation.weights import load_network, model_file
from roadstream.optimizer.training import loop
from roadstream.optimizer.training.adaptation import Labels, adapt, recipe_for
from roadstream.optimizer.training.checkpoints import Checkpoint
from roadstream.optimizer.training.examples import Example, distance_to
from roadstream.optimizer.training.judging import answer, label_f1

MODES = {"labels": Labels.RASTERS, "centrelines": Labels.CENTRELINES, "none": Labels.NONE}


def infrared(example):
    """Plants are bright in the near-infrared, which is shown as red. Red and green move along to green and blue."""
    red, green, blue = example.rgb.astype(np.float32)
    near = (red + green) / 2 + 255 * (3 * (2 * green - red - blue) / (red + green + blue + 30)).clip(0, 1)
    return replace(example, rgb=np.stack([near.clip(0, 255), red, green]).astype(np.uint8))


def old_map(example):
    """Centrelines that lie 3 m aside, and lack the roads in every fifth 100 m square."""
    rows, columns = np.indices(example.seen.shape) // 100
    lines = skeletonize(example.road) & ((rows + 2 * columns) % 5 > 0)
    return replace(example, distance_m=distance_to(ndimage.shift(lines, (0, 3), order=0)))


def score(network, examples):
    return label_f1(examples, [answer(network, example) for example in examples])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modes", nargs="*", default=list(MODES), metavar="MODE", help=", ".join(MODES))
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--model")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    if arguments.threads == 1:
        loop.time = SimpleNamespace(monotonic=time.process_time)
    files = sorted(Path(os.environ["ROADSTREAM_TEST_DATA"], "train/santa-monica/imagery").iterdir())
    years = [read("santa-monica", file) for file in files]
    natural = [year.part(slice(None), slice(2 * CROP_PX)) for year in years]
    test = list(map(infrared, natural))
    ground = [infrared(year.part(slice(None), slice(2 * CROP_PX, None))) for year in years]
    lessons = {
        "labels": lambda example: example,
        "centrelines": old_map,
        "none": lambda example: Example.unlabelled(example.name, example.rgb, example.seen, example.place),
    }

    keep_freed_memory()
    start = load_network(model_file(arguments.model))
    best, worst = score(start, natural), score(start, test)
    print(f"F1 in natural colour {best:.1f}, in false colour {worst:.1f}\n")
    print("| Mode | Steps | F1 | Won back | Validation before, after |\n|---|---|---|---|---|", flush=True)
    for mode in arguments.modes:
        torch.manual_seed(0)
        network, recipe = copy.deepcopy(start), recipe_for(start, 60 * arguments.minutes, on_gpu=False)
        with tempfile.TemporaryDirectory() as folder:
            examples, checkpoint = list(map(lessons[mode], ground)), Checkpoint(Path(folder, "checkpoint"), mode)
            outcome = adapt(network, examples, MODES[mode], None, recipe, checkpoint, lambda *_: None)
        after, validation = score(network, test), f"{outcome.before:.1f}, {outcome.after:.1f}"
        won = (after - worst) / (best - worst)
        print(f"| {mode} | {outcome.steps} | {after:.1f} | {won:.0%} | {validation} |", flush=True)


if __name__ == "__main__":
    main()
