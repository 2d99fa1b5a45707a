"""References for ranges, patterns and windows."""

import math
from typing import Any

import numpy as np
from scipy import special

from fuzzops.core.dtypes import FLOAT64, Array, DType, is_complex, is_inexact
from fuzzops.reference.masks import masked
from fuzzops.suites.jax.shapes.references import of_kind

_ROUNDING = 1e-5  # float32's error, relative to the largest intermediate value


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: DType | None = None) -> list[Array]:
    """Return the values, and the same as integers, masked unless they involve no rounding."""
    start, stop = (0, start) if stop is None else (start, stop)
    if dtype is None:
        dtype = np.result_type(start, stop, step)
    count = math.ceil((stop - start) / step)  # As in NumPy, a quotient in float64 sets the length.
    if not is_inexact(dtype):
        return [np.array(range(start, stop, step)[: max(count, 0)], dtype)] * 2
    values = start + step * np.arange(count)
    rounded = (values.astype(dtype) != values) | bool(start % 1 or step % 1)
    return [of_kind(values, dtype), masked(values.astype(np.int64), rounded)]


def _cast(values: Array, dtype: DType | None, slack: Any, rounding: Any = np.trunc) -> Array:
    """Cast to `dtype`. Mask an integer that does not fit, or that an error of `slack` changes."""
    if dtype is None or is_inexact(dtype):
        return of_kind(values, dtype)
    info, whole = np.iinfo(dtype), rounding(values)
    doubtful = rounding(values - slack) != rounding(values + slack)
    outside = ~((whole >= info.min) & (whole <= info.max))
    return masked(np.where(outside, 0, whole).astype(dtype), doubtful | outside)


def _spread(num: int, endpoint: bool, axis: int, *ends: Any) -> tuple[Array, ...]:
    """Return the samples' indices, the number of steps, and the ends, shaped to broadcast."""
    laid_out = [np.expand_dims(each * 1.0, axis) for each in np.broadcast_arrays(*ends)]
    shape = [1] * laid_out[0].ndim
    shape[axis] = num
    return np.arange(num).reshape(shape), np.array(max(num - endpoint, 1)), *laid_out


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DType | None = None,
    axis: int = 0,
) -> Any:
    index, steps, first, last = _spread(num, endpoint, axis, start, stop)
    step = last / steps - first / steps
    if dtype is None or is_inexact(dtype):
        line = of_kind((steps - index) / steps * first + index / steps * last, dtype)
    else:
        step = (last - first) / steps
        # Whole steps from a whole number leave nothing to round.
        rounded = (step % 1 != 0) | (first % 1 != 0) | (last % 1 != 0)
        slack = rounded * _ROUNDING * np.maximum(np.abs(first), np.abs(last))
        line = _cast(first + index * step, dtype, slack, np.floor)
    if not retstep:
        return line
    step = step.squeeze(axis) if num > endpoint else np.array(np.nan)
    return line, step.astype(np.result_type(line.dtype, FLOAT64))


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: DType | None = None,
    axis: int = 0,
) -> Array:
    index, steps, first, last, bases = _spread(num, endpoint, axis, start, stop, base)
    powers = bases ** (first + index / steps * (last - first))
    return _cast(powers, dtype, _ROUNDING * np.abs(powers))


def geomspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    dtype: DType | None = None,
    axis: int = 0,
    *,
    limits: Any,
) -> Array:
    index, steps, first, last = _spread(num, endpoint, axis, start, stop)
    share, turn = index / steps, np.sign(last) / np.sign(first)
    values = np.sign(first) * turn**share * np.abs(first) ** (1 - share) * np.abs(last) ** share
    # If the ends have opposite phases, the path may go either way round the origin.
    opposite = np.abs(np.angle(turn)) > 3.14
    # Rotating a complex number can make its parts subnormal.
    least = float(limits.tiny) / float(limits.eps) if is_complex(turn.dtype) else 0
    vanishing = np.minimum(np.abs(first), np.abs(last)) <= least
    return masked(_cast(values, dtype, _ROUNDING * np.abs(values)), opposite | vanishing)


def diagonals(rows: int, columns: int | None) -> Array:
    """Return the offset of the diagonal that each element of a matrix lies on."""
    row, column = np.indices((rows, rows if columns is None else columns))
    return np.asarray(column - row)


def eye(rows: int, columns: int | None = None, k: Any = 0, dtype: DType = FLOAT64) -> Array:
    return of_kind(diagonals(rows, columns) == int(k), dtype)


def tri(rows: int, columns: int | None = None, k: Any = 0, dtype: DType = FLOAT64) -> Array:
    return of_kind(diagonals(rows, columns) <= int(k), dtype)


def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    """Compute np.vander with unsigned integers as int64, since NumPy turns uint64 into floats."""
    return np.vander(x.astype(np.int64) if x.dtype.kind == "u" else x, N, increasing)


def kaiser(size: int, beta: Array) -> Array:
    if size == 1:
        return np.ones(1)
    scale = np.abs(beta)
    inner = scale * np.sqrt(1 - np.linspace(-1, 1, size) ** 2)
    return np.asarray(special.i0e(inner) / special.i0e(scale) * np.exp(inner - scale))
