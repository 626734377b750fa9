"""Initial edges from a skeleton: far fewer steps than growing every road by road addition."""

import numpy as np

from .. import bezier
from ..arrays import Bools, Floats, Ints, norm
from .draft import Draft
from .settings import DogeSettings
from .skeleton import Skeleton


def is_regular(curves: Floats, settings: DogeSettings) -> Bools:
    """Whether equation 2 can hold each curve. Loops and hairpins fail, and so are cut into pieces."""
    alpha, offset = bezier.chord_frame(curves)
    chord = norm(curves[:, 3] - curves[:, 0])
    gentle = (abs(offset) <= settings.offset_ratio * chord[:, None]) & (alpha > 0.05) & (alpha < 0.95)
    return gentle.all(1) & (bezier.lengths(curves) <= settings.max_length_m)


def seed(draft: Draft, skeleton: Skeleton, settings: DogeSettings) -> None:
    """Add free edges along the skeleton, cutting each chain until its pieces fit."""
    nodes: dict[int, int] = {}
    pieces = skeleton.chains()
    while pieces:
        curves, errors = bezier.fit(np.array([bezier.resample(skeleton.xy[piece]) for piece in pieces]))
        fits, rest = (errors <= settings.seed_error_m) & is_regular(curves, settings), []
        for piece, curve, fit in zip(pieces, curves, fits, strict=True):
            if not fit and len(piece) > 10:
                cut = _corner(skeleton.xy[piece])
                rest += [piece[: cut + 1], piece[cut:]]
            elif piece[0] != piece[-1]:
                for point in (piece[0], piece[-1]):
                    if point not in nodes:
                        nodes[point] = draft.add_node(skeleton.xy[point])
                inner = (curve if fit else bezier.straight(curve[0], curve[3]))[1:3]
                draft.add_edge(nodes[piece[0]], nodes[piece[-1]], inner, settings.seed_width_m)
        pieces = rest


def _corner(line: Floats) -> int:
    """Where to cut: the point farthest from the chord, or the middle of a straight line or a ring."""
    chord, towards = line[-1] - line[0], line - line[0]
    away: Ints = abs(chord[0] * towards[:, 1] - chord[1] * towards[:, 0]) / max(norm(chord), 1e-6)
    return int(np.clip(away.argmax(), 5, len(line) - 6)) if away.max() > 1.5 else len(line) // 2
