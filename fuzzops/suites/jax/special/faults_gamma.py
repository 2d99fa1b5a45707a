"""Faults of the gamma function, its derivatives and zeta."""

from typing import Any

import numpy as np
from scipy.special import gammaln, loggamma

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX, FLOAT, FLOAT16, FLOAT32, FLOAT64, DType
from fuzzops.oracle.extent import ANY, FINITE, GROSS, NONFINITE, OUT_OF_RANGE, SAME_SIGN, Extent
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, bf16, c64, f16, f32, f64
from fuzzops.suites.jax.regions import negative_zero, rounding
from fuzzops.suites.jax.special.faults import (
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

_POLYGAMMA = "polygamma lax.polygamma"
_LOG_OF_TERMS = 12  # how much larger than gamma the terms of its gradient get, cotangent included
_ZETA = "zeta lax.zeta"


def _unreflected(*args: Any) -> Any:
    return np.min(np.broadcast_arrays(*args), axis=0) < -2


def _terms_flush(s: Any, q: Any, dtype: DType) -> Any:
    return s * np.log(q) > np.log(eps(widened(dtype)) / tiny(widened(dtype)))


def _powers_overflow(s: Any, q: Any, dtype: DType) -> Any:
    both_signs = (q < 0) & (-s * np.log(np.abs(q - np.rint(q))) > log_top(widened(dtype)))
    return both_signs | (s > (1e10 if dtype == FLOAT64 else 1000))


def _sine_overflows(z: Any, power: int, dtype: DType) -> Any:
    return (z.real < 0.5) & (power * np.pi * np.abs(z.imag) > log_top(dtype) - 3)


def _shifted_too_little(z: Any, dtype: DType) -> Any:
    steps, excess = 0.5 - z.real, (-0.5 - z.real) % 1  # Adding 0.5 may round in float64 too.
    return (excess > 0) & (excess < eps(dtype) * steps) & _sine_overflows(z, 1, dtype)


def _sine_spoils_slope(z: Any, dtype: DType) -> Any:
    """Mark where the reflection formula's sine makes gamma's gradient overflow or underflow.

    The backward pass divides gamma by the sine, before it multiplies by the cosine.
    """
    flushes = loggamma(z).real - np.pi * np.abs(z.imag) < np.log(tiny(dtype) / eps(dtype))
    return _sine_overflows(z, 2, dtype) | ((z.real < 0.5) & flushes)


def _within_lanczos_error(x: Any, terms: Any = 1, *, dtype: DType, got: Any, expected: Any) -> Any:
    return np.abs(got - expected) < 40 * terms * eps(widened(dtype))


def _expansion_error(*args: Any) -> Any:
    """Bound the relative error of zeta's asymptotic expansion.

    The expansion starts at q + 9, and has no correct digit where that is small or negative.
    """
    return np.where(np.min(np.broadcast_arrays(*args), axis=0) < -6, GROSS, 1e-3)


FAULTS = [
    Fault(
        "XLA's lgamma adds terms far larger than itself, whose rounding shows around its minima",
        seen(
            "gammaln loggamma",
            "output",
            Call(f32([1.6351093] * 64)),
            _within_lanczos_error,
            extent=FINITE,
            jax=OLD,
        ),
        seen(
            "multigammaln",
            "output",
            Call(f32([1.8667587] * 64), 2),
            _within_lanczos_error,
            extent=FINITE,
            jax=OLD,
        ),
    ),
    Fault(
        shared_causes.GAMMA_BY_LOGARITHM,
        seen(
            "gamma",
            "output",
            Call(bf16(2.0**-110)),
            lambda x, dtype: np.abs(x) < (0.2 if dtype in NARROW else 1e-13),
            error=lambda x, dtype: rounding(np.log(np.abs(x)), dtype),
            dtypes=FLOAT,
            jax=OLD,
        ),
    ),
    Fault(
        "The complex gamma reflects through sin(πz), which overflows far from the real axis",
        seen(
            "gamma",
            "output",
            Call(c64(-1 + 36j)),
            lambda z, dtype: _sine_overflows(z, 1, dtype),
            extent=OUT_OF_RANGE,
            dtypes=COMPLEX,
        ),
        seen(
            "gamma",
            "grad",
            Call(c64(-0.5 + 63.5j)),
            _sine_spoils_slope,
            extent=OUT_OF_RANGE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "The gradient of complex gamma has terms far larger than itself, which overflow first",
        seen(
            "gamma",
            "grad",
            Call(c64(49.8 - 87.3j)),
            lambda z, dtype: loggamma(z).real > log_top(dtype) - _LOG_OF_TERMS,
            extent=NONFINITE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "The complex gamma is NaN, not 0, where πz or z log z overflows",
        seen(
            "gamma",
            "output",
            Call(c64(-2e38 + 1j)),
            lambda z, dtype: np.abs(z) > top(dtype) / log_top(dtype) / 2,
            extent=NONFINITE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "The complex loggamma rounds its count of steps down, and then reflects through a sine "
        "that overflows",
        seen(
            "loggamma",
            "output",
            Call(c64(-0.50000006 - 100j)),
            _shifted_too_little,
            extent=OUT_OF_RANGE | Extent(0.1),
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "The complex loggamma overflows in z log z before it subtracts z",
        seen(
            "loggamma",
            "output",
            Call(c64(4.06e36)),
            lambda z, dtype: np.abs(z) > top(dtype) / log_top(dtype) / 2,
            extent=NONFINITE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "loggamma is NaN at 0, where it is infinite",
        seen("loggamma", "output", Call(f32(0)), lambda x: x == 0, extent=NONFINITE, jax=OLD),
    ),
    Fault(
        "loggamma takes the upper side of its branch cut for an imaginary part of -0 too",
        seen(
            "loggamma",
            "output",
            Call(c64(complex(-2.5, -0.0))),
            lambda z: (z.real < 0) & (z.imag == 0) & np.signbit(z.imag),
            gives=lambda z: Call(z + 0),
            dtypes=COMPLEX,
            jax=OLD,
        ),
    ),
    Fault(
        "factorial has a NaN gradient at negative integers, from the branch that it discards",
        seen(
            "factorial", "grad", Call(f32(-2)), lambda n: is_pole(n + 1), extent=NONFINITE, jax=OLD
        ),
    ),
    Fault(
        "digamma is NaN at ±0, where it is ∓∞",
        seen("digamma", "output", Call(f32(0)), lambda x: x == 0, extent=NONFINITE, jax=OLD),
        seen(
            _POLYGAMMA,
            "output",
            Call(0, f32(0)),
            lambda n, x: (n == 0) & (x == 0),
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "XLA's zeta, and so polygamma, is NaN at q = +0 unless s is even, although q⁻ˢ is +∞",
        seen(
            _ZETA,
            "output",
            Call(f32(3), f32(0)),
            lambda s, q: (q == 0) & (s > 1) & (s % 2 != 0),
            extent=NONFINITE,
        ),
        seen(
            _POLYGAMMA,
            "output",
            Call(2, f32(0)),
            lambda n, x: (x == 0) & (n > 0) & (n % 2 == 0),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "polygamma of order 0 is -∞ at -0, where digamma is +∞",
        seen(
            _POLYGAMMA,
            "output",
            Call(0, f32(-0.0)),
            lambda n, x: (n == 0) & negative_zero(x),
            extent=NONFINITE,
            jax=NEW,
        ),
    ),
    Fault(
        "XLA's zeta, and so polygamma, takes nine steps and then expands as if q were large, "
        "even if it is still negative",
        seen(
            _ZETA,
            "output",
            Call(f32(512), f32(-18.84375)),
            lambda s, q: _unreflected(q),
            error=_expansion_error,
        ),
        seen(
            _POLYGAMMA,
            "output",
            Call(1, f32(-20.5)),
            lambda n, x: (n > 0) & _unreflected(x),
            error=_expansion_error,
        ),
        seen(
            _POLYGAMMA,
            "grad",
            Call(0, f32(-20.5)),
            lambda n, x: _unreflected(x),
            error=_expansion_error,
        ),
        seen("digamma", "grad", Call(f32(-20.5)), _unreflected, error=_expansion_error),
        seen("gammaln", "grad2", Call(f32(-20.5)), _unreflected, extent=ANY),
        seen("gamma", "grad2", Call(f64(-9.25)), _unreflected, extent=ANY, dtypes=FLOAT),
        seen(
            "poch",
            "grad2",
            Call(f64(-9.25), f64(3.5)),
            lambda z, m: _unreflected(z, z + m),
            extent=ANY,
        ),
        seen(
            "beta betaln",
            "grad2",
            Call(f64(-9.25), f64(12.5)),
            lambda a, b: _unreflected(a, b, a + b),
            extent=ANY,
            jax=OLD,
        ),
    ),
    Fault(
        "XLA's zeta, and so polygamma, scales up a power of q that has been flushed to zero",
        seen(_ZETA, "output", Call(f32(2), f32(1e20)), _terms_flush, extent=SAME_SIGN, jax=OLD),
        seen(
            _POLYGAMMA,
            "output",
            Call(12, f32(1500)),
            lambda n, x, dtype: (n > 0) & _terms_flush(n + 1, x, dtype),
            extent=SAME_SIGN,
        ),
        seen(
            _POLYGAMMA,
            "grad",
            Call(0, f32(1e20)),
            lambda n, x, dtype: _terms_flush(n + 2, x, dtype),
            extent=SAME_SIGN,
            jax=OLD,
        ),
        seen(
            "digamma",
            "grad",
            Call(f32(1e20)),
            lambda x, dtype: _terms_flush(2, x, dtype),
            extent=SAME_SIGN,
            jax=OLD,
        ),
    ),
    Fault(
        "XLA's zeta is NaN for a large exponent, where its terms overflow",
        seen(
            _ZETA,
            "output",
            Call(f32(1e6), f32(1)),
            _powers_overflow,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "Under differentiation zeta returns the value of another series, which is finite for x < 1",
        seen("zeta", "grad", Call(f32(0.5), f32(1)), lambda s, q: s <= 1, extent=ANY, jax=OLD),
    ),
    Fault(
        "The series that zeta differentiates has a NaN slope, not 0, at an infinite q",
        seen(
            "zeta",
            "grad",
            Call(f32(2), f32(np.inf)),
            lambda s, q: q == np.inf,
            extent=NONFINITE,
            jax=NEW,
        ),
    ),
    Fault(
        "The series that zeta differentiates overflows in 16 bits",
        seen(
            "zeta",
            "grad",
            Call(f16(200), f16(1)),
            lambda s, q, dtype: (s > 100) | (dtype == FLOAT16),
            extent=OUT_OF_RANGE,
            dtypes=NARROW,
        ),
    ),
    Fault(
        "polygamma multiplies by an n! that has overflowed",
        seen(
            _POLYGAMMA,
            "output",
            Call(40, f32(8)),
            lambda n, x, dtype: gammaln(n + 1) > log_top(widened(dtype)),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "polygamma takes n! from a rounded lgamma, which shows where its slope is small",
        seen(_POLYGAMMA, "output", Call(9, f32(-0.5)), lambda n, x: (n > 6) & (x < 0)),
    ),
    Fault(
        "XLA's zeta, and so polygamma, is NaN at infinity, where it is 0",
        seen(
            _ZETA,
            "output",
            Call(f32(2), f32(np.inf)),
            lambda s, q: q == np.inf,
            extent=NONFINITE,
            jax=OLD,
        ),
        seen(
            _POLYGAMMA,
            "output",
            Call(1, f32(np.inf)),
            lambda n, x: (n > 0) & (x == np.inf),
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "bernoulli divides by π² last, after a product that may have overflowed",
        seen(
            "bernoulli",
            "output",
            Call(64, dtype=FLOAT32),
            lambda n, dtype, expected: np.abs(expected) > top(dtype) / np.pi**2,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "bernoulli cuts the series for ζ(n) off after 49 terms",
        seen(
            "bernoulli",
            "output",
            Call(4, dtype=FLOAT64),
            lambda n, dtype: (dtype == FLOAT64) & np.isin(np.arange(n + 1), (4, 6, 8)),
            extent=Extent(1e-4),
        ),
    ),
]
