"""The functions of a univariate distribution, in SciPy and derived from its formulas in mpmath."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import mpmath as mp
import numpy as np
import scipy  # It loads scipy.stats on first use, which takes a second.
from scipy import special

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.reference.masks import masked
from fuzzops.strategies.domain import Domain
from fuzzops.suites.jax.distributions import references_formulas as exact
from fuzzops.suites.jax.special.references_formulas import Formula, cancelling

DENSITIES = ("pdf", "logpdf", "pmf", "logpmf")
QUANTILES = ("ppf", "isf")
_SERIES_REACH = 3e-6  # Here two terms are as accurate as the inverse of a rounded probability.
_DISCRETE = ("bernoulli", "betabinom", "binom", "geom", "nbinom", "poisson")


def _log_normal_mass(a: Array, b: Array) -> Array:
    low, high = special.log_ndtr(np.where(a > 0, -b, a)), special.log_ndtr(np.where(a > 0, -a, b))
    central = np.log((special.erf(b / 2**0.5) - special.erf(a / 2**0.5)) / 2)
    is_central = np.fmax(np.abs(a), np.abs(b)) < 1
    in_a_tail = np.where(np.isneginf(high), high, high + np.log(-np.expm1(low - high)))
    return np.asarray(np.where(is_central, central, in_a_tail))


def _past_an_end(q: Array, end: Array, log_mass: Array) -> Array:
    """Return a truncated normal's quantile by its series at the lower end, or NaN far from it."""
    step = np.exp(np.log(q) + log_mass - scipy.stats.norm.logpdf(end))
    is_near = step * (1 + np.abs(end)) < _SERIES_REACH
    return np.where(is_near, end + step * (1 + end * step / 2), np.nan)


@cache
def _truncated_normal() -> Any:
    """SciPy's own tails may recurse for ever, and its quantiles round a small tail away."""

    class Truncated(type(scipy.stats.truncnorm)):  # type: ignore[misc]
        def _logcdf(self, x: Array, a: Array, b: Array) -> Array:
            below, above = _log_normal_mass(a, x), _log_normal_mass(x, b)
            return np.asarray(-np.logaddexp(0, above - below))

        def _logsf(self, x: Array, a: Array, b: Array) -> Array:
            return self._logcdf(-x, -b, -a)

        def _ppf(self, q: Array, a: Array, b: Array) -> Array:
            mass = _log_normal_mass(a, b)
            above, below = _past_an_end(q, a, mass), -_past_an_end(1 - q, -b, mass)
            choices = [above, below, super()._ppf(q, a, b)]
            return np.asarray(np.select([np.isfinite(above), np.isfinite(below), True], choices))

        def _isf(self, q: Array, a: Array, b: Array) -> Array:
            return np.asarray(-self._ppf(q, -b, -a))

    return Truncated(name="truncnorm")


@dataclass(frozen=True)
class Distribution:
    """One distribution: its functions in JAX, the domains of its shapes, and its definition."""

    name: str
    methods: str
    """Its functions besides the density or mass, and the logarithm of that."""

    shapes: Sequence[Domain]
    density: Formula
    tails: Formula | None = None
    quantile: Formula | None = None

    @property
    def twin(self) -> Any:
        return _truncated_normal() if self.name == "truncnorm" else getattr(scipy.stats, self.name)

    @property
    def is_discrete(self) -> bool:
        return self.name in _DISCRETE

    def support(self, *shapes: Any) -> tuple[Any, Any]:
        """Return the ends of the standard support, which are NaN for invalid shapes."""
        low, high = self.twin.support(*shapes)
        # The density of an angle repeats, though SciPy states one period as its support.
        return (low * np.inf, high * np.inf) if self.name == "vonmises" else (low, high)

    def split(self, parameters: Sequence[Any], loc: Any = 0, scale: Any = 1) -> tuple[Any, ...]:
        """Return the shapes, the location and the scale, whether given by position or by name."""
        count = len(self.shapes)
        return parameters[:count], *parameters[count:], *(loc, scale)[len(parameters) - count :]

    def reference(self, method: str) -> Callable[..., Array]:
        """Return SciPy's function, masked where it states no value."""
        # SciPy's own densities raise where Boost overflows.
        is_plain = method in ("pdf", "pmf")

        def reference(*args: Any, limits: Any = None, **named: Any) -> Array:
            x, *parameters = (np.asarray(each, FLOAT64) for each in args)
            values = getattr(self.twin, f"log{method}" if is_plain else method)(
                x, *parameters, **named
            )
            values = np.asarray(np.exp(values) if is_plain else values, FLOAT64)
            # Its quantile of 0 lies one below a discrete support, by a convention of its own.
            unspecified = (x == 0) & (self.is_discrete and method in QUANTILES)
            if limits is not None and method not in QUANTILES:
                shapes, loc, scale = self.split(parameters, **named)
                unspecified = unspecified | self._is_lost(x, shapes, loc, scale, limits)
            if np.isnan(values).any():
                # JAX checks few parameters. At an infinite point, SciPy's NaN is a missed limit.
                invalid = np.isnan(self.twin.support(*parameters, **named)[0])
                missed = np.isinf(x) & (method not in QUANTILES)
                unspecified = unspecified | invalid | (missed & np.isnan(values))
            return masked(values, unspecified)

        return reference

    def _is_lost(self, x: Array, shapes: Sequence[Any], loc: Any, scale: Any, limits: Any) -> Any:
        """Mark the points that (x - loc) / scale, from which every formula starts, cannot hold.

        It may overflow in float16, or lose half the digits of its distance from the support's end.
        """
        overflows = np.isfinite(x) & (np.abs(x - loc) > float(limits.max))
        z, is_rounded = (x - loc) / scale, ((loc != 0) | (scale != 1)) & (not self.is_discrete)
        near = float(limits.eps) ** 0.5
        low, high = (np.abs(z / end - 1) < near for end in self.support(*shapes))
        return overflows | (is_rounded & (low | high))

    def formula(self, method: str) -> Formula:
        """Return the function in mpmath."""

        def formula(x: Any, *parameters: Any, **named: Any) -> Any:
            shapes, loc, scale = self.split(parameters, **named)
            ends = [mp.mpf(float(each)) for each in self.support(*map(float, shapes))]
            if mp.isnan(ends[0]) or scale <= 0:
                return mp.nan
            if method in QUANTILES:
                tails = (x, 1 - x) if method == "ppf" else (1 - x, x)
                return loc + scale * self._quantile(*tails, shapes, *ends)
            z = (x - loc) / scale
            if method in DENSITIES:
                inside = ends[0] <= z <= ends[1] and (not self.is_discrete or mp.isint(z))
                logarithm = self.density(z, *shapes) - mp.log(scale) if inside else -mp.inf
                return logarithm if method.startswith("log") else mp.exp(logarithm)
            own, other = self._tails(z, shapes, *ends)[:: 1 if method.endswith("cdf") else -1]
            return exact.log_of(own, other) if method.startswith("log") else own

        return cancelling(formula)

    def _tails(self, z: Any, shapes: Sequence[Any], low: Any, high: Any) -> Any:
        assert self.tails is not None
        if z < low or (z == low and not self.is_discrete):
            return 0, 1
        return (1, 0) if z >= high else self.tails(z, *shapes)

    def _quantile(self, p: Any, q: Any, shapes: Sequence[Any], low: Any, high: Any) -> Any:
        assert self.quantile is not None
        if min(p, q) < 0:
            return mp.nan
        if min(p, q) == 0 and not self.is_discrete:
            return high if p else low
        return self.quantile(p, q, *shapes)


def poisson_entropy(mu: Any, loc: Any = 0) -> Array:
    """Compute the entropy from its sum or its series. SciPy's sum stops short for a large mean."""
    mu = np.asarray(mu + np.zeros(np.shape(loc)))
    k = np.arange(exact.ENTROPY_TERMS)
    logarithms = special.xlogy(k, mu[..., None]) - mu[..., None] - special.gammaln(k + 1)
    summed = -np.sum(np.exp(logarithms) * logarithms, -1, where=~np.isneginf(logarithms))
    short = sum(c / mu**power for power, c in enumerate(exact.ENTROPY_SERIES, 1))
    series = np.log(2 * np.pi * np.e * mu) / 2 - short
    return masked(np.where(mu < exact.ENTROPY_SERIES_FROM, summed, series), mu < 0)
