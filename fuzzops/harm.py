"""Internal: how serious a wrong element is."""

from enum import IntEnum

import numpy as np

from fuzzops.dtypes import FLOAT64, Array, finfo, is_float

_SLIGHT = 0.05  # of the expected value
_SMALL_ERROR = 1e-3  # It may be all that is left where terms of order 1 cancel.


class Harm(IntEnum):
    """The most serious first."""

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


def harms(got: Array, expected: Array) -> Array:
    """For each element, the harm that it does if it is wrong."""
    if not is_float(got.dtype):
        return np.full(got.shape, Harm.VALUE)
    eps = float(finfo(got.dtype).eps)
    with np.errstate(all="ignore"):
        wide, due = got.astype(FLOAT64), expected.astype(FLOAT64)
        finite = np.isfinite(wide) & np.isfinite(due.astype(got.dtype))
        # Either the leading digits are right, or the error would vanish beside 1.
        slight = np.abs(wide - due) <= np.maximum(max(_SLIGHT, 16 * eps) * np.abs(due), eps)
    conditions = [~finite, (wide == 0) & (due == 0), slight]
    return np.select(conditions, [Harm.NONFINITE, Harm.SIGN, Harm.ACCURACY], Harm.VALUE)


def is_slight(got: Array, expected: Array) -> Array:
    """For each element, whether its error would be a minor one, beside a NaN or a wrong result."""
    with np.errstate(all="ignore"):
        small = np.abs(got.astype(FLOAT64) - expected.astype(FLOAT64)) < _SMALL_ERROR
    return np.asarray((harms(got, expected) >= Harm.ACCURACY) | (small & is_float(got.dtype)))
