"""The distance between two arrays, as a dtype sees it."""

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, DType, finfo, is_float
from fuzzops.core.large import blockwise

_HALF_ULP = 0.501  # in epsilons; the excess is for a conversion that rounds twice on its way


def one_rounding(values: Array, dtype: DType) -> Array:
    """Return the most that storing these values in a dtype changes them, flushing included."""
    if not is_float(dtype):
        return np.zeros(values.shape)
    share, tiny = _HALF_ULP * float(finfo(dtype).eps), float(finfo(dtype).tiny)
    return blockwise(lambda x: np.asarray(finite_size(x) * share + tiny), values)


def finite_size(values: Array) -> Array:
    """Return each magnitude, and 0 for an infinity or a NaN."""
    return np.where(np.isfinite(values), np.abs(values), 0)


def identical(got: Array, expected: Array, dtype: DType | None = None) -> Array:
    """Mark what is equal once it is rounded to the dtype, by default `got`'s. NaN equals NaN."""
    dtype = got.dtype if dtype is None else dtype
    if not is_float(dtype):
        return np.asarray(got == expected)
    left, right = (each.astype(dtype).astype(FLOAT64) for each in (got, expected))
    return np.asarray((left == right) | (np.isnan(left) & np.isnan(right)))


def distance(got: Array, expected: Array, dtype: DType) -> Array:
    """Return the absolute error. An overflow counts as the largest number, a NaN as infinite."""
    if got.shape != expected.shape:
        return _distance(got, expected, dtype)
    return blockwise(lambda x, y: _distance(x, y, dtype), got, expected)


def _distance(got: Array, expected: Array, dtype: DType) -> Array:
    same, wide = identical(got, expected, dtype), got.astype(FLOAT64)
    if not is_float(dtype):
        # float64 cannot tell neighbouring 64-bit integers apart.
        return np.where(same, 0, np.fmax(np.abs(wide - expected), 1))
    beyond_top = np.abs(float(finfo(dtype).max) - np.sign(wide) * expected)
    error = np.where(np.isinf(wide), beyond_top, np.abs(wide - expected))
    return np.where(same, 0, np.where(np.isnan(error), np.inf, error))
