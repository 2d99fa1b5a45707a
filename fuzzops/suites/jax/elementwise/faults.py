"""Wrong values of elementwise functions of real numbers."""

from typing import Any

import numpy as np
from numpy import inf, nan

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, BOOL, COMPLEX, FLOAT, FLOAT16, INEXACT, INTEGER, DType
from fuzzops.oracle.extent import NONFINITE, NONZERO, OUT_OF_RANGE, SIGN_OF_ZERO, ZERO
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, f16, f32, i8, i32, u8
from fuzzops.suites.jax.regions import eps, jnp, leaves_range, log_size, tiny, top


def _times_false(x: Any, y: Any) -> Any:
    factor, other = (x, y) if np.result_type(x) == np.bool_ else (y, x)
    special = np.signbit(other) | ~np.isfinite(other)
    return (np.result_type(factor) == np.bool_) & (factor == 0) & special


def _false_times_reciprocal(x: Any, y: Any) -> Any:
    """Mark where False is divided by a number whose reciprocal is negative or not finite.

    XLA multiplies by the reciprocal of a divisor that broadcasts, as one does under `vmap`.
    """
    return np.result_type(x) == np.bool_ and _times_false(x, np.divide(1.0, np.real(y)))


def _never_ends(x: Any, y: Any) -> Any:
    """Mark where Euclid's loop never ends because an operand is the least integer.

    The loop ends only if that integer is the first operand, and the second divides it.
    """
    dtype = np.result_type(x, y)
    if dtype.kind != "i":
        return False
    least, size = np.iinfo(dtype).min, np.abs(np.asarray(y, dtype))
    divides = (size & (size - 1) == 0) & ((size != 0) | ~size.any())
    return (size == least) | ((np.asarray(x, dtype) == least) & ~divides)


def _reciprocal_of_power(x: Any, n: Any, dtype: DType) -> Any:
    if np.ndim(n) or np.result_type(n).kind != "i" or n > -2:
        return False
    power = -int(n) * log_size(x)
    if dtype in COMPLEX:
        return (power < np.log(tiny(dtype) / eps(dtype))) | (power > np.log(top(dtype) / 2))
    return power < np.log(tiny(dtype) * 1.1)


def _promoted_if_traced(x: Any, n: Any) -> bool:
    lone = isinstance(n, np.ndarray) and not n.ndim and n.dtype.kind in "iu"
    return bool(lone and np.result_type(x).kind in "iub" and np.result_type(x) != n.dtype)


def _has_no_reciprocal(x: Any, y: Any, dtype: DType) -> Any:
    margin = 1 / eps(dtype) if dtype in COMPLEX else 1
    return np.isfinite(y) & (y != 0) & leaves_range(log_size(y), dtype, margin)


def _beyond_floats(a: Any, b: Any) -> Any:
    whole = 2.0 ** (53 if a.itemsize == 8 else 24)
    return np.maximum(np.abs(a * 1.0), np.abs(b * 1.0)) >= whole


def _scaled_past_range(x: Any, dtype: DType, decimals: int = 0) -> Any:
    part = np.maximum(np.abs(np.real(x)), np.abs(np.imag(x)))
    return (decimals > 0) & (np.log10(part) + decimals > np.log10(top(dtype)) - 0.01)


def _replaced_twice(x: Any, nan: float = 0.0, posinf: float | None = None) -> Any:
    return (np.isnan(x) & np.isinf(nan)) | ((x == inf) & (posinf == -inf))


FAULTS = [
    Fault(
        "gcd and lcm loop for ever on the least integer, whose absolute value is negative",
        Seen(
            jnp("gcd lcm"),
            "hang",
            Call(i32(3), i32(-(2**31))),
            _never_ends,
            dtypes=INTEGER,
            jax="<0.12.1",
        ),
    ),
    Fault(
        shared_causes.SIX_BIT_EXPONENT,
        Seen(
            jnp("power pow"),
            "output",
            Call(i32(2), i32(64)),
            lambda x, y: isinstance(y, np.ndarray) & (y >= 64) & (np.abs(x) != 1) & (x != 0),
            gives=lambda x, y: Call(x, y % 64),
            dtypes=(*INTEGER, BOOL),
        ),
    ),
    Fault(
        "power ignores the dtype of an integer exponent of rank 0, unless that is traced",
        Seen(jnp("power pow"), "jit", Call(u8(200), i8(2)), _promoted_if_traced, saying=", not "),
    ),
    Fault(
        shared_causes.RECIPROCAL_OF_DIVISOR,
        Seen(
            jnp("divide true_divide floor_divide divmod", lax="div"),
            "output",
            Call(f32([3e38, 3e38]), 2.0**127),
            _has_no_reciprocal,
            extent=OUT_OF_RANGE,
            dtypes=INEXACT,
        ),
        Seen(
            jnp("remainder mod fmod", lax="rem"),
            "grad",
            Call(f32([[3e38, 3e38]] * 2), f32([[2e38]] * 2)),
            _has_no_reciprocal,
            extent=OUT_OF_RANGE,
            jax="<0.12.1",
        ),
        Seen(
            jnp("round around"),
            "output",
            Call(f32([1, 1]), decimals=38),
            lambda x, dtype, decimals=0: -np.log10(tiny(dtype)) < decimals < np.log10(top(dtype)),
            extent=OUT_OF_RANGE,
        ),
    ),
    Fault(
        shared_causes.CLOSE_INTEGERS,
        Seen(
            jnp("isclose"),
            "output",
            Call(i32(2**24), i32(2**24 + 1), rtol=0.0),
            _beyond_floats,
            extent=NONZERO,
            dtypes=INTEGER,
        ),
        Seen(
            jnp("isclose"),
            "output",
            Call(i32(2**26 + 3), i32(2**26 + 5), rtol=0.0, atol=3.0),
            lambda a, b, atol=0: _beyond_floats(a, b) & (atol >= 1),
            extent=ZERO,
            dtypes=INTEGER,
        ),
    ),
    Fault(
        "angle gives the default float for a narrower one of rank 0, but not of any other rank",
        Seen(
            jnp("angle"),
            "output",
            Call(f16(1)),
            lambda z: z.ndim == 0,
            dtypes=[FLOAT16, BFLOAT16],
            saying="expected",
        ),
    ),
    Fault(
        shared_causes.BOOLEAN_PRODUCT,
        Seen(
            jnp("multiply"),
            "output",
            Call(f32(inf), np.array(False)),
            _times_false,
            gives=lambda x, y: 0.0,
            dtypes=FLOAT,
        ),
        Seen(
            jnp("divide true_divide"),
            "output",
            Call(np.zeros(2, bool), f32(0)),
            _false_times_reciprocal,
            extent=NONFINITE | SIGN_OF_ZERO,
        ),
    ),
    Fault(
        "A negative integer power takes the reciprocal last, of a power that has left the range",
        Seen(
            jnp("power pow", lax="integer_pow"),
            "output",
            Call(f32(1e-19), -2),
            _reciprocal_of_power,
            extent=OUT_OF_RANGE,
            error=lambda x, n, dtype: dtype in COMPLEX,
            dtypes=INEXACT,
        ),
    ),
    Fault(
        "round overflows when it multiplies a large number by 10**decimals",
        Seen(
            jnp("round around"),
            "output",
            Call(f32(1e38), decimals=1),
            _scaled_past_range,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "round divides 0 by 0 when 10**decimals underflows",
        Seen(
            jnp("round around"),
            "output",
            Call(f32(1), decimals=-50),
            lambda x, dtype, decimals=0: decimals < min(np.log10(tiny(dtype)), -37),
            extent=NONFINITE | ZERO,
        ),
    ),
    Fault(
        "modf subtracts an infinity from itself, and so its fraction is NaN",
        Seen(
            jnp("modf"),
            "output",
            Call(f32(inf)),
            lambda x: np.isinf(x),
            extent=NONFINITE,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "modf gives a negative whole number the fraction +0",
        Seen(
            jnp("modf"),
            "output",
            Call(f32(-1)),
            lambda x: np.signbit(x) & (x == np.floor(x)),
            extent=SIGN_OF_ZERO,
        ),
    ),
    Fault(
        "A floored remainder of zero has the sign of the dividend, not of the divisor",
        Seen(
            jnp("remainder mod divmod"),
            "output",
            Call(f32(-2), f32(1)),
            lambda x, y: (np.fmod(x, y) == 0) & (np.signbit(x) != np.signbit(y)),
            extent=SIGN_OF_ZERO,
        ),
    ),
    Fault(
        "A floored quotient of zero has the sign of the divisor, as it is (x - x) / y",
        Seen(
            jnp("floor_divide divmod"),
            "output",
            Call(f32(-1), f32(-2)),
            lambda x, y: np.signbit(x) & (np.floor_divide(x, y) == 0),
            extent=SIGN_OF_ZERO,
        ),
    ),
    Fault(
        "A polynomial that runs as a loop starts from 0 * x, which is NaN at an infinity",
        Seen(
            "jax.lax.polynomial",
            "output",
            Call(f32(inf), [1, 1], unroll=1),
            lambda x, coefficients, unroll=8: np.isinf(x) & (len(coefficients) > unroll),
            gives=lambda *_: nan,
            echo=NONFINITE,
        ),
    ),
    Fault(
        "nan_to_num replaces an infinity that it has just put in",
        Seen(
            jnp("nan_to_num"),
            "output",
            Call(f32(nan), nan=inf),
            _replaced_twice,
            extent=NONFINITE,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "spacing steps up from -inf in float16, and gives inf where every other dtype has NaN",
        Seen(
            jnp("spacing"),
            "output",
            Call(f16(-inf)),
            lambda x: x == -inf,
            gives=lambda x: inf,
            dtypes=[FLOAT16],
        ),
    ),
]
