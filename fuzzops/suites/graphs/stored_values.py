"""Where a graph's values in float64 say too much about those that the device stores."""

from collections.abc import Sequence

import numpy as np

from fuzzops.core import parts
from fuzzops.core.dtypes import FLOAT16, Array, DType, finfo, is_float, is_inexact, part_dtype
from fuzzops.reference.composition import Forward, Value
from fuzzops.reference.masks import masked

_KEPT_DIGITS = 2 / 3  # the share of its digits that a computed value is sure to keep


def _least_stored(dtype: DType) -> float:
    """Return the least positive number of a float dtype that XLA does not flush to zero."""
    limits = finfo(dtype)
    return float(limits.smallest_subnormal if dtype == FLOAT16 else limits.tiny)


def as_stored(value: Value) -> Array:
    """Convert a value to its own dtype, and flush what is subnormal there."""
    array = np.asarray(value.data).astype(value.dtype)
    if not is_inexact(value.dtype):
        return array
    least = _least_stored(part_dtype(value.dtype))
    flushed = (np.where(np.abs(x) < least, x * 0, x).astype(x.dtype) for x in parts.split([array]))
    return np.asarray(parts.joined(flushed, [array])[0])


def within_range(value: Value) -> Value:
    """Mask what a dtype cannot hold. An exact operator works on bits, which know no such number."""
    if is_float(value.dtype):
        size = np.abs(np.asarray(value.data))
        outside = (size > float(finfo(value.dtype).max)) | (size < _least_stored(value.dtype))
        value.data = masked(value.data, outside & (size > 0) & np.isfinite(size))
    return value


def without_chance_nans(
    forward: Forward, dtypes: Sequence[DType], arrays: Sequence[Array]
) -> Sequence[Array]:
    """Mask each NaN that is a number if a computed operand rounds to a nearby short one.

    A negative base has a power only for a whole exponent, which sampled rounding seldom hits.
    """
    outputs = forward(arrays)
    if not any(np.isnan(np.asarray(each)).any() for each in outputs):
        return outputs

    def shortened(x: Array, dtype: DType) -> Array:
        bits = round(_KEPT_DIGITS * (finfo(dtype).nmant + 1))
        mantissa, exponent = np.frexp(x)
        short = np.ldexp(np.rint(np.ldexp(mantissa, bits)), exponent - bits)
        return np.where(x.astype(dtype) == x, x, short)

    nearby = forward([shortened(x, y) if is_float(y) else x for x, y in zip(arrays, dtypes)])
    cured = (np.isnan(np.asarray(x)) & ~np.isnan(np.asarray(y)) for x, y in zip(outputs, nearby))
    return list(map(masked, outputs, cured))
