"""The elementwise functions of jax.lax that have rules of their own, or no twin in jax.numpy."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from fuzzops.core.dtypes import EVERY, FLOAT, FLOAT32, FLOAT64, INEXACT, INTEGER, NUMBER, REAL
from fuzzops.core.parts import complex_of
from fuzzops.strategies.calls import DEFAULT, one, unary
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.jax import ufuncs as calls
from fuzzops.suites.jax.differences import OWN_RULES, SATURATION, ZERO_DIVISOR
from fuzzops.suites.jax.elementwise import references as reference
from fuzzops.suites.jax.function import ALL, Function, family

lax = family("jax.lax", elementwise=True, signed_zeros=True)
exact = partial(lax, exact=True)
# For a large x, every finite-difference step is a whole number of periods.

_TWO, _THREE = calls.same_rank(2), calls.same_rank(3)
_NATIVE = (FLOAT32, FLOAT64)  # As documented, the CPU has no narrower `fma`.
_DIVIDING = (OWN_RULES, ZERO_DIVISOR)
_NOT_FINITE = (math.inf, -math.inf, math.nan)


def with_accuracy(name: str, twin: Callable[..., Any]) -> list[Function]:
    """Declare a function whose derivative has another rule at the highest `accuracy`."""

    def at_accuracy(x: Any, accuracy: str = "DEFAULT") -> Any:
        return getattr(jax.lax, name)(x, accuracy=jax.lax.AccuracyMode[accuracy])

    return lax(
        name,
        one(accuracy=(DEFAULT, "HIGHEST", "HIGHEST")),
        INEXACT,
        lambda x, accuracy=None: twin(x),
        adapter=at_accuracy,
    )


_ARITHMETIC = [
    *exact(
        "round",
        one(rounding_method=(DEFAULT, 1)),
        FLOAT,
        reference.lax_round,
        differs=[OWN_RULES],
        nondiff=ALL,
    ),
    *lax("div", _TWO, NUMBER, reference.div, differs=_DIVIDING),
    *exact("rem", _TWO, REAL, reference.rem, differs=_DIVIDING),
    *lax("sign", unary, NUMBER, reference.sign),
    *lax("pow", calls.lax_power, INEXACT, reference.power),
    *lax("integer_pow", one(calls.an_exponent), NUMBER, reference.power),
    *lax("rsqrt", unary, INEXACT, lambda x: 1 / np.sqrt(x)),
    *with_accuracy("logistic", reference.logistic),
    *with_accuracy("tanh", np.tanh),
    *with_accuracy("expm1", np.expm1),
    *lax("one_minus_square", unary, NUMBER, reference.one_minus_square),
    *exact("fma", _THREE, _NATIVE, reference.fma, limited=True),
    *lax("fmuladd", _THREE, FLOAT, reference.fmuladd, domain=Domain(special=_NOT_FINITE)),
    *lax(
        "polynomial",
        calls.polynomial,
        NUMBER,
        reference.polynomial,
        domain=Domain(-2, 2, _NOT_FINITE),
        signed_zeros=False,
    ),
]

_RESCALED = [
    *lax("sinpi", unary, FLOAT, reference.sinpi),
    *lax("cospi", unary, FLOAT, reference.cospi),
    *lax("tanpi", unary, FLOAT, lambda x: reference.sinpi(x) / reference.cospi(x)),
    *lax("asinpi", unary, FLOAT, lambda x: np.arcsin(x) / np.pi),
    *lax("acospi", unary, FLOAT, lambda x: np.arccos(x) / np.pi),
    *lax("atanpi", unary, FLOAT, lambda x: np.arctan(x) / np.pi),
    *lax("atan2pi", _TWO, FLOAT, lambda y, x: np.arctan2(y, x) / np.pi),
    *lax("exp2m1", unary, FLOAT, reference.exp2m1),
    *lax("log2", unary, INEXACT, np.log2),
    *lax("log2p1", unary, FLOAT, lambda x: np.log1p(x) / reference.LN2),
]

_CHOICES = [
    *exact("max", _TWO, EVERY, np.maximum, signed_zeros=False),
    *exact("min", _TWO, EVERY, np.minimum, signed_zeros=False),
    *exact("clamp", calls.clamp, REAL, reference.clamp, signed_zeros=False),
    *exact("select", calls.select, EVERY, lambda which, x, y: reference.select_n(which, y, x)),
    *exact("select_n", calls.select_n, EVERY, reference.select_n, domain=calls.select_n_domains),
]

_BITS = [
    *exact("shift_left", _TWO, INTEGER, np.left_shift, domain=calls.SHIFTS),
    *exact(
        "shift_right_logical", _TWO, INTEGER, reference.shift_right_logical, domain=calls.SHIFTS
    ),
    *exact(
        "shift_right_arithmetic",
        _TWO,
        INTEGER,
        reference.shift_right_arithmetic,
        domain=calls.SHIFTS,
    ),
    *exact("clz", unary, INTEGER, reference.clz),
    *exact("population_count", unary, INTEGER, reference.population_count),
    *exact("mulhi", _TWO, INTEGER, reference.mulhi),
]

_CONVERSIONS = [
    *exact("complex", _TWO, _NATIVE, lambda *x: complex_of(*np.broadcast_arrays(*x))),
    *exact(
        "convert_element_type",
        calls.cast,
        EVERY,
        reference.cast,
        differs=[SATURATION],
        widens=True,
        share=4,
    ),
    *exact(
        "bitcast_convert_type",
        calls.bitcast,
        REAL,
        reference.bitcast,
        elementwise=False,
        nondiff=ALL,
        own_dtypes=True,
        share=2,
    ),
    *exact(
        "reduce_precision",
        calls.reduce_precision,
        FLOAT,
        reference.reduce_precision,
        nondiff=ALL,
        share=2,
    ),
]

FUNCTIONS = [*_ARITHMETIC, *_RESCALED, *_CHOICES, *_BITS, *_CONVERSIONS]
