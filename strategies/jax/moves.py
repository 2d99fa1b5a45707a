"""Calls that rearrange, repeat or cut one tensor."""

import math
from typing import Any

from fuzzops.core.case import Call
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import (
    DEFAULT,
    Builder,
    Option,
    an_axis_or_none,
    axis,
    chosen,
    either_sign,
    flag,
    index_dtype,
    some_axes,
)
from fuzzops.strategies.kinds import Shape
from fuzzops.strategies.sizes import MAX_RANK, Draw, one_in, pick, shuffled, size, sizes

MOST_ELEMENTS = 20_000
_MOST_PIECES = 9
ORDERS = (DEFAULT, "F", "F", "C")


def resized(x: Tensor, at: int, length: int) -> Tensor:
    shape = list(x.shape)
    shape[at] = length
    return Tensor(tuple(shape), x.dtype)


def length_along(x: Tensor, at: int | None) -> int:
    return math.prod(x.shape) if at is None else x.shape[at]


def room(x: Tensor) -> int:
    """Return the factor by which a result may be larger than `x`."""
    return max(MOST_ELEMENTS // math.prod(max(each, 1) for each in x.shape), 2)


def offset(draw: Draw, rows: int, columns: int) -> int:
    """Draw the offset of a diagonal: near the main one, near a corner, or anywhere."""
    corners = (-rows - 1, -rows, 1 - rows, columns - 1, columns, columns + 1)
    return pick(draw, pick(draw, (range(-2, 3), corners, *[range(-rows, columns + 1)] * 2)))


def _factors(draw: Draw, count: int, most: int) -> Shape:
    """Draw `count` small numbers, seldom 0, whose product is at most `most`."""
    factors = []
    for _ in range(count):
        factors.append(0 if one_in(draw, 30) else min(pick(draw, (1, 2, 2, 3, 5, 17)), most))
        most //= max(factors[-1], 1)
    return tuple(factors)


def _regrouped(draw: Draw, x: Tensor) -> list[int]:
    """Draw another shape with as many elements as `x`."""
    total = math.prod(x.shape)
    shape = [1] * pick(draw, range(total != 1, 6))
    for length in x.shape if shape else ():
        divisor = pick(draw, [each for each in range(1, 17) if length % each == 0])
        for part in (divisor, length // divisor):
            shape[pick(draw, range(len(shape)))] *= part
    return shape


def reshape(draw: Draw, x: Tensor) -> Call:
    shape = _regrouped(draw, x)
    if shape and all(shape) and flag(draw):
        shape[pick(draw, range(len(shape)))] = -1
    stated = shape[0] if len(shape) == 1 and flag(draw) else tuple(shape)
    return Call(x, stated, **chosen(draw, x, order=ORDERS, copy=(DEFAULT, DEFAULT, True)))


def permutation(draw: Draw, x: Tensor) -> Shape:
    return tuple(shuffled(draw, range(x.ndim)))


def lax_reshape(draw: Draw, x: Tensor) -> Call:
    return Call(x, tuple(_regrouped(draw, x)), None if one_in(draw, 4) else permutation(draw, x))


def signed_permutation(draw: Draw, x: Tensor) -> Shape | None:
    axes = tuple(either_sign(draw, each, x.ndim) for each in permutation(draw, x))
    return None if one_in(draw, 6) else axes


def plain_axes(draw: Draw, x: Tensor) -> Shape:
    return permutation(draw, x)[pick(draw, range(x.ndim + 1)) // 2 :]


def two_axes(draw: Draw, x: Tensor) -> Shape:
    return tuple(either_sign(draw, each, x.ndim) for each in permutation(draw, x)[:2])


def moveaxis(draw: Draw, x: Tensor) -> Call:
    sources = some_axes(draw, range(x.ndim), x.ndim)
    places = [either_sign(draw, each, x.ndim) for each in permutation(draw, x)[: len(sources)]]
    return Call(x, *sources, *places) if len(sources) == 1 else Call(x, sources, places)


def rollaxis(draw: Draw, x: Tensor) -> Call:
    return Call(x, axis(draw, x.ndim), start=pick(draw, range(-x.ndim, x.ndim + 1)))


def squeeze(draw: Draw, x: Tensor) -> Call:
    if 1 not in x.shape:
        x = resized(x, axis(draw, x.ndim), 1)
    axes = some_axes(draw, [at for at, length in enumerate(x.shape) if length == 1], x.ndim)
    return Call(x, axis=pick(draw, (None, axes, axes[0])))


def expand_dims(draw: Draw, x: Tensor) -> Call:
    added = pick(draw, (1, 2, 3))
    places = shuffled(draw, range(x.ndim + added))[:added]
    axes = tuple(either_sign(draw, each, x.ndim + added) for each in places)
    return Call(x, axes[0] if added == 1 else axes)


def _enlarged(draw: Draw, x: Tensor) -> Shape:
    """Draw a shape to which `x` broadcasts."""
    padded = (1,) * pick(draw, range(min(3, max(MAX_RANK - x.ndim, 0)) + 1)) + x.shape
    factors = iter(_factors(draw, padded.count(1), room(x)))
    return tuple(next(factors) if length == 1 else length for length in padded)


def broadcast_to(draw: Draw, x: Tensor) -> Call:
    return Call(x, _enlarged(draw, x))


def broadcast_in_dim(draw: Draw, x: Tensor) -> Call:
    shape = _enlarged(draw, x)
    places = shuffled(draw, range(len(shape)))
    added = len(shape) - x.ndim
    if flag(draw):
        places[added:] = sorted(places[added:])
    return Call(x, tuple(length for _, length in sorted(zip(places, shape))), tuple(places[added:]))


def tile(draw: Draw, x: Tensor) -> Call:
    counts = _factors(draw, pick(draw, range(x.ndim + 3)), room(x))
    return Call(x, counts[0] if len(counts) == 1 and flag(draw) else counts)


def resize(draw: Draw, x: Tensor) -> Call:
    shape = sizes(draw, pick(draw, range(4)), 4200) + (0,) * one_in(draw, 12)
    return Call(x, shape[0] if len(shape) == 1 else shape)


def repeat(draw: Draw, x: Tensor) -> Call:
    at = an_axis_or_none(draw, x)
    length, (count,) = length_along(x, at), _factors(draw, 1, room(x))
    if not length or one_in(draw, 3):
        return Call(x, count, axis=at)
    counts = Tensor(pick(draw, ((length,), (length,), (length,), (1,), ())), index_dtype(draw))
    total = max(length * count + pick(draw, (0, 1, -1)), 0)
    return Call(x, count if one_in(draw, 6) else counts, axis=at, total_repeat_length=total)


def roll(draw: Draw, x: Tensor) -> Call:
    count = pick(draw, (1, 2, 3))
    axes: Any = tuple(axis(draw, x.ndim) for _ in range(count if x.ndim else 0))
    axes = pick(draw, (axes, axes, axes[0], None)) if axes else None
    if flag(draw):
        return Call(x, Tensor(pick(draw, ((), (count,))), index_dtype(draw)), axis=axes)
    reach = 2 * max(x.shape, default=1) + 1
    shifts = tuple(pick(draw, range(-reach, reach + 1)) for _ in range(count))
    return Call(x, pick(draw, (shifts, shifts[0])), axis=axes)


def unstack(draw: Draw, x: Tensor) -> Call:
    at = axis(draw, x.ndim)
    return Call(resized(x, at, min(max(x.shape[at], 1), _MOST_PIECES)), axis=at)


def splitting(evenly: bool) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        at = axis(draw, x.ndim)
        length, counts = x.shape[at], range(1, _MOST_PIECES + 1)
        if flag(draw):
            legal = [each for each in counts if not evenly or length % each == 0]
            return Call(x, pick(draw, legal), axis=at)
        cuts = sorted(pick(draw, range(length + 2)) for _ in range(pick(draw, range(5))))
        if one_in(draw, 3):
            cuts = [either_sign(draw, cut, length) if cut < length else cut for cut in cuts]
        return Call(x, cuts, axis=at)

    return build


def diagflat(draw: Draw, x: Tensor) -> Call:
    """Draw a call of `diagflat` on few elements, since they become a square matrix's diagonal."""
    if math.prod(x.shape) > 130:
        x = Tensor(sizes(draw, x.ndim, 130), x.dtype)
    return Call(x, k=pick(draw, (0, 1, -1, 2, -3, size(draw, 40), -size(draw, 40))))


def an_offset(draw: Draw, x: Tensor) -> int:
    return offset(draw, *x.shape[-2:])


def diag(draw: Draw, x: Tensor) -> Call:
    return diagflat(draw, x) if x.ndim == 1 else Call(x, k=an_offset(draw, x))


def diagonal(draw: Draw, x: Tensor) -> Call:
    first, second = two_axes(draw, x)
    return Call(x, offset=offset(draw, x.shape[first], x.shape[second]), axis1=first, axis2=second)


BIT_ORDERS: Option = (DEFAULT, "little", "little", "big")


def unpackbits(draw: Draw, x: Tensor) -> Call:
    at = an_axis_or_none(draw, x)
    bits = 8 * length_along(x, at)
    counts = (DEFAULT, 0, bits + 3, *[pick(draw, range(-bits, bits + 1))] * 3)
    return Call(x, axis=at, **chosen(draw, x, count=counts, bitorder=BIT_ORDERS))
