"""NumPy's indexing and its functions, with JAX's rules for indices out of range."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.dtypes import INT64, Array, DType, is_inexact
from fuzzops.reference.masks import masked
from fuzzops.reference.selection import OUTSIDE, PROMISED, WHOLE, by_key, modulo, resolved
from fuzzops.reference.shapes import axes_of, ints, require
from fuzzops.reference.sliding import identity


def get(
    x: Array, key: Any, mode: str | None = None, fill_value: Any = None, **options: Any
) -> Array:
    return by_key(x.shape, key, mode or "clip", **options).read(x, fill_value)


def strays_unchecked(
    x: Array, key: Any, *_: Any, mode: str | None = None, fill_value: Any = None, **options: Any
) -> bool:
    """Whether an index is out of range in the default mode.

    That mode clamps or drops the index, but promises no gradient then.
    """
    return mode is None and OUTSIDE in by_key(x.shape, key, **options).places


def set_at(x: Array, key: Any, values: Any, **options: Any) -> Array:
    return by_key(x.shape, key, **options).write(x, values)


def combining(ufunc: np.ufunc) -> Callable[..., Array]:
    def reference(x: Array, key: Any, values: Any, limits: Any = None, **options: Any) -> Array:
        return by_key(x.shape, key, **options).combine(ufunc, x, values, limits=limits)

    return reference


def power(x: Array, key: Any, values: Any, limits: Any, **options: Any) -> Array:
    selection = by_key(x.shape, key, **options)
    if not is_inexact(x.dtype):
        require(np.all(values >= 0), "an integer has no negative power")
        return selection.combine(np.power, x, values)
    product = selection.combine(np.multiply, np.ones_like(x), values, limits=limits)
    exponents = np.ma.getdata(product)
    repeats = np.ma.getdata(selection.combine(np.add, np.zeros(x.shape, int), 1))
    # A power of a power depends on the order, except for a positive base and finite exponents.
    ordered = (x.real <= 0) | np.iscomplexobj(x) | ~np.isfinite(exponents)
    result = np.where(repeats > 0, np.float_power(x, exponents), x)
    return masked(result, np.ma.getmaskarray(product) | (ordered & (repeats > 1)))


def apply(x: Array, key: Any, ufunc: str, **options: Any) -> Array:
    return by_key(x.shape, key, **options).combine(getattr(np, ufunc), x)


def along(x: Array, axis: int | None) -> tuple[Array, int]:
    return (x.ravel(), 0) if axis is None else (x, axes_of(axis, x.ndim)[0])


def take(
    a: Array, indices: Any, axis: int | None = None, mode: str | None = None, **options: Any
) -> Array:
    a, axis = along(a, axis)
    if mode == "wrap" and np.size(indices):
        indices = modulo(indices, a.shape[axis])
    key = (*[WHOLE] * axis, indices)
    return get(a, key, mode or "fill", wrap_negative_indices=mode != "clip", **options)


def _key_along(x: Array, indices: Array, axis: int) -> list[Array]:
    require(indices.ndim == x.ndim, "the ranks differ")
    grids: Sequence[Array] = np.indices(x.shape, sparse=True)
    return [*grids[:axis], indices, *grids[axis + 1 :]]


def take_along_axis(
    arr: Array,
    indices: Array,
    axis: int | None = -1,
    mode: str | None = None,
    fill_value: Any = None,
    wrap_negative_indices: bool | None = None,
) -> Array:
    arr, axis = along(arr, axis)
    wraps = mode != PROMISED if wrap_negative_indices is None else wrap_negative_indices
    return by_key(arr.shape, _key_along(arr, indices, axis), mode, wraps).read(arr, fill_value)


def put_along_axis(
    arr: Array, indices: Array, values: Any, axis: int | None, *, inplace: bool, **options: Any
) -> Array:
    require(not inplace, "arrays are immutable")
    x, axis = along(arr, axis)
    require(
        np.broadcast_shapes(np.shape(values), indices.shape) == indices.shape, "too many values"
    )
    return set_at(x, _key_along(x, indices, axis), values, **options).reshape(arr.shape)


def put(a: Array, ind: Any, v: Any, mode: str | None = None, *, inplace: bool) -> Array:
    require(not inplace, "arrays are immutable")
    if not (a.size and np.size(v)):
        return a
    flat = np.ravel(modulo(ind, a.size) if mode == "wrap" else ind)
    selection = by_key((a.size,), [flat], "clip", wrap_negative_indices=mode is None)
    return selection.write(a, np.resize(v, flat.size))


def place(arr: Array, mask: Array, vals: Any, *, inplace: bool) -> Array:
    require(not inplace and np.size(vals), "nothing can be placed")
    result = arr.copy()
    np.place(result, mask != 0, np.asarray(vals, arr.dtype))
    return result


def fill_diagonal(a: Array, val: Any, *, inplace: bool) -> Array:
    require(not inplace and np.size(val), "nothing can be filled in")
    result = a.copy()
    np.fill_diagonal(result, val)
    return result


def _bounded(indices: Any, size: int, mode: str) -> Array:
    require(size > 0 and mode in ("wrap", "clip"), "the mode cannot be compiled")
    return modulo(indices, size) if mode == "wrap" else np.clip(resolved(indices), 0, size - 1)


def choose(a: Array, choices: Any, mode: str) -> Array:
    indices, *options = np.broadcast_arrays(_bounded(a, len(choices), mode), *choices)
    stacked = np.stack(options, dtype=np.result_type(*choices), casting="unsafe")
    return np.take_along_axis(stacked, indices[None], 0)[0, ...]


def compress(
    condition: Array, a: Array, axis: int | None = None, *, size: int, fill_value: Any = 0
) -> Array:
    a, axis = along(a, axis)
    require(condition.ndim == 1 and 0 <= size <= condition.size <= a.shape[axis], "sizes disagree")
    indices = np.append(np.flatnonzero(condition), np.full(size, a.shape[axis]))[:size]
    return take(a, indices, axis, fill_value=fill_value)


def extract(condition: Array, arr: Array, **options: Any) -> Array:
    return compress(condition.ravel(), arr, **options)


def piecewise(x: Array, condlist: Sequence[Array], funclist: Sequence[Any]) -> Array:
    """Compute np.piecewise, where a string in `funclist` names a NumPy function."""
    require(all(each.shape == x.shape for each in condlist), "shapes disagree")
    pieces = [getattr(np, each) if isinstance(each, str) else each for each in funclist]
    return np.piecewise(x, list(condlist), pieces)


def ravel_multi_index(
    multi_index: Sequence[Array],
    dims: Sequence[int],
    mode: str,
    order: Any = "C",
    dtype: DType | None = None,
) -> Array:
    result = np.result_type(*multi_index) if dtype is None else dtype
    require(math.prod(dims) - 1 <= np.iinfo(result).max, "the dtype is too narrow")
    given = list(zip(multi_index, dims, strict=True))
    bounded = [_bounded(each, size, mode.replace("ignore", "clip")) for each, size in given]
    flat = np.asarray(np.ravel_multi_index(bounded, dims, order=order), result)
    if mode == "ignore":
        for each, within in zip(multi_index, bounded):
            flat = masked(flat, each != within)
    return flat


def unravel_index(indices: Array, shape: Any) -> tuple[Any, ...]:
    size = math.prod(ints(shape))
    flat = _bounded(resolved(indices, size, wraps=True), size, "clip")
    coordinates = np.unravel_index(flat.ravel(), shape)
    return tuple(each.astype(INT64).reshape(flat.shape) for each in coordinates)


def segments(ufunc: np.ufunc) -> Callable[..., Array]:
    def reference(
        data: Array, ids: Array, num_segments: int, bucket_size: int | None = None, **options: Any
    ) -> Array:
        require(ids.shape == data.shape[:1] and bucket_size != 0, "shapes disagree")
        start = np.full((num_segments, *data.shape[1:]), identity(ufunc, data.dtype), data.dtype)
        return combining(ufunc)(start, [ids], data, wrap_negative_indices=False, **options)

    return reference
