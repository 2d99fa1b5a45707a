"""Faults of the activations of jax.nn."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import (
    COMPLEX,
    FLOAT,
    FLOAT16,
    FLOAT32,
    INTEGER,
    UNSIGNED,
    DType,
    finfo,
    is_inexact,
)
from fuzzops.oracle.extent import FINITE, NONFINITE, OUT_OF_RANGE, ZERO
from fuzzops.suites.jax.fault import Fault, Seen, c64, f16, f32, i32, u8
from fuzzops.suites.jax.regions import eps

_HUGE = f32([3.4e38] * 32)  # Enough elements that one meets a cotangent above 1 or 2.


def _info(dtype: DType) -> Any:
    return finfo(dtype if is_inexact(dtype) else FLOAT32)


def _top(dtype: DType) -> float:
    return float(_info(dtype).max) * (1 - 2 * float(_info(dtype).eps))


def _is_huge(x: Any, dtype: DType) -> Any:
    return np.abs(x) > _top(dtype) / 64


def _has_huge_factor(x: Any, alpha: Any = 1, *, dtype: DType) -> Any:
    return (x < 0) & _is_huge(np.maximum(-x / alpha**2, np.exp(x / alpha)), dtype)


def _square_has_no_reciprocal(x: Any, dtype: DType) -> Any:
    """Mark where 1 / x² underflows, or is flushed to zero once a small cotangent multiplies it."""
    info = _info(dtype)
    return np.abs(x) > (254 if dtype == FLOAT16 else (float(info.eps) / float(info.tiny)) ** 0.5)


def _negation_wraps(x: Any) -> Any:
    return x > 0 if x.dtype.kind == "u" else x == np.iinfo(x.dtype).min


def _square_leaves_range(x: Any, b: Any = 4, *, dtype: DType) -> Any:
    info = _info(dtype)
    return (x * x + b > _top(dtype)) | (x * x + b < float(info.tiny) / float(info.eps))


FAULTS = [
    Fault(
        "Gated activations multiply -inf by a gate of 0, and give NaN in place of their limit 0",
        Seen(
            "jax.nn.silu jax.nn.swish jax.nn.hard_silu jax.nn.hard_swish jax.nn.mish jax.nn.gelu",
            "output",
            Call(f32(-np.inf)),
            lambda x: x == -np.inf,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "The gradient of a gated activation is NaN where x times the cotangent overflows",
        Seen(
            "jax.nn.silu jax.nn.swish jax.nn.mish",
            "grad",
            Call(_HUGE),
            _is_huge,
            extent=NONFINITE,
        ),
        Seen("jax.nn.gelu", "grad", Call(_HUGE, approximate=False), _is_huge, extent=NONFINITE),
    ),
    Fault(
        "log_sigmoid and log1mexp negate an integer in its own dtype, where it wraps",
        Seen(
            "jax.nn.log_sigmoid jax.nn.log1mexp",
            "output",
            Call(u8(1)),
            _negation_wraps,
            extent=NONFINITE,
            gives=lambda x: -np.logaddexp(0, 1.0 * np.negative(x)),
            dtypes=INTEGER,
        ),
    ),
    Fault(
        "hard_tanh wraps its bound -1 in an unsigned dtype, and maps 0 and 1 to the largest value",
        Seen(
            "jax.nn.hard_tanh",
            "output",
            Call(u8(0)),
            lambda x: x <= 1,
            gives=lambda x: np.iinfo(x.dtype).max,
            dtypes=UNSIGNED,
        ),
    ),
    Fault(
        "soft_sign divides infinity by infinity, and gives NaN in place of ±1",
        Seen(
            "jax.nn.soft_sign",
            "output",
            Call(f32(np.inf)),
            lambda x: np.isinf(x),
            extent=NONFINITE,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "soft_sign takes |x| + 1 in an integer's own dtype, where it wraps",
        Seen(
            "jax.nn.soft_sign",
            "output",
            Call(u8(255)),
            lambda x: np.abs(x.astype(float)) >= np.iinfo(x.dtype).max,
            gives=lambda x: x / (np.abs(x) + x.dtype.type(1)),
            dtypes=INTEGER,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "soft_sign gives 0 for a complex number whose magnitude overflows",
        Seen(
            "jax.nn.soft_sign",
            "output",
            Call(c64(3e38 + 3e38j)),
            lambda x, dtype: np.abs(x) > _top(dtype),
            extent=ZERO,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "The gradient of soft_sign loses one of two terms that cancel, once 1 / x² underflows",
        Seen(
            "jax.nn.soft_sign",
            "grad",
            Call(f32(1e20)),
            _square_has_no_reciprocal,
            extent=FINITE,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "log1mexp takes the log of an expm1 that is inexact for a subnormal number of float16",
        Seen(
            "jax.nn.log1mexp",
            "output",
            Call(f16(1.25e-6)),
            lambda x: (x > 0) & (x < 2.0**-14),
            dtypes=[FLOAT16],
            jax="<0.12.1",
            devices=("cpu",),
        ),
    ),
    Fault(
        "The gradient of sparse_plus is NaN where the slope of its unused square overflows",
        Seen(
            "jax.nn.sparse_plus",
            "grad",
            Call(f32([-3e38, 3e38])),
            lambda x, dtype: np.abs(x) > _top(dtype) / 2,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "The gradient of celu is not finite where a factor in it, such as x / alpha², overflows",
        Seen(
            "jax.nn.celu",
            "grad",
            Call(f32(-np.inf), f32(1)),
            _has_huge_factor,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "The gradient of the approximate gelu is NaN where the slope of x³ overflows",
        Seen(
            "jax.nn.gelu",
            "grad",
            Call(f32(1e20)),
            lambda x, dtype, approximate=True: approximate & (3 * x * x > _top(dtype)),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "squareplus squares x, which overflows, underflows or wraps long before the result would",
        Seen(
            "jax.nn.squareplus",
            "output",
            Call(f32(1e20)),
            _square_leaves_range,
            extent=OUT_OF_RANGE,
            gives=lambda x, *_: x / 2,
            dtypes=FLOAT,
            jax="<0.12.1",
        ),
        Seen(
            "jax.nn.squareplus",
            "output",
            Call(i32(50_000)),
            lambda x, b=4: x.astype(float) ** 2 + b > np.iinfo(x.dtype).max,
            extent=NONFINITE,
            gives=lambda x, b=4: (x + np.sqrt(1.0 * (x * x + b))) / 2,
            dtypes=INTEGER,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "squareplus adds a negative x to a root of nearly its size, and the sum cancels",
        Seen(
            "jax.nn.squareplus",
            "output",
            Call(f32(-1e4)),
            lambda x, b=4: x < -np.sqrt(b) / 2,
            error=lambda x, b=4, dtype=None: 16 * eps(dtype) * x * x / b,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "squareplus adds |x| to a root before it halves them, which overflows in the top binade",
        Seen(
            "jax.nn.squareplus",
            "output",
            Call(f32(2e38)),
            lambda x, b=4, dtype=None: np.isfinite(x) & (np.abs(x) > _top(dtype) / 2 - np.sqrt(b)),
            extent=NONFINITE,
        ),
    ),
]
