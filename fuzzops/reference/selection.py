"""Which elements of an array some indices select. Every gather and scatter goes through this."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fuzzops.core.dtypes import INT64, UINT64, Array, DType, is_inexact
from fuzzops.reference.masks import masked
from fuzzops.reference.shapes import require

OUTSIDE = -1
PROMISED = "promise_in_bounds"
WHOLE = (None, None, None)
"""The slice `:` in a key."""

Numbers: TypeAlias = Sequence[Sequence[int]]
"""The five fields of a gather's dimension numbers, which are a scatter's under other names."""

_FAR = 2**62


@dataclass(frozen=True)
class Selection:
    places: Array
    """Positions in the flattened array, or OUTSIDE, which indexes a spare element at its end."""

    broken: bool = False
    """Whether the indices break the caller's promise that they are in bounds, unique or sorted."""

    def read(self, x: Array, fill_value: Any = None) -> Array:
        fill = _default_fill(x.dtype) if fill_value is None else fill_value
        return masked(_with_spare(x, fill)[self.places], self.broken)

    def write(self, x: Array, values: Any) -> Array:
        """Scatter `values` into a copy of x. A place with several is masked, as any may win."""
        cells, writers = _with_spare(x), np.zeros(x.size + 1, INT64)
        sources = self._spread(np.arange(np.size(values)).reshape(np.shape(values)))
        cells[self.places], writers[self.places] = self._spread(values), sources
        contested = np.zeros(x.size + 1, bool)
        contested[self.places[writers[self.places] != sources]] = True
        return self._result(x, cells, contested)

    def combine(self, ufunc: np.ufunc, x: Array, *values: Any, limits: Any = None) -> Array:
        """Scatter `values` into a copy of x with `ufunc.at`.

        For a product, `limits` is the `finfo` of the working precision.
        """
        cells, unsettled = _with_spare(x), np.zeros(x.size + 1, bool)
        operands = [self._spread(np.asarray(each, x.dtype)).ravel() for each in values]
        if limits is not None and is_inexact(x.dtype):
            unsettled = self._may_leave_range(cells, operands[0], float(limits.tiny))
        ufunc.at(cells, self.places.ravel(), *operands)
        return self._result(x, cells, unsettled)

    def _may_leave_range(self, cells: Array, factors: Array, tiny: float) -> Array:
        """Flag the cells where a partial product may overflow or underflow in some order."""
        places = self.places.ravel() % cells.size
        logs, own = (np.nan_to_num(np.log(abs(x)), posinf=0, neginf=0) for x in (factors, cells))
        rise, fall = (
            np.bincount(places, np.maximum(sign * logs, 0), cells.size) for sign in (1, -1)
        )
        far = np.maximum(rise, fall) + abs(own) > -math.log(tiny)
        return np.asarray(far & (np.bincount(places, minlength=cells.size) > 1))

    def _spread(self, values: Any) -> Array:
        return np.broadcast_to(values, self.places.shape)

    def _result(self, x: Array, cells: Array, unspecified: Array) -> Array:
        return masked(cells[:-1].reshape(x.shape), unspecified[:-1].reshape(x.shape) | self.broken)


def _with_spare(x: Array, fill: Any = 1) -> Array:
    return np.append(x, np.array(fill, x.dtype))


def _default_fill(dtype: DType) -> Any:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min or np.iinfo(dtype).max
    return np.nan if is_inexact(dtype) else True


def resolved(indices: Any, size: int = 0, wraps: bool = False) -> Array:
    """Return the indices as int64, clamped to leave room for arithmetic.

    With `wraps`, a negative index counts from the end.
    """
    given = np.asarray(indices)
    require(given.dtype.kind in "iu", "indices must be integers")
    wide = (np.minimum(given, _FAR) if given.dtype == UINT64 else given).astype(INT64)
    return np.asarray(np.maximum(np.minimum(wide, _FAR), -_FAR) + size * (wraps & (wide < 0)))


def modulo(indices: Any, size: int) -> Array:
    given = np.asarray(indices)
    require(size > 0, "nothing to index")
    return np.asarray((given if given.dtype == UINT64 else given.astype(INT64)) % size, INT64)


def promising(
    places: Array,
    columns: Sequence[Array],
    mode: str | None,
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
) -> Selection:
    """Return the Selection of `places`, marked as broken if the indices violate a promise.

    `columns` are the indices, one array for each axis that they select along.
    """
    inside = places[places != OUTSIDE]
    broken = mode == PROMISED and inside.size < places.size
    if unique_indices:
        broken |= bool((np.bincount(inside) > 1).any())
    if indices_are_sorted and columns:
        order = np.lexsort([each.ravel() for each in np.broadcast_arrays(*columns)][::-1])
        broken |= bool((np.diff(order) < 0).any())
    return Selection(places, broken)


def is_index(item: Any) -> bool:
    """Whether an item of a key is an integer or a tensor of integers."""
    return type(item) is int or hasattr(item, "dtype")


def with_axes(key: Sequence[Any], rank: int) -> Iterator[tuple[Any, int]]:
    """Yield each item of an indexing key, and the first axis that it applies to.

    A key holds indices, None, "...", a slice as a tuple of three, and a mask as a bool or as lists.
    """

    def taken(item: Any) -> int:
        return 1 if is_index(item) or type(item) is tuple else np.ndim(item)

    axis = 0
    for item in key:
        yield item, axis
        axis += rank - sum(map(taken, key)) if type(item) is str else taken(item)


def by_key(
    shape: tuple[int, ...],
    key: Sequence[Any],
    mode: str | None = None,
    wrap_negative_indices: bool = True,
    **promises: bool,
) -> Selection:
    """Index as NumPy does. An index out of range selects nothing, unless `mode` is "clip"."""
    grid = np.arange(math.prod(shape)).reshape(shape)
    items: list[Any] = []
    columns = []
    for item, axis in with_axes(key, len(shape)):
        if not is_index(item):
            items.append(slice(*item) if type(item) is tuple else ... if item == "..." else item)
            continue
        size = shape[axis]
        indices = resolved(item, size, wrap_negative_indices)
        require(size or not indices.size, "nothing to index")
        columns.append(indices)
        if mode == "clip":
            indices = np.clip(indices, 0, size - 1)
        elif (outside := (indices < 0) | (indices >= size)).any():
            grid, indices = np.insert(grid, size, OUTSIDE, axis), np.where(outside, size, indices)
        items.append(indices)
    return promising(np.asarray(grid[tuple(items)]), columns, mode, **promises)


def window_sizes(rank: int, updates: tuple[int, ...], numbers: Numbers) -> list[int]:
    """Return the size of a scatter's update window along each axis of its operand."""
    window_dims, inserted, _, batching, _ = numbers
    kept = [axis for axis in range(rank) if axis not in (*inserted, *batching)]
    sizes = {axis: updates[dim] for axis, dim in zip(kept, window_dims, strict=True)}
    return [sizes.get(axis, 1) for axis in range(rank)]
