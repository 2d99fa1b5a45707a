"""Calls that join tensors, or put slices into one and take them out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX,
    COMPLEX64,
    FLOAT32,
    FLOAT64,
    INEXACT,
    INT8,
    NUMBER,
    UINT8,
    UINT64,
    Array,
    DType,
    is_complex,
    is_float,
)
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import (
    FLAG,
    Builder,
    an_axis_or_none,
    axis,
    chosen,
    flag,
    index_dtype,
    list_or_tuple,
    stretched,
)
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.jax.moves import length_along, resized, room
from fuzzops.strategies.kinds import Shape
from fuzzops.strategies.sizes import Draw, one_in, pick, size, sizes

_OTHER_DTYPES = (FLOAT32, BFLOAT16, INT8, UINT8, BOOL, COMPLEX64, FLOAT64)


def partner_dtype(draw: Draw, x: Tensor) -> DType:
    """Draw another operand's dtype: usually that of `x`, and always so for uint64.

    No integer dtype holds both uint64 and a signed integer.
    """
    return pick(draw, _OTHER_DTYPES) if x.dtype != UINT64 and one_in(draw, 4) else x.dtype


def _count(draw: Draw, x: Tensor) -> int:
    return min(pick(draw, (1, 2, 2, 3, 3, 4, 17, 33)), room(x))


def _pieces(draw: Draw, x: Tensor, at: int | None, dtype: DType) -> list[Tensor]:
    """Draw a list of `x` and other tensors, whose shapes differ at most along axis `at`."""
    pieces = [Tensor(x.shape, dtype)] * (_count(draw, x) - 1)
    if at is not None and at < x.ndim:
        lengths = (x.shape[at], 1, 0, size(draw, x.shape[at] + 2), size(draw, x.shape[at] + 2))
        pieces = [resized(each, at, pick(draw, lengths)) for each in pieces]
    pieces.insert(pick(draw, range(len(pieces) + 1)), x)
    return pieces


def joining(
    free_axis: Callable[[int], int | None] | None = None, new_axis: bool = False, casts: bool = True
) -> Builder:
    """Return a builder of calls that concatenate or stack tensors.

    `free_axis` maps the operands' rank to the axis along which they may differ. If it is None, the
    call gets an `axis` attribute.
    """

    def build(draw: Draw, x: Tensor) -> Call:
        # One array stands for the sequence of its rows.
        by_rows = x.ndim > 1 and x.shape[0] > 0 and one_in(draw, 5)
        rank, attrs = x.ndim - by_rows, dict[str, Any]()
        if free_axis is not None:
            at = free_axis(rank)
        elif new_axis:
            at, attrs["axis"] = None, axis(draw, rank + 1)
        else:
            attrs["axis"] = axis(draw, rank) if rank and not one_in(draw, 5) else None
            at = attrs["axis"] or 0
        dtypes = (x.dtype, partner_dtype(draw, x))
        if casts and one_in(draw, 3):
            real = INEXACT if any(map(is_float, dtypes)) else NUMBER
            attrs["dtype"] = pick(draw, COMPLEX if any(map(is_complex, dtypes)) else real)
        return Call(x if by_rows else list_or_tuple(draw, _pieces(draw, x, at, dtypes[1])), **attrs)

    return build


def lax_concatenate(draw: Draw, x: Tensor) -> Call:
    at = pick(draw, range(x.ndim))
    return Call(_pieces(draw, x, at, x.dtype), at)


def block(draw: Draw, x: Tensor) -> Call:
    levels, dtypes = pick(draw, (1, 2, 2, 3)), (x.dtype, partner_dtype(draw, x))
    padded = (1,) * (levels - x.ndim) + x.shape
    grid = [
        [length, *(size(draw, length + 1) for _ in range(pick(draw, (1, 1, 0, 2))))]
        for length in padded[-levels:]
    ]

    def nested(shape: Shape, rest: list[list[int]]) -> Any:
        if rest:
            return [nested((*shape, length), rest[1:]) for length in rest[0]]
        return Tensor(shape[1:] if shape[0] == 1 and flag(draw) else shape, pick(draw, dtypes))

    return Call(nested(padded[:-levels], grid))


def append(draw: Draw, x: Tensor) -> Call:
    at = an_axis_or_none(draw, x)
    if at is None:
        return Call(x, Tensor(sizes(draw, pick(draw, range(3)), 600), partner_dtype(draw, x)))
    other = resized(x, at, size(draw, x.shape[at] + 3) - one_in(draw, 6))
    return Call(x, Tensor(other.shape, partner_dtype(draw, x)), axis=at)


def broadcast_arrays(draw: Draw, x: Tensor) -> Call:
    shapes = [
        tuple(1 if flag(draw) else length for length in x.shape)[pick(draw, range(x.ndim + 1)) :]
        for _ in range(pick(draw, (1, 2, 3)))
    ]
    return Call(stretched(draw, x), *(Tensor(each, partner_dtype(draw, x)) for each in shapes))


def meshgrid(draw: Draw, x: Tensor) -> Call:
    lengths = sizes(draw, pick(draw, (1, 1, 2, 3, 0)), room(x))
    others = (Tensor((length,), partner_dtype(draw, x)) for length in lengths)
    return Call(x, *others, **chosen(draw, x, sparse=FLAG, indexing=("xy", "ij")))


def _slice(draw: Draw, length: int) -> tuple[int | None, ...]:
    start, stop = (None if flag(draw) else pick(draw, range(-length - 1, length + 2)) for _ in "ab")
    return start, stop, pick(draw, (None, 2, 3, -1, -2))


def insert(draw: Draw, x: Tensor) -> Call:
    """Draw a call of `insert`. A tuple stands for a slice."""
    at = an_axis_or_none(draw, x)
    length = length_along(x, at)
    whole, along = (Tensor((length,), x.dtype), 0) if at is None else (x, at)
    count = size(draw, length + 2)
    place: Any
    if one_in(draw, 3):
        place = pick(draw, (pick(draw, range(-length, length + 1)), Tensor((), index_dtype(draw))))
        values = Tensor((count, *np.delete(whole.shape, along).tolist()), x.dtype)
    elif one_in(draw, 3):
        place = _slice(draw, length)
        values = resized(whole, along, len(range(length)[slice(*place)]))
    else:
        place, values = Tensor((count,), index_dtype(draw)), resized(whole, along, count)
    return Call(x, place, stretched(draw, values), axis=at)


def delete(draw: Draw, x: Tensor) -> Call:
    """Draw a call of `delete`. A tuple stands for a slice, and a list for a static array."""
    at = an_axis_or_none(draw, x)
    length = length_along(x, at)
    if length and one_in(draw, 3):
        indices = Tensor((size(draw, min(length, 120)),), index_dtype(draw))
        return Call(x, indices, axis=at, assume_unique_indices=True)
    if not length or one_in(draw, 3):
        return Call(x, _slice(draw, length), axis=at)
    if length < 50 and one_in(draw, 3):
        return Call(x, [flag(draw) for _ in range(length)], axis=at)
    places = [pick(draw, range(-length, length)) for _ in range(pick(draw, range(1, 7)))]
    return Call(x, places[0] if one_in(draw, 3) else places, axis=at)


def _length(case: Case) -> int:
    return length_along(case.arrays[0], case.attrs.get("axis"))


def places_to_insert(case: Case) -> Sequence[Domain]:
    places = [Domain(-_length(case), _length(case))] * (len(case.arrays) - 2)
    return [EVERYTHING, *places, EVERYTHING]


def with_distinct_places(rng: np.random.Generator, case: Case) -> Sequence[Array]:
    if len(case.arrays) == 1:
        return case.arrays
    (x, indices), length = case.arrays, _length(case)
    top = np.iinfo(indices.dtype).max
    places = rng.permutation(min(length, top))[: indices.size]
    backwards = (indices < 0) & (length - places <= top)
    return [x, np.where(backwards, places - length, places)]
