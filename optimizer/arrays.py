"""Array aliases. Docstrings give the shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def norm(vectors: Floats | Ints) -> Floats:
    """Lengths of (..., 2) vectors."""
    return np.hypot(vectors[..., 0], vectors[..., 1])


def sample(image: NDArray[Any], xy_px: Floats, outside: Any) -> NDArray[Any]:
    """The pixel under each of (..., 2) points. Pixel (row, column) covers [column, column + 1) × [row, row + 1)."""
    column, row = np.floor(xy_px[..., 0]).astype(int), np.floor(xy_px[..., 1]).astype(int)
    height, width = image.shape
    if not image.size:
        return np.full(column.shape, outside)
    inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
    return np.where(inside, image[row * inside, column * inside], outside)


def along(line: Floats) -> Floats:
    """The distance along a (P, 2) line to each of its vertices."""
    return np.r_[0, np.cumsum(norm(np.diff(line, axis=0)))]


def circle(xy: Floats, radius: float) -> Floats:
    """(P, 8, 2) points on a circle around each of (P, 2) points."""
    angles = np.arange(8) * np.pi / 4
    return xy[:, None] + radius * np.column_stack([np.cos(angles), np.sin(angles)])
