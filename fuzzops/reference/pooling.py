"""Pooling and Unfold."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import INT32, Array
from fuzzops.reference.builders import define, movement
from fuzzops.reference.masks import masked
from fuzzops.reference.precision import accumulates, total
from fuzzops.reference.windows import Windows

_CELLS = (2, 3)


def _windows(x: Array, kernel_size: Any = 1, strides: Any = 1, pad_mode: str = "valid") -> Windows:
    return Windows(x.shape, kernel_size, strides, pad_mode)


def _maxima(x: Array, windows: Windows) -> tuple[Array, Array]:
    """Return each window's maximum, and the flat index of its first occurrence within the image."""
    patches = windows.gather(x, -np.inf)
    values = patches.max(_CELLS, keepdims=True)
    beyond = x[0].size
    indices = windows.gather(np.arange(beyond, dtype=INT32).reshape(x[:1].shape), beyond)
    # In a window with NaN no cell is lower, so the index stays within the image.
    return values.squeeze(_CELLS), np.where(patches < values, beyond, indices).min(_CELLS)


def _max_pool_with_argmax(x: Array, **attrs: Any) -> tuple[Array, Array]:
    values, indices = _maxima(x, _windows(x, **attrs))
    return masked(values, np.isnan(values)), masked(indices, np.isnan(values))


def _max_pool(x: Array, **attrs: Any) -> Array:
    values = _windows(x, **attrs).gather(x, -np.inf).max(_CELLS)
    return masked(values, np.isnan(values))


def _to_cells(per_window: Array, windows: Windows) -> Array:
    """Gives each cell the sum over the windows that hold it."""
    shape = (*per_window.shape[:2], *windows.kernel, *windows.count)
    return windows.scatter(np.broadcast_to(np.expand_dims(per_window, _CELLS), shape))


def _max_pool_vjp(dout: Array, x: Array, **attrs: Any) -> tuple[Array]:
    windows = _windows(x, **attrs)
    values, indices = _maxima(x, windows)
    winners = indices + np.arange(0, x.size, x[0].size).reshape(-1, 1, 1, 1)
    dx = np.bincount(winners.ravel(), dout.ravel(), x.size).reshape(x.shape).astype(x.dtype)
    unordered = np.isnan(values)
    return (masked(dx, unordered.any() and _to_cells(unordered, windows)),)


def _real_counts(x: Array, windows: Windows) -> Any:
    return windows.real_cells().sum(_CELLS).astype(x.dtype)


@accumulates
def _avg_pool(x: Array, **attrs: Any) -> Any:
    windows = _windows(x, **attrs)
    return total(windows.gather(x), _CELLS, keepdims=False) / _real_counts(x, windows)


def _avg_pool_vjp(dout: Array, x: Array, **attrs: Any) -> tuple[Array]:
    windows = _windows(x, **attrs)
    return (_to_cells(dout / _real_counts(x, windows), windows),)


def _unfold(x: Array, *, ksizes: Any, strides: Any, rates: Any, padding: str = "valid") -> Array:
    windows = Windows(x.shape, ksizes[1:3], strides[1:3], padding, rates[1:3])
    return np.moveaxis(windows.gather(x), 1, 3).copy().reshape(len(x), -1, *windows.count)


REFERENCES = {
    "MaxPool": define(_max_pool, _max_pool_vjp, exact=True),
    "MaxPoolWithArgmax": define(
        _max_pool_with_argmax,
        lambda douts, x, **attrs: _max_pool_vjp(douts[0], x, **attrs),
        dtypes=lambda x, **attrs: (x.dtype, INT32),
        exact=True,
    ),
    "AvgPool": define(_avg_pool, _avg_pool_vjp),
    "Unfold": movement(_unfold),
}
