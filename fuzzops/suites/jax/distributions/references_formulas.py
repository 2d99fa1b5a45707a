"""Distributions in mpmath, for one element, before they are shifted and scaled.

A `*_density` is a logarithm. A `*_tails` is the probabilities below and above a point. A
`*_quantile` takes both of those, since either may be too small to get from the other.
"""

from typing import Any

import mpmath as mp

from fuzzops.suites.jax.special import references_formulas as special

_LOG_BEYOND_RANGE = 1000
_ASYMPTOTIC_NORMAL = 1e6  # from where three terms of the tail's series are exact
ENTROPY_SERIES_FROM, ENTROPY_TERMS = 400, 700
ENTROPY_SERIES = (1 / 12, 1 / 24, 19 / 360, 9 / 80, 863 / 2520)
"""The coefficients of 1/μ, 1/μ², ... by which Poisson's entropy falls short of a Gaussian's."""


def _exp(x: Any) -> Any:
    """Compute exp(x), capped far above every dtype's range, so that it can be an exponent."""
    return mp.exp(min(x, _LOG_BEYOND_RANGE))


def _xlog(x: Any, y: Any) -> Any:
    return x * mp.log(y) if x else 0


def _log_choose(n: Any, k: Any) -> Any:
    return -mp.log(n + 1) - special.betaln(n - k + 1, k + 1)


def _mirrored(z: Any, smaller: Any) -> tuple[Any, Any]:
    return (smaller, 1 - smaller) if z < 0 else (1 - smaller, smaller)


def decay(hazard: Any) -> tuple[Any, Any]:
    """Return the tails from the cumulative hazard, which is minus the upper one's logarithm."""
    return -mp.expm1(-hazard), mp.exp(-hazard)


def log_of(tail: Any, other: Any) -> Any:
    return mp.log(tail) if tail < other else mp.log1p(-other)


def beta_density(z: Any, a: Any, b: Any) -> Any:
    return _xlog(a - 1, z) + _xlog(b - 1, 1 - z) - special.betaln(a, b)


def beta_tails(z: Any, a: Any, b: Any) -> tuple[Any, Any]:
    return special.betainc(a, b, z), special.betainc(b, a, 1 - z)


def betabinom_density(k: Any, n: Any, a: Any, b: Any) -> Any:
    return _log_choose(n, k) + special.betaln(k + a, n - k + b) - special.betaln(a, b) if n else 0


def binom_density(k: Any, n: Any, p: Any) -> Any:
    return (_log_choose(n, k) if 0 < k < n else 0) + _xlog(k, p) + _xlog(n - k, 1 - p)


def nbinom_density(k: Any, n: Any, p: Any) -> Any:
    ways = -mp.log(k) - special.betaln(n, k) if k else 0
    return ways + _xlog(n, p) + _xlog(k, 1 - p)


def poisson_density(k: Any, mu: Any) -> Any:
    return _xlog(k, mu) - mu - mp.loggamma(k + 1)


def poisson_tails(k: Any, mu: Any) -> tuple[Any, Any]:
    return gamma_tails(mu, mp.floor(k) + 1)[::-1]


def poisson_entropy(mu: Any, loc: Any = 0) -> Any:
    if mu <= 0:
        return mp.nan
    if mu >= ENTROPY_SERIES_FROM:
        short = sum(c / mp.mpf(mu) ** power for power, c in enumerate(ENTROPY_SERIES, 1))
        return mp.log(2 * mp.pi * mp.e * mu) / 2 - short
    logarithm, total = -mp.mpf(mu), 0
    for k in range(1, ENTROPY_TERMS):
        total -= logarithm * mp.exp(logarithm)
        logarithm += mp.log(mp.mpf(mu) / k)
    return total


def cauchy_tails(z: Any) -> tuple[Any, Any]:
    return _mirrored(z, mp.atan2(1, abs(z)) / mp.pi)


def cauchy_quantile(p: Any, q: Any) -> Any:
    return -mp.cospi(p) / mp.sinpi(min(p, q))


def gamma_density(z: Any, a: Any) -> Any:
    return _xlog(a - 1, z) - z - mp.loggamma(a)


def gamma_tails(z: Any, a: Any) -> tuple[Any, Any]:
    return (special.gammainc(a, z), special.gammaincc(a, z)) if z else (0, 1)


def gennorm_density(z: Any, beta: Any) -> Any:
    return mp.log(beta / 2) - mp.loggamma(1 / beta) - _exp(beta * mp.log(abs(z)))


def gennorm_tails(z: Any, beta: Any) -> tuple[Any, Any]:
    logarithm = beta * mp.log(abs(z))
    if logarithm < -_LOG_BEYOND_RANGE:  # The series has one term, and z^β too many zeros.
        return _mirrored(z, (1 - abs(z) / mp.gamma(1 + 1 / beta)) / 2)
    return _mirrored(z, gamma_tails(_exp(logarithm), 1 / beta)[1] / 2)


def gumbel_density(z: Any) -> Any:
    """Compute the density of the least of many values. That of the greatest is its mirror image."""
    return z - _exp(z)


def gumbel_tails(z: Any) -> tuple[Any, Any]:
    return decay(_exp(z))


def gumbel_quantile(p: Any, q: Any) -> Any:
    return mp.log(-log_of(q, p))


def laplace_tails(z: Any) -> tuple[Any, Any]:
    return _mirrored(z, mp.exp(-abs(z)) / 2)


def logistic_density(z: Any) -> Any:
    return -abs(z) - 2 * mp.log1p(mp.exp(-abs(z)))


def logistic_tails(z: Any) -> tuple[Any, Any]:
    return _mirrored(z, 1 / (1 + _exp(abs(z))))


def norm_density(z: Any) -> Any:
    return -(z * z + mp.log(2 * mp.pi)) / 2


def _normal_below(z: Any) -> Any:
    if abs(z) < _ASYMPTOTIC_NORMAL:
        return mp.ncdf(z)
    smaller = mp.exp(norm_density(z)) / abs(z) * (1 - z**-2 + 3 * z**-4)
    return _mirrored(z, smaller)[0]


def norm_tails(z: Any) -> tuple[Any, Any]:
    return _mirrored(z, _normal_below(-abs(z)))


def norm_quantile(p: Any, q: Any) -> Any:
    if abs(p - q) < 0.5:
        return mp.sqrt(2) * mp.erfinv(p - q)
    return mp.sign(q - p) * special.ndtri_exp(mp.log(min(p, q)))


def _normal_mass(a: Any, b: Any) -> Any:
    return _normal_below(-a) - _normal_below(-b) if a > 0 else _normal_below(b) - _normal_below(a)


def truncnorm_density(z: Any, a: Any, b: Any) -> Any:
    return norm_density(z) - mp.log(_normal_mass(a, b))


def truncnorm_tails(z: Any, a: Any, b: Any) -> tuple[Any, Any]:
    below, above = _normal_mass(a, z), _normal_mass(z, b)
    return below / (below + above), above / (below + above)


def truncnorm_quantile(p: Any, q: Any, a: Any, b: Any) -> Any:
    mass = _normal_mass(a, b)
    return norm_quantile(_normal_below(a) + p * mass, _normal_below(-b) + q * mass)


def t_density(z: Any, df: Any) -> Any:
    return -special.betaln(df / 2, 0.5) - (mp.log(df) + (df + 1) * mp.log1p(z * z / df)) / 2


def vonmises_density(z: Any, kappa: Any) -> Any:
    return kappa * mp.cos(z) - mp.log(2 * mp.pi * mp.besseli(0, kappa))


def wrapcauchy_density(z: Any, c: Any) -> Any:
    return mp.log((1 - c * c) / (2 * mp.pi * (1 + c * c - 2 * c * mp.cos(z))))
