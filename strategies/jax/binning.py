"""Calls of functions that count in bins, or interpolate between knots."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from fuzzops.core import trees
from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import Array, is_complex, is_float, is_inexact, part_dtype
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import DEFAULT, FLAG, around, chosen, flag, index_dtype
from fuzzops.strategies.domain import EVERYTHING, MODERATE, Domain
from fuzzops.strategies.jax.sorting import borrowing, length, order_of, within
from fuzzops.strategies.sizes import Draw, one_in, pick, size

_ANY_MODERATE = Domain(special=EVERYTHING.special)
_RANGES = ((0, 1), (-2, 2), (-0.5, 3.0), (-100, 60), (1, 1))
_BEYOND = (DEFAULT, "extrapolate", -1.5, 7)


def counting(draw: Draw, x: Tensor) -> Call:
    """Draw a call of `bincount`. `x` is the weights if there are any, or else the indices."""
    x = within(x)
    attrs = {"length": length(draw, 300), **chosen(draw, x, minlength=(DEFAULT, DEFAULT, 5))}
    if is_inexact(x.dtype) or one_in(draw, 3):
        return Call(Tensor(x.shape, index_dtype(draw)), x, **attrs)
    return Call(x, **attrs)


def counting_domains(case: Case) -> list[Domain]:
    dtype = case.arrays[0].dtype
    return [EVERYTHING if dtype.kind == "b" else around(case.attrs["length"], dtype), EVERYTHING]


def _bins(draw: Draw, x: Tensor, most: int) -> int | Tensor:
    count = size(draw, most)
    return Tensor((count + 2,), x.dtype) if one_in(draw, 3) else count


def _binning(draw: Draw, samples: list[Tensor], bins: Any, bounds: Any, weights: Tensor) -> Call:
    named = [{"weights": weights}] if flag(draw) else []
    attrs = chosen(draw, weights, range=(DEFAULT, bounds), density=FLAG)
    return Call(*samples, bins, *named, **attrs)


def spacing(draw: Draw, x: Tensor) -> Call:
    return Call(within(x), _bins(draw, x, 300), **chosen(draw, x, range=(DEFAULT, *_RANGES[::2])))


def on_a_line(draw: Draw, x: Tensor) -> Call:
    x = within(x)
    return _binning(draw, [x], _bins(draw, x, 40), pick(draw, _RANGES), x)


def _grid(draw: Draw, x: Tensor, rank: int) -> tuple[Any, Any]:
    bins = size(draw, 7) if one_in(draw, 3) else [_bins(draw, x, 7) for _ in range(rank)]
    return bins, [pick(draw, (None, *_RANGES)) for _ in range(rank)]


def on_a_plane(draw: Draw, x: Tensor) -> Call:
    x = within(x, 1000)
    bins, bounds = _grid(draw, x, 2)
    return _binning(draw, [x, x], _bins(draw, x, 7) if one_in(draw, 4) else bins, bounds, x)


def in_a_space(draw: Draw, x: Tensor) -> Call:
    x, rank = within(x, 1000), pick(draw, (1, 2, 3, 3))
    return _binning(draw, [Tensor((*x.shape, rank), x.dtype)], *_grid(draw, x, rank), x)


def binning_domains(case: Case) -> list[Domain]:
    """Return a histogram's domains. Non-finite samples only have a meaning with a stated range."""
    bounds = case.attrs.get("range")
    return [MODERATE if bounds is None or None in bounds else _ANY_MODERATE, MODERATE]


def sorted_edges(rng: Generator, case: Case) -> list[Array]:
    """Sort the bin edges, the last positional argument, and move some samples onto them."""
    *samples, bins = (each for each in case.args if type(each) is not dict)
    edges = [each[order_of(each)] for each in trees.tensors([bins])]
    for each in edges:
        samples = [borrowing(rng, sample, each) for sample in samples]
    return [*samples, *edges, *case.arrays[len(samples) + len(edges) :]]


def interpolating(draw: Draw, x: Tensor) -> Call:
    knots, real = (size(draw, 70),), part_dtype(x.dtype)
    attrs = chosen(draw, x, left=_BEYOND, right=_BEYOND)
    if one_in(draw, 4):
        attrs["period"] = pick(draw, (4, 2.5, -3, 360))
    queries = Tensor(within(x, 600).shape, real)
    return Call(queries, Tensor(knots, real), Tensor(knots, x.dtype), **attrs)


def interpolating_domains(case: Case) -> list[Domain]:
    values = MODERATE if is_complex(case.arrays[2].dtype) else _ANY_MODERATE
    if "period" in case.attrs or not is_float(case.arrays[0].dtype):
        return [_ANY_MODERATE, MODERATE, values]
    return [EVERYTHING, Domain(-math.inf, math.inf), values]


def sorted_knots(rng: Generator, case: Case) -> list[Array]:
    x, knots, values = case.arrays
    if rng.random() < 0.5:
        # Use uniform values: with most other kinds, knots repeat or all points lie beyond them.
        scale = 2 * abs(case.attrs.get("period", 50))
        low = 0 if x.dtype.kind == "u" else -scale
        x, knots = (rng.uniform(low, scale, each.shape).astype(each.dtype) for each in (x, knots))
    ordered = knots if "period" in case.attrs else knots[order_of(knots)]
    return [np.asarray(borrowing(rng, x, knots)), ordered, values]
