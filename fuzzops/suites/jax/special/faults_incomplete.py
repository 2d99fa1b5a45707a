"""Faults of the incomplete gamma and beta functions, and of the gamma quantiles."""

from typing import Any

import numpy as np
from scipy.special import betaincinv

from fuzzops.core.case import Call
from fuzzops.core.dtypes import DType
from fuzzops.oracle.extent import FINITE, NONFINITE, SAME_SIGN, Extent
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, bf16, f16, f32, f64
from fuzzops.suites.jax.regions import rounding
from fuzzops.suites.jax.special.faults import LATEST, NARROW, NEW, OLD, eps, seen, tiny, widened
from fuzzops.suites.jax.special.faults_ratios import is_large, lgamma_overflows, logarithms
from fuzzops.suites.jax.special.references import any_infinite, betainc

_INCOMPLETE = "gammainc gammaincc"
_QUANTILES = "gammaincinv gammainccinv"
_GRAD_A = "lax.igamma_grad_a"
_LARGEST_FRACTION = 1e4
_LGAMMA = 16  # The size of the terms that lgamma adds where it is small itself.
_STOPS_EARLY = Call(f32(1.5864515), f32(3.0722647))


def _factor_flushes(a: Any, x: Any, dtype: DType) -> Any:
    return (a > 0) & (a < 1) & (np.log(a) + a * np.log(x) - x < np.log(tiny(widened(dtype))) + 3)


def _has_tiny_shape(a: Any, x: Any) -> Any:
    return (a > 0) & (a < 1e-8)


def _takes_fraction(a: Any, x: Any) -> Any:
    return x > np.fmax(a, 1)


def _exponent_cancels(a: Any, x: Any) -> Any:
    return (a > 30) & (x > a / 4) & (x < 4 * a)


def _cancels_against_one(a: Any, b: Any, x: Any, *, dtype: DType, got: Any, expected: Any) -> Any:
    slight = np.abs(got - expected) < 128 * eps(widened(dtype))
    return np.fmin(a, b) < np.where(slight, 1, 0.4)


def _gamma_exponent(a: Any, x: Any) -> Any:
    """Return the total magnitude of the terms in the logarithm of the gamma density."""
    return logarithms(a) + np.abs(a * np.log(x) - np.log(x)) + x


def _beta_exponent(a: Any, b: Any, x: Any) -> Any:
    return logarithms(a, b, a + b) - np.log(x * (1 - x)) / 2


def _error_of_beta(a: Any, b: Any, x: Any, dtype: DType) -> Any:
    """Bound betainc's relative error.

    A result that is computed by subtraction from 1 may be as small as the lesser parameter.
    """
    return rounding(_LGAMMA + logarithms(a, b, a + b), widened(dtype)) / np.fmin(np.fmin(a, b), 1)


def _error_beside_one(a: Any, b: Any, y: Any, dtype: DType) -> Any:
    return rounding(1 + b, dtype) / (1 - betaincinv(a, b, y))


def _meets_flushed_betainc(a: Any, b: Any, y: Any, dtype: DType) -> Any:
    """Mark where y is so small that betaincinv's search meets a betainc flushed to zero.

    betainc is a power times a continued fraction, which can be as large as the parameters.
    """
    return (y > 0) & (y < np.clip(a + b, 2, _LARGEST_FRACTION) * tiny(widened(dtype)))


FAULTS = [
    Fault(
        "gammainc is NaN, not 1, for a = 0 and x < 1",
        seen(
            "gammainc",
            "output",
            Call(f32(0), f32(0.5)),
            lambda a, x: (a == 0) & (x < 1),
            extent=NONFINITE,
        ),
    ),
    Fault(
        shared_causes.INFINITE_GAMMA_SHAPE,
        seen(
            _INCOMPLETE,
            "output",
            Call(f32(np.inf), f32(2)),
            lambda a, x: a == np.inf,
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        shared_causes.GAMMA_SLOPE_AT_INFINITY,
        seen(
            _GRAD_A, "output", Call(f32(2), f32(np.inf)), lambda a, x: x == np.inf, extent=NONFINITE
        ),
        seen(
            _INCOMPLETE,
            "grad",
            Call(f32(2), f32(np.inf)),
            any_infinite,
            extent=NONFINITE,
        ),
    ),
    Fault(
        shared_causes.INCOMPLETE_GAMMA_EXPONENT,
        seen(
            _INCOMPLETE,
            "output",
            Call(f32(3e38), f32(4)),
            lambda a, x, dtype: _exponent_cancels(a, x) | lgamma_overflows(a, widened(dtype)),
            error=lambda a, x, dtype: rounding(_gamma_exponent(a, x), widened(dtype)),
        ),
        *(
            seen(name, "output", Call(f64(a), f64(y)), lambda a, y: a > 30, jax=NEW)
            for name, a, y in (("gammaincinv", 2**18, 2 / 3), ("gammainccinv", 70_000, 1.5e-8))
        ),
    ),
    Fault(
        "For a tiny a, the incomplete gamma functions divide by a what has been flushed to zero",
        seen(
            f"{_INCOMPLETE} {_GRAD_A}",
            "output",
            Call(f32(1.2e-38), f32(0.5)),
            _factor_flushes,
            extent=FINITE,
        ),
    ),
    Fault(
        "For a tiny a, the incomplete gamma functions exponentiate a large, rounded lgamma(a)",
        seen(
            "gammainc",
            "output",
            Call(f32(7.067284e-34), f32(0.0703553)),
            _has_tiny_shape,
        ),
        seen(
            _GRAD_A,
            "output",
            Call(f32(1.35877725e-33), f32(1.234043e-5)),
            _has_tiny_shape,
        ),
    ),
    Fault(
        shared_causes.GAMMA_FRACTION_STOPS,
        seen(_GRAD_A, "output", _STOPS_EARLY, _takes_fraction, extent=Extent(0.05)),
        seen(_INCOMPLETE, "grad", _STOPS_EARLY, _takes_fraction, extent=Extent(0.05)),
    ),
    Fault(
        "The gamma quantiles refine a residual that is flushed to zero for a tiny probability",
        seen(
            _QUANTILES,
            "output",
            Call(f32(2), f32(2.0**-126)),
            lambda a, y, dtype: y < tiny(widened(dtype)) / eps(widened(dtype)),
            extent=SAME_SIGN,
            jax=NEW,
        ),
    ),
    Fault(
        "The gamma quantiles' slopes rest on terms of order a log a that cancel",
        seen(
            _QUANTILES,
            "grad",
            Call(f32(8000), f32(0.125)),
            lambda a, y: a > 20,
            error=lambda a, y, dtype: rounding(4 * a * np.log(a), widened(dtype)),
            jax=NEW,
        ),
    ),
    Fault(
        shared_causes.GAMMAINCC_FROM_ONE,
        seen(
            "gammaincc",
            "output",
            Call(f32(1e-10), f32(0.5)),
            lambda a, x: (a < 0.3) & (x < 1),
            error=lambda a, x, dtype: rounding(4 * (_LGAMMA - np.log(a)) / a, widened(dtype)),
        ),
    ),
    Fault(
        "The slopes in x of the incomplete gamma and beta functions are exponentials of sums "
        "that are rounded to 16 bits",
        seen(
            _INCOMPLETE,
            "grad",
            Call(f16(5096), f16(5096)),
            lambda a, x, dtype: is_large(_gamma_exponent(a, x), dtype),
            error=lambda a, x, dtype: rounding(_gamma_exponent(a, x) / 2, dtype),
            dtypes=NARROW,
        ),
        seen(
            "betainc",
            "grad",
            Call(bf16(450), bf16(5.5), bf16(0.98828125)),
            lambda a, b, x, dtype: is_large(_beta_exponent(a, b, x), dtype),
            error=lambda a, b, x, dtype: rounding(_beta_exponent(a, b, x) / 2, dtype),
            dtypes=NARROW,
        ),
    ),
    Fault(
        shared_causes.BETAINC_LOGARITHMS,
        seen(
            "betainc",
            "output",
            Call(f32(1e37), f32(1), f32(0.5)),
            lambda a, b, x: (logarithms(a, b, a + b) > 60) & ~any_infinite(a, b),
            error=_error_of_beta,
        ),
        seen(
            "betaincinv",
            "output",
            Call(f32(0.015357), f32(248.63), f32(0.83333)),
            lambda a, b, y: logarithms(a, b, a + b) > 60,
            error=_error_of_beta,
            jax=LATEST,
        ),
    ),
    Fault(
        shared_causes.BETAINC_FROM_ONE,
        seen(
            "betainc",
            "output",
            Call(f32(0.5), f32(1e-10), f32(0.875)),
            _cancels_against_one,
            error=_error_of_beta,
        ),
        seen(
            "betaincinv",
            "output",
            Call(f32(1), f32(0.0066), f32(0.01)),
            lambda a, b, y: np.fmin(a, b) < 0.4,
            error=_error_of_beta,
            jax=LATEST,
        ),
    ),
    Fault(
        "betainc has a NaN gradient where a parameter of 0 or infinity makes it constant",
        seen(
            "betainc",
            "grad",
            Call(f32(0), f32(1e38), f32(0.5)),
            lambda a, b, x: (a == 0) | (b == 0) | any_infinite(a, b),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "Near the least normal y, betaincinv's search meets a flushed betainc, and goes by the "
        "first term of its series",
        seen(
            "betaincinv",
            "output",
            Call(f32(20), f32(2), f32(2.0**-126)),
            _meets_flushed_betainc,
            extent=SAME_SIGN,
            jax=LATEST,
        ),
    ),
    Fault(
        "betaincinv's slope is taken at its rounded result, whose distance from 1 has few digits",
        seen(
            "betaincinv",
            "grad",
            Call(f32(4), f32(2.0**-6), f32(0.2)),
            lambda a, b, y: y > np.ma.getdata(betainc(a, b, 0.97)),
            error=_error_beside_one,
            jax=LATEST,
        ),
    ),
]
