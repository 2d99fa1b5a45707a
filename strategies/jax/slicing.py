"""Calls of XLA's gathers, scatters and slices."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.trees import Tensor
from fuzzops.reference.selection import Numbers, window_sizes
from fuzzops.strategies.calls import DEFAULT, an_axis, chosen, flag, index_dtype, list_or_tuple
from fuzzops.strategies.jax.indexing import index_shape
from fuzzops.strategies.jax.indices import (
    MODES,
    Slot,
    constant_index,
    fill_value,
    indices_of,
    promises,
    reachable,
)
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled, size

_NEGATIVES = (DEFAULT, DEFAULT, False)


def _part(draw: Draw, whole: int) -> int:
    return 0 if not whole or one_in(draw, 40) else whole if one_in(draw, 4) else size(draw, whole)


def _slices(draw: Draw, x: Tensor) -> tuple[Tensor, Numbers, list[int], Tensor, dict[str, Any]]:
    """Draw a gather's indices, dimension numbers, slice sizes, result type and attributes."""
    axes = shuffled(draw, [axis for axis, each in enumerate(x.shape) if each])
    batching = sorted(axes[1:][: pick(draw, (0, 0, 1, 1, 2))])
    free = [axis for axis in axes if axis not in batching]
    indexed = free[: 0 if one_in(draw, 20) else pick(draw, (1, 1, 2, 2, 3))]
    collapsed = sorted(axis for axis in free if one_in(draw, 2 if axis in indexed else 6))
    sizes = [1 if at in batching + collapsed else _part(draw, n) for at, n in enumerate(x.shape)]
    window = [each for axis, each in enumerate(sizes) if axis not in batching + collapsed]
    dtype, members = index_dtype(draw), math.prod(x.shape[axis] for axis in batching)
    rooms = [
        len(reachable(x.shape[at] - sizes[at] + 1, dtype, False, sizes[at] or 1)) for at in indexed
    ] or [1]
    promised = one_in(draw, 2)
    among = max(rooms[0] // members, 1) if promised else math.prod(rooms)
    own = [(None, each) for each in index_shape(draw, among, members * math.prod(window))]
    batch = shuffled(draw, [*own, *((axis, x.shape[axis]) for axis in batching)])
    partners = [[axis for axis, _ in batch].index(each) for each in batching]
    shape = [each for _, each in batch]
    indices = Tensor((*shape, len(indexed)), dtype)
    options = chosen(draw, x, mode=MODES)
    options |= promises(draw, math.prod(shape) <= rooms[0]) if promised else {}
    offsets = sorted(shuffled(draw, range(len(shape) + len(window)))[: len(window)])
    for axis, each in zip(offsets, window):
        shape.insert(axis, each)
    numbers = tuple(map(tuple, (offsets, collapsed, indexed, batching, partners)))
    return indices, numbers, sizes, Tensor(tuple(shape), x.dtype), options


def gather(draw: Draw, x: Tensor) -> Call:
    indices, numbers, sizes, _, options = _slices(draw, x)
    options |= chosen(draw, x, fill_value=fill_value)
    return Call(x, indices, numbers, tuple(sizes), **options)


def scatter(draw: Draw, x: Tensor) -> Call:
    indices, numbers, _, updates, options = _slices(draw, x)
    return Call(x, indices, updates, numbers, **options)


def gather_slots(
    operand: Any, indices: Any, numbers: Numbers, sizes: Sequence[int], **_: Any
) -> Iterator[Slot]:
    for column, axis in enumerate(numbers[2]):
        starts = operand.shape[axis] - sizes[axis] + 1
        yield Slot(indices[..., column], starts, wraps=False, spacing=sizes[axis] or 1)


def scatter_slots(
    operand: Any, indices: Any, updates: Any, numbers: Numbers, **_: Any
) -> Iterator[Slot]:
    sizes = window_sizes(operand.ndim, updates.shape, numbers)
    return gather_slots(operand, indices, numbers, sizes)


def _bounds(draw: Draw, whole: int) -> tuple[int, int, int]:
    length = _part(draw, whole)
    start = pick(draw, range(whole - length + 1))
    return start, start + length, pick(draw, (1, 1, 2, 3, 7, whole + 1))


def static_slice(draw: Draw, x: Tensor) -> Call:
    bounds = [_bounds(draw, each) for each in x.shape]
    given = [tuple(each[at] for each in bounds) for at in range(3)]
    return Call(x, *given[: pick(draw, (3, 3, 2))])


def slice_in_dim(draw: Draw, x: Tensor) -> Call:
    axis = an_axis(draw, x)
    whole = x.shape[axis]
    start, limit, stride = _bounds(draw, whole)
    ends = (pick(draw, (end, end - whole or whole, None)) for end in (start, limit))
    return Call(x, *ends, stride=stride, axis=axis)


def _start(draw: Draw, whole: int, options: dict[str, Any]) -> Any:
    if not one_in(draw, 8):
        return indices_of(draw, ())
    return constant_index(draw, whole + 1, 0 if options else -whole, strays=not options)


def _starts(draw: Draw, x: Tensor) -> tuple[Any, dict[str, Any]]:
    each = tuple(flag(draw) for _ in x.shape)
    options = chosen(draw, x, allow_negative_indices=(*_NEGATIVES, each))
    if one_in(draw, 8):
        return [
            constant_index(draw, n + 1, 0 if options else -n, not options) for n in x.shape
        ], options
    if one_in(draw, 3):
        return indices_of(draw, [x.ndim]), options
    return list_or_tuple(draw, [indices_of(draw, ())] * x.ndim), options


def dynamic_slice(draw: Draw, x: Tensor) -> Call:
    starts, options = _starts(draw, x)
    return Call(x, starts, tuple(_part(draw, each) for each in x.shape), **options)


def dynamic_update_slice(draw: Draw, x: Tensor) -> Call:
    starts, options = _starts(draw, x)
    return Call(x, Tensor(tuple(_part(draw, each) for each in x.shape), x.dtype), starts, **options)


def block_slice(draw: Draw, x: Tensor) -> Call:
    shape, index = tuple(_part(draw, each) for each in x.shape), [indices_of(draw, ())] * x.ndim
    return Call(x, shape, index, **chosen(draw, x, revisits_tile=(DEFAULT, False)))


def block_update(draw: Draw, x: Tensor) -> Call:
    shape, index = block_slice(draw, x).args[1:]
    return Call(x, Tensor(shape, x.dtype), index, **chosen(draw, x, disjoint=(DEFAULT, False)))


def _in_dim(draw: Draw, x: Tensor) -> tuple[Any, dict[str, Any]]:
    axis, options = an_axis(draw, x), chosen(draw, x, allow_negative_indices=_NEGATIVES)
    return _start(draw, x.shape[axis], options), {"axis": axis} | options


def dynamic_slice_in_dim(draw: Draw, x: Tensor) -> Call:
    start, options = _in_dim(draw, x)
    return Call(x, start, _part(draw, x.shape[options["axis"]]), **options)


def dynamic_index_in_dim(draw: Draw, x: Tensor) -> Call:
    start, options = _in_dim(draw, x)
    return Call(x, start, keepdims=flag(draw), **options)


def dynamic_update_slice_in_dim(draw: Draw, x: Tensor) -> Call:
    start, options = _in_dim(draw, x)
    shape = list(x.shape)
    shape[options["axis"]] = _part(draw, shape[options["axis"]])
    return Call(x, Tensor(tuple(shape), x.dtype), start, **options)


def dynamic_update_index_in_dim(draw: Draw, x: Tensor) -> Call:
    start, options = _in_dim(draw, x)
    shape, axis = list(x.shape), options["axis"] % x.ndim
    shape[axis : axis + 1] = pick(draw, ([], [1]))
    return Call(x, Tensor(tuple(shape), x.dtype), start, **options)


def start_slots(
    operand: Any, starts: Any, *_: Any, axis: int | None = None, **options: Any
) -> Iterator[Slot]:
    """Yield the slots of the start indices of a dynamic slice, along one axis or along all."""
    shape, starts = (operand.shape, starts) if axis is None else ([operand.shape[axis]], [starts])
    allowed = np.broadcast_to(options.get("allow_negative_indices", True), len(shape))
    for at, (whole, wraps) in enumerate(zip(shape, map(bool, allowed))):
        start = starts[at, ...] if isinstance(starts, np.ndarray) else starts[at]
        yield Slot(start, whole, wraps, signed=wraps)


def update_slots(operand: Any, update: Any, starts: Any, **options: Any) -> Iterator[Slot]:
    return start_slots(operand, starts, **options)
