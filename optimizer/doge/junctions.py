"""Put junctions where the roads' tangents meet. Thinning puts them where the roads' sides part."""

from itertools import combinations

import numpy as np

from ..arrays import Bools, Floats, Ints, norm, sample
from .settings import DogeSettings
from .skeleton import Skeleton

BENT, STRAIGHT = 6, 24  # an arm's tangent is read between these points; before them, thinning has bent it
ON_STEM_M = 3.0

Path = tuple[int, Floats, int | None]


def sharpen(skeleton: Skeleton, exits: Bools, probability: Floats, settings: DogeSettings) -> Skeleton:
    """Carry the arms of each narrow fork down its stem. Those that would meet beyond the imagery leave it apart."""
    xy, taken = skeleton.xy, np.zeros(len(skeleton.xy), bool)
    paths: list[Path] = []
    for arms in skeleton.arms.values():
        if len(arms) != 3:
            continue
        for first, second in combinations(range(3), 2):
            prongs, stem = (arms[first], arms[second]), arms[3 - first - second]
            leaves = exits[stem[-1]] and len(stem) < STRAIGHT
            if min(map(len, prongs)) < 2 * BENT + 2:
                continue
            if _cosine(*(_tangent(xy, prong)[1] for prong in prongs)) < (-0.3 if leaves else settings.fork_cosine):
                continue
            meeting = _meeting(*_tangent(xy, prongs[0]), *_tangent(xy, prongs[1]))
            if meeting is None:
                continue
            if leaves and np.isnan(sample(probability, meeting, np.nan)):
                dropped = stem
                new = _parted(xy, [prong[BENT] for prong in prongs], meeting, probability, settings)
            else:
                # The stem of a shallow crossing is shared with the fork at its other end.
                reach = len(stem) - 1 if skeleton.degree[stem[-1]] == 1 else (len(stem) - 1) // 2
                away_m = norm(xy[stem] - meeting)
                root = min(away_m.argmin(), reach)
                if root < 2 or (away_m.min() > ON_STEM_M and root < reach):
                    continue
                dropped = stem[:root]
                new = [(prong[BENT], _line(xy[prong[BENT]], xy[stem[root]])[:-1], stem[root]) for prong in prongs]
            dropped = np.concatenate([dropped, *(prong[:BENT] for prong in prongs)])
            if not taken[dropped].any():
                taken[dropped] = True
                paths += new
                break
    return skeleton.only(~taken).extended(paths)


def _tangent(xy: Floats, arm: Ints) -> tuple[Floats, Floats]:
    """A point and a direction, away from the junction."""
    points = xy.take(arm[BENT : min(STRAIGHT, len(arm) - 2)], 0)
    near, far = points[: len(points) // 2].mean(0), points[len(points) // 2 :].mean(0)
    return near, far - near


def _cosine(a: Floats, b: Floats) -> float:
    return float(a @ b / (norm(a) * norm(b) + 1e-9))


def _meeting(a: Floats, along_a: Floats, b: Floats, along_b: Floats) -> Floats | None:
    """Where two tangents cross, if that is behind them."""
    turn = along_a[0] * along_b[1] - along_a[1] * along_b[0]
    ahead = ((b - a)[0] * along_b[1] - (b - a)[1] * along_b[0]) / (turn or 1e-9)
    return a + ahead * along_a if -100 < ahead < 0 else None


def _line(start: Floats, end: Floats) -> Floats:
    return np.linspace(start, end, int(norm(end - start)) + 2)[1:]


def _parted(xy: Floats, points: list[int], meeting: Floats, probability: Floats, settings: DogeSettings) -> list[Path]:
    """Two roads, carried on towards their meeting for as long as they can be seen and told apart."""
    lines = np.linspace(xy[points], meeting, int(norm(xy[points] - meeting).max()) + 2, axis=1)[:, 1:]
    is_over = np.isnan(sample(probability, lines, np.nan)) | (norm(lines[0] - lines[1]) < settings.merge_m + 1)
    return [(point, line[: over.argmax()], None) for point, line, over in zip(points, lines, is_over, strict=True)]
