"""Pieces of valid calls that several families draw."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from fuzzops.core.case import Call
from fuzzops.core.dtypes import DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.sizes import MAX_RANK, Draw, one_in, pick, shape, shuffled

Builder: TypeAlias = Callable[[Draw, DType], Call]
Shape: TypeAlias = tuple[int, ...]


def flag(draw: Draw) -> bool:
    return one_in(draw, 2)


def list_or_tuple(draw: Draw, items: Iterable[Any]) -> Sequence[Any]:
    return list(items) if flag(draw) else tuple(items)


def any_case(draw: Draw, word: str) -> str:
    return pick(draw, [word, word, word, word.upper(), word.capitalize()])


def either_sign(draw: Draw, index: int, rank: int) -> int:
    return index - rank if flag(draw) else index


def axis(draw: Draw, rank: int) -> int:
    return either_sign(draw, pick(draw, range(rank)), rank)


def some_axes(draw: Draw, among: Sequence[int], rank: int) -> tuple[int, ...]:
    """One or more of the axes, in any order."""
    count = pick(draw, range(1, len(among) + 1))
    return tuple(either_sign(draw, each, rank) for each in shuffled(draw, among)[:count])


def alike(count: int, min_rank: int = 0, max_rank: int = MAX_RANK, **attrs: Any) -> Builder:
    """`count` tensors of one shape and dtype, and each attribute from its own options."""

    def build(draw: Draw, dtype: DType) -> Call:
        tensor = Tensor(shape(draw, min_rank, max_rank), dtype)
        return Call(*[tensor] * count, **{name: pick(draw, it) for name, it in attrs.items()})

    return build


def along_axis(**attrs: Any) -> Builder:
    """One tensor and an int `axis`, and each other attribute from its own options."""
    unary = alike(1, min_rank=1, **attrs)

    def build(draw: Draw, dtype: DType) -> Call:
        call = unary(draw, dtype)
        return Call(*call.args, axis=axis(draw, call.args[0].ndim), **call.attrs)

    return build


def broadcasting(draw: Draw, dtype: DType) -> Call:
    """Two tensors that broadcast together, each stretching along axes of its own."""
    result = shape(draw)
    sides = [list(result), list(result)]
    if not one_in(draw, 4):
        for index in range(len(result)):
            stretched = pick(draw, [None, None, 0, 1])
            if stretched is not None:
                sides[stretched][index] = 1
        if flag(draw):
            del pick(draw, sides)[: pick(draw, range(1, max(len(result), 1) + 1))]
    return Call(*(Tensor(tuple(side), dtype) for side in sides))
