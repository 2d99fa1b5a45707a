"""Reductions and scans, in the spellings of jax.numpy and jax.lax."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzops.core.dtypes import COMPLEX64, FLOAT64, Array, DType, is_complex, is_inexact
from fuzzops.reference.masks import masked
from fuzzops.reference.shapes import require

Reference = Callable[..., Any]


def of_kind(x: Array, dtype: DType | None) -> Array:
    """Convert `x` to floats, or to complex if `dtype` is, without narrowing it to `dtype`."""
    x = x if is_inexact(x.dtype) else x.astype(FLOAT64)
    if dtype is not None and is_complex(dtype):
        return x.astype(np.result_type(x.dtype, COMPLEX64))
    return x


def precisely(function: Reference) -> Reference:
    """Wrap a NumPy reduction so that a narrow float `dtype` does not lower its precision."""

    def reference(x: Array, *args: Any, dtype: DType | None = None, **options: Any) -> Any:
        options.pop("promote_integers", None)
        if "where" in options:
            options["where"] = options["where"].astype(bool)
        if dtype is not None and is_inexact(dtype):
            return function(of_kind(x, dtype), *args, **options)
        return function(x, *args, dtype=dtype, **options)

    return reference


def multiplier(product: Reference) -> Reference:
    """Wrap a product, to mask it where some order of the factors leaves the range midway."""

    def reference(x: Array, *args: Any, limits: Any, **options: Any) -> Any:
        result = product(x, *args, **options)
        if not is_inexact(result.dtype):
            return result
        # The allowance sees any other overflow, but cannot perturb `initial`.
        has_initial = options.pop("initial", None) is not None
        sizes = np.where(np.isfinite(x) & (x != 0), np.abs(x), 1)
        least, most = (np.abs(product(y(sizes, 1), *args, **options)) for y in (np.fmin, np.fmax))
        flushed = (least < float(limits.tiny)) & (np.abs(result) > least)
        return masked(result, flushed | (has_initial & (most > float(limits.max))))

    return reference


def segmenter(combine: np.ufunc) -> Reference:
    reduceat = precisely(combine.reduceat)
    return lambda x, starts, **options: reduceat(x, starts.astype(np.intp), **options)


def minmax(x: Array, initial: Any = None, **options: Any) -> tuple[Array, Array]:
    least, most = initial if isinstance(initial, tuple) else (initial, initial)
    return np.min(x, initial=least, **options), np.max(x, initial=most, **options)


def nan_locator(extreme: np.ufunc) -> Reference:
    """Make a reference for the first index of the `extreme`, ignoring NaN, or -1 if all are NaN."""

    def reference(x: Array, axis: int | None = None, keepdims: Any = False) -> Array:
        hits = x == extreme.reduce(x, axis, keepdims=True)
        first = np.argmax(hits, axis, keepdims=keepdims)
        return np.where(hits.any(axis, keepdims=keepdims), first, -1)

    return reference


def locator(locate: Reference) -> Reference:
    def reference(x: Array, axis: int, index_dtype: DType) -> Any:
        require(axis >= 0 and x.shape[axis] - 1 <= np.iinfo(index_dtype).max, "no such index")
        return locate(x, axis).astype(index_dtype)

    return reference


def _limits(dtype: DType) -> tuple[Any, Any]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (-np.inf, np.inf) if is_inexact(dtype) else (False, True)


def reducer(combine: np.ufunc) -> Reference:
    """Make a reference for a lax reduction, which keeps the dtype and always has an identity."""

    def reference(x: Array, axes: tuple[int, ...]) -> Any:
        require(min(axes, default=0) >= 0, "axes must not be negative")
        if combine.identity is None:
            return combine.reduce(x, axes, initial=_limits(x.dtype)[combine is np.minimum])
        return combine.reduce(x, axes, x.dtype)

    return reference


def scanner(combine: np.ufunc) -> Reference:
    def reference(x: Array, axis: int = 0, reverse: bool = False) -> Array:
        turned = (axis,) if reverse else ()
        return np.flip(combine.accumulate(np.flip(x, turned), axis, x.dtype), turned)

    return reference


def reduce(x: Array, operations: tuple[str, ...], axes: tuple[int, ...]) -> list[Array]:
    require(operations, "there is nothing to compute")
    ufuncs = {"add": np.add, "max": np.maximum, "min": np.minimum}
    return [reducer(ufuncs[name])(x, axes) for name in operations]


def associative_scan(x: Array, operation: str, axis: int = 0, reverse: bool = False) -> Array:
    if operation != "latest":
        combine = {"add": np.add, "maximum": np.maximum, "minimum": np.minimum}[operation]
        return np.asarray(scanner(combine)(x, axis, reverse))
    turned = (axis,) if reverse else ()
    x = np.flip(x, turned)
    places = np.indices(x.shape, sparse=True)[axis] * (x > 0)
    return np.flip(np.take_along_axis(x, np.maximum.accumulate(places, axis), axis), turned)
