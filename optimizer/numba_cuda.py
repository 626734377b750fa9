"""Numba's CUDA target, importable beside NumPy 2.5."""

import numpy as np

# numba-cuda 0.30 registers an overload for this name, which NumPy has dropped.
vars(np).setdefault("row_stack", np.vstack)

from numba import cuda  # noqa: E402

__all__ = ["cuda"]
