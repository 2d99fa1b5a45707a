"""Marks the elements of a result that no kernel can be held to."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT16, Array


def masked(values: Any, unspecified: Any) -> Array:
    """Adds to the mask of `values`. Gives a plain array where there is nothing to mask."""
    if not np.any(unspecified):
        plain: Array = np.asanyarray(values)
        return plain
    mask = np.ma.getmaskarray(values) | unspecified
    return np.ma.MaskedArray(np.ma.getdata(values), mask)


def flushing_below(limits: Any) -> float:
    """Below this, a number's last digits are subnormal. Those of float16 are not flushed."""
    return 0.0 if limits.dtype == FLOAT16 else float(limits.tiny) / float(limits.eps)


def mask_nan(gradient: Any) -> Array:
    """For a gradient that comes out as NaN exactly where there is no derivative."""
    return masked(gradient, np.isnan(gradient))


def mask_unless_nan(values: Array, unspecified: Any, nan_input: Any) -> Array:
    """Masks, except where a NaN among the inputs settles the result as NaN."""
    return masked(values, unspecified & ~(nan_input & np.isnan(values)))
