"""Guesses at how a valid call must change when one of its tensors gets another shape.

The guesses use only the sizes and constants. The operator then accepts or rejects each guess.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.trees import Tensor
from fuzzops.strategies.kinds import Shape


def refits(call: Case, slot: int, new: Shape) -> Iterator[Case]:
    """Yield signatures whose tensor at `slot` has the new shape, the least changed first."""
    old = call.arrays[slot].shape
    if old == new:
        yield call
        return
    variants = dict.fromkeys(
        tuple(
            Tensor(new if each.shape == old else follow(each.shape, old, new), each.dtype)
            for each in call.arrays
        )
        for follow in (_from_the_front, _from_the_back, _broadcast)
    )
    seen = set()
    for adapt in (_unchanged, _as_axes, _as_factors, _as_sizes):
        changed = _with_constants(call, adapt, old, new)
        if (key := repr((changed.args, changed.attrs))) not in seen:
            seen.add(key)
            yield from map(changed.with_arrays, variants)


def with_result(call: Case, given: Tensor, wanted: Tensor) -> Iterator[Case]:
    """Yield the call with one constant changed, which may state its result's dtype or shape."""

    def stating(value: Any) -> Any:
        if given.dtype != wanted.dtype:
            return wanted.dtype if isinstance(value, np.dtype) else None
        is_shape = isinstance(value, tuple | list) and all(_is_int(x) and x > 0 for x in value)
        return wanted.shape if is_shape and value else None

    for at, new in reversed(list(enumerate(map(stating, call.args)))):
        if new is not None:
            yield replace(call, args=(*call.args[:at], new, *call.args[at + 1 :]))


def _from_the_front(shape: Shape, old: Shape, new: Shape) -> Shape:
    """Change the sizes that `shape` shares with `old` to those of `new`, aligned at the front."""
    changes = {before: after for before, after in zip(old, new) if before > 1}
    return tuple(changes.get(size, size) for size in shape)


def _from_the_back(shape: Shape, old: Shape, new: Shape) -> Shape:
    return _from_the_front(shape, old[::-1], new[::-1])


def _broadcast(shape: Shape, old: Shape, new: Shape) -> Shape:
    return tuple(1 if size == 1 else after for size, after in zip(shape[::-1], new[::-1]))[::-1]


def _is_int(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _with_constants(
    call: Case, adapt: Callable[[Shape, Shape, Shape], Shape], old: Shape, new: Shape
) -> Case:
    def adapted(value: Any) -> Any:
        if _is_int(value):
            return type(value)(next(iter(adapt((int(value),), old, new)), value))
        if isinstance(value, tuple | list) and all(map(_is_int, value)):
            return type(value)(adapt(tuple(map(int, value)), old, new))
        return value

    attrs = {name: adapted(value) for name, value in call.attrs.items()}
    return replace(call, args=tuple(map(adapted, call.args)), attrs=attrs)


def _unchanged(ints: Shape, old: Shape, new: Shape) -> Shape:
    return ints


def _as_axes(ints: Shape, old: Shape, new: Shape) -> Shape:
    if len(old) == len(new) or not all(-len(old) - 1 <= each <= len(old) for each in ints):
        return ints
    if sorted(ints) == list(range(len(old))):
        return (*range(len(new) - 1, len(old) - 1, -1), *(x for x in ints if x < len(new)))
    return tuple(dict.fromkeys(each % len(new) for each in ints)) if new else ()


def _as_factors(ints: Shape, old: Shape, new: Shape) -> Shape:
    """Treat `ints` as a reshape target, perhaps with a -1, and refit it to the size of `new`."""
    known = math.prod(each for each in ints if each != -1)
    if known <= 0 or (math.prod(old) % known if -1 in ints else math.prod(old) != known):
        return ints
    sizes, left = [1] * len(ints), math.prod(new)
    places = [at for at, each in enumerate(ints) if each != 1] or [0]
    for turn, at in enumerate(places if ints else ()):
        even_share = left ** (1 / (len(places) - turn))
        divisors = (each for each in range(1, left + 1) if left % each == 0)
        sizes[at] = next(each for each in divisors if each >= even_share - 1e-6)
        left //= sizes[at]
    return tuple(-1 if before == -1 else after for before, after in zip(ints, sizes))


def _as_sizes(ints: Shape, old: Shape, new: Shape) -> Shape:
    return _from_the_front(ints, old, new)
