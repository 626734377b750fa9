"""Repeat a step of many small operations, where their overhead would outweigh their work."""

from collections.abc import Callable

import torch


def repeat(step: Callable[[], None], times: int, device: torch.device) -> None:
    """`step` works in place, and on a GPU never waits for it."""
    (_as_cuda_graph if device.type == "cuda" else _on_one_thread)(step, times, device)


def _on_one_thread(step: Callable[[], None], times: int, _: torch.device) -> None:
    """Threads meet after each operation. When another process holds a core, that takes milliseconds."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for _step in range(times):
            step()
    finally:
        torch.set_num_threads(threads)


def _as_cuda_graph(step: Callable[[], None], times: int, device: torch.device) -> None:
    graph, stream, caller = torch.cuda.CUDAGraph(), torch.cuda.Stream(device), torch.cuda.current_stream(device)
    stream.wait_stream(caller)
    with torch.cuda.stream(stream):
        step()  # loads the kernels, which cannot be done while recording
        # `torch.cuda.graph` would also empty the allocator's cache, which costs more than the graph saves.
        graph.capture_begin(capture_error_mode="thread_local")
        step()
        graph.capture_end()
        for _ in range(times - 1):
            graph.replay()
    stream.synchronize()
