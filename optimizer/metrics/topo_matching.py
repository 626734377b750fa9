"""TOPO's matching of the proposal's samples (marbles) to the reference's (holes).

SciPy's maximum matching would need a sparse matrix built for each of thousands of seeds, which costs more than the
matching itself.
"""

import numpy as np
from numba import njit

from ..arrays import Floats, Ints


@njit(cache=True, nogil=True)
def count_matches(
    marbles: Floats, holes: Floats, tolerance: float, turn: float, twin: tuple[float, float]
) -> tuple[int, int]:
    """The sizes of the maximum matchings of (P, 4) samples: as they are, and with a displaced twin for each hole."""
    first, fitting = _compatible(marbles, holes, tolerance, turn, twin)
    hole_of, marble_in = np.full(len(marbles), -1), np.full(2 * len(holes), -1)
    single = _augment(first, fitting, hole_of, marble_in, len(holes))
    return single, single + _augment(first, fitting, hole_of, marble_in, 2 * len(holes))


@njit(cache=True, nogil=True)
def _compatible(
    marbles: Floats, holes: Floats, tolerance: float, turn: float, twin: tuple[float, float]
) -> tuple[Ints, Ints]:
    """Marble m fits the holes fitting[first[m]:first[m + 1]]. The twins are numbered after the holes."""
    cell = tolerance + np.hypot(twin[0], twin[1])
    side = 64  # cells wrap around, so distant holes may share one; the distance test parts them
    head, following = np.full(side * side, -1), np.full(len(holes), -1)
    for hole in range(len(holes)):
        at = int(np.floor(holes[hole, 0] / cell)) % side * side + int(np.floor(holes[hole, 1] / cell)) % side
        following[hole], head[at] = head[at], hole
    first, fitting, count = np.full(len(marbles) + 1, 0), np.empty(2 * len(marbles) * len(holes), np.int32), 0
    for marble in range(len(marbles)):
        x, y, dx, dy = marbles[marble, 0], marbles[marble, 1], marbles[marble, 2], marbles[marble, 3]
        column, row = int(np.floor(x / cell)), int(np.floor(y / cell))
        for around in range(9):
            hole = head[(column + around // 3 - 1) % side * side + (row + around % 3 - 1) % side]
            while hole >= 0:
                if 1 - abs(dx * holes[hole, 2] + dy * holes[hole, 3]) < turn:
                    gap_x, gap_y = holes[hole, 0] - x, holes[hole, 1] - y
                    fitting[count] = hole
                    count += gap_x**2 + gap_y**2 < tolerance**2
                    fitting[count] = hole + len(holes)
                    count += (gap_x + twin[0]) ** 2 + (gap_y + twin[1]) ** 2 < tolerance**2
                hole = following[hole]
        first[marble + 1] = count
    return first, fitting


@njit(cache=True, nogil=True)
def _augment(first: Ints, fitting: Ints, hole_of: Ints, marble_in: Ints, holes: int) -> int:
    """Grow a matching to its maximum among the first `holes` holes, by shortest alternating paths. Returns the gain."""
    reached_from, seen_at, queue = np.full(holes, -1), np.full(holes, -1), np.full(len(hole_of), -1)
    gain = 0  # also dates `seen_at`: what a failed search saw leads nowhere until the matching changes
    for root in range(len(hole_of)):
        if hole_of[root] >= 0:
            continue
        queue[0], turn, size, free = root, 0, 1, -1
        while turn < size and free < 0:
            marble = queue[turn]
            turn += 1
            for pair in range(first[marble], first[marble + 1]):
                hole = fitting[pair]
                if hole < holes and seen_at[hole] != gain:
                    seen_at[hole], reached_from[hole] = gain, marble
                    if marble_in[hole] < 0:
                        free = hole
                        break
                    queue[size] = marble_in[hole]
                    size += 1
        gain += free >= 0
        while free >= 0:
            marble = reached_from[free]
            marble_in[free] = marble
            hole_of[marble], free = free, hole_of[marble]
    return gain
