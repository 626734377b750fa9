"""Cover an image with overlapping windows, and blend their answers."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..arrays import Bools
from .precision import reduced_precision

Window = tuple[slice, slice]
Forward = Callable[[Tensor], Tensor]  # (B, 3, H, W) RGB in [0, 1] to (B, H, W) logits
RUN_GAP_PX = 96  # a narrower strip of no-data is cheaper to read than to go around
GPU_BATCH_PX = 8_000_000  # fills a large card, and fits in 4 GB


@dataclass(frozen=True)
class Tiling:
    unit_px: int  # a window's sides are multiples of this
    largest_px: int
    overlap_px: int  # at least; a network is least sure at a window's rim

    def windows(self, seen: Bools) -> list[Window]:
        strips = self._spans(np.any(seen, axis=1))
        return [(rows, columns) for rows in strips for columns in self._spans(np.any(seen[rows], axis=0))]

    def _spans(self, wanted: Bools) -> list[slice]:
        """The fewest and smallest windows that cover the wanted places along one axis."""
        places = np.flatnonzero(wanted)
        runs = np.split(places, np.flatnonzero(np.diff(places) > RUN_GAP_PX) + 1) if len(places) else []
        return [span for run in runs for span in self._cover(int(run[0]), int(run[-1] + 1 - run[0]))]

    def _cover(self, start: int, length: int) -> list[slice]:
        count = max(1, math.ceil((length - self.overlap_px) / (self.largest_px - self.overlap_px)))
        units = math.ceil((length + (count - 1) * self.overlap_px) / self.unit_px)
        sizes = [(units + index) // count * self.unit_px for index in reversed(range(count))]
        overlap = (sum(sizes) - length) / max(count - 1, 1)
        starts = (start + end - round(index * overlap) for index, end in enumerate(accumulate([0, *sizes[:-1]])))
        return [slice(first, first + size) for first, size in zip(starts, sizes, strict=True)]


@torch.inference_mode()
def predict(
    forward: Forward, tiling: Tiling, rgb: Tensor, seen: Bools, progress: Callable[[float], None] = lambda _: None
) -> Tensor:
    """(H, W) road probability from (3, H, W) RGB, as bytes or in [0, 1], on its device. NaN where not `seen`."""
    height, width = seen.shape
    unseen = ~torch.tensor(np.ascontiguousarray(seen), device=rgb.device)
    # The networks have learned that black is beyond the image.
    image = F.pad(rgb.masked_fill(unseen, 0), (0, tiling.unit_px, 0, tiling.unit_px))
    total, weight = torch.zeros(2, *image.shape[1:], device=rgb.device)
    batches = _batches(tiling.windows(seen), GPU_BATCH_PX if rgb.is_cuda else 0)
    for done, batch in enumerate(batches, 1):
        crops = torch.stack([image[:, rows, columns] for rows, columns in batch])
        with reduced_precision(rgb.device):
            logits = forward(crops / 255 if crops.dtype == torch.uint8 else crops.float())
        taper = torch.outer(*(_ramp(side, rgb.device) for side in logits.shape[1:]))
        for window, share in zip(batch, logits.float().sigmoid() * taper, strict=True):
            total[window].add_(share)
            weight[window].add_(taper)
        progress(done / len(batches))
    return (total[:height, :width] / weight[:height, :width]).masked_fill_(unseen, math.nan)


def _ramp(length: int, device: torch.device) -> Tensor:
    """Each pixel's distance from the rim."""
    ramp = torch.arange(length, device=device) + 0.5
    return torch.minimum(ramp, length - ramp)


def _batches(windows: list[Window], pixels: int) -> list[list[Window]]:
    """Windows of one shape, as many at a time as hold `pixels`, and at least one."""
    by_shape, batches = defaultdict(list), []
    for rows, columns in windows:
        by_shape[rows.stop - rows.start, columns.stop - columns.start].append((rows, columns))
    for shape, alike in by_shape.items():
        size = max(1, pixels // math.prod(shape))
        batches += [alike[start : start + size] for start in range(0, len(alike), size)]
    return batches
