"""Put junctions where the roads' tangents meet. Thinning puts them where the roads' sides part."""

import numpy as np

from ..arrays import Bools, Floats, Ints, circle, norm, sample
from .settings import DogeSettings
from .skeleton import Path, Skeleton

BENT, STRAIGHT = 6, 24  # an arm's tangent is read between these points; before them, thinning has bent it
ON_STEM_M = 3.0


def sharpen(skeleton: Skeleton, exits: Bools, probability: Floats, settings: DogeSettings) -> Skeleton:
    """Carry the arms of each narrow fork down its stem. Those that would meet beyond the imagery leave it apart."""
    xy, taken = skeleton.xy, np.zeros(len(skeleton.xy), bool)
    forks = [arms for arms in skeleton.arms.values() if len(arms) == 3]
    if not forks:
        return skeleton
    arms = [arm for fork in forks for arm in fork]
    points, headings = (array.reshape(-1, 3, 2) for array in _tangents(xy, arms))
    is_long = np.array([len(arm) >= 2 * BENT + 2 for arm in arms]).reshape(-1, 3)
    leaves = np.array([exits[arm[-1]] and len(arm) < STRAIGHT for arm in arms]).reshape(-1, 3)
    # Each arm in turn is the stem, and the two before it are the prongs.
    cosines = (np.roll(headings, 1, 1) * np.roll(headings, 2, 1)).sum(2)
    is_fork = np.roll(is_long, 1, 1) & np.roll(is_long, 2, 1) & (cosines > np.where(leaves, -0.3, settings.fork_cosine))
    stem_starts = {forks[fork][arm][1] for fork, arm in np.argwhere(is_fork).tolist()}
    paths: list[Path] = []
    for fork, arm in np.argwhere(is_fork).tolist():
        stem, pair = forks[fork][arm], [arm - 1, arm - 2]
        starts, meeting = (
            [forks[fork][prong][BENT] for prong in pair],
            _meeting(*points[fork, pair], *headings[fork, pair]),
        )
        if meeting is None:
            continue
        if leaves[fork, arm] and np.isnan(sample(probability, meeting, np.nan)):
            root, new = len(stem), _parted(xy, starts, meeting, probability, settings)
        else:
            # The stem of a shallow crossing is shared with the fork at its other end.
            reach = (len(stem) - 1) // (2 if stem[-2] in stem_starts else 1)
            away_m = norm(xy[stem] - meeting)
            root = min(int(away_m.argmin()), reach)
            if root < 2 or (away_m.min() > ON_STEM_M and root < reach):
                continue
            # A prong that bends must not cut across the verge.
            while root >= 2 and not _is_road(np.linspace(xy[starts], xy[stem[root]], 24), probability, settings):
                root -= 2
            if root < 2:
                continue
            new = [(start, _between(xy[start], xy[stem[root]]), stem[root]) for start in starts]
        dropped = np.concatenate([stem[:root], *(forks[fork][prong][:BENT] for prong in pair)])
        if not taken[dropped].any() and not taken[stem[: root + 1]].any():
            taken[dropped] = True
            paths += new
    return skeleton.only(~taken).extended(paths)


def _tangents(xy: Floats, arms: list[Ints]) -> tuple[Floats, Floats]:
    """A point on each arm, and its unit direction away from the junction."""
    lasts = np.array([min(STRAIGHT, len(arm) - 3) for arm in arms])
    places = np.linspace(np.minimum(BENT, lasts), lasts, 12, axis=1).round().astype(int)
    points = xy[np.array([arm[at] for arm, at in zip(arms, places, strict=True)])]
    near, far = points[:, :6].mean(1), points[:, 6:].mean(1)
    return near, (far - near) / (norm(far - near)[:, None] + 1e-9)


def _meeting(a: Floats, b: Floats, along_a: Floats, along_b: Floats) -> Floats | None:
    """Where two tangents cross, if that is behind them."""
    turn = along_a[0] * along_b[1] - along_a[1] * along_b[0]
    ahead = ((b - a)[0] * along_b[1] - (b - a)[1] * along_b[0]) / (turn or 1e-9)
    return a + ahead * along_a if -200 < ahead < 0 else None


def _is_road(xy: Floats, probability: Floats, settings: DogeSettings) -> bool:
    return not (sample(probability, circle(xy.reshape(-1, 2), settings.inset_m), 1) < settings.faint_probability).any()


def _between(start: Floats, end: Floats) -> Floats:
    return np.linspace(start, end, int(norm(end - start)) + 2)[1:-1]


def _parted(xy: Floats, points: list[int], meeting: Floats, probability: Floats, settings: DogeSettings) -> list[Path]:
    """Two roads, carried on towards their meeting for as long as they can be seen and told apart."""
    lines = np.linspace(xy[points], meeting, int(norm(xy[points] - meeting).max()) + 2, axis=1)[:, 1:]
    is_over = np.isnan(sample(probability, lines, np.nan)) | (norm(lines[0] - lines[1]) < settings.merge_m + 1)
    return [(point, line[: over.argmax()], None) for point, line, over in zip(points, lines, is_over, strict=True)]
