"""Equation 2, and the priors of equations 6 to 8. Each is a sum: under Adam, the common 1 / N changes nothing."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def control_points(ends: Tensor, alpha: Tensor, offset: Tensor) -> tuple[Tensor, Tensor]:
    """Equation 2: (E, 4, 2) curves from (E, 2, 2) end points and (E, 2) α and d. Also the (E, 1) chord lengths."""
    # As complex numbers, the normal is the chord times i.
    start, end = torch.view_as_complex(ends).split(1, dim=1)
    chord = end - start
    length = chord.abs() + 1e-6
    inner = start + chord * torch.complex(alpha, offset / length)
    return torch.view_as_real(torch.cat([start, inner, end], 1)), length


def g1_loss(tangents: Tensor, degrees: float) -> Tensor:
    """Equation 6, from the (J, 2, 2) tangents that leave each node of degree 2."""
    cosine = -F.cosine_similarity(tangents[:, 0], tangents[:, 1])
    return ((1 - cosine) * (cosine > math.cos(math.radians(degrees)))).sum()


def offset_loss(offset: Tensor, chord: Tensor, ratio: float) -> Tensor:
    """Equation 7. The cap keeps an edge whose ends have met from overflowing."""
    return torch.expm1((offset.abs() / chord - ratio).clamp(0, 5)).sum()


def spacing_loss(alpha: Tensor) -> Tensor:
    """Equation 8."""
    return (alpha - torch.linspace(1 / 3, 2 / 3, 2, device=alpha.device)).square().sum()
