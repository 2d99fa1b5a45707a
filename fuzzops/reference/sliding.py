"""XLA's padding and sliding windows, used by references to compute and by strategies for shapes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fuzzops.core.dtypes import Array, DType
from fuzzops.reference.shapes import require

Padding: TypeAlias = str | Sequence[Sequence[int]]
Steps: TypeAlias = Sequence[int] | None

UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "mul": np.multiply,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
}
"""The NumPy ufunc of each reduction, by its name in `jax.lax`."""

_MOST_COPIES = 2**26  # elements of all the windows together, which are copied out of the array


def dilated(size: int, step: int) -> int:
    return max((size - 1) * step + 1, 0)


def pad(operand: Array, padding_value: Any, padding_config: Sequence[Sequence[int]]) -> Array:
    require(not np.ndim(padding_value), "the value must be a scalar")
    shape, sources, targets = [], [], []
    for size, (low, high, interior) in zip(operand.shape, padding_config, strict=True):
        require(interior >= 0, "interior padding is negative")
        shape.append(low + dilated(size, interior + 1) + high)
        places = low + np.arange(size) * (interior + 1)
        sources.append(np.flatnonzero((places >= 0) & (places < shape[-1])))
        targets.append(places[sources[-1]])
    result = np.full(shape, padding_value, operand.dtype)
    result[np.ix_(*targets)] = operand[np.ix_(*sources)]
    return result


@dataclass(frozen=True)
class Sliding:
    """How windows move over the last axes of an array."""

    sizes: Sequence[int]
    strides: Steps
    padding: Padding
    base_dilation: Steps = None
    window_dilation: Steps = None

    def steps(self, given: Steps) -> Sequence[int]:
        steps = [1] * len(self.sizes) if given is None else given
        require(len(steps) == len(self.sizes) and all(x > 0 for x in steps), "invalid steps")
        return steps

    @property
    def extents(self) -> list[int]:
        return list(map(dilated, self.steps(self.sizes), self.steps(self.window_dilation)))

    def sides(self, shape: Sequence[int]) -> Sequence[Sequence[int]]:
        if not isinstance(self.padding, str):
            return self.padding
        require(set(self.steps(self.base_dilation)) <= {1}, "dilation needs explicit padding")
        sides = []
        for size, extent, stride in zip(shape, self.extents, self.steps(self.strides)):
            total = max((math.ceil(size / stride) - 1) * stride + extent - size, 0)
            less, more = total // 2, total - total // 2
            ways = {"VALID": (0, 0), "SAME": (less, more), "SAME_LOWER": (more, less)}
            sides.append(ways[self.padding])
        return sides

    def windows(self, x: Array, fill: Any = 0) -> Array:
        """Return x's windows, shaped (*other axes, *window positions, elements of a window)."""
        others = x.ndim - len(self.sizes)
        spatial = zip(self.sides(x.shape[others:]), self.steps(self.base_dilation), strict=True)
        padded = pad(
            x, fill, [(0, 0, 0)] * others + [(*sides, step - 1) for sides, step in spatial]
        )
        starts, offsets = np.zeros((), int), np.zeros((), int)
        steps = zip(self.extents, self.steps(self.strides), self.steps(self.window_dilation))
        for size, (extent, stride, dilation) in zip(padded.shape[others:], steps):
            starts = np.add.outer(starts * size, np.arange(0, size - extent + 1, stride))
            offsets = np.add.outer(offsets * size, np.arange(0, extent, dilation))
        copies = math.prod(x.shape[:others]) * starts.size * offsets.size
        require(copies <= _MOST_COPIES, f"the windows would hold {copies:,} elements")
        flat = padded.reshape(*x.shape[:others], math.prod(padded.shape[others:]))
        return flat[..., np.add.outer(starts, offsets.ravel())]


def identity(ufunc: np.ufunc, dtype: DType) -> Any:
    """Return the identity of a reduction, as a Python number."""
    if ufunc not in (np.maximum, np.minimum):
        return np.array(ufunc.identity).astype(dtype).item()
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if ufunc is np.maximum else np.iinfo(dtype).max
    if dtype.kind == "b":
        return ufunc is np.minimum
    return -math.inf if ufunc is np.maximum else math.inf


def channels_last(count: int) -> tuple[str, ...]:
    letters = "HWD"[:count]
    return (f"N{letters}C", f"{letters}IO", f"N{letters}C")
