"""The same ground in another season, under another sky, through another sensor. Images are (B, 3, S, S) in [0, 1]."""

import torch
import torch.nn.functional as F
from torch import Tensor


def uniform(like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """One random number, or one array of `shape`, for each item of a batch."""
    return torch.empty(len(like), *(shape or [1] * (like.ndim - 1)), device=like.device).uniform_(low, high)


def chance(like: Tensor, share: float) -> Tensor:
    return uniform(like, 0, 1) < share


def augment(rgb: Tensor, strength: float) -> Tensor:
    """At a `strength` of 1, a fifth of the images keep their colours and a third are changed in full."""
    amount = uniform(rgb, -0.35, 1.5).clamp(0, 1) * strength
    rgb = _shade(_overgrow(rgb, 0.3 * strength), 0.3 * strength)
    return _resample(_haze(_recolour(rgb, amount), 0.2 * strength), amount).clamp(0, 1)


def _blobs(like: Tensor, size_px: int) -> Tensor:
    """Smooth noise in about [-1, 1]."""
    side = like.shape[-1]
    coarse = uniform(like, -1, 1, 1, side // size_px + 1, side // size_px + 1)
    return F.interpolate(F.interpolate(coarse, scale_factor=3, mode="bicubic"), side, mode="bilinear")


def _overgrow(rgb: Tensor, share: float) -> Tensor:
    """Crowns of trees, taken from the dark vegetation of the next image."""
    donor = rgb.roll(1, 0)
    _, green, blue = F.avg_pool2d(donor, 4).split(1, dim=1)
    leafy = F.interpolate(((green > blue) & (blue < 0.35)).float(), scale_factor=4, mode="bilinear")
    return rgb.lerp(donor, chance(rgb, share) * leafy * (8 * _blobs(rgb, 12) - 3).clamp(0, 1))


def _shade(rgb: Tensor, share: float) -> Tensor:
    """Shadows as large as a building's. They are lit by the sky, and so are blue."""
    depth = chance(rgb, share) * uniform(rgb, 0.3, 0.75) * torch.linspace(1, 0.88, 3, device=rgb.device)[:, None, None]
    return rgb * (1 - depth * (12 * _blobs(rgb, 22) - 5).clamp(0, 1))


def _recolour(rgb: Tensor, amount: Tensor) -> Tensor:
    """Hue, saturation (down to grey), white balance, gamma, contrast and brightness."""
    identity, grey = torch.eye(3, device=rgb.device), 1 / 3
    hue = identity + amount[:, 0] * uniform(rgb, -0.7, 0.7, 3, 3)
    saturation = (1 + amount * uniform(rgb, -1.1, 0.8)).clamp(min=0)[:, 0]
    mix = (grey + saturation * hue @ (identity - grey)) * (1 + amount[:, 0] * uniform(rgb, -0.18, 0.18, 3, 1))
    rgb = (mix @ rgb.flatten(2)).view_as(rgb).clamp(1e-3, 1) ** (amount * uniform(rgb, -0.6, 0.6)).exp()
    contrast, mean = (amount * uniform(rgb, -0.6, 0.45)).exp(), rgb.mean((1, 2, 3), keepdim=True)
    return torch.addcmul(mean * (1 - contrast) + amount * uniform(rgb, -0.12, 0.12), rgb, contrast)


def _haze(rgb: Tensor, share: float) -> Tensor:
    return rgb.lerp(rgb.new_ones(()), chance(rgb, share) * uniform(rgb, 0, 0.5) * _blobs(rgb, 128).clamp(0, 1))


def _resample(rgb: Tensor, amount: Tensor) -> Tensor:
    """A sharper or a softer sensor, down to 2 m per pixel, and its noise."""
    coarse = F.interpolate(F.avg_pool2d(rgb, 2), scale_factor=2, mode="bilinear")
    rgb = rgb.lerp(coarse, (amount * uniform(rgb, -1, 1.2)).clamp(max=1))
    return torch.addcmul(rgb, torch.randn_like(rgb), amount * uniform(rgb, 0, 0.03))
