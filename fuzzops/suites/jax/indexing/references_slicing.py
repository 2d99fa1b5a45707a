"""XLA's gathers, scatters and slices."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.reference.masks import masked
from fuzzops.reference.selection import (
    OUTSIDE,
    Numbers,
    Selection,
    promising,
    resolved,
    window_sizes,
)
from fuzzops.reference.shapes import axes_of, require, require_shape


def _slices(
    shape: tuple[int, ...],
    indices: Array,
    numbers: Numbers,
    sizes: Sequence[int],
    mode: str | None = None,
    **promises: bool,
) -> Selection:
    offset_dims, collapsed, indexed, batching, index_batching = numbers
    dropped = axes_of((*collapsed, *batching), len(shape))
    kept = [axis for axis in range(len(shape)) if axis not in dropped]
    require(all(0 <= a <= b for a, b in zip(sizes, shape, strict=True)), "a slice is too large")
    require(all(sizes[axis] == 1 for axis in dropped), "a dropped axis must have size 1")
    require(all(list(x) == sorted(x) for x in (offset_dims, collapsed, batching)), "unsorted axes")
    axes_of((*indexed, *batching), len(shape))
    steps = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    columns, batch = list(np.moveaxis(resolved(indices), -1, 0)), indices.shape[:-1]
    corners, outside = np.zeros(batch, int), np.zeros(batch, bool)
    for axis, column in zip(indexed, columns, strict=True):
        start = np.clip(column, 0, shape[axis] - sizes[axis])
        corners += start * steps[axis]
        outside |= (start != column) & (mode != "clip")
    for axis, partner in zip(batching, index_batching, strict=True):
        require(shape[axis] == batch[partner], "batching axes differ in size")
        corners += np.indices(batch, sparse=True)[partner] * steps[axis]
    window = np.zeros((), int)
    for axis in kept:
        window = np.add.outer(window, np.arange(sizes[axis]) * steps[axis])
    places = np.asarray(np.add.outer(corners, window))
    places[outside] = OUTSIDE
    places = np.moveaxis(places, range(len(batch), places.ndim), offset_dims)
    return promising(places, columns, mode, **promises)


def gather(
    operand: Array, *call: Any, mode: str | None = None, fill_value: Any = None, **promises: bool
) -> Array:
    indices, numbers, sizes = call
    selection = _slices(operand.shape, indices, numbers, sizes, mode or "clip", **promises)
    return selection.read(operand, fill_value)


def strays_unchecked(operand: Array, *call: Any, mode: str | None = None, **_: Any) -> bool:
    """Whether a gather's slice is out of range in the default mode.

    That mode clamps the slice, but promises no gradient then.
    """
    return mode is None and OUTSIDE in _slices(operand.shape, *call).places


def scattering(ufunc: np.ufunc | None) -> Callable[..., Array]:
    def reference(
        operand: Array,
        indices: Array,
        updates: Array,
        numbers: Numbers,
        limits: Any = None,
        **options: Any,
    ) -> Array:
        sizes = window_sizes(operand.ndim, updates.shape, numbers)
        selection = _slices(operand.shape, indices, numbers, sizes, **options)
        require_shape(updates, selection.places.shape)
        if ufunc is None:
            return selection.write(operand, updates)
        return selection.combine(ufunc, operand, updates, limits=limits)

    return reference


def static_slice(
    operand: Array, starts: Sequence[int], limits: Sequence[int], strides: Any = None
) -> Array:
    steps = [1] * operand.ndim if strides is None else strides
    for size, start, limit, step in zip(operand.shape, starts, limits, steps, strict=True):
        require(0 <= start <= limit <= size and step > 0, "a slice is out of range")
    return np.asarray(operand[tuple(map(slice, starts, limits, steps))])


def _but(axis: int, value: Any, others: Sequence[Any]) -> list[Any]:
    (axis,) = axes_of(axis, len(others))
    return [*others[:axis], value, *others[axis + 1 :]]


def slice_in_dim(
    operand: Array, start: int | None, limit: int | None, stride: int = 1, axis: int = 0
) -> Array:
    size, rank = operand.shape[axis], operand.ndim
    start, limit = (x + size * (x < 0) for x in (start or 0, size if limit is None else limit))
    bounds = (_but(axis, start, [0] * rank), _but(axis, limit, operand.shape))
    return static_slice(operand, *bounds, _but(axis, stride, [1] * rank))


def _block(
    shape: tuple[int, ...], starts: Any, sizes: Sequence[int], allow_negative_indices: Any = True
) -> tuple[tuple[slice, ...], bool]:
    """Return the slices, clamped into the array, and whether a start is illegally negative."""
    block, unspecified = [], False
    allowed = np.broadcast_to(allow_negative_indices, len(shape))
    for whole, given, size, wraps in zip(shape, starts, sizes, allowed, strict=True):
        require(0 <= size <= whole and not np.ndim(given), "a slice is too large")
        require(wraps or type(given) is not int or given >= 0, "a constant start is negative")
        unspecified |= bool(given < 0 and not wraps)
        start = min(max(int(resolved(given, whole, wraps)), 0), whole - size)
        block.append(slice(start, start + size))
    return tuple(block), unspecified


def dynamic_slice(operand: Array, starts: Any, sizes: Sequence[int], **options: Any) -> Array:
    block, unspecified = _block(operand.shape, starts, sizes, **options)
    return masked(operand[block], unspecified)


def dynamic_update_slice(operand: Array, update: Array, starts: Any, **options: Any) -> Array:
    block, unspecified = _block(operand.shape, starts, update.shape, **options)
    result = operand.copy()
    result[block] = update
    return masked(result, unspecified)


def block_slice(src: Array, block_shape: Sequence[int], index: Any, **_: bool) -> Array:
    return dynamic_slice(src, index, block_shape)


def block_update(dst: Array, tile: Array, index: Any, **_: bool) -> Array:
    return dynamic_update_slice(dst, tile, index)


def dynamic_slice_in_dim(
    operand: Array, start: Any, size: int, axis: int = 0, **options: Any
) -> Array:
    starts = _but(axis, start, [0] * operand.ndim)
    return dynamic_slice(operand, starts, _but(axis, size, operand.shape), **options)


def dynamic_index_in_dim(
    operand: Array, index: Any, axis: int = 0, keepdims: bool = True, **options: Any
) -> Array:
    result = dynamic_slice_in_dim(operand, index, 1, axis, **options)
    return result if keepdims else result.squeeze(axis)


def dynamic_update_slice_in_dim(
    operand: Array, update: Array, start: Any, axis: int, **options: Any
) -> Array:
    return dynamic_update_slice(operand, update, _but(axis, start, [0] * operand.ndim), **options)


def dynamic_update_index_in_dim(
    operand: Array, update: Array, index: Any, axis: int, **options: Any
) -> Array:
    update = update if update.ndim == operand.ndim else np.expand_dims(update, axis)
    return dynamic_update_slice_in_dim(operand, update, index, axis, **options)
