"""Keeps float64 results accurate despite cancellation, long sums and intermediate overflow."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT32, FLOAT64, Array, finfo
from fuzzops.reference import long_double
from fuzzops.reference.builders import Function, map_results
from fuzzops.reference.masks import masked


def dominant(shares: Array) -> Array:
    """Flag a share above 3/4, for which 1 - share cancels.

    The shares sum to 1, so at most one of them is flagged.
    """
    return shares > 0.75


def total(x: Array, axes: tuple[int, ...], keepdims: bool = True) -> Array:
    """Sum in x's dtype, along a contiguous last axis, since only there does NumPy add pairwise."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    rows = x.transpose(*kept, *axes).reshape(*(x.shape[axis] for axis in kept), -1)
    sums = np.asarray(np.ascontiguousarray(rows).sum(-1, dtype=x.dtype))
    return np.expand_dims(sums, axes) if keepdims else sums


def sum_to(gradient: Array, like: Array) -> Array:
    """Sum a gradient to the shape of `like`, undoing broadcasting. A masked term masks its sum."""
    if gradient.shape == like.shape:
        return gradient
    padded = (1,) * (gradient.ndim - like.ndim) + like.shape
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    sums: Array = _summed(np.asarray(gradient), axes).reshape(like.shape)
    if not np.ma.is_masked(gradient):
        return sums
    return masked(sums, np.ma.getmaskarray(gradient).any(axes).reshape(like.shape))


def sum_gradient(terms: Array, like: Array) -> Array:
    """Apply `sum_to` to a gradient whose infinite terms may be products that overflowed.

    A sum with huge terms of both signs is then masked, since it depends on whether the products are
    fused into it.
    """
    sums, values = sum_to(terms, like), np.asarray(terms)
    if values.size == like.size or not np.isinf(values).any():
        return sums
    huge = np.finfo(FLOAT64).max / values.size
    up, down = (sum_to((side > huge).astype(FLOAT64), like) > 0 for side in (values, -values))
    return masked(sums, up & down)


def _is_float64(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == FLOAT64


def _map_float64(function: Function, inputs: tuple[Any, ...]) -> list[Any]:
    return [function(value) if _is_float64(value) else value for value in inputs]


def _finite_magnitudes(x: Array) -> Array:
    return np.where(np.isfinite(x), np.abs(x), 0)


def _outside_float32(x: Array) -> bool:
    sizes, limits = np.abs(x), finfo(FLOAT32)
    huge = (sizes > limits.max) & (sizes < np.inf)
    return bool(huge.any() or ((sizes > 0) & (sizes < limits.smallest_subnormal)).any())


def _narrowed(result: Any) -> Any:
    return result.astype(FLOAT64) if result.dtype == np.longdouble else result


def wide_range(function: Function) -> Callable[..., Any]:
    """Make a function compute in long double if powers of its float64 inputs may not fit.

    Without a wide long double, such a call is left unspecified.
    """

    @wraps(function)
    def wrapper(*inputs: Any, **attrs: Any) -> Any:
        if not any(_outside_float32(value) for value in inputs if _is_float64(value)):
            return function(*inputs, **attrs)
        if not long_double.is_wide():
            return map_results(lambda x: masked(x, True), function(*inputs, **attrs))
        widened = _map_float64(lambda x: x.astype(np.longdouble), inputs)
        return map_results(_narrowed, function(*widened, **attrs))

    return wrapper


def accumulates(function: Function) -> Callable[..., Any]:
    """Decorate a sum of products, to mask results whose float64 overflow depends on term order."""

    @wraps(function)
    def wrapper(*inputs: Any, **attrs: Any) -> Any:
        result = function(*inputs, **attrs)
        if not any(((abs(x) > 1e140) & np.isfinite(x)).any() for x in inputs if _is_float64(x)):
            return result
        bound = function(*_map_float64(_finite_magnitudes, inputs), **attrs)
        return masked(result, np.isinf(np.asarray(bound)))

    return wrapper


_summed = accumulates(total)
