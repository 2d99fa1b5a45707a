"""The gamma function's relatives on float64 vectors, repaired where SciPy loses accuracy.

Each gives NaN outside its domain.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import special

from fuzzops.core.dtypes import Array

_LOG_SQRT_2PI = math.log(2 * math.pi) / 2
_TINY = 1e-300

# From here on, series in the Bernoulli numbers B2, B4, ... below are exact to float64.
_ASYMPTOTIC = 12
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}

# Taylor coefficients of c0, c1 and c2 in Temme's uniform expansion of the incomplete gamma.
_TEMME_FROM = 1e5
_TEMME = (
    (-1 / 3, 1 / 12, -2 / 135, 1 / 864, 1 / 2835, -139 / 777600, 1 / 25515, -571 / 261273600),
    (-1 / 540, -1 / 288, 1 / 378, -77 / 77760, 1 / 4860),
    (25 / 6048, -139 / 51840, 1 / 1296),
)


def _is_pole(x: Array) -> Any:
    return (x <= 0) & (x == np.rint(x))


def _stirling_remainder(x: Array) -> Any:
    """lgamma(x) - (x - 1/2) log x + x - log sqrt(2 pi), for large x."""
    return polyval(1 / x / x, [b / (n * (n - 1)) for n, b in _BERNOULLI.items()]) / x


def _divergence(a: Array, x: Array) -> Any:
    """r - 1 - log r for r = x / a, without its cancellation near r = 1."""
    excess = (x - a) / a
    series = excess**2 * polyval(-excess, 1 / np.arange(2, 20))
    log_ratio = np.where(x / a < _TINY, np.log(x) - np.log(a), np.log(x / a))
    return np.where(np.abs(excess) < 0.1, series, excess - log_ratio)


def lgamma(x: Array) -> Any:
    # SciPy overflows on subnormals.
    values = np.where(np.abs(x) < _TINY, -np.log(np.abs(x)), special.gammaln(x))
    return np.where(np.isinf(x), np.inf, values)


def digamma(x: Array) -> Any:
    # SciPy's own reflection loses digits just above a pole. This reduction is exact.
    reflection = np.where(x < 0, np.pi / np.tan(np.pi * (x - np.rint(x))), 0)
    return np.where(_is_pole(x), np.nan, special.psi(np.where(x < 0, 1 - x, x)) - reflection)


def trigamma(x: Array) -> Any:
    positive = special.zeta(2, np.where(x < 0, 1 - x, x))
    reflected = (np.pi / np.sin(np.pi * (x - np.rint(x)))) ** 2 - positive
    return np.where(_is_pole(x), np.nan, np.where(x < 0, reflected, positive))


def _temme(a: Array, x: Array) -> Any:
    divergence = _divergence(a, x)
    eta = np.sign(x - a) * np.sqrt(2 * divergence)
    # Beyond the clip the exponential is 0.
    c0, c1, c2 = (polyval(np.clip(eta, -0.2, 0.2), terms) for terms in _TEMME)
    weight = np.exp(-a * divergence - _LOG_SQRT_2PI) / np.sqrt(a)
    return special.ndtr(eta * np.sqrt(a)) - weight * (c0 + (c1 + c2 / a) / a)


def igamma(a: Array, x: Array) -> Any:
    # SciPy's series stops short in the lower tail of a large a, and rounds badly for a small one.
    inside = (x > 0) & (x < np.inf) & (a > 0) & (a < np.inf)
    large, small = inside & (a >= _TEMME_FROM), inside & (a < 1e-4)
    rest = ~(large | small)
    values = np.empty_like(x)
    values[rest] = special.gammainc(a[rest], x[rest])
    values[small] = 1 - special.gammaincc(np.maximum(a[small], _TINY), x[small])
    if large.any():
        values[large] = _temme(a[large], x[large])
    return values


def gamma_density(a: Array, x: Array) -> Any:
    """The derivative of `igamma` in x; one-sided at x = 0, where that is finite."""
    values = np.where((x == 0) & (a >= 1) & (a < np.inf), a == 1, np.nan)
    inside = (x > 0) & (x < np.inf) & (a > 0) & (a < np.inf)
    large, small = inside & (a >= _ASYMPTOTIC), inside & (a < _ASYMPTOTIC)

    shape, point = a[large], x[large]
    exponent = -shape * _divergence(shape, point) - _stirling_remainder(shape) - _LOG_SQRT_2PI
    values[large] = np.exp(exponent + np.log(shape) / 2 - np.log(point))

    # Long double, since exp magnifies the rounding of an exponent in the hundreds.
    shape, point = a[small].astype(np.longdouble), x[small].astype(np.longdouble)
    exponent = (shape - 1) * np.log(point) - point + np.log(shape)
    values[small] = np.exp(exponent) / special.gamma(a[small] + 1)
    return values


def lbeta(x: Array, y: Array) -> Any:
    """Return log B(x, y). Stirling's series replaces large lgammas, so they cancel analytically."""
    low, high = np.minimum(x, y), np.maximum(x, y)
    growth = np.log1p(low / high)
    shared = _stirling_remainder(high) - _stirling_remainder(low + high) - high * growth
    one_large = lgamma(low) + (low + shared) - low * np.log(high) - (low - 0.5) * growth
    both_large = (low - 0.5) * (np.log(low / high) - growth) - np.log(high) / 2
    both_large += shared + _stirling_remainder(low) + _LOG_SQRT_2PI
    return np.select(
        [low <= 0, low >= _ASYMPTOTIC, high >= _ASYMPTOTIC],
        [np.nan, both_large, one_large],
        lgamma(low) + lgamma(high) - lgamma(low + high),
    )


def lbeta_slope(x: Array, y: Array) -> Any:
    """Return digamma(x) - digamma(x + y), subtracted term by term since y may be far below x."""
    recurrence = sum(1 / (x + step) / (1 + (x + step) / y) for step in range(_ASYMPTOTIC))
    shifted = x + _ASYMPTOTIC
    growth = np.log1p(y / shifted)
    series = sum(
        b / n * (1 / shifted) ** n * np.expm1(-n * growth)
        for n, b in {1: 0.5, **_BERNOULLI}.items()
    )
    inside = (np.minimum(x, y) > 0) & (np.maximum(x, y) < np.inf)
    return np.where(inside, series - growth - recurrence, np.nan)
