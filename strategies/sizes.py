"""Sizes, shapes and dtypes, biased towards those at which kernels go wrong."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from hypothesis import strategies as st

from fuzzops.core.dtypes import ANY, DType

T = TypeVar("T")
Draw = st.DrawFn

MAX_RANK = 8
_BLOCK_EDGES = tuple(block + step for block in (8, 16, 32, 64, 128, 256) for step in (-1, 0, 1, 1))
_LONG = (513, 640, 1000, 1024, 1025, 1500, 2048, 2049, 3000, 4097)
_SIZE_CLASSES: tuple[Sequence[int], ...] = (
    (1,),
    *[range(2, 8)] * 3,
    *[_BLOCK_EDGES] * 3,
    range(8, 50),
    range(33, 301),
    _LONG,
)


@lru_cache(maxsize=8192)
def _indices(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


@st.composite
def drawn_by(draw: Draw, function: Callable[..., T], *args: Any) -> T:
    """Return the strategy of `function(draw, *args)`.

    One shared composite serves all functions, since each use of `st.composite` parses source.
    """
    return function(draw, *args)


def pick(draw: Draw, options: Sequence[T]) -> T:
    """Draw one of the options, the first being the simplest. Repeat an option to favour it."""
    return options[draw(_indices(len(options)))]


def one_in(draw: Draw, count: int) -> bool:
    return draw(_indices(count)) == count - 1


def shuffled(draw: Draw, items: Sequence[T]) -> list[T]:
    rest = list(items)
    return [rest.pop(draw(_indices(len(rest)))) for _ in items]


def size(draw: Draw, most: int) -> int:
    """Draw a size from 1 to `most`."""
    options = pick(draw, [each for each in _SIZE_CLASSES if each[0] <= max(most, 1)])
    return pick(draw, [each for each in options if each <= max(most, 1)])


def large_size(draw: Draw, most: int) -> int:
    """Draw a size past one of the last two powers of two below `most`, by one or by more."""
    block = max(2 ** (max(most - 1, 1).bit_length() - 1) // pick(draw, (1, 1, 2)), 1)
    beyond = range(block + 1, min(2 * block, max(most, 2)) + 1)
    return beyond[0] if one_in(draw, 4) else pick(draw, beyond)


def element_budget(draw: Draw) -> int:
    """Draw a limit on elements: usually small and cheap, but compilers switch kernels by size."""
    return pick(draw, [600] * 4 + [4200] * 7 + [70_000])


def sizes(draw: Draw, count: int, budget: int | None = None) -> tuple[int, ...]:
    """Draw `count` sizes whose product is within the budget, and which seldom coincide."""
    room = element_budget(draw) if budget is None else budget
    drawn: list[int] = []
    square = one_in(draw, 10)
    for later in reversed(range(count)):
        most = max(room // 2**later, min(room, 2))
        chosen = size(draw, most)
        if square and drawn and drawn[-1] <= most:
            chosen = drawn[-1]
        elif chosen in drawn:
            chosen = size(draw, most)
        drawn.append(chosen)
        room //= chosen
    return tuple(shuffled(draw, drawn))


def rank(draw: Draw, least: int = 0, most: int = MAX_RANK) -> int:
    favoured = [each for each in (1, 2, 2, 2, 3, 3, 4) if least <= each <= most]
    return pick(draw, [*range(least, most + 1), *favoured])


def shape(draw: Draw, min_rank: int = 0, max_rank: int = MAX_RANK) -> tuple[int, ...]:
    return sizes(draw, rank(draw, min_rank, max_rank))


def shapes(min_rank: int = 0, max_rank: int = MAX_RANK) -> st.SearchStrategy[tuple[int, ...]]:
    """Return a strategy of shapes, with sizes of 1, around powers of two, and sometimes long."""
    if not 0 <= min_rank <= max_rank:
        raise ValueError(f"shapes: no rank lies from {min_rank} to {max_rank}")
    return drawn_by(shape, min_rank, max_rank)


def dtypes(among: Sequence[Any] = ANY) -> st.SearchStrategy[DType]:
    """Return a strategy of NumPy dtypes: by default all the operators', bfloat16 included."""
    return st.sampled_from([np.dtype(each) for each in among])
