"""Scores by name. Percentages run from 0 to 100, and one that is not defined is NaN."""

import math
from collections.abc import Collection

Scores = dict[str, float]


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def mean(values: Collection[float]) -> float:
    """Of those that are defined."""
    defined = [value for value in values if not math.isnan(value)]
    return ratio(sum(defined), len(defined))


def mean_scores(tiles: Collection[Scores]) -> Scores:
    return {name: mean([tile[name] for tile in tiles]) for name in next(iter(tiles))}
