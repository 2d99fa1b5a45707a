"""Calls of elementwise functions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import (
    BOOL,
    EVERY,
    INT8,
    INT32,
    REAL,
    UINT8,
    Array,
    DType,
    finfo,
    is_complex,
    is_inexact,
    part_dtype,
)
from fuzzops.core.trees import Tensor, is_tensor
from fuzzops.strategies.calls import (
    DEFAULT,
    Builder,
    binary,
    broadcasting,
    chosen,
    flag,
    index_dtype,
    one,
    stretched,
)
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled

_FINITE = Domain(-math.inf, math.inf)
_EXPONENTS = (2, 3, 0, 1, 4, 5, 7, 10, 31, 64, 127)
_DECIMALS = (1, 2, 3, 4, 5, 7, 10, 16, 25, 38, 300, 400)
_REPLACEMENTS = (DEFAULT, 1.5, -7, 0.0, math.inf, -math.inf, math.nan)

SHIFTS = (EVERYTHING, Domain(-2, 66, special=(-128, 127, 255, 256, 2**31 - 1, 2**32)))


def _narrower(draw: Draw, x: Tensor) -> DType:
    """Draw a narrower dtype, whose promotion with that of `x` is exact and the same in NumPy."""
    if is_complex(x.dtype):
        return part_dtype(x.dtype)
    return pick(draw, (UINT8, BOOL) if x.dtype.kind in "ub" else (INT8, UINT8, BOOL))


def promoting(draw: Draw, x: Tensor) -> Call:
    """Draw two operands, sometimes of different dtypes."""
    if not one_in(draw, 5):
        return binary(draw, x)
    return Call(*shuffled(draw, [x, stretched(draw, x, _narrower(draw, x))]))


def whole_range(case: Case) -> Sequence[Domain]:
    """Return the domain of all values, or of finite ones if any operand is complex.

    A real operand is then promoted to a complex one, and so has to be finite too.
    """
    return [_FINITE if any(is_complex(x.dtype) for x in case.arrays) else EVERYTHING]


def _of_same_rank(draw: Draw, x: Tensor, dtype: DType | None = None) -> Tensor:
    """Draw a scalar or a tensor of the rank of `x`: `jax.lax` broadcasts, but adds no axis."""
    other = stretched(draw, x, dtype)
    return other if other.ndim == x.ndim else replace(other, shape=())


def _whole_or_scalar(draw: Draw, x: Tensor, dtype: DType) -> Tensor:
    return Tensor(() if one_in(draw, 4) else x.shape, dtype)


def same_rank(count: int) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        return Call(*shuffled(draw, [x, *(_of_same_rank(draw, x) for _ in range(count - 1))]))

    return build


def an_exponent(draw: Draw, x: Tensor) -> int:
    return pick(draw, _EXPONENTS) * (-1 if is_inexact(x.dtype) and flag(draw) else 1)


def power(draw: Draw, x: Tensor) -> Call:
    return Call(x, an_exponent(draw, x)) if one_in(draw, 6) else promoting(draw, x)


def has_lone_exponent(case: Case) -> bool:
    """Return whether the exponent is an integer tensor of rank 0.

    JAX treats such an exponent as a Python integer unless it is traced.
    """
    exponent = case.args[1]
    return is_tensor(exponent) and not exponent.ndim and exponent.dtype.kind in "iu"


def power_domains(case: Case) -> Sequence[Domain]:
    """Return the domains of `power`. Integers get no negative exponent of rank 0.

    JAX refuses a negative power of an integer if it can see the exponent.
    """
    if not has_lone_exponent(case) or any(is_inexact(each.dtype) for each in case.arrays):
        return whole_range(case)
    return [*[EVERYTHING] * (len(case.arrays) - 1), Domain(0, math.inf)]


def lax_power(draw: Draw, x: Tensor) -> Call:
    return Call(x, _of_same_rank(draw, x, pick(draw, (x.dtype, x.dtype, x.dtype, INT8, UINT8))))


def ldexp(draw: Draw, x: Tensor) -> Call:
    return Call(x, stretched(draw, x, index_dtype(draw)))


def ldexp_domains(case: Case) -> Sequence[Domain]:
    """Return domains whose exponents carry a number from one end of the range past the other."""
    dtype = case.arrays[0].dtype
    reach = 2 * finfo(dtype).maxexp + 20 if is_inexact(dtype) else 300
    return EVERYTHING, Domain(-reach, reach, special=(-(2**31), 2**31 - 1, 2**32, 70_000))


def _decimals(draw: Draw, x: Tensor) -> int:
    """JAX does not round an integer to tens."""
    sign = pick(draw, (1, 1, 1, 0, -1, -1)) if is_inexact(x.dtype) else 1
    return sign * pick(draw, _DECIMALS[:5] if flag(draw) else _DECIMALS)


def clip(draw: Draw, x: Tensor) -> Call:
    scalars = (1, 0, 7, *((-2.0, 0.5, math.inf, -math.inf) if is_inexact(x.dtype) else ()))
    tensors = [stretched(draw, x, each) for each in (*[x.dtype] * 3, _narrower(draw, x))]
    low, high = (pick(draw, (*tensors, None, pick(draw, scalars))) for _ in range(2))
    return Call(x, low, high)


def where(draw: Draw, x: Tensor) -> Call:
    condition = stretched(draw, x, pick(draw, (BOOL, BOOL, BOOL, INT32)))
    return Call(condition, *promoting(draw, x).args)


def partly_close(rng: np.random.Generator, case: Case) -> Sequence[Array]:
    """Move half of the second operand close to the first, which independent draws seldom are."""
    first, *others = case.arrays
    if not others or first.shape != others[0].shape:
        return case.arrays
    if is_inexact(first.dtype):
        near = first * (1 - 2.0 ** -rng.uniform(0, 30, first.shape))
        near = np.where(np.abs(near) < finfo(first.dtype).tiny, first, near)
    else:
        near = first ^ rng.integers(0, 4, first.shape).astype(first.dtype)
    return first, np.where(rng.random(first.shape) < 0.5, near.astype(first.dtype), others[0])


def clamp(draw: Draw, x: Tensor) -> Call:
    return Call(_whole_or_scalar(draw, x, x.dtype), x, _whole_or_scalar(draw, x, x.dtype))


def select(draw: Draw, x: Tensor) -> Call:
    return Call(_whole_or_scalar(draw, x, BOOL), x, x)


def select_n(draw: Draw, x: Tensor) -> Call:
    count = pick(draw, (2, 3, 1, 4, 5, 7))
    dtype = BOOL if count == 2 and flag(draw) else index_dtype(draw)
    return Call(_whole_or_scalar(draw, x, dtype), *[x] * count)


def select_n_domains(case: Case) -> Sequence[Domain]:
    return Domain(0, len(case.arrays) - 2), EVERYTHING


def bitcast(draw: Draw, x: Tensor) -> Call:
    """Draw a bitcast. A wider dtype needs an extra last axis, for the pieces of one element."""
    dtype = pick(draw, REAL)
    pieces = dtype.itemsize // x.dtype.itemsize
    return Call(replace(x, shape=(*x.shape, pieces)) if pieces > 1 else x, dtype)


def polynomial(draw: Draw, x: Tensor) -> Call:
    coefficients: list[Any] = [
        pick(draw, (1, 0, 2)) if one_in(draw, 3) else _of_same_rank(draw, x)
        for _ in range(pick(draw, (3, 2, 1, 0, 4, 5, 9)))
    ]
    return Call(x, coefficients, **chosen(draw, x, unroll=(DEFAULT, 1, 2, 3)))


cast = one(EVERY)
rounding = one(decimals=_decimals)
nan_to_num = one(nan=_REPLACEMENTS, posinf=_REPLACEMENTS, neginf=_REPLACEMENTS)
reduce_precision = one((5, 8, 4, 2, 1, 3, 7, 11, 12), (10, 7, 3, 2, 1, 0, 9, 22, 23, 30, 51, 60))
isclose = broadcasting(
    rtol=(DEFAULT, 0.0, 2.0**-20, 2.0**-6, 0.5, 2),
    atol=(DEFAULT, 0.0, 2.0**-10, 1, 3.0),
    equal_nan=(DEFAULT, True),
)
