"""Builders that many functions share, and the pieces that others are made of."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import INTEGER, DType, is_inexact
from fuzzops.core.trees import Tensor
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.jax.function import Builder
from fuzzops.strategies.ops.calls import axis, flag, some_axes
from fuzzops.strategies.sizes import Draw, one_in, pick

Option: TypeAlias = Sequence[Any] | Callable[[Draw, Tensor], Any]
"""The values of an attribute, the simplest first, or a function that draws one for a tensor."""

DEFAULT: Any = object()
"""As an option's value: the attribute is not passed."""

# Every dtype holds these exactly, and a compiler has rewrites for them.
_WHOLE_SCALARS = (1, 0, 2, 3, 4, 7)
_FLOAT_SCALARS = (*_WHOLE_SCALARS, -1, -2, 1.0, 2.0, -1.0, 0.5, -0.5, 1.5)


def chosen(draw: Draw, x: Tensor, **options: Option) -> dict[str, Any]:
    drawn = {
        name: option(draw, x) if callable(option) else pick(draw, option)
        for name, option in options.items()
    }
    return {name: value for name, value in drawn.items() if value is not DEFAULT}


def one(*constants: Option, **options: Option) -> Builder:
    """The tensor, then constants by position, then attributes."""

    def build(draw: Draw, x: Tensor) -> Call:
        given = chosen(draw, x, **{str(at): each for at, each in enumerate(constants)})
        return Call(x, *given.values(), **chosen(draw, x, **options))

    return build


def alike(count: int, **options: Option) -> Builder:
    """Tensors of one shape and dtype."""
    return lambda draw, x: Call(*[x] * count, **chosen(draw, x, **options))


def stretched(draw: Draw, x: Tensor, dtype: DType | None = None) -> Tensor:
    """A tensor that broadcasts to the shape of `x`, and mostly has it."""
    shape = x.shape
    if one_in(draw, 4):
        shape = tuple(1 if one_in(draw, 3) else size for size in shape)
        shape = shape[pick(draw, (0, 0, *range(len(shape) + 1))) :]
    return Tensor(shape, x.dtype if dtype is None else dtype)


def broadcasting(count: int = 2, scalars: bool = False, **options: Option) -> Builder:
    """Tensors of one dtype. With `scalars`, now and then a Python number in the place of one."""

    def build(draw: Draw, x: Tensor) -> Call:
        operands: list[Any] = [stretched(draw, x) for _ in range(count - 1)]
        if scalars and x.dtype.kind != "b" and one_in(draw, 8):
            operands[-1] = pick(draw, _FLOAT_SCALARS if is_inexact(x.dtype) else _WHOLE_SCALARS)
        operands.insert(0 if flag(draw) else pick(draw, range(count)), x)
        return Call(*operands, **chosen(draw, x, **options))

    return build


def an_axis(draw: Draw, x: Tensor) -> int:
    return axis(draw, x.ndim)


def an_axis_or_none(draw: Draw, x: Tensor) -> int | None:
    return None if not x.ndim or one_in(draw, 5) else axis(draw, x.ndim)


def axes_or_none(draw: Draw, x: Tensor) -> int | tuple[int, ...] | None:
    if x.ndim and one_in(draw, 3):
        return some_axes(draw, range(x.ndim), x.ndim)
    return an_axis_or_none(draw, x)


def index_dtype(draw: Draw) -> DType:
    return pick(draw, (INTEGER[0], *INTEGER))


def around(size: int, dtype: DType) -> Domain:
    """Indices into an axis of this size, some way beyond both its ends, and the dtype's limits."""
    info = np.iinfo(dtype)
    return Domain(-size - 2, size + 2, special=(int(info.min), int(info.max)))


FLAG = (DEFAULT, True)
unary = one()
binary = broadcasting(2, scalars=True)
