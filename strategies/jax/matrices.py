"""Calls of the functions of linear algebra."""

import math
from typing import Any

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX64, FLOAT32, INT32, DType, is_complex, is_inexact, part_dtype
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import (
    DEFAULT,
    FLAG,
    Builder,
    Option,
    axes_or_none,
    axis,
    chosen,
    either_sign,
    flag,
    stretched,
)
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.kinds import Shape
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled

_SPECIAL = (math.inf, -math.inf, math.nan)
ENTRIES = Domain(special=_SPECIAL)
ANY_SCALE = 1e15
SCALED_ENTRIES = Domain(-ANY_SCALE, ANY_SCALE, _SPECIAL)
CUTOFFS = Domain(2.0**-12, 0.5)

# Sides up to 3 have closed forms, and LAPACK changes its methods past 25 and 32.
_SIDES = (1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8, 11, 17, 26, 33, 40)
_ROOM = 1700  # elements
_VECTOR_ORDERS = (2, 1, 0, math.inf, -math.inf, -1, -2, 3, 4, 7, 0.5, 1.5, -0.5)
SPECTRAL_ORDERS = (2, -2, "nuc")
_ENTRYWISE_ORDERS = ("fro", 1, -1, math.inf, -math.inf)


def side(draw: Draw) -> int:
    return pick(draw, _SIDES)


def _stack(draw: Draw, x: Tensor, square: bool, stacked: bool = True) -> Tensor:
    """Draw a small matrix or a stack of them in the dtype of `x`. It is empty if `x` is."""
    rows = side(draw)
    shape = [rows, rows if square or one_in(draw, 4) else side(draw)]
    for _ in range(pick(draw, (0, 0, 1, 1, 2)) * stacked):
        shape.insert(0, pick(draw, range(1, max(min(_ROOM // math.prod(shape), 4), 1) + 1)))
    if 0 in x.shape:
        shape[pick(draw, range(len(shape)))] = 0
        if square:
            shape[-2:] = [min(shape[-2:])] * 2
    return Tensor(tuple(shape), x.dtype)


def squares(**options: Option) -> Builder:
    return lambda draw, x: Call(_stack(draw, x, square=True), **chosen(draw, x, **options))


def rectangles(**options: Option) -> Builder:
    """Return a builder of calls on matrices of any shape, or square ones if `hermitian` is set."""

    def build(draw: Draw, x: Tensor) -> Call:
        attrs = chosen(draw, x, **options)
        return Call(_stack(draw, x, square="hermitian" in attrs), **attrs)

    return build


def with_cutoff(*names: str) -> Builder:
    """Return a builder of calls with an optional tolerance under one of `names`.

    The tolerance is a number, or a tensor with one value for each matrix.
    """

    def build(draw: Draw, x: Tensor) -> Call:
        call = rectangles(hermitian=(DEFAULT, DEFAULT, True))(draw, x)
        (a,), name = call.args, pick(draw, names)
        if one_in(draw, 3):
            return call
        if flag(draw) and is_inexact(a.dtype):
            return Call(a, {name: Tensor(a.shape[:-2], part_dtype(a.dtype))}, **call.attrs)
        return Call(a, **call.attrs, **{name: pick(draw, (0.5, 2.0**-4, 2.0**-10))})

    return build


def _partner(draw: Draw, dtype: DType) -> DType:
    """Draw the dtype of a right-hand side, which may differ from that of a float matrix.

    An integer matrix gets integers, since the allowance would not perturb it beside floats.
    """
    mixed = is_inexact(dtype) and one_in(draw, 6)
    return pick(draw, (FLOAT32, COMPLEX64, INT32)) if mixed else dtype


def systems(**options: Option) -> Builder:
    """Return a builder of square systems, with a vector or broadcasting right-hand sides."""

    def build(draw: Draw, x: Tensor) -> Call:
        a = _stack(draw, x, square=True)
        shape = a.shape[-1:]
        if not one_in(draw, 3):
            batch = stretched(draw, Tensor(a.shape[:-2], x.dtype)).shape
            # With one axis fewer than the matrices, `b` could be taken for a stack of vectors.
            more = len(batch) == a.ndim - 3 or (len(batch) == a.ndim - 2 and one_in(draw, 5))
            leading = (2 if len(batch) == a.ndim - 2 else 1,) * more
            shape = (*leading, *batch, *shape, pick(draw, (1, 2, 3, 5, 9)))
        return Call(a, Tensor(shape, _partner(draw, x.dtype)), **chosen(draw, x, **options))

    return build


def factored_system(draw: Draw, x: Tensor) -> Call:
    factor, b = systems()(draw, x).args
    return Call((factor, flag(draw)), b)


def least_squares(draw: Draw, x: Tensor) -> Call:
    a = _stack(draw, x, square=False, stacked=False)
    b = Tensor((a.shape[0], *pick(draw, ((), (1,), (2,), (5,)))), _partner(draw, x.dtype))
    return Call(a, b, **chosen(draw, x, rcond=(DEFAULT, DEFAULT, -1, 2.0**-4, 2.0**-10)))


def _factorings(draw: Draw) -> tuple[Shape, Shape]:
    """Draw two shapes with the same number of elements."""
    first = tuple(pick(draw, (2, 1, 2, 3)) for _ in range(pick(draw, (1, 2, 2, 3))))
    second = shuffled(draw, first)
    return first, (math.prod(second[:2]), *second[2:]) if flag(draw) else tuple(second)


def tensor_inverse(draw: Draw, x: Tensor) -> Call:
    rows, columns = _factorings(draw)
    return Call(Tensor(rows + columns, x.dtype), ind=len(rows))


def tensor_system(draw: Draw, x: Tensor) -> Call:
    rows, columns = _factorings(draw)
    shape, b = rows + columns, Tensor(rows, _partner(draw, x.dtype))
    moved = shuffled(draw, range(len(shape)))[: pick(draw, (0, 1, 1, 2, 3))]
    order = [*(at for at in range(len(shape)) if at not in moved), *moved]
    a = Tensor(tuple(shape[order.index(at)] for at in range(len(shape))), x.dtype)
    return Call(a, b, axes=tuple(moved)) if moved else Call(a, b)


def _has_lapack(dtype: DType) -> bool:
    return dtype.itemsize >= 4


def power(draw: Draw, x: Tensor) -> Call:
    inverses = (-1, -2, -3, -5) if _has_lapack(x.dtype) else ()
    return Call(_stack(draw, x, square=True), n=pick(draw, (2, 0, 1, 3, 4, 5, 6, 7, *inverses)))


def log_determinant(draw: Draw, x: Tensor) -> Call:
    return squares(method=(DEFAULT, "lu") if is_complex(x.dtype) else (DEFAULT, "lu", "qr"))(
        draw, x
    )


def condition(draw: Draw, x: Tensor) -> Call:
    order = pick(draw, (None, None, 2, *SPECTRAL_ORDERS, *_ENTRYWISE_ORDERS))
    return Call(_stack(draw, x, square=order not in (None, 2, -2)), p=order)


def _with_a_least(x: Tensor, order: Any) -> Tensor:
    """Make `x` non-empty for a norm of negative order: the minimum of nothing is undefined."""
    least = not isinstance(order, str | None) and order < 0
    return Tensor(tuple(each or 1 for each in x.shape), x.dtype) if least else x


def vector_norm(draw: Draw, x: Tensor) -> Call:
    attrs = chosen(draw, x, ord=_VECTOR_ORDERS, axis=axes_or_none, keepdims=FLAG)
    return Call(_with_a_least(x, attrs["ord"]), **attrs)


def matrix_norm(draw: Draw, x: Tensor) -> Call:
    orders = _ENTRYWISE_ORDERS + SPECTRAL_ORDERS * _has_lapack(x.dtype)
    call = rectangles(ord=orders, keepdims=FLAG)(draw, x)
    return Call(_with_a_least(call.args[0], call.attrs["ord"]), **call.attrs)


def norm(draw: Draw, x: Tensor) -> Call:
    if not x.ndim or one_in(draw, 8):
        return Call(x, **chosen(draw, x, keepdims=FLAG))
    if flag(draw):
        attrs = chosen(draw, x, ord=(None, *_VECTOR_ORDERS), keepdims=FLAG)
        return Call(_with_a_least(x, attrs["ord"]), axis=axis(draw, x.ndim), **attrs)
    call = matrix_norm(draw, x)
    (a,) = call.args
    order = shuffled(draw, range(a.ndim))
    axes = tuple(either_sign(draw, order.index(at), a.ndim) for at in (a.ndim - 2, a.ndim - 1))
    return Call(Tensor(tuple(a.shape[at] for at in order), a.dtype), axis=axes, **call.attrs)
