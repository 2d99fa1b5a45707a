"""Building blocks that keep kernels accurate over the whole range of float32 and float64."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops.dtypes import finfo
from fuzzops.ops.validation import Shape

Unary = Callable[[Array], Array]


def apart(x: Array) -> Array:
    """Return x behind an optimization barrier.

    Without it, XLA compiles one more kernel for each step that two results share.
    """
    hidden: Array = lax.optimization_barrier(x)
    return hidden


def with_derivative(derivative: Unary) -> Callable[[Unary], Unary]:
    """Decorate an elementwise function with its derivative, which is differentiated in turn."""

    def decorate(function: Unary) -> Unary:
        decorated = jax.custom_jvp(function)
        decorated.defjvps(lambda tangent, _, x: tangent * derivative(apart(x)))
        return decorated

    return decorate


def polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """Evaluate a polynomial by Horner's rule. The constant coefficient comes first."""
    total = jnp.full_like(x, float(coefficients[-1]))
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + float(coefficient)
    return total


def quotient(x: Array, divisor: Array) -> Array:
    """Return x / divisor, with both scaled down where the divisor is huge.

    XLA multiplies by the reciprocal of a broadcast divisor, which can underflow.
    """
    shrink = jnp.where(jnp.abs(divisor) > 2.0**64, 0.25, jnp.ones((), divisor.dtype))
    return (x * shrink) / (divisor * shrink)


def term_count(x: Array, *, single: int, double: int) -> int:
    return double if x.dtype.itemsize == 8 else single


def exponent_of(x: Array) -> Array:
    """Return e = floor(log2 |x|) as int32, clamped so that 2**e and 2**-e are normal numbers."""
    info = finfo(x.dtype)
    bits = lax.bitcast_convert_type(jnp.abs(lax.stop_gradient(x)), f"int{info.bits}")
    exponent = (bits >> info.nmant).astype(jnp.int32) + (info.minexp - 1)
    return lax.clamp(jnp.int32(info.minexp), exponent, jnp.int32(-info.minexp))


def power_of_two(exponent: Array, like: Array) -> Array:
    """Exactly 2**exponent, for an exponent in the range of `exponent_of`."""
    info = finfo(like.dtype)
    biased = (exponent + (1 - info.minexp)).astype(f"int{info.bits}")
    return lax.bitcast_convert_type(biased << info.nmant, like.dtype)


def unit_scale(magnitude: Array) -> Array:
    """The power of two that brings a magnitude near 1. It scales exactly and has no gradient."""
    return power_of_two(-exponent_of(magnitude), magnitude)


def times_power_of_two(x: Array, exponent: Array) -> Array:
    """Return x * 2**exponent for any exponent. The three steps span more than the dtype's range."""
    limit = jnp.int32(-finfo(x.dtype).minexp)
    for _ in range(3):
        step = lax.clamp(-limit, exponent, limit)
        x, exponent = x * power_of_two(step, x), exponent - step
    return x


def largest_magnitude(x: Array, axes: Shape) -> Array:
    return jnp.max(jnp.abs(lax.stop_gradient(x)), axes, keepdims=True)


def mean(x: Array, axes: Shape, count: int | Array) -> Array:
    """Return the sum over `axes`, which are kept, divided by `count`. The sum does not overflow."""
    headroom = 2.0 ** -x.size.bit_length()
    shrink = jnp.where(largest_magnitude(x, axes) > 2.0**64, headroom, jnp.ones((), x.dtype))
    return jnp.sum(x * shrink, axes, keepdims=True) / (count * shrink)
