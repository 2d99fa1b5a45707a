"""Calls of means, spreads and quantiles, and of calculus on samples."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import COMPLEX, FLOAT32, FLOAT64, Array, is_complex, is_float, is_inexact
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import (
    DEFAULT,
    FLAG,
    Builder,
    an_axis,
    axes_or_none,
    chosen,
    flag,
    index_dtype,
)
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.jax.function import Domains
from fuzzops.strategies.jax.reductions import (
    NONFINITE,
    any_axes,
    at_least,
    mask_or_none,
    reduced_axes,
    with_tensors,
)
from fuzzops.strategies.sizes import Draw, one_in, pick

SUMMABLE = Domain(-1e30, 1e30, NONFINITE)
SQUARABLE = Domain(-1e15, 1e15, NONFINITE)
SAMPLES = Domain(special=NONFINITE)
WEIGHTS = Domain(0, 10)

_METHODS = ("linear", "linear", "lower", "higher", "midpoint", "nearest", *["inverted_cdf"] * 2)
_FRACTIONS = (0.5, 0.0, 1.0, 0.25, 0.75, 0.125)
_STEPS = (2.0, 0.5, 3, -1.5)
_MOST_VARIABLES = 40


def precision(draw: Draw, x: Tensor) -> Any:
    """Draw a `dtype` of 32 bits or more, or usually none."""
    if not one_in(draw, 4):
        return DEFAULT
    return pick(draw, COMPLEX if is_complex(x.dtype) else (FLOAT32, FLOAT64))


def _weights(draw: Draw, x: Tensor, axis: Any) -> Tensor:
    if axis is None or flag(draw):
        return x
    return Tensor(tuple(x.shape[each] for each in reduced_axes(x, axis)), x.dtype)


def averaging(draw: Draw, x: Tensor) -> Call:
    call = Call(x, **chosen(draw, x, axis=axes_or_none, returned=FLAG, keepdims=FLAG))
    weights = None if one_in(draw, 4) else _weights(draw, x, call.attrs["axis"])
    return with_tensors(call, weights=weights)


def variance_call(*spellings: str) -> Builder:
    """Return a builder for `var` and `std`. `spellings` are the names that `ddof` goes by."""

    def build(draw: Draw, x: Tensor) -> Call:
        attrs = chosen(draw, x, axis=any_axes, keepdims=FLAG, dtype=precision)
        axes = reduced_axes(x, attrs["axis"])
        # Usually keep ddof below the count: with no degree of freedom left, every result is NaN.
        count = math.inf if one_in(draw, 6) else math.prod(x.shape[each] for each in axes)
        lost = (DEFAULT, *(each for each in (1, 1, 2, 5, -1, 0.5) if each < count))
        attrs |= chosen(draw, x, **{pick(draw, spellings): lost})
        mean = None
        if one_in(draw, 4):
            shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
            mean = Tensor(shape[pick(draw, (0, 0, 0, 1, x.ndim)) :], x.dtype)
        return with_tensors(Call(x, **attrs), where=mask_or_none(draw, x), mean=mean)

    return build


def quantile_call(whole: int, of_nothing: bool) -> Builder:
    """Return a builder of calls for quantiles on a scale from 0 to `whole`.

    With `of_nothing`, the reduced axes may be empty.
    """

    def build(draw: Draw, x: Tensor) -> Call:
        attrs, method = chosen(draw, x, axis=axes_or_none, keepdims=FLAG), pick(draw, _METHODS)
        x = x if of_nothing else at_least(x, reduced_axes(x, attrs["axis"]), 1)
        if flag(draw):
            q = pick(draw, _FRACTIONS) * whole
            level: Any = int(q) if whole > 1 and q.is_integer() and flag(draw) else q
        else:
            dtype = pick(draw, (x.dtype, x.dtype, FLOAT32)) if is_float(x.dtype) else FLOAT32
            level = Tensor(pick(draw, ((), (1,), (3,), (7,))), dtype)
        weighted = method == "inverted_cdf" and not one_in(draw, 3)
        weights = _weights(draw, x, attrs["axis"]) if weighted else None
        return with_tensors(Call(x, level, method=method, **attrs), weights=weights)

    return build


def ranking_domains(whole: int) -> Domains:
    def domains(case: Case) -> Sequence[Domain]:
        levels = [Domain(0, whole)] * hasattr(case.args[1], "shape")
        return EVERYTHING, *levels, WEIGHTS

    return domains


def _variables(draw: Draw, x: Tensor) -> tuple[Call, int]:
    """Draw a call on one or two sets of variables. Return it and the number of observations."""
    rowvar, count = flag(draw), max(x.shape) if x.size else 0

    def table(variables: int) -> Tensor:
        return Tensor((variables, count) if rowvar else (count, variables), x.dtype)

    tables = [table(min(min(x.shape) or max(*x.shape, 1), _MOST_VARIABLES)) if x.ndim == 2 else x]
    if flag(draw):
        # A second table of one row is never transposed.
        wide = table(pick(draw, (1, 2, 3)) if count > 1 else 1)
        tables.append(wide if flag(draw) else Tensor((count,), x.dtype))
    return Call(*tables, rowvar=rowvar, **chosen(draw, x, dtype=precision)), count


def correlating(draw: Draw, x: Tensor) -> Call:
    return _variables(draw, x)[0]


def covarying(draw: Draw, x: Tensor) -> Call:
    call, count = _variables(draw, x)
    attrs = chosen(draw, x, bias=FLAG, ddof=(DEFAULT, DEFAULT, 0, 1, 2, 5))
    real = x.dtype if is_float(x.dtype) else FLOAT32
    return with_tensors(
        Call(*call.args, **call.attrs, **attrs),
        fweights=Tensor((count,), index_dtype(draw)) if one_in(draw, 3) else None,
        aweights=Tensor((count,), real) if one_in(draw, 3) else None,
    )


def covariance_domains(case: Case) -> Sequence[Domain]:
    return [*(SAMPLES for each in case.args if not isinstance(each, dict)), WEIGHTS]


def gradient_call(draw: Draw, x: Tensor) -> Call:
    axis = axes_or_none(draw, x)
    axes = reduced_axes(x, axis)
    x = at_least(x, axes, 2)
    steps: list[Any] = [pick(draw, _STEPS) for _ in range(pick(draw, (0, 1, *[len(axes)] * 3)))]
    if len(steps) == len(axes) and not is_complex(x.dtype):
        grids = (Tensor((x.shape[each],), x.dtype) for each in axes)
        steps = [step if one_in(draw, 3) else grid for step, grid in zip(steps, grids)]
    return Call(x, *steps, axis=axis)


def on_grids(rng: np.random.Generator, case: Case) -> Sequence[Array]:
    """Make the coordinates increase, by even or by uneven steps."""
    samples, *grids = case.arrays
    return samples, *(np.cumsum(rng.uniform(1, rng.choice([1, 5]), x.shape)) for x in grids)


def integrating(draw: Draw, x: Tensor) -> Call:
    axis = an_axis(draw, x)
    if flag(draw):
        return Call(x, pick(draw, (x, Tensor((x.shape[axis],), x.dtype))), axis=axis)
    if is_inexact(x.dtype) and one_in(draw, 3):
        gaps = list(x.shape)
        gaps[axis] = max(gaps[axis] - 1, 0)
        return with_tensors(Call(x, axis=axis), dx=Tensor(pick(draw, ((), tuple(gaps))), x.dtype))
    return Call(x, axis=axis, **chosen(draw, x, dx=(DEFAULT, *_STEPS)))
