"""Segmentation's speed and pixel F1, beside the plain model.

python benchmarks/segmentation.py [--device cuda] [--side PIXELS] [--repeats N] [--threads N]

The plain model is the default weights in transformers' encoder, in PyTorch, in 448-pixel windows every 352.
The ground is the town, or its top left corner. With --threads 1, times are of the process, not of the clock.
"""

import argparse
import math
import os
import statistics
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

from roadstream.optimizer.allocator import keep_freed_memory
from roadstream.optimizer.segmentation.segmenter import Segmenter
from roadstream.optimizer.segmentation.weights import load_for_inference, model_file
from roadstream.optimizer.training.judging import f1

WINDOW, STRIDE = 448, 352


class PlainModel:
    def __init__(self, device):
        self.device, self.network = device, load_for_inference(model_file(None)).to(device)
        self.encoder = transformers.Sam2HieraDetModel(transformers.Sam2HieraDetConfig()).eval().to(device)
        tensors = self.network.encoder.state_dict()
        self.encoder.load_state_dict({name: tensors[name] for name in self.encoder.state_dict()})

    @torch.inference_mode()
    def __call__(self, rgb, seen):
        image = self.network.normalize(torch.from_numpy(rgb).to(self.device))
        total, weight = torch.zeros(2, *seen.shape, device=self.device)
        ramp = torch.arange(WINDOW, device=self.device) + 0.5
        ramp = torch.minimum(ramp, ramp.flip(0)).clamp(max=WINDOW - STRIDE)
        rows, columns = (np.linspace(0, n, math.ceil(n / STRIDE) + 1, dtype=int) for n in np.array(seen.shape) - WINDOW)
        for window in (np.s_[..., y : y + WINDOW, x : x + WINDOW] for y in rows for x in columns):
            crop = image[window][None]
            logits = self.network.decoder(crop, self.encoder(crop).intermediate_hidden_states)
            total[window] += logits[0, 0].sigmoid() * ramp[:, None] * ramp
            weight[window] += ramp[:, None] * ramp
        return (total / weight).numpy(force=True)


def town(kind):
    """Its six files are two columns of three, from south to north."""
    files = sorted(Path(os.environ["ROADSTREAM_TEST_DATA"], "town", kind).iterdir())
    return np.hstack([np.vstack([Image.open(file) for file in column[::-1]]) for column in (files[:3], files[3:])])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--side", type=int)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    keep_freed_memory()
    clock = time.process_time if arguments.threads == 1 and arguments.device == "cpu" else time.perf_counter
    pixels, labels = (town(kind)[: arguments.side, : arguments.side] for kind in ("imagery", "labels"))
    rgb, seen = np.ascontiguousarray(pixels.transpose(2, 0, 1)) / np.float32(255), labels != 128

    print("| Model | Seconds | Per km² | Times as fast | Pixel F1 |\n|---|---|---|---|---|")
    times = {}
    for name in ("plain", "default", "fast"):
        segment = PlainModel(arguments.device) if name == "plain" else Segmenter(name, arguments.device)
        segment(rgb[:, :WINDOW, :WINDOW], seen[:WINDOW, :WINDOW])
        runs = []
        for _ in range(arguments.repeats):
            started = clock()
            probability = segment(rgb, seen)
            runs.append(clock() - started)
        seconds = times[name] = statistics.median(runs)
        score = f1([((probability > 0.5) & seen, labels == 255)])
        per_km2, gain = seconds / seen.size * 1e6, times["plain"] / seconds
        print(f"| {name} | {seconds:.3g} | {per_km2:.3g} | {gain:.2f} | {score:.2f} |")


if __name__ == "__main__":
    main()
