"""Checks of shapes and axes."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array


def require(condition: Any, message: str) -> None:
    if not condition:
        raise ValueError(message)


def require_shape(x: Array, shape: tuple[int, ...]) -> None:
    if x.shape != shape:
        raise ValueError(f"expected shape {shape}, got {x.shape}")


def ints(values: Any) -> tuple[int, ...]:
    """Return one integer or several as a tuple of Python ints, whose arithmetic cannot wrap."""
    return tuple(map(int, values)) if isinstance(values, tuple | list) else (int(values),)


def axes_of(axis: Any, rank: int) -> tuple[int, ...]:
    """Check one axis or several, and return them as a tuple of non-negative axes."""
    given = ints(axis)
    require(all(-rank <= each < rank for each in given), "axis out of range")
    axes = tuple(each % rank for each in given)
    require(len(set(axes)) == len(axes), "repeated axis")
    return axes


def non_channel_axes(x: Array) -> tuple[int, ...]:
    require(x.ndim >= 2, "x needs a channel axis")
    return (0, *range(2, x.ndim))


def per_channel(vector: Array, x: Array) -> Array:
    """Lines a vector up with the channel axis of `x`."""
    axes = non_channel_axes(x)
    require_shape(vector, x.shape[1:2])
    return np.expand_dims(vector, axes)
