"""Equations 4 and 5, each with its derivative, so that the CPU makes one pass over the pixels and not ten.

The same lines run on single pixels under Numba and on whole tensors under CUDA.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from numba.extending import register_jitable
from torch import Tensor

from .kernels import Array

ONE = np.float32(1)  # a Python number would make Numba compute in doubles


@register_jitable
def cover_loss(rendered: Any, target: Any) -> tuple[Any, Any]:
    """Equation 4. The union of the roads is their summed rendering, capped at 1."""
    residual = rendered - overlap_loss(rendered)[0] - target
    return residual * residual, (residual + residual) * (rendered <= ONE)


@register_jitable
def overlap_loss(rendered: Any) -> tuple[Any, Any]:
    """Equation 5."""
    return (rendered - ONE) * (rendered > ONE), rendered > ONE


@register_jitable
def _weighted(rendered: Any, target: Any, cover_weight: Any, overlap_weight: Any) -> tuple[Any, Any]:
    (cover, cover_slope), (overlap, overlap_slope) = cover_loss(rendered, target), overlap_loss(rendered)
    return cover * cover_weight + overlap * overlap_weight, cover_slope * cover_weight + overlap_slope * overlap_weight


@njit(cache=True, nogil=True, fastmath=True)
def _on_cpu(rendered: Array, target: Array, cover_weight: float, overlap_weight: float, slopes: Array) -> Any:
    total, weights = np.float32(0), (np.float32(cover_weight), np.float32(overlap_weight))
    for pixel in range(len(rendered)):
        loss, slopes[pixel] = _weighted(rendered[pixel], target[pixel], *weights)
        total += loss
    return total


class _ImageLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rendered: Tensor, target: Tensor, *weights: float) -> Tensor:
        if not rendered.is_cpu:
            losses, ctx.slopes = _weighted(rendered, target, *weights)
            return losses.sum()
        ctx.slopes = torch.empty_like(rendered)
        return torch.tensor(_on_cpu(rendered.detach().numpy(), target.numpy(), *weights, ctx.slopes.numpy()))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None, None]:
        is_whole_loss = grads[0].is_cpu and grads[0].item() == 1
        return ctx.slopes if is_whole_loss else ctx.slopes * grads[0], None, None, None


def image_loss(rendered: Tensor, target: Tensor, cover_weight: float, overlap_weight: float) -> Tensor:
    """The weighted coverage and overlap losses of (M,) pixels, summed."""
    return _ImageLoss.apply(rendered, target, cover_weight, overlap_weight)
