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
    pieces, ends, inner = skeleton.chains, [], []
    while pieces:
        lines = [skeleton.xy.take(piece, 0) for piece in pieces]
        curves, errors = bezier.fit(bezier.resample(lines))
        fits, rest = (errors <= settings.seed_error_m) & is_regular(curves, settings), []
        curves[~fits] = bezier.straight(curves[~fits, 0], curves[~fits, 3])
        for piece, line, curve, fit in zip(pieces, lines, curves, fits, strict=True):
            if not fit and len(piece) > 10:
                cut = _corner(line)
                rest += [piece[: cut + 1], piece[cut:]]
            elif piece[0] != piece[-1]:
                ends.append((piece[0], piece[-1]))
                inner.append(curve[1:3])
        pieces = rest
    if ends:
        points, rows = np.unique(ends, return_inverse=True)
        draft.add_edges(draft.add_nodes(skeleton.xy[points])[rows], np.array(inner), settings.seed_width_m)


def _corner(line: Floats) -> int:
    """Where to cut: the point farthest from the chord, or the middle of a straight line or a ring."""
    chord, towards = line[-1] - line[0], line - line[0]
    away: Ints = abs(chord[0] * towards[:, 1] - chord[1] * towards[:, 0]) / max(norm(chord), 1e-6)
    return int(np.clip(away.argmax(), 5, len(line) - 6)) if away.max() > 1.5 else len(line) // 2
