"""Carry a skeleton's dead ends across gaps in the mask, such as tree crowns and shadows."""

import heapq
import math

import numpy as np
from numba import njit

from ..arrays import Bools, Floats, Ints, sample
from .settings import DogeSettings
from .skeleton import Skeleton

HEADING_POINTS = 15
CONE = 0.5  # the cosine of the widest turn
CRISP = 0.9  # a road that loses this much probability within two pixels really ends; under a tree it fades


def bridge_gaps(skeleton: Skeleton, probability: Floats, where: Bools, settings: DogeSettings) -> Skeleton:
    """Join each dead end among the points `where` to a road ahead, if some path through the probabilities is cheap.

    The points must be pixel centres, in the order of the image's rows.
    """
    xy, bridges = skeleton.xy, []
    across = np.full(len(xy), -1)  # the other end of the bridge at each point
    rows_y, drive_m = xy[:, 1].copy(), np.full(len(xy), np.inf)
    for tail in sorted(skeleton.tails, key=len, reverse=True):
        tip = tail[-1]
        if not where[tip] or across[tip] >= 0:
            continue
        goals = _goals(xy, rows_y, *skeleton.adjacency, across, drive_m, tip, settings.gap_m)
        heading = xy[tip] - xy[tail[-HEADING_POINTS:][0]]
        path, goal = _cheapest_path(probability, xy[tip], heading, goals, settings.gap_cost)
        if goal >= 0:
            values = sample(probability, np.vstack([xy[tip], path]), np.nan)
            if not (values[:-2] - values[2:] > CRISP).any():
                across[tip], across[goal] = goal, tip
                bridges.append((tip, path, goal))
    return skeleton.extended(bridges)


@njit(cache=True, nogil=True)
def _goals(
    xy: Floats, rows_y: Floats, starts: Ints, others: Ints, across: Ints, drive_m: Floats, tip: int, reach: int
) -> Ints:
    """A window around the tip, with the points worth joining, or -1. One that is a short drive away is not.

    `drive_m` is scratch space, and stays infinite.
    """
    drive_m[tip], queue, reached = 0, [(0.0, tip)], [tip]
    while queue:
        so_far, point = heapq.heappop(queue)
        for slot in range(starts[point], starts[point + 1] + (across[point] >= 0)):
            other = others[slot] if slot < starts[point + 1] else across[point]
            further = so_far + math.sqrt((xy[other, 0] - xy[point, 0]) ** 2 + (xy[other, 1] - xy[point, 1]) ** 2)
            if further < min(drive_m[other], 4 * reach):
                drive_m[other] = further
                reached.append(other)
                heapq.heappush(queue, (further, other))
    goals = np.full((2 * reach + 1, 2 * reach + 1), -1, np.int32)
    for point in range(np.searchsorted(rows_y, rows_y[tip] - reach), np.searchsorted(rows_y, rows_y[tip] + reach)):
        right, down = xy[point, 0] - xy[tip, 0], xy[point, 1] - xy[tip, 1]
        if abs(right) < reach and starts[point + 1] > starts[point]:
            if drive_m[point] > 4 * math.hypot(right, down) + 20:
                goals[reach + int(down), reach + int(right)] = point
    for point in reached:
        drive_m[point] = np.inf
    return goals


@njit(cache=True, nogil=True)
def _cheapest_path(probability: Floats, tip: Floats, heading: Floats, goals: Ints, most: float) -> tuple[Floats, int]:
    """Dijkstra's search within a cone ahead: the points between the tip and the cheapest goal, and that goal or -1."""
    reach, side, (height, width) = len(goals) // 2, len(goals), probability.shape
    start = reach * side + reach
    costs, sources, queue = np.full(side * side, most), np.empty(side * side, np.int64), [(0.0, start)]
    costs[start], speed = 0, math.hypot(heading[0], heading[1])
    while queue:
        cost, at = heapq.heappop(queue)
        if goals[at // side, at % side] >= 0:
            path, count, step = np.empty((side * side, 2)), 0, sources[at]
            while step != start:
                path[count, 0], path[count, 1] = tip[0] + step % side - reach, tip[1] + step // side - reach
                count, step = count + 1, sources[step]
            return path[:count][::-1].copy(), goals[at // side, at % side]
        if cost > costs[at]:
            continue
        for step_y, step_x in ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)):
            down, right = at // side - reach + step_y, at % side - reach + step_x
            y, x, away = int(tip[1]) + down, int(tip[0]) + right, math.sqrt(down * down + right * right)
            is_ahead = right * heading[0] + down * heading[1] > CONE * away * speed
            if is_ahead and away < reach and 0 <= y < height and 0 <= x < width:
                toll = -math.log(min(probability[y, x], 0.8)) if probability[y, x] > 0.01 else -math.log(0.01)
                other, further = at + step_y * side + step_x, cost + toll * (math.sqrt(2) if step_x and step_y else 1)
                if further < costs[other]:
                    costs[other], sources[other] = further, at
                    heapq.heappush(queue, (further, other))
    return np.empty((0, 2)), -1
