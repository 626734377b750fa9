"""What a network is asked to lower. Logits are (B, 1, S, S)."""

import torch.nn.functional as F
from torch import Tensor

from .crops import Batch
from .examples import HALF_BAND_M

CELL_PX, STRETCH_CELLS = 4, 7  # a stretch of 28 m spans a tree's crown or a junction's mouth
NEVER = 30.0  # a logit that no pooling picks


def band(batch: Batch) -> Tensor:
    """The share of each pixel that lies within the band along a centreline."""
    return (HALF_BAND_M + 0.5 - batch.distance_px).clamp(0, 1)


def cross_entropy(logits: Tensor, batch: Batch) -> Tensor:
    """Against the labels and the guide, each by its weight."""
    weight = batch.known + batch.trust
    target = (band(batch) * batch.known + batch.guide * batch.trust) / weight.clamp(min=1e-6)
    return F.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum") / (batch.seen.sum() + 1)


def dice(logits: Tensor, batch: Batch) -> Tensor:
    found, road = logits.sigmoid() * batch.known, band(batch)
    return 1 - (2 * (found * road).sum() + 1) / (found.sum() + (road * batch.known).sum() + 1)


def gaps(logits: Tensor, batch: Batch) -> Tensor:
    """A route is as good as its weakest place, so each stretch of labelled road pays for that place alone.

    It pays as far as the rest of it was found: a road that does not show at all is no gap, and is not to be guessed.
    """
    crossed = F.max_pool2d(batch.known * (batch.distance_px < 1.25), CELL_PX)
    # Its best pixel within the band stands for a cell, since labels are often a pixel or two aside.
    across = F.max_pool2d(logits.masked_fill(batch.distance_px > HALF_BAND_M, -NEVER), CELL_PX)

    def highest(cells: Tensor) -> Tensor:
        return F.max_pool2d(cells.masked_fill(crossed == 0, -NEVER), STRETCH_CELLS, 1, STRETCH_CELLS // 2)

    return (crossed * highest(across.detach()).sigmoid() * F.softplus(highest(-across))).sum() / (crossed.sum() + 1)
