"""Sorting and searching. NaN is the largest value, and complex numbers go by real part first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.reference.masks import masked


def ranks(x: Array) -> Array:
    """Return integers that compare in the order in which the values sort."""
    return np.unique(x, return_inverse=True)[1].reshape(x.shape)


def sort(a: Array, axis: int | None = -1, stable: bool = True, descending: bool = False) -> Array:
    ascending = np.sort(a, axis)
    return np.flip(ascending, axis) if descending else ascending


def _places(a: Array, axis: int | None) -> Array:
    return np.argsort(np.zeros(a.shape), axis, stable=True)


def argsort(
    a: Array,
    axis: int | None = -1,
    stable: bool = True,
    descending: bool = False,
    dtype: Any = None,
) -> Any:
    """Compute argsort. If unstable, return the values that the indices pick, and sorted indices."""
    if not stable:
        return sort(a, axis, descending=descending), _places(a, axis)
    return np.argsort(-ranks(a) if descending else a, axis, stable=True)


def lexsort(keys: Any, axis: int = -1, batch_size: int = 1) -> Any:
    if batch_size < 1 or not np.ndim(keys[0]):
        raise ValueError("a batch has a key, and a key has an axis")
    return np.lexsort(keys, axis)


def sort_together(
    operand: Any, dimension: int = -1, is_stable: bool = True, num_keys: int = 1
) -> list[Array]:
    operands = list(operand) if isinstance(operand, Sequence) else [operand]
    if not 1 <= num_keys <= len(operands) or len({each.shape for each in operands}) > 1:
        raise ValueError("the keys are among the operands, which have one shape")
    order = np.lexsort(operands[:num_keys][::-1], dimension)
    results = [np.take_along_axis(each, order, dimension) for each in operands]
    if is_stable or not order.size:
        return results
    keys = np.array([ranks(each) for each in results[:num_keys]])
    along = dimension % order.ndim + 1
    before, after = (np.diff(keys, axis=along, **{end: -1}) == 0 for end in ("prepend", "append"))
    tied = before.all(0) | after.all(0)
    return [*results[:num_keys], *(masked(each, tied) for each in results[num_keys:])]


def _has_negative_nan(a: Array, axis: int) -> Any:
    return (np.isnan(a) & np.signbit(a)).any(axis, keepdims=True)


def partition(a: Array, kth: int, axis: int = -1) -> Array:
    """Compute partition with both sides sorted, which is a full sort."""
    if not -a.shape[axis] <= kth < a.shape[axis]:
        raise ValueError("kth lies beyond the axis")
    return masked(np.sort(a, axis), _has_negative_nan(a, axis))


def argpartition(a: Array, kth: int, axis: int = -1) -> tuple[Array, Array]:
    return partition(a, kth, axis), _places(a, axis)


def top_k(
    a: Array, k: int, axis: int = -1, mode: str = "largest", is_stable: bool = True, **_: Any
) -> list[Array]:
    """Return the top k values and their indices.

    If unstable, the indices give way to the values that they pick, and True for their being
    distinct.
    """
    if not 0 <= k <= a.shape[axis]:
        raise ValueError("k lies beyond the axis")
    indices = argsort(a, axis, descending=mode == "largest").take(np.arange(k), axis)
    values = np.take_along_axis(a, indices, axis)
    results = [masked(each, _has_negative_nan(a, axis)) for each in (values, indices)]
    return results if is_stable else [results[0], results[0], np.array(True)]


def _is_sorted(a: Array) -> bool:
    return bool((np.diff(ranks(a)) >= 0).all())


def searchsorted(a: Array, v: Array, side: Any = "left", sorter: Any = None, **_: Any) -> Array:
    if sorter is not None and sorter.shape != a.shape:
        raise ValueError("the sorter has an index for each element")
    table = a if sorter is None else a[sorter]
    return masked(np.searchsorted(table, v, side), not _is_sorted(table))


def digitize(x: Array, bins: Array, right: bool = False, **_: Any) -> Array:
    side = "left" if right else "right"
    rising = _is_sorted(bins)
    below = searchsorted(bins if rising else bins[::-1], x, side)
    return masked(below if rising else len(bins) - below, np.isnan(bins).any())
