"""Operators that make, reshape, join and cast tensors."""

import math
from typing import Any

import numpy as np

from fuzzops.core.dtypes import BOOL, FLOAT64, INT32, INT64, Array, DType, is_float
from fuzzops.reference import long_double
from fuzzops.reference.base import OperatorReference
from fuzzops.reference.builders import define, movement, zero_gradient
from fuzzops.reference.masks import masked
from fuzzops.reference.shapes import axes_of, ints, require


def _flatten(x: Array) -> Array:
    require(x.ndim >= 1, "x must have an axis")
    return x.reshape(len(x), -1)


def _expand_dims(x: Array, axis: int) -> Array:
    return np.expand_dims(x, axes_of(axis, x.ndim + 1))


def _squeeze(x: Array, *, axis: Any = ()) -> Array:
    return x.squeeze(axes_of(axis, x.ndim) or None)


def _reshape(x: Array, shape: Any) -> Array:
    require(all(size >= 1 or size == -1 for size in ints(shape)), "sizes must be positive or -1")
    return x.reshape(ints(shape))


def _permutation(values: Any, length: int) -> tuple[int, ...]:
    require(sorted(ints(values)) == list(range(length)), "not a permutation")
    return ints(values)


def _invert_permutation(x: Any) -> Array:
    return np.argsort(_permutation(x, max(len(x), 1))).astype(INT64)


def _truncate(x: Array, dtype: DType) -> Array:
    whole, limits = np.trunc(x), np.iinfo(dtype)
    # Unlike the maximum itself, its successor is exact in every float dtype.
    fits = (whole >= float(limits.min)) & (whole < float(limits.max + 1))
    return masked(np.where(fits, whole, 0).astype(dtype), ~fits)


def _round_to_odd(x: Array) -> Array:
    """Convert int64 to float64 with round-to-odd, so that a later cast does not round twice."""
    sticky = ((x >> 11) | (x & 0x7FF != 0)) << 11
    return np.where((x > 2**53) | (x < -(2**53)), sticky, x).astype(FLOAT64)


def _cast(x: Any, dtype: Any) -> Any:
    dtype = np.dtype(dtype)
    if dtype == BOOL:
        return x != 0
    if type(x) is int and x.bit_length() > 63:
        x = float(x) if is_float(dtype) else np.uint64(x % 2**64)
    x = np.asarray(x)
    if is_float(x.dtype):
        return x if is_float(dtype) else _truncate(x, dtype)
    if not is_float(dtype):
        return x.astype(dtype)
    return _round_to_odd(x) if x.dtype == INT64 and dtype != FLOAT64 else x.astype(FLOAT64)


def _cast_vjp(dout: Array | None, x: Array, dtype: Any) -> tuple[Array]:
    return (np.zeros_like(x) if dout is None else dout,)


def _stated_dtype(first: Any, dtype: Any) -> Any:
    return np.dtype(dtype)


def _filled(value: int) -> OperatorReference:
    def forward(shape: Any, dtype: Any) -> Array:
        require(all(size >= 1 for size in ints(shape)), "sizes must be positive")
        return np.full(ints(shape), value, FLOAT64 if is_float(np.dtype(dtype)) else dtype)

    return define(forward, dtypes=_stated_dtype, exact=True)


def _select(cond: Array, x: Array, y: Array) -> Array:
    require(cond.shape == x.shape == y.shape, "cond, x and y must have one shape")
    return np.where(cond, x, y)


def _select_vjp(dout: Array, cond: Array, x: Array, y: Array) -> tuple[None, Array, Array]:
    return None, np.where(cond, dout, 0), np.where(cond, 0, dout)


def _stack(tensors: Any, *, axis: int = 0) -> Array:
    return np.stack(tensors, int(axis))


def _unstack(x: Array, *, axis: int = 0) -> tuple[Array, ...]:
    return tuple(np.moveaxis(x, axes_of(axis, x.ndim), 0))


def _range(x: Array, *, start: float, limit: float | None = None, delta: float = 1.0) -> Any:
    start, limit = (0.0, float(start)) if limit is None else (float(start), float(limit))
    delta = float(delta)
    require(x.ndim == 1, "x must have rank 1")
    require(delta != 0 and (limit - start) * math.copysign(1, delta) > 0, "the range is empty")
    values = x * delta + start
    if is_float(x.dtype):
        return values
    # Next to a whole number, fusing the multiply and the add can change the truncation.
    differs = np.trunc(x.astype(np.longdouble) * delta + start) != np.trunc(values)
    if not long_double.is_wide() and float(np.float16(delta)) != delta:  # The product is inexact.
        differs |= np.abs(values - np.rint(values)) <= np.spacing(np.abs(x * delta) + abs(start))
    return masked(_truncate(values, x.dtype), differs)


def _unique_dtypes(x: Array) -> tuple[DType, DType]:
    return x.dtype, INT64 if x.dtype == INT64 else INT32


def _unique(x: Array) -> tuple[Array, Array]:
    require(x.ndim == 1, "x must have rank 1")
    _, first, inverse = np.unique(x, return_index=True, return_inverse=True)
    kept = np.sort(first)
    indices = np.searchsorted(kept, first[inverse]).astype(_unique_dtypes(x)[1])
    has_nan = np.isnan(x).any()
    return masked(x[kept], has_nan), masked(indices, has_nan)


REFERENCES = {
    "Flatten": movement(_flatten),
    "ExpandDims": movement(_expand_dims),
    "Squeeze": movement(_squeeze),
    "Reshape": movement(_reshape),
    "Transpose": movement(lambda x, perm: x.transpose(_permutation(perm, x.ndim))),
    "Cast": define(_cast, _cast_vjp, dtypes=_stated_dtype, exact=True, elementwise=True),
    "Ones": _filled(1),
    "Zeros": _filled(0),
    "Select": define(
        _select, _select_vjp, dtypes=lambda cond, x, y: x.dtype, exact=True, elementwise=True
    ),
    "Stack": define(
        _stack,
        lambda dout, tensors, **attrs: (_unstack(dout, **attrs),),
        dtypes=lambda tensors, **attrs: tensors[0].dtype,
        exact=True,
    ),
    "Unstack": define(_unstack, lambda douts, x, **attrs: (_stack(douts, **attrs),), exact=True),
    "InvertPermutation": define(_invert_permutation, dtypes=lambda x: INT64, exact=True),
    "Range": define(_range, zero_gradient, elementwise=True),
    "Unique": define(_unique, dtypes=_unique_dtypes, exact=True, unknown_length=True),
    "TensorShape": define(lambda x: np.array(x.shape, INT64), dtypes=lambda x: INT64, exact=True),
}
