"""Wrong derivatives of powers and roots."""

from typing import Any

import numpy as np
from numpy import inf

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX, FLOAT16, INEXACT, DType, part_dtype
from fuzzops.oracle.extent import GROSS, NONFINITE, OUT_OF_RANGE
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, bf16, f16, f32
from fuzzops.suites.jax.regions import POWERS, eps, jnp, leaves_range, log_size, rounding, top


def _lower_power_leaves_range(x: Any, y: Any, dtype: DType) -> Any:
    """Mark where x ** (y - 1), or either factor of a complex one, overflows or underflows."""
    by_modulus, by_angle = (np.real(y) - 1.0) * log_size(x), np.imag(y) * np.angle(x)
    logarithm = np.abs(by_modulus) + np.abs(by_angle)
    margin = 1 / eps(dtype) if dtype in COMPLEX else 1.1
    return np.isfinite(logarithm) & leaves_range(logarithm, dtype, margin)


def _decrement_rounds(x: Any, y: Any, dtype: DType) -> Any:
    exponent = np.asarray(np.real(y), np.longdouble)
    rounded = np.asarray(exponent - 1, float).astype(part_dtype(dtype)).astype(float)
    inexact = (rounded != exponent - 1) | (np.abs(exponent) > 2 / eps(dtype))
    return inexact & ((np.abs(log_size(x)) > 2) | (np.real(x) < 0))


def _overflows(x: Any, exponent: Any, dtype: DType) -> Any:
    return (x != 0) & (exponent * log_size(x) > np.log(top(dtype)) - 0.01)


def _error_of_decrement(x: Any, y: Any, dtype: DType) -> Any:
    """Bound the relative error from rounding y - 1, which may flip the sign for a negative base."""
    magnified = rounding((1 + np.abs(y)) * np.abs(np.log(x + 0j)) / 4, dtype)
    return np.where(np.isrealobj(x) & (np.real(x) < 0), GROSS, magnified)


FAULTS = [
    Fault(
        shared_causes.POWER_RULE,
        Seen(
            POWERS,
            "grad",
            Call(bf16(2.0**-100), bf16(-(2.0**-8))),
            _decrement_rounds,
            error=_error_of_decrement,
            dtypes=INEXACT,
        ),
    ),
    Fault(
        "The derivative of x ** 0 at 0 is 0 * 0⁻¹, which is NaN, if the exponent is a float",
        Seen(
            POWERS,
            "grad",
            Call(f32(0), f32(0)),
            lambda x, y: (x == 0) & (y == 0),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "The derivative of a power that an infinite operand holds at 0 is inf * 0, which is NaN",
        Seen(
            POWERS,
            "grad",
            Call(f32(0.5), f32(inf)),
            lambda x, y: np.isinf(x) | np.isinf(y),
            extent=NONFINITE,
        ),
    ),
    Fault(
        shared_causes.POWER_RULE,
        Seen(
            POWERS,
            "grad",
            Call(f16(1e-4), f16(-0.22)),
            _lower_power_leaves_range,
            extent=OUT_OF_RANGE,
            dtypes=INEXACT,
        ),
        Seen(
            "jax.lax.integer_pow",
            "grad",
            Call(f32(2.2e-13), -2),
            _lower_power_leaves_range,
            extent=OUT_OF_RANGE,
        ),
        Seen(
            jnp("reciprocal"),
            "grad",
            Call(f32(1e-19)),
            lambda x, dtype: _lower_power_leaves_range(x, -1, dtype),
            extent=OUT_OF_RANGE,
        ),
    ),
    Fault(
        "The derivative of a root overflows before its factor 1/2 or 1/3 shrinks it",
        Seen(
            "jax.lax.rsqrt",
            "grad",
            Call(f32(1.8e-26)),
            lambda x, dtype: _overflows(x, -3 / 2, dtype),
            extent=NONFINITE,
            jax="<0.12.2",
        ),
        Seen(
            jnp("cbrt"),
            "grad",
            Call(f16(2.0**-24)),
            lambda x, dtype: _overflows(x, -2 / 3, dtype),
            extent=NONFINITE,
            dtypes=[FLOAT16],
        ),
    ),
    Fault(
        "The second derivative of x ** 0 or x ** 1 is 0 times a power that is infinite near 0",
        Seen(
            POWERS,
            "grad2",
            Call(f32([0, 1]), 1.0),
            lambda x, y, dtype: np.isin(y, (0, 1)) & ((x == 0) | _overflows(x, y - 2.0, dtype)),
            extent=NONFINITE,
        ),
    ),
]
