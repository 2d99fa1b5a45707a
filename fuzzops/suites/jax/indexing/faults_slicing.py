"""Faults of updating one slice of an array, which is also the gradient of reading one."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import EVERY, INEXACT
from fuzzops.reference.selection import is_index, window_sizes
from fuzzops.suites.jax.fault import BakedCall, Fault, Seen, f32, u8
from fuzzops.suites.jax.indexing.faults import READERS

_WIDE = f32(np.arange(600).reshape(2, 300) % 7 + 3)
_COLUMN, _AT = f32([[2], [11]]), u8(100)
_BY_COLUMN = ((0,), (1,), (1,), (), ())
_SCATTERS = " ".join(f"jax.lax.scatter{x}" for x in ("", "_add", "_sub", "_mul", "_min", "_max"))


def _last_starts(index: Any, shape: Sequence[int], sizes: Sequence[int]) -> tuple[Any, Any]:
    """Return the slice's largest start along each axis, and the same cast to the index's dtype."""
    starts = np.subtract(shape, sizes).astype(int)
    return starts, starts.astype(getattr(index, "dtype", int))


def _of_all(x: Any, starts: Any, sizes: Sequence[int]) -> Any:
    return _last_starts(starts[0] if x.ndim else 0, x.shape, sizes)


def _of_axis(x: Any, index: Any, size: int, axis: int | None) -> Any:
    return _last_starts(index, [x.size if axis is None else x.shape[axis]], [size])


def _of_lone_index(x: Any, indices: Any, axis: int | None = None) -> Any:
    return _of_axis(x, indices if np.size(indices) == 1 else 0, 1, axis)


def _of_lone_window(x: Any, indices: Any, sizes: Sequence[int]) -> Any:
    return _last_starts(indices if math.prod(indices.shape[:-1]) == 1 else 0, x.shape, sizes)


def _of_key(x: Any, key: Sequence[Any]) -> Any:
    index = next(filter(is_index, key), 0)
    return _of_lone_index(x, index if x.ndim == 1 and not np.ndim(index) else 0)


def _seen(targets: str, check: str, pinned: Call, bounds: Callable[..., Any]) -> Seen:
    @wraps(bounds)
    def wrapped(*args: Any, **attrs: Any) -> Any:
        return np.not_equal(*bounds(*args, **attrs)).any()

    @wraps(bounds)
    def negative(*args: Any, **attrs: Any) -> Any:
        return args[0].size and (bounds(*args, **attrs)[1] < 0).any()

    dtypes = INEXACT if check == "grad" else EVERY
    limits: dict[str, Any] = {"dtypes": dtypes, "jax": "<0.12.1", "devices": ("cpu",)}
    return Seen(targets, check, pinned, wrapped, misplaces=True, unsafe=negative, **limits)


def _has_top_bit(starts: Any) -> bool:
    arrays = starts if isinstance(starts, list | tuple) else [starts]
    unsigned = (x for x in arrays if isinstance(x, np.ndarray) and x.dtype.kind == "u")
    return any((x > np.iinfo(x.dtype).max // 2).any() for x in unsigned)


FAULTS = [
    Fault(
        "XLA reads the constant start of a slice as signed, so a uint8 of 128 or more is clamped "
        "to 0",
        Seen(
            "jax.lax.dynamic_slice",
            "jit",
            BakedCall(_WIDE[0], [u8(128)], (1,)),
            lambda x, starts, *_: _has_top_bit(starts),
            akin="jax.lax.dynamic_slice_in_dim jax.lax.dynamic_index_in_dim",
            misplaces=True,
            jax="<0.12.2",
        ),
        Seen(
            READERS,
            "jit",
            BakedCall(_WIDE[0], (u8(128),)),
            lambda x, key: _has_top_bit(key),
            misplaces=True,
            jax="<0.12.2",
        ),
    ),
    Fault(
        "XLA bounds the start of an updated slice in the index's dtype, where the bound may wrap",
        _seen(
            "jax.lax.dynamic_update_slice",
            "output",
            Call(_WIDE, _COLUMN, [u8(0), _AT]),
            lambda x, update, starts: _of_all(x, starts, update.shape),
        ),
        _seen(
            "jax.lax.dynamic_update_slice_in_dim jax.lax.dynamic_update_index_in_dim",
            "output",
            Call(_WIDE, _COLUMN, _AT, axis=1),
            lambda x, update, start, axis=0: _of_axis(
                x, start, update.shape[axis] if update.ndim == x.ndim else 1, axis
            ),
        ),
        _seen(
            _SCATTERS,
            "output",
            Call(_WIDE, u8([100]), _COLUMN[:, 0], _BY_COLUMN),
            lambda x, indices, updates, numbers: _of_lone_window(
                x, indices, window_sizes(x.ndim, updates.shape, numbers)
            ),
        ),
        _seen(
            "jax.lax.dynamic_slice",
            "grad",
            Call(_WIDE, [u8(0), _AT], (2, 1)),
            _of_all,
        ),
        _seen(
            "jax.lax.dynamic_slice_in_dim",
            "grad",
            Call(_WIDE, _AT, 1, axis=1),
            lambda x, start, size, axis=0: _of_axis(x, start, size, axis),
        ),
        _seen(
            "jax.lax.dynamic_index_in_dim",
            "grad",
            Call(_WIDE, _AT, axis=1),
            lambda x, index, axis=0: _of_axis(x, index, 1, axis),
        ),
        _seen(
            "jax.lax.gather",
            "grad",
            Call(_WIDE, u8([100]), _BY_COLUMN, (2, 1)),
            lambda x, indices, numbers, sizes: _of_lone_window(x, indices, sizes),
        ),
        _seen(
            "jax.numpy.take", "grad", Call(_WIDE, u8([100]), axis=1, mode="clip"), _of_lone_index
        ),
        _seen(
            "jax.numpy.take_along_axis",
            "grad",
            Call(_WIDE, u8([[100]]), axis=1, wrap_negative_indices=False),
            lambda x, indices, axis=-1: _of_lone_index(x, indices, axis),
        ),
        _seen(READERS, "grad", Call(_WIDE[0], (_AT, None)), _of_key),
    ),
]
