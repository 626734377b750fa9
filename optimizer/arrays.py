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
    return np.where(inside, image[row.clip(0, height - 1), column.clip(0, width - 1)], outside)


def along(line: Floats) -> Floats:
    """The distance along a (P, 2) line to each of its vertices."""
    return np.r_[0, np.cumsum(norm(np.diff(line, axis=0)))]


def ring(image: NDArray[Any], xy_px: Floats, radius_px: float, outside: Any) -> NDArray[Any]:
    """(P, 8) pixels on a circle around each of (P, 2) points."""
    angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    return sample(image, xy_px[:, None] + radius_px * np.column_stack([np.cos(angles), np.sin(angles)]), outside)
