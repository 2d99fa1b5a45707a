"""The rules of the operations that only move elements. All of them are exact."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array, is_float
from fuzzops.shadow.module import Operation, indices_along
from fuzzops.shadow.run import Run, rule

Shape = tuple[int, ...]

_FEW_ELEMENTS = 4096  # Copying so many is faster than making a view.


@rule("iota")
def iota(run: Run, op: Operation) -> Array:
    shape = op.types[0].shape
    counts = indices_along(shape, op["iota_dimension"])
    if is_float(op.dtype):
        return np.broadcast_to(run.arithmetic.rounded(op, counts * 1.0, op.dtype), shape)
    return np.broadcast_to(counts + 0j if op.dtype.kind == "c" else counts.astype(op.dtype), shape)


@rule("broadcast_in_dim")
def broadcast_in_dim(run: Run, op: Operation, x: Array) -> Array:
    shape, axes = op.types[0].shape, op["broadcast_dimensions"]
    if not shape:
        return x
    if axes:
        order, aligned = _alignment(axes, x.shape, len(shape))
        x = x.transpose(order).reshape(aligned)
    if x.shape == shape:
        return x
    if op.types[0].size >= _FEW_ELEMENTS:
        return np.broadcast_to(x, shape)
    result = np.empty(shape, x.dtype)
    result[...] = x
    return result


@lru_cache(maxsize=1024)
def _alignment(axes: Shape, shape: Shape, rank: int) -> tuple[Shape, Shape]:
    """Return the order and the shape in which an operand's axes match the result's."""
    sizes = dict(zip(axes, shape))
    return tuple(np.argsort(axes).tolist()), tuple(sizes.get(at, 1) for at in range(rank))


@rule("reshape")
def reshape(run: Run, op: Operation, x: Array) -> Array:
    return x.reshape(op.types[0].shape)


@rule("transpose")
def transpose(run: Run, op: Operation, x: Array) -> Array:
    return x.transpose(op["permutation"])


@rule("reverse")
def reverse(run: Run, op: Operation, x: Array) -> Array:
    return np.flip(x, op["dimensions"])


@rule("concatenate")
def concatenate(run: Run, op: Operation, *parts: Array) -> Array:
    return np.concatenate(parts, op["dimension"])


@rule("slice")
def static_slice(run: Run, op: Operation, x: Array) -> Array:
    return x[tuple(map(slice, op["start_indices"], op["limit_indices"], op["strides"]))]


def _window(x: Array, starts: Sequence[Array], sizes: Sequence[int]) -> tuple[slice, ...]:
    """A start is clamped, so that the window stays inside the array."""
    window = []
    for start, whole, size in zip(starts, x.shape, sizes):
        first = 0 if size == whole else min(max(int(start), 0), whole - size)
        window.append(slice(first, first + size))
    return tuple(window)


@rule("dynamic_slice")
def dynamic_slice(run: Run, op: Operation, x: Array, *starts: Array) -> Array:
    return x[_window(x, starts, op["slice_sizes"])]


@rule("dynamic_update_slice")
def dynamic_update_slice(run: Run, op: Operation, x: Array, update: Array, *starts: Array) -> Array:
    updated = np.array(x)
    updated[_window(x, starts, update.shape)] = update
    return updated


def padded(x: Array, fill: Any, edges: Iterable[Any], dilations: Sequence[int]) -> Array:
    """Spread the elements apart, and pad each axis at both ends. A negative edge crops."""
    for axis, ((low, high), step) in enumerate(zip(edges, dilations)):
        if (low, high, step) != (0, 0, 1):
            places = low + step * np.arange(x.shape[axis])
            length = max(low + high + (step * (places.size - 1) + 1 if places.size else 0), 0)
            kept = (places >= 0) & (places < length)
            result = np.full((*x.shape[:axis], length, *x.shape[axis + 1 :]), fill, x.dtype)
            result.swapaxes(0, axis)[places[kept]] = x.swapaxes(0, axis)[kept]
            x = result
    return x


@rule("pad")
def pad(run: Run, op: Operation, x: Array, fill: Array) -> Array:
    edges = list(zip(op["edge_padding_low"], op["edge_padding_high"]))
    return padded(x, fill, edges, [each + 1 for each in op["interior_padding"]])


def coordinates(
    numbers: Sequence[Any], indices: Array, shape: tuple[int, ...], limits: Sequence[int]
) -> tuple[list[Array], Array]:
    """Locate each element of a gather's result, or of a scatter's updates, in the operand.

    Returns its index along each operand axis, with each window's start clamped to `limits`, and
    whether that start needed no clamping. `numbers` are the dimension numbers.
    """
    window_axes, dropped, batching, index_batching, index_map, vector_axis = numbers
    vector_axis = vector_axis or 0
    vectors = indices[None] if vector_axis == indices.ndim else np.moveaxis(indices, vector_axis, 0)
    batch_axes = [axis for axis in range(len(shape)) if axis not in window_axes]
    offsets, found, inside = iter(window_axes), [], np.ones(shape, bool)
    for axis, limit in enumerate(limits):
        index = np.zeros((), np.int64)
        if axis in index_map:
            start = np.expand_dims(vectors[index_map.index(axis)], window_axes).astype(np.float64)
            index = np.clip(start, 0, limit).astype(np.int64)
            inside &= index == start
        if axis in batching:
            paired = index_batching[batching.index(axis)]
            index = indices_along(shape, batch_axes[paired - (paired > vector_axis)])
        elif axis not in dropped:
            index = index + indices_along(shape, next(offsets))
        found.append(np.broadcast_to(index, shape))
    return found, inside


_GATHER_NUMBERS = (
    *("offset_dims", "collapsed_slice_dims", "operand_batching_dims"),
    *("start_indices_batching_dims", "start_index_map", "index_vector_dim"),
)


@rule("gather")
def gather(run: Run, op: Operation, x: Array, indices: Array) -> Array:
    numbers, shape = [op["dimension_numbers"][name] for name in _GATHER_NUMBERS], op.types[0].shape
    limits = np.subtract(x.shape, op["slice_sizes"]).tolist()
    return np.broadcast_to(x[tuple(coordinates(numbers, indices, shape, limits)[0])], shape)
