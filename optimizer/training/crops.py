"""Random windows of the examples, cut on the device that trains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .augmentation import chance, uniform
from .examples import FAR_M, Example

CELL_PX = 32  # windows are centred on a lattice of seen ground this fine, and then jittered
UPRIGHT_SHARE = 0.3  # of windows keep the image's own pixels, which are sharper than turned ones
SCALE = 1.3  # the usual windows are up to this much finer or coarser than 1 m per pixel
ZOOMED_SHARE, ZOOM = 0.12, 2.0  # enlarged main roads stand in for motorways, which are rare in the data
CLIPPED_SHARE = 0.1  # of windows show only a small file's worth of ground


@dataclass(frozen=True)
class Batch:
    """(B, 1, S, S) maps, each in [0, 1] but the distance."""

    rgb: Tensor  # (B, 3, S, S)
    seen: Tensor
    distance_px: Tensor
    known: Tensor  # the labels' weight
    guide: Tensor
    trust: Tensor  # the guide's weight


class Crops:
    def __init__(self, examples: Sequence[Example], device: torch.device | str) -> None:
        # A pixel's eight bytes travel as one integer, so a batch from any number of scenes is one lookup.
        self._pixels = torch.cat([torch.from_numpy(_packed(example)).to(device) for example in examples])
        cells, chances, offset = [], [], 0
        for example in examples:
            height, width = example.seen.shape
            yx = np.argwhere(example.seen[::CELL_PX, ::CELL_PX]) * CELL_PX
            facts = np.array([offset, width, height, example.known.any()])
            cells.append(np.column_stack([yx[:, ::-1], np.tile(facts, (len(yx), 1))]))
            chances.append(np.full(len(yx), _interest(example) / max(len(yx), 1)))
            offset += height * width
        self._cells = torch.from_numpy(np.concatenate(cells)).to(device)
        cumulative = np.concatenate(chances).cumsum()
        self._cumulative = torch.from_numpy(cumulative / cumulative[-1]).float().to(device)

    def draw(self, count: int, side: int) -> Batch:
        like = self._cumulative.new_empty(count, 1, 1)
        cells = self._cells[torch.searchsorted(self._cumulative, torch.rand(count, device=like.device))]
        cell_x, cell_y, offset, width, height, labelled = cells.T[:, :, None, None]

        upright = chance(like, UPRIGHT_SHARE)
        zoomed = chance(like, ZOOMED_SHARE) & ~upright & (labelled > 0)
        angle = uniform(like, 0, 4)
        angle = torch.where(upright, angle.floor(), angle) * math.pi / 2
        step = torch.where(zoomed, 1 / uniform(like, SCALE, ZOOM), SCALE ** (uniform(like, -1, 1) * ~upright))
        ramp = torch.arange(side, device=like.device) - side // 2
        across, down = ramp * step * (1 - 2 * chance(like, 0.5)), ramp[:, None] * step
        x = _centre(cell_x, width, side * step) + across * angle.cos() - down * angle.sin()
        y = _centre(cell_y, height, side * step) + across * angle.sin() + down * angle.cos()

        left, top = x.floor().clamp(min=0).minimum(width - 2), y.floor().clamp(min=0).minimum(height - 2)
        index = offset + top.long() * width + left.long()
        right, below = (x - left).clamp(0, 1)[..., None], (y - top).clamp(0, 1)[..., None]
        upper, lower = (self._at(row).lerp(self._at(row + 1), right) for row in (index, index + width))
        values = (upper.lerp(lower, below) / 255).permute(0, 3, 1, 2).contiguous()

        reach = torch.where(chance(like, CLIPPED_SHARE), uniform(like, 60, 140), math.inf)
        inside = (x > -0.5) & (x < width - 0.5) & (y > -0.5) & (y < height - 0.5)
        inside &= (across.abs() < reach) & (down.abs() < reach)
        rgb, seen, distance, known, guide, trust = values.split([3, 1, 1, 1, 1, 1], dim=1)
        seen = (seen > 0.99) & inside[:, None]
        trust = trust * (seen & ~zoomed[:, None])  # enlarged, a guide's band is too wide
        known = ((known > 0.99) & seen) * (1 - trust)
        return Batch(rgb, seen, distance * (FAR_M / step[:, None]), known, guide, trust)

    def _at(self, index: Tensor) -> Tensor:
        return self._pixels[index][..., None].view(torch.uint8).float()


def _centre(cell: Tensor, extent: Tensor, span: Tensor) -> Tensor:
    """A whole pixel near the cell, far enough from the image's edges that most of the window has ground in it."""
    margin = (0.35 * span).minimum(0.4 * extent)
    return (cell.float().clamp(margin, extent - margin) + uniform(span, -CELL_PX, CELL_PX)).round()


def _interest(example: Example) -> float:
    """Ground with more road is drawn more often, though not in proportion: empty ground teaches too."""
    road = example.road if example.known.any() or example.guide is None else example.guide > 0.5
    return example.weight * math.sqrt(int(example.seen.sum()) * (int(road.sum()) + 5000))


def _packed(example: Example) -> NDArray[np.int64]:
    pixels = np.zeros((*example.seen.shape, 8), np.uint8)
    pixels[..., :3] = example.rgb.transpose(1, 2, 0)
    pixels[..., 3], pixels[..., 5] = example.seen * np.uint8(255), example.known * np.uint8(255)
    pixels[..., 4] = np.fmin(example.distance_m, FAR_M) * (255 / FAR_M) + 0.5
    if example.guide is not None:
        pixels[..., 6] = np.fmax(example.guide, 0) * 255 + 0.5
        pixels[..., 7] = ~np.isnan(example.guide) * np.uint8(round(255 * example.trust))
    return pixels.view(np.int64).ravel()
