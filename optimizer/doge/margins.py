"""Where one block of work ends and the next carries on. A box is its (2, 2) top left and bottom right corners."""

import numpy as np

from .. import bezier
from ..arrays import Bools, Floats
from .draft import NEW, Draft
from .settings import DogeSettings


def outside_m(xy: Floats, box: Floats) -> Floats:
    beyond = np.maximum(box[0] - xy, xy - box[1])
    return np.maximum(beyond[..., 0], beyond[..., 1])


def reach(curves: Floats, box: Floats, settings: DogeSettings) -> tuple[Bools, Bools]:
    """Whether each curve touches the box, and whether it runs too far beyond it."""
    beyond_m = outside_m(bezier.evaluate(curves, np.linspace(0, 1, 65)), box)
    return beyond_m.min(1) <= 2, beyond_m.max(1) > settings.overhang_m


def leave_margin_to_neighbours(draft: Draft, box: Floats, settings: DogeSettings) -> None:
    """Keep the new edges that touch the box. A neighbour finds them mapped, and carries on from their ends."""
    while True:
        new = np.flatnonzero(draft.alive & (draft.source == NEW))
        touches, overhangs = reach(draft.curves[new], box, settings)
        if not (touches & overhangs).any():
            break
        for edge in new[touches & overhangs]:
            draft.split(edge, 0.5)
    rest = new[~touches]
    draft.alive[rest] = False
    # A short link between two kept edges would look explained to the neighbour, and be lost.
    is_link = (draft.degree()[draft.ends[rest]] > 0).all(1) & ~overhangs[~touches]
    draft.alive[rest[is_link & (bezier.lengths(draft.curves[rest]) < 3 * settings.explained_m)]] = True
    draft.heal()
