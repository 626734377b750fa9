"""Where the work runs."""

import logging

import torch

from .errors import BadInput

log = logging.getLogger(__name__)


def choose_devices(wanted: str) -> tuple[str, str]:
    """The devices for the road model and for DiffAlign, from "auto", "cpu", "cuda" or "cuda:N"."""
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if wanted == "cpu" or (wanted == "auto" and not present):
        return "cpu", "cpu"
    device = "cuda:0" if wanted in ("auto", "cuda") else wanted
    if device not in present:
        raise BadInput(f"device {wanted!r} is not available; PyTorch sees {', '.join(['cpu', *present])}")
    from .numba_cuda import cuda

    if not cuda.is_available():
        log.warning("Numba cannot use the GPU, so DiffAlign runs on the CPU. Install Roadstream's `cuda` extra.")
        return device, "cpu"
    return device, device
