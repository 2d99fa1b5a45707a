"""Masks for the unspecified elements of a result, where a kernel may return anything."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT16, Array


def masked(values: Any, unspecified: Any) -> Array:
    """Add `unspecified` to the mask of `values`. A plain array stays plain if nothing is masked."""
    if not np.any(unspecified):
        plain: Array = np.asanyarray(values)
        return plain
    mask = np.ma.getmaskarray(values) | unspecified
    return np.ma.MaskedArray(np.ma.getdata(values), mask)


def flushing_below(limits: Any) -> float:
    """Return the magnitude below which flushing subnormals to zero costs a number its last digits.

    It is 0 for float16, whose subnormals are not flushed.
    """
    return 0.0 if limits.dtype == FLOAT16 else float(limits.tiny) / float(limits.eps)


def mask_nan(gradient: Any) -> Array:
    """Mask the NaNs of a gradient that is NaN exactly where there is no derivative."""
    return masked(gradient, np.isnan(gradient))


def mask_unless_nan(values: Array, unspecified: Any, nan_input: Any) -> Array:
    """Mask the `unspecified` elements, except where a NaN input requires the result to be NaN."""
    return masked(values, unspecified & ~(nan_input & np.isnan(values)))
