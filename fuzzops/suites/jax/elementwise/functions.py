"""The elementwise functions of jax.numpy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mpmath as mp
import numpy as np

from fuzzops.core.dtypes import (
    BOOL,
    EVERY,
    FLOAT,
    INEXACT,
    INT16,
    INT32,
    INTEGER,
    NUMBER,
    ORDERED,
    REAL,
    UINT8,
)
from fuzzops.strategies.calls import FLAG, binary, broadcasting, one, unary
from fuzzops.strategies.jax import ufuncs as calls
from fuzzops.strategies.jax.ufuncs import promoting
from fuzzops.suites.jax.differences import SATURATION, ZERO_DIVISOR, Difference
from fuzzops.suites.jax.elementwise import references as reference
from fuzzops.suites.jax.function import ALL, Function, family

NEGATIVE_POWER = Difference(
    "An integer to the power of a negative integer is unspecified.",
    "Compiled code cannot raise a ValueError.",
)
RECIPROCAL = Difference(
    "`reciprocal` of an integer is a float.",
    "JAX documents that it promotes, where NumPy truncates.",
)

ufunc = family("jax.numpy", elementwise=True, signed_zeros=True, domain=calls.whole_range)
exact = partial(ufunc, exact=True)
stepped = partial(exact, nondiff=ALL)

_BITS = (*INTEGER, BOOL)
_PROMOTED = (*INEXACT, INT32, UINT8)
_PROMOTED_REAL = (*FLOAT, INT32, UINT8)


def analytic(names: str, formula: Callable[..., Any], **options: Any) -> list[Function]:
    return ufunc(names, unary, _PROMOTED, mpmath=formula, **options)


def floored(names: str, twin: np.ufunc, **options: Any) -> list[Function]:
    return ufunc(names, promoting, REAL, reference.floored(twin), limited=True, **options)


log_sum = partial(
    ufunc,
    call=promoting,
    dtypes=_PROMOTED,
    signed_zeros=False,
    limited=True,
)

_ARITHMETIC = [
    *ufunc("add multiply", promoting, EVERY),
    *ufunc("subtract", promoting, NUMBER),
    *ufunc("divide true_divide", promoting, NUMBER, reference.divide),
    *ufunc("square", unary, NUMBER),
    *ufunc("reciprocal", unary, _PROMOTED, partial(reference.divide, 1), differs=[RECIPROCAL]),
    *ufunc(
        "power pow",
        calls.power,
        NUMBER,
        reference.power,
        domain=calls.power_domains,
        differs=[NEGATIVE_POWER],
        share=2,
    ),
    *ufunc("float_power", promoting, _PROMOTED, reference.power),
    *floored("floor_divide", np.floor_divide, differs=[ZERO_DIVISOR], nondiff=ALL),
    *floored("divmod", np.divmod, differs=[ZERO_DIVISOR]),
    *floored("remainder mod", np.remainder, exact=True),
    *exact("fmod", promoting, REAL),
    *exact("gcd lcm", promoting, INTEGER),
    *exact("negative positive", unary, NUMBER),
    *exact("conj conjugate", unary, NUMBER),
    *exact("real imag", unary, EVERY),
    *ufunc("abs absolute", unary, EVERY),
    *ufunc("fabs", unary, _PROMOTED_REAL),
    *ufunc("sign", unary, NUMBER, reference.sign),
    *ufunc("angle", one(deg=FLAG), _PROMOTED),
    *ufunc("deg2rad radians rad2deg degrees", unary, _PROMOTED_REAL),
]

_TRANSCENDENTAL = [
    *analytic("exp", mp.exp),
    *analytic("exp2", lambda x: 2**x),
    *analytic("expm1", mp.expm1),
    *analytic("log", mp.log),
    *analytic("log2", lambda x: mp.log(x, 2)),
    *analytic("log10", mp.log10),
    *analytic("log1p", mp.log1p, reference=reference.log1p),
    *analytic("sqrt", mp.sqrt),
    *analytic("sin", mp.sin),
    *analytic("cos", mp.cos),
    *analytic("tan", mp.tan),
    *analytic("sinh", mp.sinh),
    *analytic("cosh", mp.cosh),
    *analytic("tanh", mp.tanh),
    # mpmath loses the side of a branch cut, and the C library is accurate for these.
    *ufunc("arcsin asin arccos acos arccosh acosh arctanh atanh", unary, _PROMOTED),
    *ufunc("arctan atan arcsinh asinh", unary, _PROMOTED),
    *ufunc("cbrt", unary, _PROMOTED_REAL),
    *ufunc("arctan2 atan2", promoting, _PROMOTED_REAL),
    *ufunc("hypot", promoting, _PROMOTED_REAL),
    *log_sum("logaddexp", reference=reference.logaddexp),
    *log_sum("logaddexp2", reference=partial(reference.logaddexp, base=2)),
]

_FORMAT = [
    *stepped("floor ceil trunc", unary, ORDERED),
    *stepped("rint", unary, _PROMOTED),
    *ufunc(
        "round around",
        calls.rounding,
        (*INEXACT, INT32),
        reference.round_to,
        nondiff=ALL,
        authoritative=False,
    ),
    *exact("modf", unary, _PROMOTED_REAL),
    *exact("frexp", unary, (*FLOAT, INT16), reference.frexp, limited=True),
    *exact("ldexp", calls.ldexp, FLOAT, reference.ldexp, domain=calls.ldexp_domains, limited=True),
    *stepped("nextafter", broadcasting(), FLOAT, reference.nextafter, own_dtypes=True),
    *stepped("spacing", unary, FLOAT, own_dtypes=True, signed_zeros=False),
    # These stay out of graphs, where they would expose the sign of a computed NaN or zero.
    *exact("copysign", promoting, FLOAT),
    *exact("signbit", unary, ORDERED),
    *stepped(
        "nan_to_num",
        calls.nan_to_num,
        _PROMOTED,
        reference.nan_to_num,
        own_dtypes=True,
    ),
    *exact(
        "astype", calls.cast, EVERY, reference.astype, differs=[SATURATION], widens=True, share=3
    ),
]

_CHOICES = [
    *exact("maximum minimum fmax fmin", promoting, EVERY, signed_zeros=False),
    *exact("clip", calls.clip, REAL, reference.clip, signed_zeros=False),
    *exact("where", calls.where, EVERY),
    *exact("heaviside", promoting, FLOAT),
    *exact("equal not_equal less less_equal greater greater_equal", promoting, EVERY),
    *exact(
        "isclose",
        calls.isclose,
        NUMBER,
        reference.isclose,
        shaping=calls.partly_close,
        own_dtypes=True,
    ),
    *exact("isfinite isinf isnan iscomplex isreal", unary, (*_PROMOTED, BOOL)),
    *exact("isposinf isneginf", unary, _PROMOTED_REAL),
]

_LOGIC = [
    *exact("logical_and logical_or logical_xor", promoting, EVERY),
    *exact("logical_not", unary, EVERY),
    *exact("bitwise_and bitwise_or bitwise_xor", promoting, _BITS),
    *exact("invert bitwise_invert bitwise_not bitwise_count", unary, _BITS),
    *exact("left_shift bitwise_left_shift", binary, INTEGER, domain=calls.SHIFTS),
    *exact("right_shift bitwise_right_shift", binary, INTEGER, domain=calls.SHIFTS),
]

FUNCTIONS = [*_ARITHMETIC, *_TRANSCENDENTAL, *_FORMAT, *_CHOICES, *_LOGIC]
