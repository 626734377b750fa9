"""The same kernel on CUDA, one thread for each segment. Only a GPU run imports this."""

from numba import cuda

from .kernels import SEGMENTS, Array, segment

BLOCK = 64


@cuda.jit
def kernel(backward: bool, roads: Array, slots: Array, height: int, width: int, pixels: Array, grads: Array) -> None:
    index = cuda.grid(1)
    if index < len(roads) * SEGMENTS:
        segment(cuda.atomic.add, backward, index, roads, slots, height, width, pixels, grads)


def launch_on_cuda(backward: bool, roads: Array, *rest: Array) -> None:
    kernel[len(roads) * SEGMENTS // BLOCK + 1, BLOCK](backward, roads, *rest)
