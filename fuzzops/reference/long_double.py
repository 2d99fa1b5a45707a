"""What references do where NumPy's long double is no wider than float64, as on Apple silicon."""

from collections.abc import Callable, Sequence
from typing import Any

import mpmath
import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.reference.masks import masked

_MOST_RECOMPUTED = 2000  # elements of one call, at some 20 microseconds each
_BITS = 4300  # With these, a product of two float64 numbers plus a third is exact.
_LIMIT = (
    "long double is no wider than float64 here, so some float64 results of extreme inputs are "
    "not judged"
)


def is_wide() -> bool:
    return bool(np.finfo(np.longdouble).nmant > np.finfo(FLOAT64).nmant)


def notices() -> Sequence[str]:
    return () if is_wide() else [_LIMIT]


def settled(values: Array, doubtful: Array, formula: Callable[..., Any], *operands: Any) -> Array:
    """Compute the doubtful elements again, by a formula in mpmath. Mask those that are too many.

    The operands of a doubtful element must be finite.
    """
    values, left = np.array(values), np.array(doubtful)
    spread = [np.broadcast_to(each, values.shape) for each in operands]
    with mpmath.workprec(_BITS):
        for at in np.flatnonzero(doubtful)[:_MOST_RECOMPUTED]:
            exact = formula(*(mpmath.mpmathify(each.flat[at].item()) for each in spread))
            values.flat[at] = complex(exact) if values.dtype.kind == "c" else float(exact)
            left.flat[at] = False
    return masked(values, left)
