"""Reshaping of high-rank tensors to fewer axes, ahead of any sum.

XLA for the CPU in JAX 0.10 segfaults on a sum of products that has seven axes or more, one of
them of size 1. Gradients are such sums too, and vmap adds an axis.
"""

import itertools
import math
from collections.abc import Hashable, Sequence

from jax import Array, lax

from fuzzops.ops.validation import Shape

_SAFE_RANK = 5


def reshaped(x: Array, shape: Shape) -> Array:
    if x.ndim <= _SAFE_RANK:
        return x.reshape(shape)
    # Without the barrier XLA moves the arithmetic back in front of the reshape.
    result: Array = lax.optimization_barrier(x.reshape(shape))
    return result


def _runs(shape: Shape, roles: Sequence[Hashable]) -> list[list[int]]:
    """Group neighbouring axes that have the same role, leaving out those of size 1."""
    axes = (axis for axis, size in enumerate(shape) if size > 1)
    return [list(run) for _, run in itertools.groupby(axes, roles.__getitem__)]


def _merged(shape: Shape, runs: list[list[int]]) -> Shape:
    return tuple(math.prod(shape[axis] for axis in run) for run in runs)


def along(x: Array, axes: Shape) -> tuple[Array, Shape]:
    """Merge the axes of a high-rank x, and return it with the new positions of `axes`."""
    if x.ndim <= _SAFE_RANK:
        return x, axes
    chosen = [axis in axes or axis - x.ndim in axes for axis in range(x.ndim)]
    runs = _runs(x.shape, chosen)
    moved = tuple(position for position, run in enumerate(runs) if chosen[run[0]])
    return (reshaped(x, _merged(x.shape, runs)), moved) if moved else (reshaped(x, (-1, 1)), (1,))


def by_channel(x: Array) -> Array:
    return x if x.ndim <= _SAFE_RANK else reshaped(x, (*x.shape[:2], -1))


def broadcasting(x: Array, y: Array) -> tuple[Array, Array]:
    rank = max(x.ndim, y.ndim)
    if rank <= _SAFE_RANK:
        return x, y
    left, right = ((1,) * (rank - each.ndim) + each.shape for each in (x, y))
    runs = _runs(tuple(map(max, left, right)), [(a > 1, b > 1) for a, b in zip(left, right)])
    return reshaped(x, _merged(left, runs)), reshaped(y, _merged(right, runs))
