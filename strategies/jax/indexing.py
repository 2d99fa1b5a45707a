"""Calls that index as NumPy does. `with_axes` says how a key is written."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import is_complex, is_inexact
from fuzzops.core.trees import Tensor
from fuzzops.reference.selection import PROMISED, WHOLE, by_key, is_index, with_axes
from fuzzops.strategies.calls import DEFAULT, Builder, chosen, flag, stretched
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.jax.indices import (
    MODES,
    Slot,
    constant_index,
    factors,
    fill_value,
    indices_of,
    promises,
    reachable,
    values_for,
)
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled, sizes

_LARGEST_MASK = 40
_OPTIONS = {"mode": MODES, "wrap_negative_indices": (DEFAULT, DEFAULT, False)}


def index_shape(draw: Draw, among: int, slice_size: int) -> tuple[int, ...]:
    """Draw a shape for indices into `among` slices, usually small enough to avoid repeats."""
    if not among or one_in(draw, 30):
        return pick(draw, ((0,), (2, 0), (0, 3)))
    most = min(max(4000 // max(slice_size, 1), 2), among * pick(draw, (1, 1, 3)) + one_in(draw, 3))
    return sizes(draw, pick(draw, (1, 1, 1, 2, 2, 3, 0)), min(most, 300))


def _slice(draw: Draw, size: int) -> tuple[int | None, ...]:
    if one_in(draw, 4):
        return WHOLE
    step = pick(draw, (None, 1, -1, -1, 2, -2, 3, -3, 7, size + 1, -size - 1))
    low, high = sorted(pick(draw, range(size + 1)) for _ in range(2))
    first = pick(draw, (None, None, min(low, size - 1), low - size - 1, -size - 2))
    last = pick(draw, (None, None, high + 1, high - size or None, size + 2))
    forward = ((step or 1) > 0) != one_in(draw, 16)
    return (first, last, step) if forward else (last, first, step)


def _mask(draw: Draw, shape: Sequence[int]) -> Any:
    bits = [not one_in(draw, 3) for _ in range(math.prod(shape))]
    return np.reshape(bits, shape).tolist()


def _items(draw: Draw, x: Tensor, options: dict[str, Any]) -> list[Any]:
    """Draw a key's items: one per axis, except that a mask may cover two.

    It may also add to `options` the promises, such as `unique_indices`, that the items can keep.
    """
    usable = shuffled(draw, [axis for axis, size in enumerate(x.shape) if size])
    advanced = sorted(usable[: pick(draw, (1, 1, 1, 2, 2, 3, 0))])
    wraps, strays = "wrap_negative_indices" not in options, options.get("mode") != PROMISED
    items: list[Any] = [
        constant_index(draw, size, -size * wraps, strays and one_in(draw, 3))
        if size and one_in(draw, 5)
        else _slice(draw, size)
        for size in x.shape
    ]
    if not advanced:
        return items
    first, among = advanced[0], math.prod(x.shape[axis] for axis in advanced)
    covered = x.shape[first : first + pick(draw, (1, 2))]
    if 0 < math.prod(covered) <= _LARGEST_MASK and one_in(draw, 5):
        return [*items[:first], _mask(draw, covered), *items[first + len(covered) :]]
    promised = "mode" in options and one_in(draw, 2)
    shape = index_shape(draw, x.shape[first] if promised else among, x.size // among)
    for axis in advanced:
        whole = indices_of(draw, shape)
        items[axis] = whole if promised else stretched(draw, whole)
    if promised:
        room = len(reachable(x.shape[first], items[first].dtype, wraps))
        options |= promises(draw, math.prod(shape) <= room)
    return items


def _key(draw: Draw, x: Tensor, options: dict[str, Any]) -> tuple[Any, ...]:
    items = _items(draw, x, options)
    start = stop = pick(draw, range(len(items) + 1))
    while stop < len(items) and type(items[stop]) is tuple and not one_in(draw, 3):
        stop += 1
    if one_in(draw, 3):
        items[start:stop] = ["..."]
    else:
        while items and items[-1] == WHOLE:
            items.pop()
    for extra in [None] * pick(draw, (0, 0, 0, 1, 1, 2)) + [True] * one_in(draw, 10):
        items.insert(pick(draw, range(len(items) + 1)), extra)
    return tuple(items)


def subscript(draw: Draw, x: Tensor) -> Call:
    return Call(x, _key(draw, x, {}))


def get(draw: Draw, x: Tensor) -> Call:
    options = chosen(draw, x, **_OPTIONS, fill_value=fill_value)
    return Call(x, _key(draw, x, options), **options)


def update(draw: Draw, x: Tensor) -> Call:
    options = chosen(draw, x, **_OPTIONS)
    key = _key(draw, x, options)
    zeros = [np.zeros(each.shape, int) if isinstance(each, Tensor) else each for each in key]
    selected = Tensor(by_key(x.shape, zeros, "clip").places.shape, x.dtype)
    return Call(x, key, values_for(draw, selected), **options)


def apply(draw: Draw, x: Tensor) -> Call:
    """Draw a call of `.at[].apply`, with a ufunc that is exact however often it is applied."""
    options = chosen(draw, x, **_OPTIONS)
    if is_inexact(x.dtype):
        ufuncs = ("negative", "conjugate" if is_complex(x.dtype) else "floor")
    else:
        ufuncs = ("invert", "logical_not" if x.dtype.kind == "b" else "square")
    return Call(x, _key(draw, x, options), pick(draw, ufuncs), **options)


def key_slots(
    x: Any, key: Sequence[Any], *_: Any, wrap_negative_indices: bool = True, **options: Any
) -> Iterator[Slot]:
    for item, axis in with_axes(key, x.ndim):
        if is_index(item):
            yield Slot(item, x.shape[axis], wrap_negative_indices)


def powers(case: Case) -> list[Domain]:
    """Return the domains of bases and exponents. Integers get no negative exponent."""
    base = factors(case)[0]
    if is_inexact(case.arrays[0].dtype):
        return [base, Domain(-4, 4, base.special)]
    return [base, Domain(0, 100)]


def segments(most_repeats: int) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        ids = indices_of(draw, x.shape[:1])
        least = max(ids.size // most_repeats, 1)
        count = pick(
            draw, (least, least + 2, ids.size // 2 + 1, ids.size + pick(draw, range(1, 9)))
        )
        buckets = [each for each in (1, 2, 3, 16, 100) if ids.size // each * count < 20_000]
        options = chosen(
            draw, x, mode=MODES, bucket_size=(*[DEFAULT] * len(buckets), DEFAULT, *buckets)
        )
        if flag(draw):
            options |= promises(draw, ids.size <= len(reachable(count, ids.dtype, False)))
        return Call(x, ids, count, **options)

    return build


def segment_slots(data: Any, ids: Any, num_segments: int, **_: Any) -> list[Slot]:
    return [Slot(ids, num_segments, wraps=False)]
