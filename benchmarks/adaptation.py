"""How much of the F1 that false colour costs is won back by each mode of training.

python benchmarks/adaptation.py [MODE...] [--minutes 15] [--device cpu] [--model M]

The ground is Dubai, turned to a simulated colour-infrared. The recipe is the CPU's, whatever the device.
"""

import argparse
import copy
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from shipped_models import HELD_BACK, read

from roadstream.optimizer.allocator import keep_freed_memory
from roadstream.optimizer.segmentation.weights import load_network, model_file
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
    """Centrelines that lie 3 m aside, and lack the roads in a fifth of the 100 m squares."""
    height, width = example.seen.shape
    kept = np.random.default_rng(0).random((height // 100 + 1, width // 100 + 1)) > 0.2
    lines = (example.distance_m <= 0.5) & kept.repeat(100, 0).repeat(100, 1)[:height, :width]
    return replace(example, distance_m=distance_to(ndimage.shift(lines, (2, 2), order=0)))


def score(network, examples):
    return label_f1(examples, [answer(network, example) for example in examples])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modes", nargs="*", default=list(MODES), metavar="MODE", help=", ".join(MODES))
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    files = sorted(Path(os.environ["ROADSTREAM_TEST_DATA"], "train/dubai/imagery").iterdir())
    natural = [read("dubai", file) for file in files if file.stem.endswith(HELD_BACK)]
    test = list(map(infrared, natural))
    ground = [infrared(read("dubai", file)) for file in [f for f in files if not f.stem.endswith(HELD_BACK)][::5]]
    lessons = {
        "labels": lambda example: example,
        "centrelines": old_map,
        "none": lambda example: Example.unlabelled(example.name, example.rgb, example.seen),
    }

    keep_freed_memory()
    start = load_network(model_file(arguments.model)).to(arguments.device)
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
