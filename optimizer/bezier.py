"""Cubic Bézier curves, as (..., 4, 2) arrays of control points."""

from collections.abc import Sequence

import numpy as np

from .arrays import Floats, Ints, along, norm

FIT_POINTS = 48


def bernstein(t: Floats) -> Floats:
    """The (..., 4) weights of equation 1."""
    s = 1 - t
    return np.stack([s * s * s, 3 * s * s * t, 3 * s * t * t, t * t * t], -1)


def evaluate(curves: Floats, t: Floats) -> Floats:
    """Equation 1: (..., T, 2) points at (T,) or (..., T) parameters."""
    return bernstein(t) @ curves


def velocity(curves: Floats, t: Floats) -> Floats:
    """The derivative of `evaluate`."""
    return 3 * np.stack([(1 - t) ** 2, 2 * t * (1 - t), t**2], -1) @ np.diff(curves, axis=-2)


def lengths(curves: Floats) -> Floats:
    return norm(np.diff(evaluate(curves, np.linspace(0, 1, 33)), axis=-2)).sum(-1)


def straight(start: Floats, end: Floats) -> Floats:
    return np.linspace(start, end, 4, axis=-2)


def section(curve: Floats, start: float, end: float) -> Floats:
    """The exact part of one curve between two parameters."""
    t = np.array([start, end])
    (first, last), handles = evaluate(curve, t), velocity(curve, t) * (end - start) / 3
    return np.array([first, first + handles[0], last - handles[1], last])


def chord_frame(curves: Floats) -> tuple[Floats, Floats]:
    """The inverse of equation 2: α and d, each (E, 2)."""
    chord = (curves[:, 3] - curves[:, 0])[:, None]
    handles, length = curves[:, 1:3] - curves[:, :1], np.maximum(norm(chord), 1e-6)
    alpha = (handles * chord).sum(-1) / length**2
    return alpha, (chord[..., 0] * handles[..., 1] - chord[..., 1] * handles[..., 0]) / length


def _subdivide(curves: Floats, pieces: Ints) -> tuple[Floats, Ints, Floats]:
    curve = np.repeat(np.arange(len(curves)), pieces + 1)
    first = np.cumsum(pieces + 1) - pieces - 1
    t = (np.arange(len(curve)) - first[curve]) / pieces[curve]
    return np.einsum("pr,prd->pd", bernstein(t), curves[curve]), curve, t


def points_along(curves: Floats, spacing: Floats | float) -> tuple[Floats, Ints, Floats]:
    """Points about `spacing` apart, ends included: (P, 2) positions, and the curve and parameter of each."""
    return _subdivide(curves, np.ceil(lengths(curves) / spacing).astype(int).clip(1))


def flatten(curves: Floats, tolerance: Floats | float) -> tuple[Floats, Ints]:
    """Polylines within `tolerance` of the curves, with their exact ends: (P, 2) vertices, and the curve of each."""
    bend = norm(np.diff(curves, 2, axis=1)).max(1, initial=0)
    return _subdivide(curves, np.ceil(np.sqrt(0.75 * bend / tolerance)).astype(int).clip(1))[:2]


def resample(lines: Sequence[Floats]) -> Floats:
    """(B, FIT_POINTS, 2) evenly spaced points of (P, 2) polylines."""
    joined, stops = np.concatenate(lines), np.cumsum([len(line) for line in lines])
    reached = along(joined)
    distances = np.linspace(reached[np.r_[0, stops[:-1]]], reached[stops - 1], FIT_POINTS, axis=1)
    return at_distances(joined, reached, distances)


def at_distances(line: Floats, reached: Floats, distances: Floats) -> Floats:
    """The points of a (P, 2) line at any array of distances, given how far along each vertex is."""
    return np.stack([np.interp(distances, reached, line[:, axis]) for axis in (0, 1)], -1)


def fit(lines: Floats) -> tuple[Floats, Floats]:
    """Least-squares curves through the ends of (B, FIT_POINTS, 2) resampled lines, and the worst error of each."""
    curves = straight(lines[:, 0], lines[:, -1])
    t = np.broadcast_to(np.linspace(0, 1, FIT_POINTS), lines.shape[:2])
    for _ in range(3):
        weights = bernstein(t)[..., 1:3]
        transposed = weights.transpose(0, 2, 1)
        normal = transposed @ weights + 1e-9 * np.eye(2)
        curves[:, 1:3] += np.linalg.solve(normal, transposed @ (lines - evaluate(curves, t)))
        speed = velocity(curves, t)
        t = (t + ((lines - evaluate(curves, t)) * speed).sum(-1) / ((speed**2).sum(-1) + 1e-9)).clip(0, 1)
    return curves, norm(lines - evaluate(curves, t)).max(1)
