"""Faults of the functions that move, join, cut and pad."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.oracle.extent import FINITE
from fuzzops.suites.jax.fault import Fault, Seen, f32, i8, u8, u32
from fuzzops.suites.jax.shapes import references as moves

_OVERFLOW = "out of bounds for"
_READING_MODES = ("maximum", "minimum", "median", "linear_ramp")


def _counting(size: int) -> Any:
    return f32(np.arange(size))


def _beyond(indices: Any, number: int) -> bool:
    """Whether the indices are a tensor whose dtype cannot hold the number."""
    return isinstance(indices, np.ndarray) and number > np.iinfo(indices.dtype).max


def _too_long(x: Any, indices: Any, axis: int | None = None) -> bool:
    return _beyond(indices, np.size(x, axis))


def _too_long_after(x: Any, indices: Any, values: Any, axis: int | None = None) -> bool:
    return _too_long(moves.insert(x, indices, values, axis), indices, axis)


def _too_many(x: Any, counts: Any, axis: int | None = None) -> bool:
    return _beyond(counts, int(np.broadcast_to(counts, np.size(x, axis)).sum()))


def _unordered(x: Any, shape: Any, dimensions: Any) -> bool:
    kept = [at for at, size in zip(dimensions, x.shape) if size != 1]
    return kept != sorted(kept)


FAULTS = [
    Fault(
        "The time to compile `roll` more than doubles with each further traced shift: it takes "
        "seconds for 10, and minutes for 16",
        Seen(
            "jax.numpy.roll",
            "hang",
            Call(np.arange(17, dtype=np.int32), np.ones(17, np.int32), axis=0),
            lambda a, shift: isinstance(shift, np.ndarray) and shift.size > 10,
            jax=">=0.12.1",
        ),
    ),
    Fault(
        "broadcast_in_dim is dropped when it keeps the shape, even if its dimensions are permuted",
        Seen(
            "jax.lax.broadcast_in_dim",
            "output",
            Call(f32([[1, 2], [3, 4]]), (2, 2), (1, 0)),
            lambda x, shape, dimensions: x.shape == shape and _unordered(x, shape, dimensions),
            misplaces=True,
        ),
    ),
    Fault(
        "The gradient of broadcast_in_dim is not transposed back if the dimensions are permuted",
        Seen(
            "jax.lax.broadcast_in_dim",
            "grad",
            Call(f32([[1, 2], [3, 4]]), (1, 2, 2), (2, 1)),
            _unordered,
            extent=FINITE,
        ),
        Seen(
            "jax.lax.broadcast_in_dim",
            "crash",
            Call(f32(np.ones((2, 3))), (3, 2), (1, 0)),
            _unordered,
            saying="cotangent type",
            during="grad",
        ),
    ),
    Fault(
        "roll wraps a traced shift to int32 before it takes the remainder",
        Seen(
            "jax.numpy.roll",
            "output",
            Call(f32([1, 2, 3]), u32(2**31), axis=0),
            lambda x, shift: np.any(np.asarray(shift).astype(np.int32) != shift),
            misplaces=True,
        ),
    ),
    Fault(
        "insert counts positions in the dtype of its indices, which the result's length may exceed",
        Seen(
            "jax.numpy.insert",
            "output",
            Call(_counting(255), u8([255, 255]), f32(-1)),
            _too_long_after,
            misplaces=True,
        ),
        Seen(
            "jax.numpy.insert",
            "crash",
            Call(f32(np.zeros(128)), i8(0), f32(0)),
            _too_long_after,
            saying=_OVERFLOW,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "delete counts positions in the dtype of its indices, which the array's length may exceed",
        Seen(
            "jax.numpy.delete",
            "output",
            Call(_counting(257), u8([0]), assume_unique_indices=True),
            _too_long,
            misplaces=True,
        ),
        Seen(
            "jax.numpy.delete",
            "crash",
            Call(_counting(128), i8([0]), assume_unique_indices=True),
            _too_long,
            saying=_OVERFLOW,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "repeat sums its counts in their own dtype, which the result's length may exceed",
        Seen(
            "jax.numpy.repeat",
            "output",
            Call(f32([1, 2, 3]), u8([255, 1, 1]), total_repeat_length=257),
            _too_many,
            misplaces=True,
        ),
        Seen(
            "jax.numpy.repeat",
            "crash",
            Call(f32([1, 2]), i8([64, 64]), total_repeat_length=128),
            lambda x, counts, total_repeat_length=0: _beyond(counts, total_repeat_length),
            saying=_OVERFLOW,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "split does not resolve indices that are negative or past the end",
        Seen(
            "jax.numpy.split jax.numpy.array_split",
            "crash",
            Call(f32([1, 2]), [-1]),
            lambda x, cuts, axis=0: (
                isinstance(cuts, list) and any(not 0 <= cut <= x.shape[axis] for cut in cuts)
            ),
            saying="must be nonnegative",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "unpackbits reshapes to a size of -1, which an empty array leaves undetermined",
        Seen(
            "jax.numpy.unpackbits",
            "crash",
            Call(u8(np.ones((0, 1))), axis=1),
            lambda x: not x.size,
            saying="by zero",
        ),
    ),
    Fault(
        "pad reads the edge or a statistic of an empty axis, although it adds nothing to it",
        Seen(
            "jax.numpy.pad",
            "crash",
            Call(f32([]), 0, mode="maximum"),
            lambda x, widths, mode="constant": not x.size and mode in _READING_MODES,
            saying="Error",  # Each mode has a different error message.
        ),
    ),
]
