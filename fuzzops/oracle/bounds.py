"""What a value inside a program may be, given the roundings before it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, DType, is_float

_LANDMARKS = 6  # the first samples, which are no corners


def differs(left: Array, right: Array) -> Array:
    return np.asarray((left != right) & ((left == left) | (right == right)))


@dataclass(frozen=True)
class Bounds:
    """Each element lies from `low` to `high`, unless it is `unknown`: then it may be anything."""

    dtype: DType
    value: Array
    """What the reference gives when nothing is rounded."""

    low: Array
    high: Array
    unknown: Array

    computed: bool = True
    """It is no input, so the sign of a zero is open."""

    @classmethod
    def given(cls, dtype: DType, value: Array) -> "Bounds":
        return cls(dtype, value, value, value, np.zeros(value.shape, bool), computed=False)

    @cached_property
    def wide(self) -> Array:
        return differs(self.low, self.high)

    @cached_property
    def varies(self) -> bool:
        signed = self.computed and is_float(self.dtype) and not self.value.all()
        return bool(signed or self.wide.any())

    @property
    def radius(self) -> Array:
        value, low, high = (x.astype(FLOAT64) for x in (self.value, self.low, self.high))
        radius = np.where(self.wide, np.maximum(high - value, value - low), 0)
        return np.asarray(np.where(self.unknown, np.inf, radius))

    def sample(self, number: int, position: int, count: int) -> Array:
        """A point within the bounds, for the operand at `position` among `count` that vary.

        Corners in which all elements move alike come first, since errors are often coherent.
        """
        if not self.varies:
            return self.value
        corners = 2 ** min(count, 3)
        if number < corners:
            return self._corner(np.asarray(number >> position % 3 & 1, bool))
        number -= corners
        if number < _LANDMARKS:
            return self._landmark(number)
        rng = np.random.default_rng((number, position))
        if number % 4 == 3 and is_float(self.dtype):
            return self.inside(rng)
        if number % 4 == 2:
            choice = rng.integers(_LANDMARKS + 2)
            if choice < _LANDMARKS:
                return self._landmark(int(choice))
            return self._corner((self.value > 0) == (choice == _LANDMARKS))
        return self._corner(rng.random(self.value.shape) < 0.5)

    def inside(self, rng: np.random.Generator) -> Array:
        if not is_float(self.dtype):
            return self.value
        point = self.low + rng.random(self.value.shape) * (self.high - self.low)
        return np.where(self.wide, point, self.value)

    def _corner(self, upper: Array) -> Array:
        point = np.where(upper, self.high, self.low)
        if not is_float(self.dtype):
            return point
        return np.where(point == 0, np.where(upper, 0.0, -0.0), point)

    def _landmark(self, number: int) -> Array:
        """Where rounding tends to land, and where functions have their ties and poles."""
        value = self.value
        if not is_float(self.dtype):
            return value
        rounded = value.astype(self.dtype).astype(FLOAT64)
        half = np.floor(value) + 0.5
        turns = (np.floor(value / np.pi) + 0.5) * np.pi, np.rint(value / np.pi) * np.pi
        point = (rounded, np.rint(value), np.zeros_like(value), *turns, half)[number]
        return np.where((self.low <= point) & (point <= self.high), point, value)


def meeting(left: Bounds, right: Bounds) -> list[Array]:
    """A point within both bounds at which the two are equal wherever they can be."""
    common = np.maximum(left.low, right.low)
    overlap = common <= np.minimum(left.high, right.high)
    return [np.where(overlap, common, each.value) for each in (left, right)]
