"""Sums and selections along axes."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import INT32, Array
from fuzzops.reference.builders import define
from fuzzops.reference.masks import mask_nan, masked
from fuzzops.reference.precision import accumulates, total
from fuzzops.reference.shapes import axes_of, require
from fuzzops.reference.softmax import Distribution


def _reduced_axes(x: Array, axis: Any) -> tuple[int, ...]:
    return axes_of(axis, x.ndim) or tuple(range(x.ndim))


def _spread(dout: Array, x: Array, axes: tuple[int, ...]) -> Array:
    kept_shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return np.broadcast_to(np.reshape(dout, kept_shape), x.shape).copy()


@accumulates
def _sum(x: Array, axis: Any = (), *, keep_dims: bool = False) -> Array:
    return total(x, _reduced_axes(x, axis), keep_dims)


def _sum_vjp(dout: Array, x: Array, axis: Any = (), *, keep_dims: bool = False) -> tuple[Array]:
    return (_spread(dout, x, _reduced_axes(x, axis)),)


def _logsumexp(x: Array, *, axis: Any, keep_dims: bool = False) -> Any:
    axes = _reduced_axes(x, axis)
    softmax = Distribution(x, axes)
    above_peak = -softmax.logs().max(axes, keepdims=True)
    values = np.where(np.isinf(softmax.peak), softmax.peak, softmax.peak + above_peak)
    return values if keep_dims else values.squeeze(axes)


def _logsumexp_vjp(dout: Array, x: Array, *, axis: Any, keep_dims: bool = False) -> tuple[Array]:
    axes = _reduced_axes(x, axis)
    return (mask_nan(_spread(dout, x, axes) * Distribution(x, axes).probabilities),)


def _argmin(x: Array, *, axis: int = -1, output_type: Any = INT32) -> Array:
    (axis,) = axes_of(axis, x.ndim)
    return masked(x.argmin(axis).astype(output_type), np.isnan(x).any(axis))


def _top_indices(x: Array, k: int) -> Array:
    require(x.ndim >= 1 and 1 <= int(k) <= x.shape[-1], "k must lie within the last dimension")
    # Unlike negation, the complement reverses the order of the lowest integer too.
    descending = ~x if x.dtype.kind == "i" else -x
    return np.argsort(descending, axis=-1, kind="stable")[..., : int(k)]


def _rows_with_nan(x: Array) -> Any:
    return np.isnan(x).any(-1, keepdims=True)


def _top_k(x: Array, k: int, *, sorted: bool = True) -> tuple[Array, Array]:
    indices = _top_indices(x, k)
    values, unordered = np.take_along_axis(x, indices, -1), _rows_with_nan(x)
    return masked(values, unordered), masked(indices.astype(INT32), unordered)


def _top_k_vjp(douts: tuple[Array, None], x: Array, k: int, *, sorted: bool = True) -> tuple[Array]:
    dx = np.zeros_like(x)
    np.put_along_axis(dx, _top_indices(x, k), douts[0], -1)
    return (masked(dx, _rows_with_nan(x)),)


REFERENCES = {
    "ReduceSum": define(_sum, _sum_vjp),
    "ReduceLogSumExp": define(_logsumexp, _logsumexp_vjp),
    "Argmin": define(
        _argmin, dtypes=lambda x, axis=-1, output_type=INT32: np.dtype(output_type), exact=True
    ),
    "TopK": define(_top_k, _top_k_vjp, dtypes=lambda x, k, **attrs: (x.dtype, INT32), exact=True),
}
