"""The same kernel on CUDA, one thread for each piece of a road. Only a GPU run imports this."""

from typing import Any

from numba import config

from ...numba_cuda import cuda
from .kernels import PIECES, Array, trace

BLOCK = 64
config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # a cell with few roads cannot fill a GPU, and need not


@cuda.jit(cache=True)
def kernel(backward: bool, roads: Array, slots: Array, height: int, width: int, pixels: Array, grads: Array) -> None:
    road, piece = divmod(cuda.grid(1), PIECES)
    if road < len(roads):
        trace(cuda.atomic.add, backward, roads, road, piece, piece + 1, (slots, height, width, pixels), grads)


def launch_on_cuda(stream: Any, backward: bool, roads: Array, *rest: Array) -> None:
    kernel[len(roads) * PIECES // BLOCK + 1, BLOCK, stream](backward, roads, *rest)
