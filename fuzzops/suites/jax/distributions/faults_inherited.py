"""Faults of the special functions, as they show in the distributions that call them."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT64
from fuzzops.oracle.extent import FINITE, GROSS, NONFINITE, Extent
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.distributions.points import Point, seen
from fuzzops.suites.jax.fault import Fault, f16, f64, i32
from fuzzops.suites.jax.regions import rounding
from fuzzops.suites.jax.special.faults import NEW, OLD
from fuzzops.suites.jax.special.faults_ratios import (
    discarded_branch_fails,
    lgamma_overflows,
    logarithms,
)

_LGAMMA = 16  # The size of the terms that lgamma adds where it is small itself.


def _gamma_arguments(p: Point) -> tuple[Any, Any]:
    """Return the shape and the point at which the call takes an incomplete gamma function."""
    if p.name == "poisson":
        return np.floor(p.z) + 1, p.a
    if p.name == "gennorm":
        return 1 / p.a, np.abs(p.z) ** p.a
    return (p.a / 2, p.z / 2) if p.name == "chi2" else (p.a, p.z)


def _exponent_cancels(p: Point) -> Any:
    a, x = _gamma_arguments(p)
    return ((a > 30) & (x > a / 4) & (x < 4 * a)) | lgamma_overflows(a, p.wide)


def _error_of_exponent(p: Point) -> Any:
    a, x = _gamma_arguments(p)
    return p.relative(rounding(logarithms(a) + np.abs(a * np.log(x)) + x, p.wide))


def _is_taken_from_one(p: Point) -> Any:
    a, x = _gamma_arguments(p)
    return (a < 0.3) & (x > 0) & (x < 1)


def _error_from_one(p: Point) -> Any:
    a, _ = _gamma_arguments(p)
    return p.relative(rounding(4 * (_LGAMMA - np.log(a)) / a, p.wide))


def _takes_fraction(p: Point) -> Any:
    a, x = _gamma_arguments(p)
    return x > np.fmax(a, 1)


def _error_of_betainc(p: Point) -> Any:
    least = np.fmin(np.fmin(p.a, p.b), 1)
    error = rounding(_LGAMMA + logarithms(p.a, p.b, p.a + p.b), p.wide) / least
    return np.fmin(p.relative(error), GROSS)


def _is_inside(p: Point) -> Any:
    return (p.z > 0) & (p.z < 1)


def _has_large_logarithms(p: Point) -> Any:
    return _is_inside(p) & (logarithms(p.a, p.b, p.a + p.b) > 60)


FAULTS = [
    Fault(
        shared_causes.UNPROMOTED_OPERANDS,
        *seen(
            "crash",
            lambda p: p.method == "ppf" or isinstance(p.scale, np.ndarray),
            {"gumbel_l gumbel_r: logpdf pdf ppf": (0.5, 0, 1)},
            saying="float0",
            during="grad",
        ),
    ),
    Fault(
        shared_causes.INCOMPLETE_GAMMA_EXPONENT,
        *seen(
            "output",
            _exponent_cancels,
            {"gamma chi2: cdf logcdf sf logsf": (3e38, 2e38), "poisson: cdf": (3e38, 4)},
            error=_error_of_exponent,
        ),
    ),
    Fault(
        shared_causes.GAMMAINCC_FROM_ONE,
        *seen(
            "output", _is_taken_from_one, {"gamma chi2: logsf": (0.5, 1e-6)}, error=_error_from_one
        ),
    ),
    Fault(
        shared_causes.GAMMA_FRACTION_STOPS,
        *seen(
            "grad",
            _takes_fraction,
            {
                "gamma: cdf logcdf sf logsf": (3.0722647, 1.5864515),
                "chi2: cdf logcdf sf logsf": (2 * 3.0722647, 2 * 1.5864515),
            },
            extent=Extent(0.05),
        ),
    ),
    Fault(
        shared_causes.INFINITE_GAMMA_SHAPE,
        *seen(
            "output",
            lambda p: p.x == np.inf,
            {"poisson: cdf": (np.inf, 2)},
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        shared_causes.GAMMA_SLOPE_AT_INFINITY,
        *seen(
            "grad",
            lambda p: p.x == np.inf,
            {"poisson: cdf": (np.inf, 2)},
            extent=NONFINITE,
            jax=NEW,
        ),
    ),
    Fault(
        shared_causes.BETAINC_LOGARITHMS,
        *seen(
            "output",
            _has_large_logarithms,
            {"beta: cdf logcdf sf logsf": (1e-6, 2, 1e6)},
            error=_error_of_betainc,
        ),
        *seen(
            "grad",
            _has_large_logarithms,
            {"beta: sf cdf logcdf logsf": (0.5, 127.2, 126.25)},
            pinned_in=f16,
            error=lambda p: rounding(logarithms(p.a, p.b, p.a + p.b), p.dtype),
        ),
    ),
    Fault(
        shared_causes.BETALN_DISCARDED_BRANCH,
        *seen(
            "grad",
            lambda p: discarded_branch_fails(p.shapes[-2], p.b, p.dtype),
            {"beta betabinom: logpdf *": (0.5, 0.09784, 0.06244)},
            pinned_in=f16,
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        shared_causes.BETAINC_FROM_ONE,
        *seen(
            "output",
            lambda p: _is_inside(p) & (np.fmin(p.a, p.b) < 0.4),
            {"beta: logcdf cdf": (0.875, 0.5, 1e-6), "beta: logsf sf": (0.125, 1e-6, 0.5)},
            error=_error_of_betainc,
        ),
    ),
    Fault(
        shared_causes.BETALN_EXPANSION,
        *seen(
            "output",
            lambda p: sum(p.shapes) >= 7,
            {"beta: logpdf pdf": (0.5, 10, 9), "betabinom: logpmf pmf": (i32(1), i32(2), 10, 9)},
            pinned_in=f64,
            error=lambda p: p.relative(1e-4),
            echo=FINITE,
            dtypes=[FLOAT64],
            jax=OLD,
        ),
    ),
]
