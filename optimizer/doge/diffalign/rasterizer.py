"""The differentiable rasterizer R: roads to pixel coverage."""

from typing import Any

import torch
from torch import Tensor

from ...arrays import Bools, Floats
from . import kernels


class Canvas:
    """The pixels of an (H, W) image that take part. Images on it are (M,) vectors, in the order of `image[mask]`."""

    def __init__(self, mask: Bools, device: str = "cpu") -> None:
        self.mask, self.device = mask, torch.device(device)
        slots = kernels.slots_of(mask)
        self.size, self._slots = int(slots[-1] >> 32), torch.from_numpy(slots).to(self.device)

    def tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)

    def render(self, curves: Tensor, widths: Tensor) -> Tensor:
        """Σ R(e): the area of each pixel that (E, 4, 2) curves of (E,) widths cover, summed over the roads."""
        return _Rasterize.apply(curves, widths, self)

    def launch(self, backward: bool, roads: Tensor, pixels: Tensor, grads: Tensor) -> None:
        if self.device.type == "cuda":
            from .cuda_launcher import cuda, launch_on_cuda

            with torch.cuda.device(self.device), cuda.gpus[roads.device.index]:
                stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
                launch_on_cuda(stream, backward, roads, self._slots, *self.mask.shape, pixels, grads)
        else:
            arrays = roads.numpy(), self._slots.numpy(), *self.mask.shape, pixels.numpy(), grads.numpy()
            kernels.launch_on_cpu(backward, *arrays)


class _Rasterize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, curves: Tensor, widths: Tensor, canvas: Canvas) -> Tensor:
        ctx.roads, ctx.canvas = torch.column_stack([curves.flatten(1), widths]), canvas
        deposits = curves.new_zeros(canvas.size // 4 * 4 + 4)
        canvas.launch(False, ctx.roads, deposits, ctx.roads)
        if not deposits.is_cpu:
            return deposits[: canvas.size].cumsum(0)
        kernels.accumulate(deposits.numpy())
        return deposits[: canvas.size]

    @staticmethod
    def backward(ctx: Any, *pixel_grads: Tensor) -> tuple[Tensor, Tensor, None]:
        grads = torch.zeros_like(ctx.roads)
        ctx.canvas.launch(True, ctx.roads, pixel_grads[0].contiguous(), grads)
        return grads[:, :8].view(-1, 4, 2), grads[:, 8], None
