"""Calls on vectors of coefficients."""

from collections.abc import Sequence

import numpy as np

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import BFLOAT16, FLOAT16, Array
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import DEFAULT, Builder, chosen, flag
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.jax.joins import partner_dtype
from fuzzops.strategies.jax.products import NON_FINITE, accuracy
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled, size

_UNROLLED = 10  # the longest loop that is worth compiling step by step
ORDERS = (DEFAULT, 2, 2, 3, 4, 0)


def pair(empty: bool = True) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        length = 0 if empty and one_in(draw, 16) else size(draw, 300)
        return Call(*shuffled(draw, (x, Tensor((length,), partner_dtype(draw, x)))))

    return build


def convolution(draw: Draw, x: Tensor) -> Call:
    operands = pair(empty=False)(draw, x).args
    mode = pick(draw, ("full", "same", "same", "valid"))
    return Call(*operands, mode=mode, **accuracy(draw, *operands, narrowing=False))


def coefficients(case: Case) -> list[Domain]:
    """Return a bounded domain, also for integers, which become floats here and so cannot wrap."""
    narrow = any(each.dtype == FLOAT16 for each in case.arrays)
    return [Domain(-16, 16, NON_FINITE) if narrow else Domain(special=NON_FINITE)]


def summands(case: Case) -> list[Domain]:
    """Return the summands' domain: every value, unless promotion could make one overflow."""
    return [EVERYTHING] if len({each.dtype for each in case.arrays}) == 1 else coefficients(case)


def polyval(draw: Draw, x: Tensor) -> Call:
    length = 0 if one_in(draw, 16) else size(draw, 40)
    unroll = chosen(draw, x, unroll=(DEFAULT, 1, 3, 64))
    return Call(Tensor((length,), partner_dtype(draw, x)), x, **unroll)


def polyint(draw: Draw, x: Tensor) -> Call:
    order = pick(draw, (1, *ORDERS[1:]))
    constants = Tensor(pick(draw, ((order,), (order,), (1,), ())), x.dtype)
    return Call(x, order, pick(draw, (None, 3, constants, constants)))


def polydiv(draw: Draw, x: Tensor) -> Call:
    length = max(x.shape[0] - pick(draw, range(-2, _UNROLLED)), 1)
    return Call(x, Tensor((length,), partner_dtype(draw, x)))


def with_leading_term(rng: np.random.Generator, case: Case) -> Sequence[Array]:
    """Give the divisor a nonzero leading coefficient, usually its largest.

    A small one makes the quotient overflow in a few steps.
    """
    dividend, divisor = case.arrays[0], case.arrays[1].copy()
    if rng.random() < 0.75:
        divisor = np.roll(divisor, -np.abs(divisor * 1.0).argmax())
    divisor[0] = divisor[0] or 1
    return [dividend, divisor]


def poly(draw: Draw, x: Tensor) -> Call:
    """Draw a call of `poly`: on roots, or on a matrix if JAX finds eigenvalues in its dtype."""
    if x.dtype not in (FLOAT16, BFLOAT16) and one_in(draw, 4):
        return Call(Tensor((size(draw, 4),) * 2, x.dtype))
    length = pick(draw, range(_UNROLLED))
    return Call(Tensor(() if length == 1 and flag(draw) else (length,), x.dtype))
