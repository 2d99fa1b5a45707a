"""Faults of indices whose dtype is wider than int32, or too narrow for their axis."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import INT32, INT64
from fuzzops.oracle.extent import NONFINITE, NONZERO, ZERO
from fuzzops.reference.masks import masked
from fuzzops.reference.selection import with_axes
from fuzzops.reference.shapes import ints
from fuzzops.strategies.jax.indexing import key_slots
from fuzzops.strategies.jax.indices import Slot
from fuzzops.strategies.jax.picking import take_along_slots, take_slots
from fuzzops.strategies.jax.slicing import start_slots
from fuzzops.suites.jax.fault import BakedCall, Fault, Seen, f32, i8, i64, u64
from fuzzops.suites.jax.indexing.faults import READERS, ROWS, SEGMENTS, by_key

_OLD = "<0.12.1"
_FILLS = ("fill", "drop")
_PAIR, _LONG = f32([1, 2]), f32(range(300))
_FIRST_AXIS = ((), (0,), (0,), (), ())


def _exceeds_int32(kind: str, *indices: Any) -> bool:
    tensors = (x for x in indices if isinstance(x, np.ndarray) and x.dtype.kind == kind)
    return any((each != each.astype(INT32)).any() for each in tensors)


def _cut(index: Any, size: int, wraps: bool) -> Any:
    """Return the index that JAX in effect uses, after truncating it to int32.

    An index that is negative after truncation stays out of range.
    """
    if not isinstance(index, np.ndarray):
        return index
    back = size * wraps
    low = (index.astype(INT64) + back * (index < 0)).astype(INT32).astype(INT64)
    return np.asarray(low - back * (low < 0))


def _with_cut_key(x: Any, key: Any, values: Any, wrap_negative_indices: bool = True) -> Call:
    sizes = (*x.shape, 0)  # A None may come after the last axis.
    cut = (_cut(item, sizes[axis], wrap_negative_indices) for item, axis in with_axes(key, x.ndim))
    return Call(x, tuple(cut), values)


def _is_integer_power(x: Any, key: Any, values: Any, target: str) -> bool:
    """Whether this is at.power of integers, whose wrong result is not predicted.

    It also truncates the product of the exponents that the wrong index brings together.
    """
    return target.endswith(".power") and x.dtype.kind in "iu"


def _truncated(far: Any, **options: Any) -> list[Seen]:
    """Describe the truncation of an index in each function that has this fault.

    `far` holds an index whose low 32 bits are 0.
    """

    def lost(*indices: Any) -> bool:
        return _exceeds_int32(far.dtype.kind, *indices)

    def seen(targets: str, pinned: Call, where: Callable[..., Any]) -> Seen:
        return Seen(targets, "output", pinned, where, misplaces=True, **options)

    reader, *writers = by_key("output", ROWS, (far,), lambda x, key, *_: lost(*key), **options)
    return [
        replace(reader, misplaces=True),
        *(replace(each, gives=_with_cut_key, error=_is_integer_power) for each in writers),
        seen(
            "jax.numpy.take",
            Call(_PAIR, far),
            lambda a, indices, mode="fill": mode == "fill" and lost(indices),
        ),
        seen(
            "jax.numpy.take_along_axis",
            Call(_PAIR, far),
            lambda a, indices, mode="fill", wrap_negative_indices=True: (
                (mode in _FILLS or wrap_negative_indices) and lost(indices)
            ),
        ),
        seen(
            "jax.numpy.put_along_axis",
            Call(_PAIR, far, 5, 0, inplace=False),
            lambda a, indices, *_: lost(indices),
        ),
        Seen(
            SEGMENTS,
            "output",
            Call(f32([5]), far, 1),
            lambda data, ids, *_: lost(ids),
            gives=lambda data, ids, count: Call(data, _cut(ids, count, False), count),
            **options,
        ),
        seen(
            "jax.lax.gather",
            Call(_PAIR, far[None], _FIRST_AXIS, (1,), mode="fill"),
            lambda x, indices, numbers, sizes, mode=None: mode in _FILLS and lost(indices),
        ),
        Seen(
            "jax.lax.scatter_add jax.lax.scatter_sub jax.lax.scatter_mul jax.lax.scatter",
            "grad",
            Call(_PAIR, far[None], f32([5]), _FIRST_AXIS, unique_indices=True),
            lambda x, indices, updates, numbers, mode="drop": mode in _FILLS and lost(indices),
            extent=ZERO | NONZERO,
            **options,
        ),
    ]


def _outgrown(indices: Any, size: int) -> bool:
    return isinstance(indices, np.ndarray) and size > np.iinfo(indices.dtype).max


def _too_narrow(slots: Iterable[Slot]) -> list[Any]:
    """Return the signed indices whose dtype cannot hold the axis length added to a negative one."""
    return [
        x.indices
        for x in slots
        if x.wraps and _outgrown(x.indices, x.size) and x.indices.dtype.kind == "i"
    ]


def _narrow_in_key(
    x: Any, key: Any, values: Any = None, wrap_negative_indices: bool = True
) -> bool:
    return bool(_too_narrow(key_slots(x, key, wrap_negative_indices=wrap_negative_indices)))


def _negative(slots: Iterable[Slot]) -> bool:
    return any((each < 0).any() for each in _too_narrow(slots))


def _negative_start(x: Any, starts: Any, axis: int | None, allowed: Any) -> bool:
    return _negative(start_slots(x, starts, axis=axis, allow_negative_indices=allowed))


def _constant_starts(target: str, pinned: Call, place: int) -> Seen:
    def too_narrow(*args: Any) -> bool:
        x, vector = args[0], args[place]
        signed = isinstance(vector, np.ndarray) and vector.dtype.kind == "i"
        return bool(signed and max(x.shape, default=0) > np.iinfo(vector.dtype).max)

    return Seen(target, "crash", pinned, too_narrow, saying="OverflowError", during="jit", jax=_OLD)


def _either_way(
    target: str, wrong: Call, refused: Call, where: Callable[..., Any], **options: Any
) -> list[Seen]:
    return [
        Seen(target, "output", wrong, where, misplaces=True, jax=_OLD, **options),
        Seen(target, "crash", refused, where, saying="OverflowError", jax=_OLD),
    ]


def _wrapped(number: int, like: Any) -> Any:
    return np.array(number).astype(like.dtype)


def _raveled_by_wrapped_dims(indices: Any, dims: Any, mode: str, order: str = "C") -> Any:
    bounded = [
        x % _wrapped(n, x) if mode == "wrap" else np.minimum(np.maximum(x, 0), _wrapped(n - 1, x))
        for x, n in zip(indices, dims)
    ]
    flat, step = 0, 1 if order == "C" else -1
    for x, n in zip(bounded[::step], dims[::step]):
        flat = flat * n + x.astype(INT64)
    return flat


def _unraveled_by_wrapped_dims(indices: Any, shape: Any) -> list[Any]:
    """Return what unravel_index gives once each dimension has wrapped in the indices' dtype.

    A dimension that wraps to 0 causes a division by zero, so the result is then masked.
    """
    rest, places = indices, []
    for size in ints(shape)[::-1]:
        rest, place = np.divmod(rest, _wrapped(size, indices))
        places.append((place, _wrapped(size - 1, indices)))
    by_zero = not all(_wrapped(size, indices) for size in ints(shape))
    clipped = (np.select([rest > 0, rest < -1], [last, 0 * last], x) for x, last in places[::-1])
    return [masked(each, by_zero) for each in clipped]


FAULTS = [
    Fault(
        "An int64 index is cut to its low 32 bits before its range is checked",
        *_truncated(i64([2**32])),
        Seen(
            "jax.lax.scatter_min jax.lax.scatter_max",
            "grad",
            Call(_PAIR, i64([[2**32]]), f32([1]), _FIRST_AXIS),
            lambda x, indices, updates, numbers, mode="drop": (
                mode in _FILLS and _exceeds_int32("i", indices)
            ),
            extent=ZERO | NONZERO | NONFINITE,
            jax=">0.10.2",
        ),
    ),
    Fault(
        "An unsigned index of 2³¹ or more is cast to int32 before its range is checked",
        *_truncated(u64([2**32]), jax=_OLD),
    ),
    Fault(
        "A negative index is wrapped in its own dtype, which may not hold the length of the axis",
        *by_key("crash", _LONG, (i8([0]),), _narrow_in_key, saying="OverflowError", jax=_OLD),
        Seen(
            READERS,
            "output",
            Call(_LONG, (i8(-1),)),
            lambda x, key: _negative(key_slots(x, key)),
            misplaces=True,
            jax=_OLD,
        ),
        Seen(
            "jax.numpy.take",
            "output",
            Call(_LONG, i8([-1])),
            lambda a, indices, axis=None, mode="fill": _negative(
                take_slots(a, indices, axis, mode)
            ),
            misplaces=True,
            jax=_OLD,
        ),
        Seen(
            "jax.numpy.put_along_axis",
            "crash",
            Call(_LONG, i8([0]), 5, 0, inplace=False),
            lambda a, indices, values, axis: bool(_too_narrow(take_along_slots(a, indices, axis))),
            saying="OverflowError",
            jax=_OLD,
        ),
        Seen(
            "jax.numpy.bincount",
            "crash",
            Call(i8([0]), length=128),
            lambda x, weights=None, length=0: x.dtype.kind == "i" and _outgrown(x, length),
            saying="OverflowError",
            jax=_OLD,
        ),
        Seen(
            "jax.lax.dynamic_slice",
            "output",
            Call(_LONG, [i8(-1)], (1,)),
            lambda x, starts, sizes, allow_negative_indices=True: _negative_start(
                x, starts, None, allow_negative_indices
            ),
            misplaces=True,
            jax=_OLD,
        ),
        _constant_starts("jax.lax.dynamic_slice", BakedCall(_LONG, i8([-1]), (1,)), 1),
        _constant_starts("jax.lax.dynamic_update_slice", BakedCall(_LONG, f32([5]), i8([-1])), 2),
        Seen(
            "jax.lax.dynamic_slice_in_dim",
            "output",
            Call(_LONG, i8(-1), 1),
            lambda x, start, size, axis=0: _negative_start(x, start, axis, True),
            misplaces=True,
            jax=_OLD,
        ),
        Seen(
            "jax.lax.dynamic_index_in_dim",
            "output",
            Call(_LONG, i8(-1)),
            lambda x, start, axis=0: _negative_start(x, start, axis, True),
            misplaces=True,
            jax=_OLD,
        ),
        Seen(
            "jax.lax.dynamic_update_slice",
            "output",
            Call(_LONG, f32([5]), [i8(-1)]),
            lambda x, update, starts, allow_negative_indices=True: _negative_start(
                x, starts, None, allow_negative_indices
            ),
            misplaces=True,
            jax=_OLD,
        ),
        Seen(
            "jax.lax.dynamic_update_slice_in_dim jax.lax.dynamic_update_index_in_dim",
            "output",
            Call(_LONG, f32([5]), i8(-1), axis=0),
            lambda x, update, start, axis=0: _negative_start(x, start, axis, True),
            misplaces=True,
            jax=_OLD,
        ),
    ),
    Fault(
        "take, put and choose wrap or clip an index in its own dtype, which may not hold the bound",
        Seen(
            "jax.numpy.take",
            "crash",
            Call(_LONG, i8([0]), mode="wrap"),
            lambda a, indices, axis=None, mode=None: (
                mode == "wrap" and _outgrown(indices, take_slots(a, indices, axis)[0].size)
            ),
            saying="OverflowError",
            jax=_OLD,
        ),
        *_either_way(
            "jax.numpy.put",
            Call(_LONG.reshape(3, 100), i8([100]), 5, mode="clip", inplace=False),
            Call(_LONG, i8([1]), 5, inplace=False),
            lambda a, indices, values: _outgrown(indices, a.size),
        ),
        *_either_way(
            "jax.numpy.choose",
            Call(i8(100), _LONG, mode="clip"),
            Call(i8([1]), _LONG[:128], mode="clip"),
            lambda a, choices: _outgrown(a, len(choices)),
            # The gradient of a lone choice updates a slice, whose bound wraps too.
            unsafe=lambda a, choices: not a.ndim and np.array(len(choices) - 1).astype(a.dtype) < 0,
        ),
    ),
    Fault(
        "ravel_multi_index and unravel_index cast each dimension to the dtype of the indices",
        Seen(
            "jax.numpy.ravel_multi_index",
            "output",
            Call([i8(1)], (200,), mode="clip", dtype=INT32),
            lambda indices, dims, mode: mode != "ignore" and any(map(_outgrown, indices, dims)),
            gives=_raveled_by_wrapped_dims,
        ),
        Seen(
            "jax.numpy.unravel_index",
            "output",
            Call(i8(1), (200,)),
            lambda indices, shape: _outgrown(indices, max(ints(shape))),
            gives=_unraveled_by_wrapped_dims,
        ),
    ),
]
