"""Floats with an int32 exponent each, whose arithmetic neither overflows nor underflows."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops.floats import exponent_of, power_of_two, times_power_of_two

# Exponents saturate here, so that sums of a few fit int32. Zero has the lowest.
_EXPONENT_LIMIT = 2**28
# A term this many binary places below another is lost in their sum, in float64 too.
_NEGLIGIBLE_PLACES = 64


class Extended(NamedTuple):
    """An array of mantissa * 2**exponent, where each mantissa is 0 or near 1 in magnitude."""

    mantissa: Array
    exponent: Array

    def take(self, index: Any) -> "Extended":
        return Extended(self.mantissa[index], self.exponent[index])

    def times(self, other: "Extended") -> "Extended":
        return extended(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def over(self, other: "Extended") -> "Extended":
        return extended(self.mantissa / other.mantissa, self.exponent - other.exponent)

    def minus(self, other: "Extended") -> "Extended":
        exponent = jnp.maximum(self.exponent, other.exponent)
        return extended(self._aligned(exponent) - other._aligned(exponent), exponent)

    def replaced(self, where: Array, other: "Extended") -> "Extended":
        return Extended(*(jnp.where(where, new, old) for new, old in zip(other, self)))

    def rounded(self) -> Array:
        """Return the values as ordinary floats of the mantissa's dtype."""
        return times_power_of_two(self.mantissa, self.exponent)

    def _aligned(self, exponent: Array) -> Array:
        shift = jnp.maximum(self.exponent - exponent, -_NEGLIGIBLE_PLACES)
        return self.mantissa * power_of_two(shift, self.mantissa)


def extended(x: Array, exponent: Array | int = 0) -> Extended:
    """Return x * 2**exponent as an Extended, for finite x."""
    shift, limit = exponent_of(x), jnp.int32(_EXPONENT_LIMIT)
    total = lax.clamp(-limit, shift + exponent, limit)
    return Extended(x * power_of_two(-shift, x), jnp.where(x == 0, -limit, total))
