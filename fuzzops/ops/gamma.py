"""The log-gamma function, its derivatives, and the log-beta function.

JAX's versions lose all accuracy in places: the derivatives at negative arguments, and every
difference of two large values.
"""

import math
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import Polynomial
from scipy import special

from fuzzops.ops.floats import apart, polynomial, quotient, term_count, with_derivative

ASYMPTOTIC_FROM = 10  # From here on, Stirling's series reaches float64 accuracy.
LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)

# B2, B4, ..., B20
_BERNOULLI = (
    1 / 6,
    -1 / 30,
    1 / 42,
    -1 / 30,
    5 / 66,
    -691 / 2730,
    7 / 6,
    -3617 / 510,
    43867 / 798,
    -174611 / 330,
)


def _stirling_coefficients(order: int, like: Array) -> list[float]:
    """Return the coefficients of the asymptotic series of polygamma(order), up to sign.

    They are those of x**-(2k + order), for k = 1, 2, ...
    """
    return [
        bernoulli * math.factorial(2 * k + order - 1) / math.factorial(2 * k)
        for k, bernoulli in enumerate(_BERNOULLI[: term_count(like, single=4, double=10)], 1)
    ]


def stirling_remainder(x: Array) -> Array:
    """lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2, for x >= ASYMPTOTIC_FROM."""
    inverse = 1 / x
    return inverse * polynomial(_stirling_coefficients(-1, x), inverse * inverse)


def _steps(x: Array) -> list[Array]:
    """Return x, x + 1, ..., the recurrence's steps into the asymptotic range.

    The list is unrolled, so that XLA fuses the recurrence into one kernel.
    """
    return [x + float(step) for step in range(ASYMPTOTIC_FROM)]


def _lgamma_from_two(offset: Array) -> Array:
    """lgamma(2 + offset) for |offset| <= 1/2, by its Taylor series."""
    powers = range(2, term_count(offset, single=13, double=28))
    coefficients = [(-1) ** k * special.zeta(k, 2) / k for k in powers]
    return offset * polynomial([1 - np.euler_gamma, *coefficients], offset)


def positive_lgamma(x: Array) -> Array:
    """lgamma for x >= 0, with relative accuracy at its roots 1 and 2."""
    nearest = jnp.round(x)
    offset = x - nearest
    # The recurrence leads from 2 + offset up to x, or down to it.
    rising = jnp.ones_like(x)
    for step in map(float, range(2, ASYMPTOTIC_FROM)):
        rising = jnp.where(nearest > step, rising * (offset + step), rising)
    falling = jnp.where(nearest == 0, x * (1 + x), x)
    log_factor = jnp.log(jnp.where(nearest < 2, falling, rising))
    small = _lgamma_from_two(offset) + jnp.where(nearest < 2, -log_factor, log_factor)
    large = (x - 0.5) * (jnp.log(x) - 1) + (LOG_SQRT_TWO_PI - 0.5) + stirling_remainder(x)
    return jnp.where(x < ASYMPTOTIC_FROM, small, large)


def digamma(x: Array) -> Array:
    return polygamma(0, x)


@with_derivative(digamma)
def lgamma(x: Array) -> Array:
    magnitude = jnp.abs(x)
    of_magnitude = positive_lgamma(magnitude)
    # Reducing before multiplying by pi keeps the distance to the nearest pole exact.
    sine = jnp.sin(math.pi * jnp.abs(x - jnp.round(x))) / math.pi
    reflected = -(jnp.log(sine) + jnp.log(magnitude)) - of_magnitude
    is_pole = (x <= 0) & (x == jnp.round(x))
    return jnp.where(is_pole, jnp.inf, jnp.where(x < 0, reflected, of_magnitude))


def _positive_polygamma(order: int, x: Array) -> Array:
    recurrence = math.factorial(order) * sum((1 / each) ** (order + 1) for each in _steps(x))
    shifted = x + ASYMPTOTIC_FROM
    inverse = 1 / shifted
    series = polynomial(_stirling_coefficients(order, x), inverse * inverse)
    tail = inverse ** (order + 1) * (math.factorial(order) / 2 + inverse * series)
    leading = math.factorial(order - 1) * inverse**order if order else -jnp.log(shifted)
    total: Array = (-1) ** (order + 1) * (leading + tail + recurrence)
    return total


@cache
def _cotangent_derivative(order: int) -> Polynomial:
    """Return the `order`-th derivative of pi cot(pi x), as a polynomial in cot(pi x)."""
    if order == 0:
        return Polynomial([0, math.pi])
    return Polynomial([-math.pi, 0, -math.pi]) * _cotangent_derivative(order - 1).deriv()


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def polygamma(order: int, x: Array) -> Array:
    """Return the `order`-th derivative of digamma, NaN at the negative integers."""
    positive = _positive_polygamma(order, jnp.where(x < 0, 1 - x, x))
    offset = x - jnp.round(x)
    cotangent = jnp.sin(math.pi * (0.5 - jnp.abs(offset))) / jnp.sin(math.pi * offset)
    poles = polynomial(list(_cotangent_derivative(order).coef.astype(float)), cotangent)
    reflected = jnp.where(offset == 0, jnp.nan, (-1) ** order * positive - poles)
    return jnp.where(x < 0, reflected, positive)


@polygamma.defjvp
def _polygamma_jvp(
    order: int, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    return polygamma(order, *primals), tangents[0] * polygamma(order + 1, apart(*primals))


def _power_drop(weights: dict[int, float], x: Array, step: Array) -> Array:
    """Return f(x) - f(x + step) without cancellation, for f(x) = sum(weights[p] / x**p)."""
    first = 1 / (1 + quotient(x, step))
    share, total = first, jnp.zeros_like(x)
    for power in range(1, max(weights) + 1):
        # share is 1 - (x / (x + step))**power.
        if power in weights:
            total += weights[power] * share * (1 / x) ** power
        share += (1 - share) * first
    return total


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _polygamma_drop(order: int, x: Array, step: Array) -> Array:
    """polygamma(x) - polygamma(x + step) for positive arguments, differenced term by term."""
    coefficients = _stirling_coefficients(order, x)
    series = {2 * k + order: weight for k, weight in enumerate(coefficients, 1)}
    series[order + 1] = math.factorial(order) / 2
    if order:
        series[order] = math.factorial(order - 1)

    # The difference is linear in a tiny step, which is scaled up so that no term underflows.
    is_tiny = step < x * 2.0**-100
    step = jnp.where(is_tiny, step * 2.0**40, step)
    total = _power_drop(series, x + ASYMPTOTIC_FROM, step)
    for each in _steps(x):
        total += _power_drop({order + 1: math.factorial(order)}, each, step)
    if order == 0:
        total += jnp.log1p(quotient(step, x + ASYMPTOTIC_FROM))
    total = total if order % 2 else -total
    return jnp.where(is_tiny, total * 2.0**-40, total)


@_polygamma_drop.defjvp
def _polygamma_drop_jvp(
    order: int, primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    x, step = primals
    along_x = tangents[0] * _polygamma_drop(order + 1, x, step)
    return _polygamma_drop(order, x, step), along_x - tangents[1] * polygamma(order + 1, x + step)


def _log_rising_ratio(high: Array, low: Array) -> Array:
    """The sum of log(1 + low / each) over the steps from `high`, with a single logarithm."""
    excess = jnp.zeros_like(low)
    for each in _steps(high):
        excess += (1 + excess) * (low / each)
    return jnp.log1p(excess)


@jax.custom_jvp
def lbeta(x: Array, y: Array) -> Array:
    """log B(x, y) for positive arguments of one shape, and NaN for a negative one."""
    low, high = jnp.minimum(x, y), jnp.maximum(x, y)
    both_large = low >= ASYMPTOTIC_FROM
    shifted = jnp.where(both_large, high, high + ASYMPTOTIC_FROM)
    ratio = low / shifted
    growth = jnp.log1p(ratio)
    # The large terms of Stirling's formula cancel analytically. `stretch` is (shifted - 1/2) *
    # growth, written to survive the underflow of the ratio.
    stretch = low * jnp.where(ratio > 0, growth / ratio, 1) - growth / 2
    common = stirling_remainder(shifted) - stirling_remainder(shifted + low) - stretch

    large = (low - 0.5) * (jnp.log(ratio) - growth) - (jnp.log(high) + growth) / 2
    large += LOG_SQRT_TWO_PI + stirling_remainder(low)
    small = positive_lgamma(low) + low * (1 - jnp.log(shifted) - growth)
    small += _log_rising_ratio(high, low)

    result = common + jnp.where(both_large, large, small)
    result = jnp.where(jnp.isinf(high), -jnp.inf, result)
    return jnp.where(low > 0, result, jnp.where(low == 0, jnp.inf, jnp.nan))


lbeta.defjvps(
    lambda tangent, _, x, y: tangent * _polygamma_drop(0, apart(x), y),
    lambda tangent, _, x, y: tangent * _polygamma_drop(0, apart(y), x),
)
