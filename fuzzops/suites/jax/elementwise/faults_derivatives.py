"""Wrong derivatives of elementwise functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX, DType
from fuzzops.oracle.extent import FINITE, NONFINITE, NONZERO, OUT_OF_RANGE, SAME_SIGN, ZERO, Extent
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, bf16, c64, f16, f32, i32
from fuzzops.suites.jax.regions import eps, jnp, leaves_range, log_size, rounding, tiny, top

_COTANGENT = 256  # A margin for the cotangent, which is a factor of most intermediate results.


def _square_leaves_range(x: Any, dtype: DType) -> Any:
    return leaves_range(2 * log_size(x), dtype, _COTANGENT)


def _square_overflows(x: Any, dtype: DType) -> Any:
    return np.abs(x) > np.sqrt(top(dtype)) / 2


def _larger(x: Any, y: Any) -> Any:
    return np.maximum(np.abs(x), np.abs(y))


def _inexact_scale(targets: str, pinned: Call) -> Seen:
    def far_from_one(x: Any, n: Any = None, *, dtype: DType) -> Any:
        return np.abs(np.log2(np.abs(x))) > (2 if dtype.itemsize == 2 else 64)

    def error(x: Any, n: Any = 0, *, dtype: DType) -> Any:
        return rounding((np.abs(log_size(x)) + np.abs(1.0 * n)) / 2, dtype)

    return Seen(targets, "grad", pinned, far_from_one, error=error, jax="<0.12.1")


def _saturated(targets: str, point: complex, where: Callable[..., Any], jax: str = "") -> Seen:
    return Seen(
        targets,
        "grad",
        Call(c64([point] * 4)),
        where,
        extent=Extent(absolute=_COTANGENT),
        dtypes=COMPLEX,
        jax=jax,
    )


def _negated(z: Any, expected: Any) -> Any:
    return -expected


FAULTS = [
    Fault(
        "The derivative of maximum and minimum compares with `gt`, which refuses complex numbers",
        Seen(
            jnp("maximum minimum", lax="max min"),
            "crash",
            Call(c64(1), c64(2)),
            lambda *operands: any(map(np.iscomplexobj, operands)),
            saying="gt does not accept dtype complex",
            during="grad",
            jax=">0.10.2",
        ),
    ),
    Fault(
        "The derivative of clamp does not broadcast the tangent of a scalar bound, and raises",
        Seen(
            "jax.lax.clamp",
            "crash",
            Call(f32(0), f32([1, 3]), f32(2)),
            lambda low, x, high: min(low.ndim, high.ndim) < x.ndim,
            saying="select cases must have the same shapes",
            during="grad",
        ),
    ),
    Fault(
        "At a bound, clamp gives neither x nor the bound a slope, so clamp(x, x, 1) has none",
        Seen(
            "jax.lax.clamp",
            "grad",
            Call(f32(0), f32(0), f32(1)),
            lambda low, x, high: (x == low) | (x == high) | (low == high),
            extent=ZERO,
        ),
    ),
    Fault(
        shared_causes.SORTED_OPERANDS,
        Seen(
            jnp("hypot"),
            "grad2",
            Call(f32(1.25), f32(-1.25)),
            lambda x, y: (np.abs(x) == np.abs(y)) & (x != 0),
            extent=FINITE,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "The derivative of complex sign is 0, though z / |z| turns with z",
        Seen(
            jnp("sign", lax="sign"),
            "grad",
            Call(c64(1 + 1j)),
            lambda z, got: got == 0,
            extent=ZERO,
            dtypes=COMPLEX,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "The derivative of complex arccosh is 1 / √(z² - 1), whose sign is wrong left of 0",
        Seen(
            jnp("arccosh acosh"),
            "grad",
            Call(c64(-2 + 1j)),
            lambda z: z.real <= 0,
            gives=_negated,
            dtypes=COMPLEX,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "Where a complex function levels off, its derivative uses a result that cancels with 1",
        _saturated(jnp("expm1", lax="expm1"), -20, lambda z: z.real < -1, jax="<0.12.1"),
        _saturated(jnp("tan"), 7j, lambda z: np.abs(z.imag) > 1),
        _saturated(jnp("tanh", lax="tanh"), 7, lambda z: np.abs(z.real) > 1),
        _saturated("jax.lax.logistic jax.nn.sigmoid", 14, lambda z: z.real > 1),
    ),
    Fault(
        "At the highest accuracy, the derivative of complex tanh doubles z, which overflows",
        Seen(
            "jax.lax.tanh",
            "grad",
            Call(c64(0.5 - 3e38j), accuracy="HIGHEST"),
            lambda z, dtype, accuracy="": (accuracy == "HIGHEST") & (abs(z.imag) > top(dtype) / 2),
            extent=NONFINITE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "On a branch cut, the derivative of an inverse sine or cosine is that of the other side",
        Seen(
            jnp("arcsin asin arccos acos"),
            "grad",
            Call(c64(2)),
            lambda z: (z.imag == 0) & (np.abs(z.real) > 1),
            gives=_negated,
            dtypes=COMPLEX,
        ),
        Seen(
            jnp("arcsinh asinh"),
            "grad",
            Call(c64(complex(0, -2))),
            lambda z: (z.real == 0) & (np.abs(z.imag) > 1),
            gives=_negated,
            dtypes=COMPLEX,
            jax="<0.12.1",
        ),
    ),
    Fault(
        shared_causes.DIVIDED_COTANGENT,
        Seen(
            jnp("divide true_divide", lax="div"),
            "grad",
            Call(f16(0), f16(1e-6)),
            lambda x, y, dtype: np.abs(y) < _COTANGENT * tiny(dtype),
            extent=NONFINITE,
        ),
        Seen(
            jnp("arctan2 atan2", lax="atan2pi"),
            "grad",
            Call(f16(0), f16(1e-6)),
            lambda x, y, dtype: _larger(x, y) < _COTANGENT * tiny(dtype),
            extent=NONFINITE,
        ),
        Seen(
            jnp("angle"),
            "grad",
            Call(c64([1e-37 + 1.2e-38j, 3e-38 + 1.2e-38j, 5e-38 + 1.2e-38j] * 4), deg=True),
            lambda z, dtype, deg=False: np.abs(z) < _COTANGENT * tiny(dtype) * np.rad2deg(1) ** deg,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "The derivative of log2 divides by x log 2, which is flushed for the least normal numbers",
        Seen(
            jnp("log2", lax="log2"),
            "grad",
            Call(f32(1.5e-38)),
            lambda x, dtype: np.abs(x) < tiny(dtype) / (eps(dtype) if dtype in COMPLEX else 0.68),
            extent=OUT_OF_RANGE,
            jax=">0.10.2",
        ),
    ),
    Fault(
        shared_causes.QUOTIENT_RULE,
        Seen(
            jnp("divide true_divide", lax="div"),
            "grad",
            Call(f32(1e20), f32(1e20)),
            lambda x, y, dtype: _square_leaves_range(y, dtype),
            extent=OUT_OF_RANGE,
            jax="<0.12.1",
        ),
        Seen(
            jnp("hypot"),
            "grad",
            Call(f32(2e-20), f32(1e-20)),
            lambda x, y, dtype: _square_leaves_range(_larger(x, y), dtype),
            extent=OUT_OF_RANGE,
            error=lambda x, y: 2 * (np.fmin(np.abs(x), np.abs(y)) / _larger(x, y)) ** 2,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "The derivative of arctan2 divides by x² + y², which overflows or underflows",
        Seen(
            jnp("arctan2 atan2"),
            "grad",
            Call(f32(1), f32(1e30)),
            lambda x, y, dtype: _square_leaves_range(_larger(x, y), dtype),
            extent=OUT_OF_RANGE | SAME_SIGN,
            jax="<0.12.1",
        ),
        Seen(
            jnp("arctan2 atan2"),
            "grad",
            Call(f32(2e-18), f32(1e-19)),
            lambda x, y, dtype: np.fmin(np.abs(x), np.abs(y)) ** 2 < tiny(dtype),
            error=lambda x, y: 2 * (np.fmin(np.abs(x), np.abs(y)) / _larger(x, y)) ** 2,
            jax="<0.12.1",
        ),
        Seen(
            jnp("angle"),
            "grad",
            Call(f32(1e-19)),
            _square_leaves_range,
            extent=OUT_OF_RANGE | SAME_SIGN,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "The derivative of an inverse trigonometric function squares its argument, which overflows",
        Seen(
            jnp("arcsinh asinh arccosh acosh"),
            "grad",
            Call(f32(1e20)),
            _square_overflows,
            extent=OUT_OF_RANGE,
            jax="<0.12.1",
        ),
        Seen(
            jnp("arcsin asin arccos acos"),
            "grad",
            Call(c64(1e20 + 1e20j)),
            _square_overflows,
            extent=OUT_OF_RANGE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "The derivative of frexp is exp(-e log 2), which rounding keeps from being a power of two",
        _inexact_scale(jnp("frexp"), Call(bf16(1.5 * 2.0**-63))),
        _inexact_scale(jnp("ldexp"), Call(bf16(2.0**-63), i32(1))),
    ),
    Fault(
        "clip has a slope of 1/4 at a point that equals both bounds, although it is constant",
        Seen(
            jnp("clip"),
            "grad",
            Call(f32(0), i32(0), i32(0)),
            lambda x, min=None, max=None: (x == min) & (x == max),
            extent=NONZERO,
        ),
    ),
    Fault(
        "ldexp passes 0 through, so its derivative there is 1 and not 2ⁿ",
        Seen(
            jnp("ldexp"),
            "grad",
            Call(f32(0), i32(3)),
            lambda x, n: (x == 0) & (n != 0),
            gives=lambda x, n, expected: expected / 2.0**n,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "The derivative of ldexp goes through the mantissa, by factors that leave the range",
        Seen(
            jnp("ldexp"),
            "grad",
            Call(f32(2.0**127), i32(-2)),
            lambda x, n, dtype: (
                leaves_range(log_size(x), dtype, _COTANGENT)
                | leaves_range(log_size(x) + n * np.log(2), dtype, _COTANGENT)
            ),
            extent=OUT_OF_RANGE,
            jax="<0.12.1",
        ),
    ),
]
