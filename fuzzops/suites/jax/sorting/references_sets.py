"""NumPy's functions of sets and of nonzero elements, cut or padded to a stated `size`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.reference.masks import masked
from fuzzops.suites.jax.sorting.references import ranks


def _sized(values: Array, size: int, fill: Any) -> Array:
    """Truncate or pad the first axis to `size`. A `fill` of None leaves the padding unspecified."""
    result = np.full((size, *values.shape[1:]), 0 if fill is None else fill, values.dtype)
    result[: len(values)] = values[:size]
    padding = np.arange(size).reshape(-1, *[1] * (values.ndim - 1)) >= len(values)
    return masked(result, padding & (fill is None))


def nonzero(a: Array, size: int, fill_value: Any = 0) -> list[Array]:
    fills = fill_value if isinstance(fill_value, tuple) else (fill_value,) * a.ndim
    return [_sized(each, size, fill) for each, fill in zip(np.nonzero(a), fills, strict=True)]


def argwhere(a: Array, size: int, fill_value: Any = 0) -> Array:
    return np.stack(nonzero(a, size, fill_value), 1) if a.ndim else np.zeros((size, 0), int)


def unique(
    ar: Array,
    size: int,
    fill_value: Any = None,
    axis: int | None = None,
    equal_nan: bool = True,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> list[Array]:
    slices = ar.ravel() if axis is None else np.moveaxis(ar, axis, 0)
    if not len(slices) and size and fill_value is None:
        raise ValueError("there is no least value to pad with")
    rows = slices.reshape(len(slices), slices[:1].size)
    apart = np.isnan(rows).any(1) * np.arange(1, len(rows) + 1) * (not equal_nan)
    keys = np.column_stack([ranks(rows), apart])
    order = np.lexsort(keys.T[::-1])
    starts = np.diff(keys[order], axis=0, prepend=-1).any(1)
    first, inverse = order[starts], (np.cumsum(starts) - 1)[np.argsort(order)]
    least = slices[first[0]] if len(first) else None
    values = _sized(slices[first], size, least if fill_value is None else fill_value)
    places = masked(inverse, inverse >= size).reshape(ar.shape if axis is None else -1)
    extras = (_sized(first, size, None), places, _sized(np.bincount(inverse), size, 0))
    wanted = (return_index, return_inverse, return_counts)
    return [np.moveaxis(values, 0, axis or 0), *(x for x, is_due in zip(extras, wanted) if is_due)]


def _is_broken(assume_unique: bool, *sets: Array) -> bool:
    return assume_unique and any(np.unique(each).size < each.size for each in sets)


def _padded(values: Array, size: int, fill_value: Any) -> Array:
    if fill_value is None and values.size and not np.isnan(values).any():
        fill_value = values.min()
    return _sized(values, size, fill_value)


def isin(
    element: Array,
    test_elements: Array,
    assume_unique: bool = False,
    invert: bool = False,
    **_: Any,
) -> Array:
    found = np.isin(element, test_elements, invert=invert, kind="sort")
    return masked(found, _is_broken(assume_unique, element, test_elements))


def of_two_sets(operation: Callable[..., Array]) -> Callable[..., Array]:
    def reference(
        ar1: Array, ar2: Array, size: int, fill_value: Any = None, **promise: bool
    ) -> Array:
        values = operation(ar1.ravel(), ar2.ravel(), **promise)
        return masked(
            _padded(values, size, fill_value), _is_broken(any(promise.values()), ar1, ar2)
        )

    return reference


def intersect1d(
    ar1: Array,
    ar2: Array,
    size: int,
    fill_value: Any = None,
    assume_unique: bool = False,
    return_indices: bool = False,
) -> list[Array]:
    values, *indices = np.intersect1d(ar1, ar2, return_indices=True)
    results = [_padded(values, size, fill_value)]
    if return_indices:
        results += [_sized(each, size, ar.size) for each, ar in zip(indices, (ar1, ar2))]
    return [masked(each, _is_broken(assume_unique, ar1, ar2)) for each in results]
