"""Run a road model over an image of any size."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ..arrays import Bools, Floats
from .tiling import Forward, predict
from .weights import architecture, load_for_inference, model_file


class Segmenter:
    def __init__(self, model: str | Path | None = None, device: str = "cpu") -> None:
        """`model` is "default", "fast" or the path of a model file."""
        weights = model_file(model)
        self.name = f"{weights.stem}@{hashlib.sha256(weights.read_bytes()).hexdigest()[:12]}"
        self._device, self._tiling = torch.device(device), architecture(weights).tiling
        self._forward: Forward
        if self._device.type == "cpu":
            from .exported import ExportedNetwork

            self._forward = ExportedNetwork(weights)
        else:
            self._forward = load_for_inference(weights).to(self._device)

    def __call__(
        self, rgb: Floats | NDArray[np.uint8], seen: Bools, progress: Callable[[float], None] = lambda _: None
    ) -> Floats:
        """(H, W) road probability from (3, H, W) RGB at 1 m per pixel, as bytes or in [0, 1]. NaN where not `seen`."""
        image = torch.from_numpy(np.require(rgb, requirements=["C", "W"])).to(self._device)
        return predict(self._forward, self._tiling, image, seen, progress).numpy(force=True)
