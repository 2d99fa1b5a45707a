"""Faults of the Bessel functions, sinc, and the exponential and trigonometric integrals."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln, iv, kv, yv

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX, FLOAT, FLOAT16, DType
from fuzzops.oracle.extent import ANY, FINITE, NONFINITE, NONZERO, OUT_OF_RANGE, Extent
from fuzzops.suites.jax.fault import Fault, c64, f16, f32, f64
from fuzzops.suites.jax.regions import rounding
from fuzzops.suites.jax.special.faults import (
    COTANGENT,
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


def _exp_overflows(x: Any, dtype: DType) -> Any:
    return np.abs(x) > log_top(dtype) * (1 - eps(dtype))


def _sine_overflows(x: Any, dtype: DType) -> Any:
    return (np.abs(x) > top(dtype) / 3.2) | _exp_overflows(np.pi * x.imag, dtype)


def _log_of_recurrence(z: Any, n_iter: int) -> Any:
    """Bound the log of the last value of bessel_jn's backward recurrence, which starts at 1e-16."""
    steps = n_iter + 1
    return np.log(1e-16) + gammaln(steps + 1) + steps * np.log(2 / np.abs(z)) + z * z / steps / 3


def _neighbours_overflow(bessel: Callable[..., Any]) -> Callable[..., Any]:
    return lambda n, z, dtype: ~(np.abs(bessel(n - 1, z)) + np.abs(bessel(n + 1, z)) < top(dtype))


def _is_far_out(x: Any, dtype: DType) -> Any:
    return np.abs(x) > (4 if dtype in NARROW else 30)


def _is_near_zero(x: Any, dtype: DType) -> Any:
    return (x != 0) & (np.abs(x) < (0.5 if dtype in NARROW else 0.1))


FAULTS = [
    Fault(
        "i0 and i1 multiply by an exp(|x|) that overflows before they do",
        seen("i0 i1 numpy.i0", "output", Call(f32(90)), _exp_overflows, extent=NONFINITE, jax=OLD),
        seen(
            "i0 i1 numpy.i0",
            "grad",
            Call(f32([88.7] * 32)),  # Enough elements that one meets a cotangent above 1.
            lambda x, dtype: np.abs(x) > log_top(dtype) - 3,
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "i1's slope is i0(x) - i1(x) / x, and i0 overflows before that difference does",
        seen(
            "i1",
            "grad",
            Call(f16(13.3125)),
            lambda x, dtype: iv(0, x) > 0.99 * top(dtype),
            extent=NONFINITE,
            jax=NEW,
        ),
    ),
    Fault(
        "i0 and i1 have the factor exp(|x|), whose slope of 1 at 0 shows in their derivatives",
        seen("i1", "grad2", Call(f32(0)), lambda x: x == 0, extent=FINITE, jax=OLD),
        seen("i0", "grad", Call(f32(0)), lambda x: x == 0, extent=NONZERO, jax=OLD),
    ),
    Fault(
        "jax.numpy.i0 selects a constant slope at 0, so its second derivative is 0 there, not 1/2",
        seen("numpy.i0", "grad2", Call(f32(0)), lambda x: x == 0, extent=FINITE, jax=OLD),
    ),
    Fault(
        "The slopes of i0e and i1e are differences of the two, which cancel for a large x",
        seen(
            "i0e i1e",
            "grad",
            Call(f32(4e6)),
            _is_far_out,
            error=lambda x, dtype: rounding(4 * x, dtype),
            jax=OLD,
        ),
        seen(
            "i0e i1e",
            "grad",
            Call(f32(2e9)),
            _is_far_out,
            error=lambda x, dtype: rounding(4 * x, dtype),
            jax=NEW,
        ),
    ),
    Fault(
        "bessel_jn never rescales its recurrence, which overflows unless z is large",
        seen(
            "bessel_jn",
            "output",
            Call(f32([1]), v=1),
            lambda z, dtype, n_iter=50: _log_of_recurrence(z, n_iter) > log_top(dtype) - 6,
            extent=OUT_OF_RANGE,
        ),
        seen(
            "bessel_jn",
            "grad",
            Call(f32([8]), v=1),
            lambda z, dtype, n_iter=50: _log_of_recurrence(z, n_iter) > log_top(dtype) / 2 - 6,
            extent=ANY,
            jax=OLD,
        ),
        seen(
            "bessel_jn",
            "grad",
            Call(f32([3.5]), v=1),
            # The cotangent is divided by the recurrence's last value, and its last terms underflow.
            lambda z, dtype, n_iter=50: (
                _log_of_recurrence(z, n_iter) > log_top(dtype) + np.log(eps(dtype) / COTANGENT)
            ),
            extent=ANY,
            jax=NEW,
        ),
    ),
    Fault(
        "bessel_jn's slope goes through its recurrence, whose terms in 1 / z cancel near 0",
        seen(
            "bessel_jn",
            "grad",
            Call(f64([1e-6]), v=1, n_iter=30),
            lambda z: np.abs(z) < 1e-3,
            error=lambda z, dtype, n_iter=50: rounding(n_iter / z, dtype),
            jax=NEW,
        ),
    ),
    Fault(
        "The slope of a Bessel function adds its two neighbours before halving, which overflows",
        seen(
            "kn", "grad", Call(7, f32(7.7e-5)), _neighbours_overflow(kv), extent=NONFINITE, jax=NEW
        ),
        seen(
            "yn", "grad", Call(7, f32(7.4e-5)), _neighbours_overflow(yv), extent=NONFINITE, jax=NEW
        ),
        seen("iv", "grad", Call(2, f32(91.5)), _neighbours_overflow(iv), extent=NONFINITE, jax=NEW),
    ),
    Fault(
        "sinc's slope comes from the quotient rule, which cancels or overflows near 0",
        seen(
            "numpy.sinc",
            "grad",
            Call(f32(1e-25)),
            _is_near_zero,
            error=lambda x, dtype: rounding(1 / x**2, dtype),
            dtypes=FLOAT,
            jax=OLD,
        ),
        seen(
            "numpy.sinc",
            "grad",
            Call(c64(1e-25)),
            _is_near_zero,
            error=lambda x, dtype: rounding(1 / x**2, dtype),
            dtypes=COMPLEX,
            jax=OLD,
        ),
    ),
    Fault(
        "sinc is NaN or infinite where πx or its sine overflows",
        seen(
            "numpy.sinc",
            "output",
            Call(f32(2e38)),
            _sine_overflows,
            extent=NONFINITE,
            dtypes=FLOAT,
            jax=OLD,
        ),
        seen(
            "numpy.sinc",
            "output",
            Call(c64(2e38)),
            _sine_overflows,
            extent=NONFINITE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "sici evaluates its rational approximations in float16, where their terms underflow",
        seen(
            "sici",
            "output",
            Call(f16(9)),
            lambda x: np.abs(x) > 2,
            extent=NONFINITE | Extent(absolute=256),
            dtypes=[FLOAT16],
        ),
    ),
    Fault(
        "The exponential integrals work in float16, where their coefficients and terms overflow",
        seen(
            "expi",
            "output",
            Call(f16(0.75)),
            lambda x: (x >= 0) | (x < -1),
            extent=OUT_OF_RANGE,
            dtypes=[FLOAT16],
        ),
        seen(
            "exp1",
            "output",
            Call(f16(1.0625)),
            lambda x: x > 1,
            extent=OUT_OF_RANGE,
            dtypes=[FLOAT16],
        ),
        seen(
            "expn",
            "output",
            Call(1, f16(1.0625)),
            lambda n, x: (n > 0) & ((x > 1) | (n >= 5000)),
            extent=OUT_OF_RANGE,
            dtypes=[FLOAT16],
        ),
    ),
    Fault(
        "expi multiplies by an exp(x) that overflows before it does",
        seen(
            "expi",
            "output",
            Call(f32(90)),
            lambda x, dtype: (x > 0) & _exp_overflows(x, dtype),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "The exponential integrals are NaN, not 0, where x is infinite or its square overflows",
        seen("exp1", "output", Call(f32(np.inf)), lambda x: x == np.inf, extent=NONFINITE, jax=OLD),
        seen(
            "expi", "output", Call(f32(-np.inf)), lambda x: x == -np.inf, extent=NONFINITE, jax=OLD
        ),
        seen(
            "expn",
            "output",
            Call(1, f32(np.inf)),
            lambda n, x, dtype: x > top(dtype) ** 0.5 / 4,
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "expi is NaN at 0, which none of its intervals holds",
        seen("expi", "output", Call(f32(0)), lambda x: x == 0, extent=NONFINITE, jax=OLD),
    ),
    Fault(
        "yn and kn are infinite for the tiniest arguments, although their values are in range",
        seen(
            "kn",
            "output",
            Call(1, c64(2.0**-126)),
            lambda n, z, dtype: np.abs(z) < 2 * tiny(dtype),
            extent=NONFINITE,
            dtypes=COMPLEX,
            jax=NEW,
        ),
        seen(
            "yn",
            "output",
            Call(-1, c64(-(2.0**-126))),
            lambda n, z, dtype: np.abs(z) < 16 * tiny(dtype),
            extent=NONFINITE,
            dtypes=COMPLEX,
            jax=NEW,
        ),
        seen(
            "yn",
            "output",
            Call(1, f32(2.0**-126)),
            lambda n, z, dtype: np.abs(z) < 16 * tiny(widened(dtype)),
            extent=NONFINITE,
            dtypes=FLOAT,
            jax=NEW,
        ),
    ),
    Fault(
        "spence has a slope of 0 at 1, and of NaN from there to 2, where it discards log(1 - x)",
        seen("spence", "grad", Call(f32(1.25)), lambda x: (x >= 1) & (x <= 2), extent=OUT_OF_RANGE),
    ),
    Fault(
        "spence's slope near 0 divides log(1 - x) by x, after 1 - x has been rounded",
        seen(
            "spence",
            "grad",
            Call(f32([1e-8, 1e-6, 1e-5])),
            lambda x: (x > 0) & (x < 0.01),
            error=lambda x, dtype: rounding(1 / x, dtype),
        ),
    ),
    Fault(
        "spence goes through 1 / x, and that or its slope is flushed to zero for a huge x",
        seen(
            "spence",
            "output",
            Call(f32(2e38)),
            lambda x, dtype: x > 0.99 / tiny(dtype),
            extent=NONFINITE,
        ),
        seen(
            "spence",
            "grad",
            Call(f32(1e20)),
            lambda x, dtype: x > tiny(dtype) ** -0.5 / 2,
            extent=OUT_OF_RANGE,
            jax=OLD,
        ),
        seen(
            "spence",
            "grad",
            Call(f32(7e37)),
            lambda x, dtype: x * np.log(x) > top(dtype) / COTANGENT,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "expn(0, -0) is -∞, since the formula for n = 0 overrides the case of x = 0",
        seen(
            "expn",
            "output",
            Call(0, f32(-0.0)),
            lambda n, x: (n == 0) & (x == 0) & np.signbit(x),
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "expn is finite for a negative x, since the expansion for n ≥ 5000 overrides that case",
        seen(
            "expn",
            "output",
            Call(5000, f32(-1)),
            lambda n, x: (n >= 5000) & (x < 0),
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "expn is 1 / n at 0, where it is 1 / (n - 1)",
        seen(
            "expn",
            "output",
            Call(2, f32(0)),
            lambda n, x: (n >= 2) & (x == 0),
            gives=lambda n, x: np.divide(1, n),
            jax=OLD,
        ),
    ),
    Fault(
        "expn's second derivative leaks a tracer under jit, if the order is an argument",
        seen(
            "expn",
            "crash",
            Call(f32(1), f32(1.5)),
            lambda n, x: True,
            saying="No constant handler",
            during="grad2",
            jax=OLD,
        ),
    ),
    Fault(
        "expn has a NaN slope for n = 0, since it asks for the order -1",
        seen("expn", "grad", Call(0, f32(1)), lambda n, x: n == 0, extent=NONFINITE, jax=OLD),
    ),
    Fault(
        "expn's slope for n = 0 divides by an x² that is flushed, though the quotient is in range",
        seen(
            "expn",
            "grad",
            Call(0, f32(1e-19)),
            lambda n, x, dtype: (n == 0) & (x * x < 4 * tiny(dtype)),
            extent=NONFINITE,
            jax=NEW,
        ),
    ),
]
