"""Run the road network over an image of any size."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from ..arrays import Bools, Floats
from ..errors import BadInput
from .network import SHIPPED_WEIGHTS, RoadNetwork

WINDOW, STRIDE = 448, 352  # the size that the model was trained at; it is least sure at a window's rim


class Segmenter:
    def __init__(self, weights: Path | None = None, device: str = "cpu") -> None:
        weights = weights or SHIPPED_WEIGHTS
        if not weights.is_file():
            raise BadInput(f"{weights}: no such model file")
        self.name = f"{weights.stem}@{hashlib.sha256(weights.read_bytes()).hexdigest()[:12]}"
        self._device = torch.device(device)
        self._network = RoadNetwork(weights).eval().to(self._device)

    @torch.inference_mode()
    def __call__(self, rgb: Floats, seen: Bools, progress: Callable[[float], None] = lambda _: None) -> Floats:
        """(H, W) road probability from (3, H, W) RGB in [0, 1] at 1 m per pixel. NaN where not `seen`."""
        height, width = seen.shape
        # The model has learned that black is beyond the image.
        image = torch.zeros(3, height + WINDOW, width + WINDOW, device=self._device)
        image[:, :height, :width] = torch.from_numpy(rgb * seen)
        total, weight = torch.zeros(2, *image.shape[1:], device=self._device)
        ramp = torch.arange(WINDOW, device=self._device) + 0.5
        ramp = torch.minimum(ramp, ramp.flip(0)).clamp(max=WINDOW - STRIDE)
        taper, windows = ramp[:, None] * ramp, _windows(seen)
        on_gpu = self._device.type == "cuda"
        size = 16 if on_gpu else 1
        for start in range(0, len(windows), size):
            batch = windows[start : start + size]
            with torch.autocast(self._device.type, torch.bfloat16, enabled=on_gpu):
                logits = self._network(torch.stack([image[:, rows, columns] for rows, columns in batch]))
            for window, probability in zip(batch, logits.float().sigmoid(), strict=True):
                total[window] += probability * taper
                weight[window] += taper
            progress((start + len(batch)) / len(windows))
        return np.where(seen, (total / weight)[:height, :width].numpy(force=True), np.nan)


def _spans(wanted: Bools) -> list[slice]:
    """The fewest overlapping windows that cover the wanted places along one axis."""
    places, spans = np.flatnonzero(wanted), []
    for run in np.split(places, np.flatnonzero(np.diff(places) > WINDOW - STRIDE) + 1) if len(places) else []:
        spare = run[-1] + 1 - run[0] - WINDOW
        starts = np.linspace(0, spare, math.ceil(spare / STRIDE) + 1) if spare > 0 else np.array([spare // 2])
        spans += [slice(start, start + WINDOW) for start in (run[0] + starts).clip(0).astype(int).tolist()]
    return spans


def _windows(seen: Bools) -> list[tuple[slice, slice]]:
    return [(rows, columns) for rows in _spans(np.any(seen, axis=1)) for columns in _spans(np.any(seen[rows], axis=0))]
