"""Cut a road, or join two parts again, without changing what is served."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import bezier
from ..arrays import Floats, along, norm
from ..revision import Road

_T = np.linspace(0, 1, 257)


class Cut(NamedTuple):
    t: float  # on the curve
    xy: Floats
    position: float = 0.0  # among an imported feature's vertices


def positions(road: Road) -> Floats:
    """Where each vertex of an imported road lies among its feature's."""
    assert road.span
    first, last = road.span
    return np.r_[first, np.arange(math.floor(first) + 1, math.ceil(last)), last]


def _shares(line: Floats) -> Floats:
    reached = along(line)
    return reached / max(reached[-1], 1e-9)


def cut_at(road: Road, t: float) -> Cut:
    """An imported road is cut on its own line, as far along as `t` is along its curve."""
    if road.line is None:
        return Cut(t, bezier.evaluate(road.curve, np.array([t]))[0])
    share, shares = np.interp(t, _T, _shares(bezier.evaluate(road.curve, _T))), _shares(road.line)
    return Cut(
        t, bezier.at_distances(road.line, shares, np.array(share)), float(np.interp(share, shares, positions(road)))
    )


def cut_at_vertex(road: Road, index: int) -> Cut:
    assert road.line is not None
    t = np.interp(_shares(road.line)[index], _shares(bezier.evaluate(road.curve, _T)), _T)
    return Cut(float(t), road.line[index], float(positions(road)[index]))


def ends(road: Road) -> tuple[Cut, Cut]:
    first, last = road.span or (0, 0)
    return Cut(0, road.curve[0], first), Cut(1, road.curve[3], last)


def between(road: Road, start: Cut, end: Cut) -> Road:
    """The road with the shape of one part. Its ids are still the whole road's."""
    curve = with_ends(bezier.section(road.curve, start.t, end.t), start.xy, end.xy)
    if road.line is None:
        return replace(road, curve=curve)
    inside = (positions(road) > start.position) & (positions(road) < end.position)
    return replace(
        road, curve=curve, line=np.vstack([start.xy, road.line[inside], end.xy]), span=(start.position, end.position)
    )


def with_ends(curve: Floats, start: Floats, end: Floats) -> Floats:
    """The curve, stretched to these ends."""
    moved = curve + np.linspace(start - curve[0], end - curve[3], 4)
    moved[0], moved[3] = start, end
    return moved


def rejoined(head: Road, tail: Road) -> Road | None:
    """The shape of two consecutive parts of one former road, if one curve still holds it."""
    if head.locked or tail.locked or (head.status, head.feature) != (tail.status, tail.feature):
        return None
    if not set(head.ancestors) & set(tail.ancestors) or head.from_node == tail.to_node:
        return None
    if head.line is not None and tail.line is not None and head.span and tail.span:
        if head.span[1] != tail.span[0]:
            return None
        line = np.vstack([head.line if head.span[1] % 1 == 0 else head.line[:-1], tail.line[1:]])
        curve = with_ends(bezier.fit(bezier.resample([line]))[0][0], line[0], line[-1])
        return replace(head, to_node=tail.to_node, curve=curve, line=line, span=(head.span[0], tail.span[1]))
    a, b = head.curve, tail.curve
    t = float(norm(a[3] - a[2]) / (norm(a[3] - a[2]) + norm(b[1] - b[0])))
    curve = np.array([a[0], a[0] + (a[1] - a[0]) / t, b[3] + (b[2] - b[3]) / (1 - t), b[3]])
    exact = np.allclose([bezier.section(curve, 0, t), bezier.section(curve, t, 1)], [a, b], rtol=0, atol=0.01)
    return replace(head, to_node=tail.to_node, curve=curve) if exact else None
