"""Wrong values of elementwise functions of complex numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX, DType
from fuzzops.oracle.extent import FINITE, NONFINITE, NONZERO, OUT_OF_RANGE, ZERO, Extent
from fuzzops.suites.jax.fault import Fault, Seen, c64, c128
from fuzzops.suites.jax.regions import (
    POWERS,
    eps,
    jnp,
    leaves_range,
    log_size,
    negative_zero,
    rounding,
    tiny,
    top,
)

_BESIDE_ONE = Extent(absolute=64)  # A few roundings of a term of order 1.
_HUGE = c64(3e38 + 3e38j)
_BESIDE_A_POLE = c128(-3e-18 - 14.5j * np.pi)


def _at(targets: str, pinned: Call, where: Callable[..., Any], **options: Any) -> Seen:
    return Seen(targets, "output", pinned, where, dtypes=COMPLEX, **options)


def _parts_overflow(z: Any, dtype: DType) -> Any:
    return np.abs(np.real(z)) + np.abs(np.imag(z)) >= top(dtype)


def _modulus_overflows(z: Any, dtype: DType) -> Any:
    return np.abs(z / 2) >= top(dtype) / 2 * (1 - eps(dtype))


def _tolerance_overflows(a: Any, b: Any, dtype: DType, rtol: float = 1e-5) -> Any:
    return np.isfinite(b) & (np.abs(b / 2) * max(rtol, 1) >= top(dtype) / 2 * (1 - eps(dtype)))


def _factors_leave_range(z: Any, w: Any, dtype: DType) -> Any:
    """Mark where |z| ** w.real, exp(-w.imag * angle) or the phase of z ** w is out of range."""
    size, angle = log_size(z), np.angle(z)
    factors = np.maximum(np.abs(np.real(w) * size), np.abs(np.imag(w) * angle))
    phase = np.abs(np.imag(w) * size) + np.abs(np.real(w) * angle)
    beyond = leaves_range(factors, dtype) | (phase > top(dtype) / 2)
    return (beyond & (z != 0) & (type(w) is not int)) | _modulus_overflows(z, dtype)


def _beside(offset: Any, dtype: DType) -> Any:
    return np.abs(offset) < np.sqrt(tiny(dtype) / eps(dtype))


def _near_a_pole_of_tanh(z: Any) -> Any:
    return (z.real != 0) & (np.abs(np.cosh(z)) < 0.05)


def _of_other_side(z: Any) -> Call:
    return Call(z + 0)  # Adding 0 turns -0.0 into 0.0: the other side of the branch cut.


FAULTS = [
    Fault(
        "Complex roots and inverse functions ignore the sign of a zero on their branch cuts",
        _at(
            jnp("sqrt"),
            Call(c64(complex(-4, -0.0))),
            lambda z: negative_zero(z.imag) & (z.real < 0),
            gives=_of_other_side,
        ),
        _at(
            jnp("arcsin asin arccos acos"),
            Call(c64(complex(2, -0.0))),
            lambda z: negative_zero(z.imag) & (np.abs(z.real) > 1),
            gives=_of_other_side,
        ),
        _at(
            jnp("arcsinh asinh"),
            Call(c64(complex(-0.0, 2))),
            lambda z: negative_zero(z.real) & (np.abs(z.imag) > 1),
            gives=_of_other_side,
        ),
        _at(
            jnp("arctan atan"),
            Call(c64(complex(-0.0, 1e30))),
            lambda z, dtype: negative_zero(z.real) & (np.abs(z.imag) > 1 / eps(dtype)),
            gives=_of_other_side,
        ),
        _at(
            jnp("arctanh atanh"),
            Call(c64(complex(1e30, -0.0))),
            lambda z, dtype: negative_zero(z.imag) & (np.abs(z.real) > 1 / eps(dtype)),
            gives=_of_other_side,
        ),
        _at(
            jnp("arccosh acosh"),
            Call(c64(complex(-2, -0.0))),
            lambda z: negative_zero(z.imag) & (z.real < 1),
            gives=_of_other_side,
        ),
    ),
    Fault(
        "A complex power multiplies two exponentials, each of which may leave the range alone",
        _at(
            POWERS,
            Call(c64(-100), c64(20 + 20j)),
            _factors_leave_range,
            extent=OUT_OF_RANGE,
        ),
    ),
    Fault(
        "Complex division overflows in a sum of an operand's parts",
        _at(
            jnp("divide true_divide", lax="div"),
            Call(_HUGE, c64(2 + 2j)),
            lambda z, w, dtype: _parts_overflow(z, dtype) | _parts_overflow(w, dtype),
            extent=OUT_OF_RANGE,
        ),
        Seen(
            "jax.scipy.special.xlog1py jax.scipy.special.xlogy",
            "grad",
            Call(c64(1e10), _HUGE),
            lambda z, w, dtype: _parts_overflow(z, dtype) | _parts_overflow(w, dtype),
            extent=OUT_OF_RANGE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "Complex division does not scale a tiny dividend, and loses a product that is flushed",
        _at(
            jnp("divide true_divide", lax="div"),
            Call(c64(1.2e-38), c64(1e-10 + 5e-11j)),
            lambda z, w, dtype: (z != 0) & (np.abs(z) < tiny(dtype) / eps(dtype)),
            extent=FINITE,
        ),
    ),
    Fault(
        "sign and log2 go on with the modulus of a complex number after it has overflowed",
        _at(jnp("sign", lax="sign"), Call(_HUGE), _modulus_overflows, extent=OUT_OF_RANGE),
        _at(
            jnp("log2", lax="log2"),
            Call(_HUGE),
            _modulus_overflows,
            extent=OUT_OF_RANGE,
            jax=">0.10.2",
        ),
    ),
    Fault(
        "isclose takes any two numbers for close once its tolerance has overflowed",
        Seen(jnp("isclose"), "output", Call(c64(0), _HUGE), _tolerance_overflows, extent=NONZERO),
    ),
    Fault(
        "Zero to a power with a positive real part is NaN unless that power is real",
        _at(
            POWERS,
            Call(c64(0), c64(1 + 1j)),
            lambda z, w: (z == 0) & (np.real(w) > 0) & (np.imag(w) != 0),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "Complex log1p, arctan and arctanh square the distance from a pole, which underflows",
        _at(
            jnp("log1p"),
            Call(c64(-1 + 1e-30j)),
            lambda z, dtype: _beside(z + 1, dtype),
            extent=NONFINITE | ZERO,
        ),
        _at(
            "jax.scipy.special.xlog1py",
            Call(c64(1), c64(-1 + 1e-30j)),
            lambda x, y, dtype: _beside(y + 1, dtype),
            extent=NONFINITE | ZERO,
        ),
        _at(
            jnp("arctan atan"),
            Call(c64(1e-30 + 1j)),
            lambda z, dtype: (np.abs(z.imag) == 1) & _beside(z.real, dtype),
            extent=NONFINITE | ZERO,
        ),
        _at(
            jnp("arctanh atanh"),
            Call(c64(1 + 1e-30j)),
            lambda z, dtype: (np.abs(z.real) == 1) & _beside(z.imag, dtype),
            extent=NONFINITE | ZERO,
        ),
    ),
    Fault(
        "Complex sin and cos halve an exponential only after it has overflowed",
        _at(
            jnp("sin cos"),
            Call(c64(1 + 89j)),
            lambda z, dtype: np.abs(z.imag) > np.log(top(dtype)) - 0.001,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "The denominator of complex tanh and tan cancels beside a pole",
        _at(
            jnp("tanh", lax="tanh"),
            Call(_BESIDE_A_POLE),
            _near_a_pole_of_tanh,
            error=lambda z, dtype: rounding(np.cosh(z) ** -2, dtype),
            jax="<0.12.1",
        ),
        _at(
            jnp("tan"),
            Call(c128(1j * _BESIDE_A_POLE)),
            lambda z: _near_a_pole_of_tanh(1j * z),
            error=lambda z, dtype: rounding(np.cos(z) ** -2, dtype),
            jax="<0.12.1",
        ),
    ),
    Fault(
        "Complex sinh subtracts two exponentials, which cancel near 0",
        _at(
            jnp("sinh"),
            Call(c64(1e-10)),
            lambda z: np.abs(np.sinh(z)) < 0.1,
            extent=_BESIDE_ONE,
        ),
        Seen(
            jnp("cosh"),
            "grad",
            Call(c128(-1e-16)),
            lambda z: np.abs(np.sinh(z)) < 0.1,
            extent=_BESIDE_ONE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "Complex logaddexp takes a difference as x + y - 2 * max(x, y), which overflows",
        _at(
            jnp("logaddexp logaddexp2"),
            Call(c64(2e38), c64(2e38)),
            lambda z, w, dtype: np.abs(z) + np.abs(w) > top(dtype) / 2,
            extent=OUT_OF_RANGE,
            jax="<0.12.2",
        ),
    ),
    Fault(
        "Complex logaddexp wraps its phase by way of phase + π, and loses a small one",
        _at(
            jnp("logaddexp logaddexp2"),
            Call(c64(1e-10j), c64(-100)),
            lambda z, w: np.abs(np.log(np.exp(z) + np.exp(w))) < 0.5,
            extent=_BESIDE_ONE,
        ),
    ),
]
