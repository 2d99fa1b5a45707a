"""Makes square matrices invertible. Otherwise a quarter of the cases would have no such matrix."""

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT64, Array, finfo
from fuzzops.strategies.ops.operator import OperatorStrategy
from fuzzops.strategies.values import Recipe

# How many of twelve cases are not repaired. MatDet keeps more, since a singular matrix has a
# determinant, though rounding often swamps it.
LEFT_AS_DRAWN = {"MatInverse": 1, "MatDet": 7}


class InvertibleStrategy(OperatorStrategy):
    """Makes the first matrix of some cases diagonally dominant, if it is ill-conditioned."""

    def fill(self, signature: Case, recipe: Recipe) -> Case:
        case = super().fill(signature, recipe)
        is_given = isinstance(signature.arrays[0], np.ndarray)
        if is_given or recipe.seed % 12 < LEFT_AS_DRAWN[self.name]:
            return case
        x = case.arrays[0].copy()
        first = x[(0,) * (x.ndim - 2)]
        with np.errstate(all="ignore"):
            if not _condition(first) < (1e12 if x.dtype == FLOAT64 else 1e5):
                first[...] = _with_dominant_diagonal(first)
        return case.with_arrays([x])


def _condition(matrix: Array) -> float:
    """Return the condition number with rows and columns scaled to 1: scale alone does no harm."""
    scaled = matrix.astype(FLOAT64)
    for axis in (1, 0):
        scaled /= np.abs(scaled).max(axis, keepdims=True)
    return float(np.linalg.cond(scaled)) if np.isfinite(scaled).all() else np.inf


def _with_dominant_diagonal(matrix: Array) -> Array:
    room = float(finfo(matrix.dtype).max) / (4 * len(matrix))
    repaired = np.clip(np.nan_to_num(matrix.astype(FLOAT64), posinf=1, neginf=-1), -room, room)
    sums = np.abs(repaired).sum(1)
    np.fill_diagonal(repaired, np.copysign(np.where(sums > 0, 2 * sums, 1), repaired.diagonal()))
    return np.asarray(repaired)
