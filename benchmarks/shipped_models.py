"""Train a shipped model further, on all the training sets. It needs neither rasterio nor a database.

python benchmarks/shipped_models.py default|fast OUT START [--seconds S] [--device cuda]

On a GPU, START is also a teacher. A CPU has no time for its answers, and learns from the labels alone.
`roadstream train` runs the same loop. This adds what is peculiar to the training sets: their weights, the sheets that
show one place in several years, and the part that is held back.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage

from roadstream.optimizer.allocator import keep_freed_memory
from roadstream.optimizer.segmentation.weights import (
    KINDS,
    load_for_inference,
    load_network,
    model_file,
    save_network,
)
from roadstream.optimizer.training.crops import Crops
from roadstream.optimizer.training.examples import Example, distance_from_labels
from roadstream.optimizer.training.judging import answer, label_f1
from roadstream.optimizer.training.loop import Recipe, Trainer
from roadstream.optimizer.training.teaching import guided

# For each set: its weight, and the teacher's trust for the default and for the fast model. The default model's teacher
# is its own start, which holds it to what it knew of the ground outside Massachusetts.
SETS = {
    "massachusetts": (1.0, {"default": 0.0, "fast": 0.5}),
    "boston": (2.0, {"default": 0.0, "fast": 0.5}),
    "dubai": (0.4, {"default": 0.4, "fast": 0.5}),
    "santa-monica": (0.6, {"default": 0.4, "fast": 0.5}),
    "shanghai": (1.5, {"default": 0.4, "fast": 0.5}),
    "unlabelled": (0.5, {"default": 1.0, "fast": 1.0}),
}
RECIPES = {
    "default": Recipe(150, 8e-4, 16 * 448**2, (448, 448, 448, 224), gap_weight=0.1),
    "fast": Recipe(150, 1e-3, 12 * 896**2, (896, 448)),
}
CPU_RECIPE = Recipe(780, 6e-4, 3 * 448**2, (448,), augmentation=0.5)
TEACHER_VIEWS = 2
HELD_BACK = ("10228705_15", "10378735_15", "10528765_15", "10678780_15", "21328975_15", "_img1887", "_005")
CROP_PX = 154  # of a sheet; Santa Monica's first column of crops is held back


def read(name, path):
    rgb = np.array(Image.open(path).convert("RGB")).transpose(2, 0, 1).copy()
    seen = ndimage.maximum_filter(rgb.max(0), 5) > 8
    if name == "unlabelled":
        return Example.unlabelled(f"{name}/{path.stem}", rgb, seen, place=path.stem.split("-")[0])
    labels = np.array(Image.open(next((path.parents[1] / "labels").glob(f"{path.stem}.*"))))
    seen = labels != 128 if name == "massachusetts" else seen
    distance_m = distance_from_labels(labels == 255, labels != 128)
    return Example(f"{name}/{path.stem}", rgb, seen, distance_m, place=name if name == "santa-monica" else "")


def read_sets(folder):
    files = [
        (name, path)
        for name in SETS
        for path in sorted((folder / name).glob("*.jpg" if name == "unlabelled" else "imagery/*"))
    ]
    training, held = [], []
    with ThreadPoolExecutor() as pool:
        for (name, _), example in zip(files, pool.map(read, *zip(*files, strict=True)), strict=True):
            example = replace(example, weight=SETS[name][0])
            if name == "santa-monica":
                held.append(example.part(slice(None), slice(CROP_PX)))
                example = example.part(slice(None), slice(CROP_PX, None))
            (held if example.name.endswith(HELD_BACK) else training).append(example)
    return training, held


def lessons(model, teacher_file, examples, device):
    if device == "cpu":
        return Crops([example for example in examples if example.known.any()], device)
    examples = [replace(example, trust=SETS[example.name.split("/")[0]][1][model]) for example in examples]
    taught = guided([e for e in examples if e.trust], load_for_inference(teacher_file).to(device), TEACHER_VIEWS)
    return Crops([*(e for e in examples if not e.trust), *taught], device)


def train(network, crops, recipe, device):
    trainer = Trainer(network.to(device, memory_format=torch.channels_last), recipe)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        for loss in trainer.run(crops):
            if trainer.steps % 500 == 0:
                print(f"{trainer.elapsed_s:.0f} s, step {trainer.steps}: loss {loss:.3f}", flush=True)
    print(f"{trainer.steps} steps")


def show_scores(network, held):
    for name in SETS:
        if part := [example for example in held if example.name.startswith(name)]:
            print(f"{name}: held-back F1 {label_f1(part, (answer(network, example) for example in part)):.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=RECIPES)
    parser.add_argument("out", type=Path)
    parser.add_argument("start", type=model_file)
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    keep_freed_memory()
    training, held = read_sets(Path(os.environ["ROADSTREAM_TEST_DATA"], "train"))
    recipe = CPU_RECIPE if arguments.device == "cpu" else RECIPES[arguments.model]
    recipe = replace(recipe, seconds=arguments.seconds or recipe.seconds)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape, and the teacher meets many
    network = load_network(arguments.start, KINDS[arguments.model])
    train(network, lessons(arguments.model, arguments.start, training, arguments.device), recipe, arguments.device)
    save_network(network, arguments.out)
    show_scores(network, held)


if __name__ == "__main__":
    main()
