"""The builders of valid calls, for the built-in operators and for JAX's functions alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import INTEGER, DType, is_inexact
from fuzzops.core.errors import SetupError
from fuzzops.core.trees import Tensor
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.sizes import MAX_RANK, Draw, one_in, pick, shape, shuffled

Builder: TypeAlias = Callable[[Draw, Tensor], Call]
"""Makes a valid call around a tensor, whose shape it changes only if it has to.

A dict at the end of the arguments holds tensors that are passed by keyword.
"""

CallDrawer: TypeAlias = Callable[[Draw, DType], Call]
"""Draws a valid call in a dtype, shapes and all. `on_any_shape` makes one of a Builder."""

Option: TypeAlias = Sequence[Any] | Callable[[Draw, Tensor], Any]
"""The values of an attribute, simplest first, or a function that draws one for a tensor."""

DEFAULT: Any = object()
"""The value of an option that means that the attribute is not passed."""

# Every dtype holds these exactly, and a compiler has rewrites for them.
_WHOLE_SCALARS = (1, 0, 2, 3, 4, 7)
_FLOAT_SCALARS = (*_WHOLE_SCALARS, -1, -2, 1.0, 2.0, -1.0, 0.5, -0.5, 1.5)


def flag(draw: Draw) -> bool:
    return one_in(draw, 2)


def list_or_tuple(draw: Draw, items: Iterable[Any]) -> Sequence[Any]:
    return list(items) if flag(draw) else tuple(items)


def in_any_letter_case(draw: Draw, word: str) -> str:
    return pick(draw, [word, word, word, word.upper(), word.capitalize()])


def either_sign(draw: Draw, index: int, rank: int) -> int:
    return index - rank if flag(draw) else index


def axis(draw: Draw, rank: int) -> int:
    """Draw an axis, counted from either end."""
    if not rank:
        raise SetupError("a tensor of rank 0 has no axis; declare ranks from 1, as in range(1, 9)")
    return either_sign(draw, pick(draw, range(rank)), rank)


def some_axes(draw: Draw, among: Sequence[int], rank: int) -> tuple[int, ...]:
    """Draw one or more of the axes, in any order."""
    count = pick(draw, range(1, len(among) + 1))
    return tuple(either_sign(draw, each, rank) for each in shuffled(draw, among)[:count])


def on_any_shape(build: Builder, min_rank: int = 0, max_rank: int = MAX_RANK) -> CallDrawer:
    return lambda draw, dtype: build(draw, Tensor(shape(draw, min_rank, max_rank), dtype))


def chosen(draw: Draw, x: Tensor, **options: Option) -> dict[str, Any]:
    drawn = {
        name: option(draw, x) if callable(option) else pick(draw, option)
        for name, option in options.items()
    }
    return {name: value for name, value in drawn.items() if value is not DEFAULT}


def one(*constants: Option, **options: Option) -> Builder:
    """Return a builder of calls with one tensor, then positional constants, then attributes."""

    def build(draw: Draw, x: Tensor) -> Call:
        given = chosen(draw, x, **{str(at): each for at, each in enumerate(constants)})
        return Call(x, *given.values(), **chosen(draw, x, **options))

    return build


def alike(count: int, **options: Option) -> Builder:
    """Return a builder of calls with `count` tensors of one shape and dtype."""
    return lambda draw, x: Call(*[x] * count, **chosen(draw, x, **options))


def stretched(draw: Draw, x: Tensor, dtype: DType | None = None) -> Tensor:
    """Draw a tensor that broadcasts to the shape of `x`, and usually has that shape."""
    sizes = x.shape
    if one_in(draw, 4):
        sizes = tuple(1 if one_in(draw, 3) else size for size in sizes)
        sizes = sizes[pick(draw, (0, 0, *range(len(sizes) + 1))) :]
    return Tensor(sizes, x.dtype if dtype is None else dtype)


def broadcasting(count: int = 2, scalars: bool = False, **options: Option) -> Builder:
    """Return a builder of calls with `count` tensors of one dtype that broadcast together.

    With `scalars`, a Python number sometimes replaces one of them.
    """

    def build(draw: Draw, x: Tensor) -> Call:
        operands: list[Any] = [stretched(draw, x) for _ in range(count - 1)]
        if scalars and x.dtype.kind != "b" and one_in(draw, 8):
            operands[-1] = pick(draw, _FLOAT_SCALARS if is_inexact(x.dtype) else _WHOLE_SCALARS)
        operands.insert(0 if flag(draw) else pick(draw, range(count)), x)
        return Call(*operands, **chosen(draw, x, **options))

    return build


def stretching_both(draw: Draw, x: Tensor) -> Call:
    """Draw two tensors that broadcast to about the shape of `x`, each along different axes."""
    result, dtype = x.shape, x.dtype
    sides = [list(result), list(result)]
    if not one_in(draw, 4):
        for index in range(len(result)):
            side = pick(draw, [None, None, 0, 1])
            if side is not None:
                sides[side][index] = 1
        if flag(draw):
            del pick(draw, sides)[: pick(draw, range(1, max(len(result), 1) + 1))]
    return Call(*(Tensor(tuple(each), dtype) for each in sides))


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
    """Return a domain of indices into an axis, a little past both ends, and the dtype's limits."""
    info = np.iinfo(dtype)
    return Domain(-size - 2, size + 2, special=(int(info.min), int(info.max)))


FLAG = (DEFAULT, True)
unary = one()
any_pair = on_any_shape(stretching_both)
binary = broadcasting(2, scalars=True)
