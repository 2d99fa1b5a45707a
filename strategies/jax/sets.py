"""Calls of functions that take a static `size`, since their result's size depends on the values."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import Array, DType, is_float
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import DEFAULT, FLAG, Builder, Option, chosen, flag
from fuzzops.strategies.jax.sorting import (
    borrowing,
    comparable,
    length,
    repeating,
    sortable,
    within,
)
from fuzzops.strategies.sizes import Draw, one_in, pick, sizes

_DISTINCT = 127  # Every dtype but bool holds as many whole numbers.


def _size(draw: Draw, most: int) -> int:
    """Draw a `size` that truncates some results and pads others."""
    return most + pick(draw, (0, 1, 3)) if flag(draw) else length(draw, most)


def _fill_values(dtype: DType) -> tuple[Any, ...]:
    if is_float(dtype):
        return (0, 7, -1.5, math.inf, math.nan)
    return {"b": (False, True), "u": (0, 7), "i": (0, 7, -1), "c": (0, -1.5, 2j)}[dtype.kind]


def _padding(draw: Draw, dtype: DType, most: int) -> dict[str, Any]:
    """Draw `size` and `fill_value`. An empty operand, with no minimum to pad with, gets both."""
    filled = {"fill_value": pick(draw, _fill_values(dtype))} if flag(draw) or not most else {}
    return {"size": _size(draw, most), **filled}


def locating(per_axis: bool) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        x = within(x)
        fills: list[Any] = [DEFAULT, -1, 7]
        if per_axis and x.ndim:
            fills.append(tuple(each + 1 for each in x.shape))
        return Call(x, size=_size(draw, math.prod(x.shape)), **chosen(draw, x, fill_value=fills))

    return build


def sparse(rng: Generator, case: Case) -> list[Array]:
    (x,) = case.arrays
    return [np.where(rng.random(x.shape) < rng.choice([0, 0.1, 0.5, 0.95]), np.zeros_like(x), x)]


def deduplicating(**options: Option) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        x = within(x, 2000)
        attrs, count = chosen(draw, x, **options), math.prod(x.shape)
        if (along := attrs.get("axis")) is not None:
            # Each element of a slice is a key of one sort, which is slow to compile.
            count = x.shape[along]
            others = within(Tensor(tuple(np.delete(x.shape, along).tolist()), x.dtype), 6).shape
            at = along % x.ndim
            x = Tensor((*others[:at], count, *others[at:]), x.dtype)
        return Call(x, **attrs, **_padding(draw, x.dtype, count))

    return build


def with_repeats(rng: Generator, case: Case) -> list[Array]:
    x, along = repeating(rng, case.arrays[0]), case.attrs.get("axis")
    return [x if along is None else x.take(repeating(rng, np.arange(x.shape[along])), along)]


def two_sets(padded: bool = True, **options: Option) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        attrs = chosen(draw, x, **options)
        most = (2 if x.dtype.kind == "b" else _DISTINCT) if attrs.get("assume_unique") else 600
        shape = sizes(draw, 2, most) if one_in(draw, 4) else (length(draw, most),)
        sets = [within(each, most) for each in (x, Tensor(shape, comparable(draw, x.dtype)))]
        if padded:
            attrs |= _padding(draw, x.dtype, sum(math.prod(each.shape) for each in sets))
        return Call(*sets, **attrs)

    return build


membership = two_sets(
    padded=False,
    assume_unique=FLAG,
    invert=FLAG,
    method=(DEFAULT, "compare_all", *("binary_search", "sort") * 2),
)


def _distinct(rng: Generator, values: Array) -> Array:
    """Replace repeated values by unused small integers."""
    flat, wide = values.flatten(), sortable(values)
    repeats = np.setdiff1d(np.arange(flat.size), np.unique(wide, return_index=True)[1])
    spare = np.setdiff1d(np.arange(2 if values.dtype.kind == "b" else _DISTINCT), wide).real
    flat[repeats] = rng.permutation(spare[: repeats.size])
    return flat.reshape(values.shape)


def overlapping(rng: Generator, case: Case) -> list[Array]:
    first, second = (repeating(rng, each) for each in case.arrays)
    sets = [borrowing(rng, first, second), second]
    return [_distinct(rng, each) for each in sets] if case.attrs.get("assume_unique") else sets
