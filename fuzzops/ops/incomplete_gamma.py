"""The regularised lower incomplete gamma function, at a fixed cost for all arguments.

JAX's version iterates until convergence, which takes about sqrt(a) steps, and its prefactor
cancels catastrophically for large a.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fuzzops.ops.dtypes import finfo
from fuzzops.ops.floats import apart, polynomial, quotient, term_count
from fuzzops.ops.gamma import ASYMPTOTIC_FROM, LOG_SQRT_TWO_PI, positive_lgamma, stirling_remainder


def _exp_curvature(s: Array) -> Array:
    """(exp(s) - 1 - s) / s²."""
    terms = range(2, term_count(s, single=10, double=17))
    series = polynomial([1 / math.factorial(k) for k in terms], s)
    return jnp.where(jnp.abs(s) < 0.5, series, (jnp.expm1(s) - s) / (s * s))


def _log_prefactor(a: Array, x: Array) -> Array:
    """log(x**a * exp(-x) / gamma(a + 1))."""
    small = a * jnp.log(x) - x - positive_lgamma(a + 1)
    # XLA's float64 log1p is off by a hundred ulp near -0.41, so it is kept away from there.
    log_ratio = jnp.where(x > 0.8 * a, jnp.log1p(quotient(x - a, a)), jnp.log(quotient(x, a)))
    near_peak = a * log_ratio * log_ratio * _exp_curvature(log_ratio)
    deviance = jnp.where(jnp.abs(log_ratio) < 0.5, near_peak, (x - a) - a * log_ratio)
    large = -deviance - jnp.log(a) / 2 - LOG_SQRT_TWO_PI - stirling_remainder(a)
    return jnp.where(a < ASYMPTOTIC_FROM, small, large)


def _power_series(a: Array, x: Array) -> Array:
    """Return P(a, x) divided by the prefactor, by its power series, for x <= 8."""
    total = jnp.ones_like(x)
    for step in range(term_count(x, single=28, double=44), 0, -1):
        total = 1 + total * x / (a + float(step))
    return total


def _tail_quadrature(a: Array, x: Array) -> Array:
    """Return the tail probability divided by the prefactor: Q(a, x) if x > a, else P(a, x).

    With t = x exp(±s), the integrand falls from 1 like something between an exponential and a
    Gaussian. Gauss-Legendre nodes are spread up to where it is negligible.
    """
    cutoff = -math.log(finfo(x.dtype).eps) + 2
    distance, reach = jnp.abs(x - a), cutoff / x
    upward = jnp.log1p(reach + jnp.sqrt(2 * reach))
    downward = reach / 2 + jnp.sqrt(reach * (reach / 4 + 2))
    length = jnp.minimum(jnp.where(x > a, upward, downward), cutoff / distance)

    nodes, weights = np.polynomial.legendre.leggauss(term_count(x, single=20, double=32))
    s = length[..., None] * ((nodes + 1) / 2).astype(x.dtype)
    curvature = _exp_curvature(jnp.where((x > a)[..., None], s, -s))
    integrand = jnp.exp(-s * (distance[..., None] + x[..., None] * s * curvature))
    return a * length * jnp.sum(integrand * (weights / 2).astype(x.dtype), -1)


def _in_domain(a: Array, x: Array, value: Array) -> Array:
    return jnp.where((a >= 0) & (x >= 0) & ~(jnp.isinf(a) & jnp.isinf(x)), value, jnp.nan)


@jax.custom_jvp
def _density(a: Array, x: Array) -> Array:
    log_prefactor = _log_prefactor(a, x)
    # For small a, summing logarithms would cause far more error than the condition number allows.
    direct = a / x * jnp.exp(log_prefactor)
    density = jnp.where(a < 0.5, direct, jnp.exp(log_prefactor + jnp.log(a) - jnp.log(x)))
    at_zero = jnp.where(a < 1, jnp.inf, (a == 1).astype(x.dtype))
    density = jnp.where(x == 0, at_zero, density)
    return _in_domain(a, x, jnp.where(jnp.isinf(a) | jnp.isinf(x), 0, density))


def _density_slope(a: Array, x: Array) -> Array:
    density = _density(a, x)
    slope = jnp.where(density == 0, 0, density * jnp.where(a == 1, -1, quotient(a - 1 - x, x)))
    at_zero = jnp.where(a < 2, jnp.inf, (a == 2).astype(x.dtype))
    return jnp.where((x == 0) & (a > 1), at_zero, slope)


@jax.custom_jvp
def igamma(a: Array, x: Array) -> Array:
    """P(a, x) for arguments of one shape. Only x has a gradient."""
    uses_series = x <= jnp.clip(a, 2, 8)
    factor = jnp.where(uses_series, _power_series(a, x), _tail_quadrature(a, x))
    mass = jnp.exp(_log_prefactor(a, x) + jnp.log(factor))
    lower = jnp.where(uses_series | (x <= a), jnp.minimum(mass, 1), 1 - mass)
    lower = jnp.where((x == 0) | jnp.isinf(a), 0, jnp.where(jnp.isinf(x), 1, lower))
    return _in_domain(a, x, lower)


_density.defjvps(None, lambda tangent, _, a, x: tangent * _density_slope(a, x))
igamma.defjvps(None, lambda tangent, _, a, x: tangent * _density(apart(a), apart(x)))
