"""Faults of the ratios of gamma functions: beta, poch and comb."""

from typing import Any

import numpy as np
from scipy.special import betaln, digamma, gammaln

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT16, FLOAT64, DType, is_integer
from fuzzops.oracle.extent import ANY, FINITE, NONFINITE, OUT_OF_RANGE, SLIGHT, ZERO, Extent
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, bf16, f16, f32, f64, i32
from fuzzops.suites.jax.regions import rounding
from fuzzops.suites.jax.special.faults import (
    COTANGENT,
    EARLIER,
    LATEST,
    NARROW,
    NEW,
    OLD,
    eps,
    log_top,
    seen,
    tiny,
    top,
    widened,
)
from fuzzops.suites.jax.special.references import is_pole

_BETA = "beta betaln"


def is_large(logarithm: Any, dtype: DType) -> Any:
    """Mark the logarithms whose rounding error exceeds the allowance of their exponential."""
    return np.abs(logarithm) > (1 if dtype in NARROW else 20)


def logarithms(*args: Any) -> Any:
    return sum(np.abs(gammaln(each)) for each in args)


def _beside_pole(x: Any, distance: Any) -> Any:
    return (x < 0.5) & (np.abs(x - np.rint(x)) <= distance)


def _sum_is_pole(a: Any, b: Any, dtype: DType) -> Any:
    return _beside_pole(a + b, eps(dtype) * np.abs(a + b))


def _far_apart(a: Any, b: Any, ratio: float) -> Any:
    return (np.abs(a) < ratio * np.abs(b)) | (np.abs(b) < ratio * np.abs(a))


def lgamma_overflows(a: Any, dtype: DType) -> Any:
    return np.isfinite(a) & (a > top(dtype) / log_top(dtype) / 2)


def _comb_cancels(n: Any, k: Any, dtype: DType, repetition: bool = False) -> Any:
    n = n + k - 1 if repetition else n
    slack = 2 * eps(dtype) * k if repetition else 0
    return (k >= 0) & (k <= n + slack) & is_large(logarithms(n + 1, k + 1, n - k + 1), dtype)


def _gammas_leave_range(z: Any, m: Any, dtype: DType) -> Any:
    return ~is_pole(z) & (np.fmax(logarithms(z), logarithms(z + m)) > log_top(dtype) - 3)


def _error_of_subnormal_gammas(z: Any, m: Any, dtype: DType) -> Any:
    """Bound the ratio's error by the spacing of subnormal numbers, relative to each gamma."""
    return eps(dtype) * tiny(dtype) * (np.exp(-gammaln(z)) + np.exp(-gammaln(z + m)))


def discarded_branch_fails(a: Any, b: Any, dtype: DType) -> Any:
    """Mark where the branch that betaln discards is not finite, which makes the gradient NaN.

    That branch takes high powers of both of the ratios below.
    """
    ratios = np.fmax(np.abs(np.fmin(a, b) / (a + b)), 1) * np.fmax(1 / np.fmax(a, b), 1)
    return (a + b <= 0) | (ratios > top(dtype) ** (1 / 14))


def _terms_overflow(a: Any, b: Any, dtype: DType) -> Any:
    """Mark where beta overflows times a digamma, or times the large argument of its series."""
    digammas = sum(np.abs(digamma(each)) for each in (a, b, a + b))
    factor = np.fmax(digammas, np.fmax(a, b))
    return betaln(a, b) + np.log(COTANGENT * factor) > log_top(dtype)


def _error_of_comb(n: Any, k: Any, dtype: DType, repetition: bool = False) -> Any:
    n = n + k - 1 if repetition else n
    return rounding(logarithms(n + 1, k + 1, n - k + 1), dtype)


def _error_of_betaln(a: Any, b: Any, dtype: DType) -> Any:
    """Bound the relative error of both beta and betaln.

    The absolute error of the logarithm is the relative error of beta.
    """
    size = logarithms(a, b, a + b) + np.abs((a + b) * digamma(a + b))
    return rounding(size, dtype) / np.fmin(np.abs(betaln(a, b)), 1)


def _error_of_digammas(x: Any, step: Any, dtype: DType) -> Any:
    """Bound the relative error of digamma(x + step) - digamma(x)."""
    ends = digamma(x), digamma(x + step)
    # Rounding x + step moves it along a slope that is steep between the poles.
    steepness = np.maximum(-(x + step), 0) * (np.pi / np.sin(np.pi * (x + step))) ** 2
    size = 4 + np.abs(ends[0]) + np.abs(ends[1]) + np.nan_to_num(steepness)
    return rounding(size / (ends[1] - ends[0]), dtype)


FAULTS = [
    Fault(
        shared_causes.BETALN_EXPANSION,
        seen(
            _BETA,
            "output",
            Call(f64(10), f64(9)),
            lambda a, b: (np.fmax(a, b) >= 8) & (np.fmax(a, b) < 1e4),
            extent=Extent(1e-4),
            dtypes=[FLOAT64],
            jax=OLD,
        ),
    ),
    Fault(
        "betaln expands in a + b even where a negative argument makes that small or negative",
        seen(
            _BETA,
            "output",
            Call(f32(-20.5), f32(10.25)),
            lambda a, b: (np.fmax(a, b) >= 8) & (a + b < 8),
            extent=ANY,
            jax=OLD,
        ),
    ),
    Fault(
        shared_causes.BETALN_DISCARDED_BRANCH,
        seen(
            _BETA,
            "grad",
            Call(f32(-0.5), f32(0.25)),
            discarded_branch_fails,
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "betaln divides by its larger argument, and that ratio or its slope is flushed to zero",
        seen(
            _BETA,
            "output",
            Call(f32(0.25), f32(3e38)),
            lambda a, b, dtype: _far_apart(a, b, 4 * tiny(dtype)),
            extent=FINITE,
            jax=OLD,
        ),
        seen(
            _BETA,
            "grad",
            Call(f32(0.125), f32(1e20)),
            lambda a, b, dtype: np.fmax(a, b) > tiny(dtype) ** -0.5 / 2,
            extent=ANY,
            jax=OLD,
        ),
    ),
    Fault(
        "The gradient of betaln overflows in the larger argument times the cotangent",
        seen(
            "betaln",
            "grad",
            # Enough elements that one meets a cotangent above 1.
            Call(f32([100] * 32), f32([3.4e38] * 32)),
            lambda a, b, dtype: (
                (np.abs(np.fmin(a, b)) >= 7) & (np.fmax(a, b) > top(widened(dtype)) / COTANGENT)
            ),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "betaln subtracts logarithms of gamma that cancel or overflow",
        seen(
            _BETA,
            "output",
            Call(f32(2e37), f32(2e37)),
            lambda a, b, dtype: (
                lgamma_overflows(np.fmin(a, b), dtype)
                | (a / 2 + b / 2 > top(dtype) / 2)
                | (
                    is_large(logarithms(a, b, a + b), dtype)
                    & ((np.fmin(a, b) < 0) | (dtype in NARROW))
                )
            ),
            error=_error_of_betaln,
            extent=OUT_OF_RANGE,
            jax=OLD,
        ),
    ),
    Fault(
        "betaln rounds a + b, which gamma magnifies beside a pole",
        seen(
            _BETA,
            "output",
            Call(f32(2e-7), f32(-5.001)),
            lambda a, b, dtype: (a + b < 0) & is_large((a + b) * digamma(a + b), dtype),
            error=_error_of_betaln,
            jax=OLD,
        ),
        seen(
            "betaln",
            "output",
            Call(f32(-10.5), f32(0.49999997)),
            _sum_is_pole,
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "beta is NaN, not 0, where a + b is a pole of gamma",
        seen(
            "beta",
            "output",
            Call(f32(-2.5), f32(0.5)),
            _sum_is_pole,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "beta is NaN where a or b is a negative integer, since gamma has no sign there",
        seen(
            "beta",
            "output",
            Call(f32(-1), f32(2.5)),
            lambda a, b: (is_pole(a) & (a < 0)) | (is_pole(b) & (b < 0)),
            extent=NONFINITE,
        ),
    ),
    Fault(
        shared_causes.SORTED_OPERANDS,
        seen(
            _BETA, "grad2", Call(f32(1.25), f32(1.25)), lambda a, b: a == b, extent=FINITE, jax=OLD
        ),
    ),
    Fault(
        "beta has a slope of 0 where a + b is 0, since it selects a constant there",
        seen("beta", "grad", Call(f32(0.5), f32(-0.5)), lambda a, b: a == -b, extent=ZERO, jax=NEW),
    ),
    Fault(
        "beta is the exponential of a rounded logarithm, which is large for a tiny argument",
        seen(
            "beta",
            "output",
            Call(bf16(2.0**-110), bf16(1)),
            lambda a, b, dtype: is_large(betaln(a, b), dtype) & (np.fmin(np.abs(a), np.abs(b)) < 1),
            error=_error_of_betaln,
        ),
    ),
    Fault(
        "The gradient of beta multiplies its value by each term's factor apart, which overflows",
        seen("beta", "grad", Call(f32(-32.75), f32(190)), _terms_overflow, extent=NONFINITE),
    ),
    Fault(
        "The gradient of a ratio of gammas is a difference of digammas, which cancels",
        seen(
            _BETA,
            "grad",
            Call(f32(1.5), f32(2.0**-26)),
            lambda a, b, dtype: _far_apart(a, b, 0.5 if dtype in NARROW else 0.02),
            error=lambda a, b, dtype: np.fmax(
                _error_of_digammas(a, b, dtype), _error_of_digammas(b, a, dtype)
            ),
        ),
        seen(
            "poch",
            "grad",
            Call(f32(-4.75), f32(2.0**-24)),
            lambda z, m, dtype: (
                (np.abs(m / z) < (0.5 if dtype in NARROW else 0.02)) | _beside_pole(z, 0.01)
            ),
            error=_error_of_digammas,
            extent=ZERO | SLIGHT,
        ),
    ),
    Fault(
        "poch divides two gammas that overflow or underflow, although their ratio does not",
        seen(
            "poch",
            "output",
            Call(f32(40), f32(1)),
            _gammas_leave_range,
            extent=OUT_OF_RANGE,
            jax=EARLIER,
        ),
        seen(
            "poch",
            "output",
            Call(f32(-44.5), f32(-2)),
            lambda z, m, dtype: _gammas_leave_range(z, m, dtype) & (np.fmin(z, z + m) <= 0),
            extent=OUT_OF_RANGE,
            jax=LATEST,
        ),
        seen(
            "poch",
            "output",
            Call(f16(-11.4), f16(1)),
            lambda z, m, dtype: np.fmin(gammaln(z), gammaln(z + m)) < np.log(tiny(dtype)),
            error=_error_of_subnormal_gammas,
            dtypes=(FLOAT16,),  # The CPU flushes the subnormal numbers of wider dtypes.
        ),
    ),
    Fault(
        "poch or its gradient is NaN where z is a pole of gamma, or z + m rounds to one",
        seen(
            "poch",
            "output",
            Call(f32(-3), f32(2)),
            lambda z, m, dtype: (
                is_pole(z)
                | _beside_pole(z + m, eps(dtype) * np.abs(z + m))
                | (np.abs(z + m) < tiny(dtype))
            ),
            extent=NONFINITE,
        ),
        seen(
            "poch",
            "output",
            Call(i32(2**26), i32(1 - 2**26)),
            lambda z, m, dtype: is_integer(dtype) & is_pole(np.float32(z) + np.float32(m)),
            extent=NONFINITE,
        ),
    ),
    Fault(
        shared_causes.GAMMA_BY_LOGARITHM,
        seen(
            "poch",
            "output",
            Call(bf16(28), bf16(0.5)),
            lambda z, m, dtype: is_large(logarithms(z, z + m), dtype),
            error=lambda z, m, dtype: rounding(logarithms(z, z + m), dtype),
            jax=OLD,
        ),
    ),
    Fault(
        "poch rounds z + m, which the steep gamma of that sum magnifies",
        seen(
            "poch",
            "output",
            Call(f16(-1.0625), f16(0.0004)),
            lambda z, m, dtype: is_large((z + m) * digamma(z + m), dtype),
            error=lambda z, m, dtype: rounding((z + m) * digamma(z + m), dtype),
        ),
    ),
    Fault(
        "comb subtracts logarithms of factorials, which cancel or overflow",
        seen(
            "comb",
            "output",
            Call(f32(2.0**18), f32(2)),
            _comb_cancels,
            error=_error_of_comb,
            extent=OUT_OF_RANGE,
        ),
    ),
]
