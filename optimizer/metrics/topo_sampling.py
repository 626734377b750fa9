"""TOPO's walk: the points at regular distances along the roads around a seed."""

import math
from collections.abc import Callable

import numpy as np
from numba import njit

from ..arrays import Floats, Ints
from .line_graph import LineGraph


def sampler(graph: LineGraph, step_m: float, radius_m: float) -> Callable[[Floats, Ints], Floats]:
    """A function from a seed and its segment's nodes to (P, 4) samples: x, y and a unit direction."""
    first, to, back = graph.links
    records, marks = np.full(len(graph.xy_m), np.inf), np.zeros(len(to))
    return lambda seed_m, ends: _walk(graph.xy_m, first, to, back, records, marks, seed_m, ends, step_m, radius_m)


@njit(cache=True, nogil=True)
def _walk(
    xy: Floats,
    first: Ints,
    to: Ints,
    back: Ints,
    records: Floats,
    marks: Floats,
    seed: Floats,
    ends: Ints,
    step: float,
    radius: float,
) -> Floats:
    """`records` is each node's best distance, and `marks` how far each link is sampled. Both are left as found."""
    start, end = ends[0], ends[1]
    dx, dy = xy[start, 0] - xy[end, 0], xy[start, 1] - xy[end, 1]
    length = math.sqrt(dx * dx + dy * dy)
    dx, dy = dx / length, dy / length
    samples = [(xy[end, 0] + dx * step * k, xy[end, 1] + dy * step * k, dx, dy) for k in range(int(length / step) + 1)]
    queue = [(node, -1, math.hypot(xy[node, 0] - seed[0], xy[node, 1] - seed[1])) for node in (start, end)]
    turn = 0
    while turn < len(queue):
        node, came_from, walked = queue[turn]
        turn += 1
        before = records[node]
        if walked >= before or walked > radius:
            continue
        records[node] = walked
        for link in range(first[node], first[node + 1]):
            onward = to[link]
            if onward in (came_from, start, end):
                continue
            dx, dy = xy[onward, 0] - xy[node, 0], xy[onward, 1] - xy[node, 1]
            length = math.sqrt(dx * dx + dy * dy)
            queue.append((onward, node, walked + length))
            if before + length < radius:
                continue
            dx, dy = dx / length, dy / length
            due = step * math.ceil(walked / step) - walked
            while due < length and walked + due <= radius:
                if due >= marks[link]:
                    if due > length - marks[back[link]]:
                        break
                    samples.append((xy[node, 0] + dx * due, xy[node, 1] + dy * due, dx, dy))
                due += step
            marks[link] = due - step
    for node, _, _ in queue:
        records[node] = np.inf
        for link in range(first[node], first[node + 1]):
            marks[link] = 0
    return np.array(samples)
