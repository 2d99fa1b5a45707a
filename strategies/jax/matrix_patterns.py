"""Calls of the functions that build special matrices."""

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX64, FLOAT32, INT32, is_inexact
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import DEFAULT, Builder, Option, chosen, flag, stretched
from fuzzops.strategies.jax.matrices import side
from fuzzops.strategies.sizes import Draw, one_in, pick, size

_LARGEST_TRANSFORM = 300
_HADAMARD_SIDES = (1, 2, 4, 8, 16, 64)


def _vectors(draw: Draw, x: Tensor, least: int) -> Tensor:
    """Draw a vector of at least `least` elements, or a stack of them."""
    batch = pick(draw, ((), (), (), (1,), (3,), (2, 3)))
    return Tensor((*batch, least if one_in(draw, 8) else max(side(draw), least)), x.dtype)


def _second(draw: Draw, first: Tensor, length: int) -> Tensor:
    mixed = is_inexact(first.dtype) and one_in(draw, 6)
    dtype = pick(draw, (FLOAT32, COMPLEX64)) if mixed else first.dtype
    return Tensor((*stretched(draw, Tensor(first.shape[:-1], dtype)).shape, length), dtype)


def vectors(least: int) -> Builder:
    return lambda draw, x: Call(_vectors(draw, x, least))


def column_and_row(draw: Draw, x: Tensor) -> Call:
    column = _vectors(draw, x, 0)
    return Call(column) if one_in(draw, 3) else Call(column, _second(draw, column, side(draw)))


def leslie(draw: Draw, x: Tensor) -> Call:
    births = _vectors(draw, x, 2)
    return Call(births, _second(draw, births, births.shape[-1] - 1))


def convolution_matrix(draw: Draw, x: Tensor) -> Call:
    modes = (DEFAULT, "full", "same", "same", "valid")
    return Call(_vectors(draw, x, 1), side(draw), **chosen(draw, x, mode=modes))


def blocks(draw: Draw, x: Tensor) -> Call:
    def block() -> Tensor:
        shape = tuple(pick(draw, (1, 2, 3, 5, 0)) for _ in range(pick(draw, (2, 2, 2, 1, 0))))
        return Tensor(shape, x.dtype)

    return Call(*(block() for _ in range(pick(draw, (1, 2, 2, 3, 4)))))


def of_side(most: int, **options: Option) -> Builder:
    return lambda draw, x: Call(pick(draw, range(1, most + 1)), **chosen(draw, x, **options))


def hadamard(draw: Draw, x: Tensor) -> Call:
    stated = {} if x.dtype == INT32 and flag(draw) else {"dtype": x.dtype}
    return Call(pick(draw, _HADAMARD_SIDES), **stated)


def dft(draw: Draw, x: Tensor) -> Call:
    stated = {} if x.dtype == COMPLEX64 and flag(draw) else {"dtype": x.dtype}
    scale = chosen(draw, x, scale=(DEFAULT, None, "sqrtn", "n"))
    return Call(size(draw, _LARGEST_TRANSFORM), **scale, **stated)
