"""How serious a wrong element is."""

from enum import IntEnum

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, DType, finfo, is_float

_SLIGHT = 0.05  # the largest relative error that counts as slight
_MOST_SLIGHT = 0.3  # the same in float8, where 16 ulps exceed the number itself
_SMALL_ERROR = 1e-3  # a slight absolute error, as may be left where terms of order 1 cancel


class Harm(IntEnum):
    """The kinds of wrong result, the most serious first."""

    ENDING = 0
    VALUE = 1
    NONFINITE = 2
    ACCURACY = 3
    SIGN = 4

    @property
    def label(self) -> str:
        return (
            "crash or hang",
            "wrong value",
            "wrong NaN or infinity",
            "lost accuracy",
            "sign of zero",
        )[self]


def _slight_share(dtype: DType) -> float:
    return min(max(_SLIGHT, 16 * float(finfo(dtype).eps)), _MOST_SLIGHT)


def harms(got: Array, expected: Array) -> Array:
    """Return the `Harm` of each element, on the assumption that it is wrong."""
    if not is_float(got.dtype):
        return np.full(got.shape, Harm.VALUE)
    eps = float(finfo(got.dtype).eps)
    with np.errstate(all="ignore"):
        wide, due = got.astype(FLOAT64), expected.astype(FLOAT64)
        finite = np.isfinite(wide) & np.isfinite(due.astype(got.dtype))
        # Either the leading digits are right, or the error would vanish beside 1.
        slight = np.abs(wide - due) <= np.maximum(_slight_share(got.dtype) * np.abs(due), eps)
    conditions = [~finite, (wide == 0) & (due == 0), slight]
    return np.select(conditions, [Harm.NONFINITE, Harm.SIGN, Harm.ACCURACY], Harm.VALUE)


def slight_error(expected: Array, dtype: DType) -> Array:
    """Return each float's largest error that is minor, next to a NaN or a plainly wrong result."""
    size = np.nan_to_num(np.abs(expected.astype(FLOAT64)), posinf=0)
    return np.asarray(np.maximum(_slight_share(dtype) * size, _SMALL_ERROR))


def is_slight(got: Array, expected: Array) -> Array:
    """Return a mask of the elements whose error is within `slight_error`."""
    if not is_float(got.dtype):
        return np.zeros(got.shape, bool)
    with np.errstate(all="ignore"):
        error = np.abs(got.astype(FLOAT64) - expected.astype(FLOAT64))
    return np.asarray(error <= slight_error(expected, got.dtype))
