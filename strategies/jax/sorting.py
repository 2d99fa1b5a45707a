"""Calls of functions that sort and search, and values with the ties and order that they need."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import BFLOAT16, EVERY, FLOAT32, INT8, INT32, INTEGER, UINT8, Array, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import (
    DEFAULT,
    FLAG,
    Builder,
    Option,
    an_axis,
    an_axis_or_none,
    axis,
    chosen,
    either_sign,
    flag,
    list_or_tuple,
)
from fuzzops.strategies.sizes import Draw, one_in, pick, size

STABLE = (DEFAULT, DEFAULT, False)
_METHODS = (DEFAULT, "scan_unrolled", "sort", "compare_all")


def within(x: Tensor, most: int = 5000) -> Tensor:
    """Return `x` with its longest axes halved until it has at most `most` elements."""
    shape = list(x.shape)
    while math.prod(max(each, 1) for each in shape) > max(most, 1):
        longest = shape.index(max(shape))
        shape[longest] = (shape[longest] + 1) // 2
    return Tensor(tuple(shape), x.dtype)


def length(draw: Draw, most: int) -> int:
    return 0 if one_in(draw, 16) else size(draw, most)


def comparable(draw: Draw, dtype: DType) -> DType:
    """Draw a dtype to compare with: the same, or sometimes a narrower one that promotes exactly."""
    if dtype.kind == "b" or not one_in(draw, 6):
        return dtype
    return UINT8 if dtype.kind == "u" else INT8


def bounded(**options: Option) -> Builder:
    """Return a builder of calls with one tensor of limited size, and attributes."""
    return lambda draw, x: Call(within(x), **chosen(draw, within(x), **options))


def argsort_call(draw: Draw, x: Tensor) -> Call:
    x = within(x)
    roomy = [each for each in INTEGER if np.iinfo(each).max >= math.prod(x.shape)]
    dtype = pick(draw, roomy) if flag(draw) else DEFAULT
    return bounded(axis=an_axis_or_none, stable=STABLE, descending=FLAG, dtype=[dtype])(draw, x)


def _companions(draw: Draw, x: Tensor, count: int) -> list[Tensor]:
    return [Tensor(x.shape, pick(draw, EVERY)) if flag(draw) else x for _ in range(count)]


def by_keys(draw: Draw, x: Tensor) -> Call:
    x = within(x, 2000)
    attrs = chosen(draw, x, dimension=an_axis, is_stable=STABLE)
    if one_in(draw, 5):
        return Call(x, **attrs)
    operands = list_or_tuple(draw, [x, *_companions(draw, x, pick(draw, (0, 1, 1, 2, 3)))])
    return Call(operands, num_keys=pick(draw, range(1, len(operands) + 1)), **attrs)


def key_and_value(draw: Draw, x: Tensor) -> Call:
    x = within(x)
    return Call(x, *_companions(draw, x, 1), **chosen(draw, x, dimension=an_axis, is_stable=STABLE))


def lexical(draw: Draw, x: Tensor) -> Call:
    x, count = within(x, 600), pick(draw, (1, 2, 2, 3, 3, 5, 7))
    attrs = chosen(draw, x, axis=an_axis, batch_size=(DEFAULT, 1, 2, 3))
    if flag(draw):
        return Call(Tensor((count, *x.shape), x.dtype), **attrs)
    return Call(list_or_tuple(draw, [x, *_companions(draw, x, count - 1)]), **attrs)


def partitioning(draw: Draw, x: Tensor) -> Call:
    x = within(x)
    along = an_axis(draw, x)
    count = x.shape[along]
    kth = pick(draw, (0, count - 1)) if one_in(draw, 4) else pick(draw, range(count))
    return Call(x, either_sign(draw, kth, count), axis=along)


def selecting_top(**options: Option) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        x = within(x)
        along = axis(draw, x.ndim)
        count = x.shape[along]
        k = pick(draw, (0, min(count, 1), count)) if one_in(draw, 3) else size(draw, count)
        return Call(x, min(k, count), axis=along, **chosen(draw, x, **options))

    return build


def searching(draw: Draw, x: Tensor) -> Call:
    table = Tensor((length(draw, 1100),), comparable(draw, x.dtype))
    attrs = chosen(draw, x, side=(DEFAULT, "right"), method=_METHODS)
    if not one_in(draw, 3):
        return Call(table, within(x, 1000), **attrs)
    roomy = [each for each in (INT32, *INTEGER) if np.iinfo(each).max >= table.shape[0]]
    return Call(table, within(x, 1000), {"sorter": Tensor(table.shape, pick(draw, roomy))}, **attrs)


def digitizing(draw: Draw, x: Tensor) -> Call:
    bins = Tensor((length(draw, 300),), comparable(draw, x.dtype))
    return Call(within(x, 1000), bins, **chosen(draw, x, right=FLAG, method=_METHODS))


def sortable(values: Array) -> Array:
    """Cast bfloat16 to float32, since NumPy cannot sort a NaN of bfloat16."""
    return values.astype(FLOAT32) if values.dtype == BFLOAT16 else values


def order_of(values: Array) -> Array:
    return np.argsort(sortable(values))


def borrowing(rng: Generator, values: Array, source: Array) -> Array:
    """Return `values` with some elements, or none, replaced by elements of `source`."""
    if not source.size or not np.can_cast(source.dtype, values.dtype):
        return values
    taken = rng.random(values.shape) < rng.choice([0, 0.1, 0.5, 0.9])
    return np.where(taken, rng.choice(source.ravel(), values.shape), values)


def repeating(rng: Generator, values: Array) -> Array:
    """Resample `values` to have many ties. Sometimes return them unchanged."""
    if not values.size or rng.random() < 0.3:
        return values
    pool = rng.choice(values.ravel(), int(values.size ** rng.random()) + 1)
    return np.asarray(rng.choice(pool, values.shape))


def with_ties(rng: Generator, case: Case) -> list[Array]:
    return [repeating(rng, each) for each in case.arrays]


def stacked_ties(rng: Generator, case: Case) -> list[Any]:
    """Give each sort key ties of its own, also when one tensor holds all the keys."""
    (keys,) = case.args
    tied = [repeating(rng, key) for key in keys]
    return [tied] if isinstance(keys, np.ndarray) else tied


def sorted_table(rng: Generator, case: Case) -> list[Array]:
    table, queries, *sorter = case.arrays
    table = repeating(rng, table)
    queries, order = borrowing(rng, queries, table), order_of(table)
    return [table, queries, order] if sorter else [table[order], queries]


def monotonic_bins(rng: Generator, case: Case) -> list[Array]:
    x, bins = case.arrays
    return [borrowing(rng, x, bins), bins[order_of(bins)][:: rng.choice([1, -1])]]
