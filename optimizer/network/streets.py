"""Chain edges into streets, as a person would count them."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, norm

STRAIGHT_ON = np.cos(np.radians(40))


def chain(nodes: Sequence[tuple[int, int]], lines: Sequence[Floats]) -> list[list[tuple[int, bool]]]:
    """Each street as its edges in order, with whether each runs backwards.

    A street goes round any bend, but through a junction of these edges only straight on.
    """
    meeting = defaultdict(list)
    for edge, ends in enumerate(nodes):
        for side, node in enumerate(ends):
            outward = lines[edge][::-1] if side else lines[edge]
            heading = outward[min(int(np.searchsorted(norm(outward - outward[0]), 20)), len(outward) - 1)] - outward[0]
            meeting[node].append(((edge, side), heading / max(norm(heading), 1e-9)))
    onward: dict[tuple[int, int], tuple[int, int]] = {}
    for halves in meeting.values():
        for (a, heading), (b, other) in sorted(itertools.combinations(halves, 2), key=lambda p: p[0][1] @ p[1][1]):
            if a not in onward and b not in onward and (len(halves) == 2 or -heading @ other > STRAIGHT_ON):
                onward[a], onward[b] = b, a

    streets, taken = [], set()
    halves_of = list(itertools.product(range(len(nodes)), (0, 1)))
    for start in sorted(halves_of, key=onward.__contains__):  # open ends first; what is left are rings
        street: list[tuple[int, bool]] = []
        at: tuple[int, int] | None = start
        while at and at[0] not in taken:
            taken.add(at[0])
            street.append((at[0], bool(at[1])))
            at = onward.get((at[0], 1 - at[1]))
        if street:
            streets.append(street)
    return streets
