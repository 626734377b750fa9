"""The one training loop. It runs for a time, not for a number of steps."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..segmentation.precision import reduced_precision
from ..segmentation.sam import SamNetwork
from ..segmentation.weights import own_tensors
from . import losses
from .augmentation import augment
from .crops import Crops


@dataclass(frozen=True)
class Recipe:
    seconds: float
    rate: float  # AdamW's peak learning rate
    batch_px: int
    sides_px: tuple[int, ...]  # of the windows, in turn
    gap_weight: float = 0.05  # more joins more roads, and draws more driveways
    augmentation: float = 1.0
    weight_decay: float = 0.02
    warm_up: float = 0.05  # share of the time


class Trainer:
    def __init__(self, network: SamNetwork, recipe: Recipe) -> None:
        self.network, self.steps, self.elapsed_s = network, 0, 0.0
        self._recipe = recipe
        self._trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._optimizer = torch.optim.AdamW(self._trained, weight_decay=recipe.weight_decay, fused=True)

    def run(self, crops: Crops) -> Iterator[Tensor]:
        """Step until the time is spent, yielding each loss. Time spent by the caller, or on step one, is free."""
        while self.elapsed_s < self._recipe.seconds:
            started = time.monotonic()
            loss = self._step(crops)
            self.elapsed_s += time.monotonic() - started if self.steps else 0
            self.steps += 1
            yield loss
        self.network.eval()

    def _step(self, crops: Crops) -> Tensor:
        recipe, share = self._recipe, self.elapsed_s / self._recipe.seconds
        for group in self._optimizer.param_groups:
            group["lr"] = recipe.rate * min(share / recipe.warm_up, (1 + math.cos(math.pi * share)) / 2)
        side = recipe.sides_px[self.steps % len(recipe.sides_px)]
        batch = crops.draw(max(1, recipe.batch_px // side**2), side)
        rgb = (augment(batch.rgb, recipe.augmentation) * batch.seen).contiguous(memory_format=torch.channels_last)
        if not self.network.training:
            self.network.train()
        with reduced_precision(rgb.device):
            logits = self.network(rgb)[:, None].float()
        loss = 2 * losses.cross_entropy(logits, batch) + losses.dice(logits, batch)
        loss = loss + recipe.gap_weight * losses.gaps(logits, batch)
        self._optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._trained, 1.0)
        self._optimizer.step()
        return loss.detach()

    def state(self) -> dict[str, Any]:
        return {
            "network": own_tensors(self.network),
            "optimizer": self._optimizer.state_dict(),
            "steps": self.steps,
            "elapsed_s": self.elapsed_s,
        }

    def resume(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(self.network.state_dict() | state["network"])
        self._optimizer.load_state_dict(state["optimizer"])
        self.steps, self.elapsed_s = state["steps"], state["elapsed_s"]
