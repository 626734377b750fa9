"""The rasterizer in plain PyTorch: every segment against every pixel, with autograd for the gradients."""

import torch

from roadstream.optimizer.doge.diffalign.kernels import PIECES


def outlines(curves, widths):
    """(E, corners, 2) polygons."""
    t = torch.linspace(0, 1, PIECES + 1, dtype=curves.dtype)[:, None]
    s = 1 - t
    centre = torch.cat([s**3, 3 * s * s * t, 3 * s * t * t, t**3], 1) @ curves
    tangent = torch.nn.functional.normalize(torch.cat([s * s, 2 * s * t, t * t], 1) @ curves.diff(dim=1), dim=-1)
    side = torch.stack([-tangent[..., 1], tangent[..., 0]], -1) * widths[:, None, None] / 2
    return torch.cat([centre + side, (centre - side).flip(1)], 1)


def render(curves, widths, height, width):
    """Each segment adds the area to its right within each pixel, signed by whether it runs down or up."""
    start = outlines(curves, widths)
    x0, y0 = start.reshape(-1, 2).T[..., None, None]
    x1, y1 = start.roll(-1, 1).reshape(-1, 2).T[..., None, None]
    row, column = torch.arange(height)[:, None], torch.arange(width)
    top, bottom = y0.clamp(row, row + 1), y1.clamp(row, row + 1)
    a, b = (column + 1 - (x0 + (y - y0) * (x1 - x0) / (y1 - y0)) for y in (top, bottom))

    def integral(u):  # of clamp(u, 0, 1)
        return u.clamp(0, 1) ** 2 / 2 + (u - 1).clamp(min=0)

    return ((bottom - top) * (integral(b) - integral(a)) / torch.where(a == b, 1, b - a)).sum(0)
