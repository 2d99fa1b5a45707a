"""Calls of probability distributions, and points that mostly lie in their supports."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from fuzzops.core import trees
from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import FLOAT16, FLOAT64, INT32, Array, finfo, is_float
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import DEFAULT, Builder, chosen, flag, stretched
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.jax.function import Shaping
from fuzzops.strategies.jax.special import probability
from fuzzops.strategies.sizes import Draw, one_in, pick

# A formula multiplies its parameters by one another, so they are bounded. The point is not.
_LARGEST, _LARGEST_IN_FLOAT16 = 1e6, 128
_PLACED = 0.7  # share of the points that are moved into the support
_ROUNDED = 0.9  # share of the counts in a float tensor that are whole
_KEYWORD_VALUES = {"loc": (1, -2, 3.0), "scale": (2, 0.5, 3.0)}

REAL = Domain(-_LARGEST, _LARGEST)
POSITIVE = Domain(1 / _LARGEST, _LARGEST)
NONNEGATIVE = Domain(0, _LARGEST)
COUNT = Domain(0, _LARGEST)
"""A number of trials. Unlike NONNEGATIVE, which it equals, it is drawn as whole numbers."""

UNIT = Domain(0, 1)
UP_TO_INFINITY = replace(POSITIVE, special=(math.inf,))
EXTENDED = replace(REAL, special=(-math.inf, math.inf))


@dataclass(frozen=True)
class Univariate:
    """The arguments of one function of a distribution: a point, shapes, then optional ones."""

    shapes: Sequence[Domain]
    optional: Sequence[str]
    support: Callable[..., tuple[Any, Any]]
    """From the shapes to the ends of the support, before it is shifted and scaled."""

    discrete: bool
    takes_probability: bool

    @property
    def counts(self) -> list[int]:
        """The positions of the arguments that are whole numbers."""
        if not self.discrete:
            return []
        trials = [at for at, each in enumerate(self.shapes, 1) if each is COUNT]
        return [0, *trials, len(self.shapes) + 1][self.takes_probability :]

    def call(self, draw: Draw, x: Tensor) -> Call:
        """Draw a call. An optional argument is a tensor, a number by keyword, or left out."""
        given = pick(draw, (0, len(self.optional), *range(len(self.optional) + 1)))
        operands = [x, *(stretched(draw, x) for _ in range(len(self.shapes) + given))]
        if one_in(draw, 8):
            operands[0], operands[-1] = operands[-1], operands[0]
        if not one_in(draw, 3):
            for at in set(self.counts) & set(range(len(operands))):
                operands[at] = Tensor(operands[at].shape, INT32)
        named = (name for name in self.optional[given:] if one_in(draw, 3))
        return Call(*operands, **{name: pick(draw, _KEYWORD_VALUES[name]) for name in named})

    def domains(self, case: Case) -> list[Domain]:
        stated = [EVERYTHING, *self.shapes, REAL, POSITIVE]
        if any(x.dtype == FLOAT16 for x in case.arrays):
            stated[1:] = map(_for_float16, stated[1:])
        # An integer is promoted to the float beside it, which has to hold it exactly.
        spacings = (float(finfo(x.dtype).eps) for x in case.arrays if is_float(x.dtype))
        most = min(_LARGEST, 1 / max(spacings, default=1 / _LARGEST))
        return [
            each if is_float(x.dtype) else _whole(each, most)
            for each, x in zip(stated, case.arrays)
        ]

    def shaping(self, rng: Generator, case: Case) -> list[Array]:
        x, *parameters = (each.astype(FLOAT64) for each in case.arrays)
        for at in (each - 1 for each in self.counts if 0 < each <= len(parameters)):
            parameters[at] = _mostly_whole(rng, parameters[at])
        shapes, given = parameters[: len(self.shapes)], parameters[len(self.shapes) :]
        if list(self.shapes) == [EXTENDED, EXTENDED] and shapes[0].shape == shapes[1].shape:
            parameters[:2] = shapes = [np.minimum(*shapes), np.maximum(*shapes)]
        if self.takes_probability:
            placed = probability(rng, x)
        else:
            named = {"loc": 0, "scale": 1} | case.attrs | dict(zip(self.optional, given))
            z = _between(rng, x, *self.support(*shapes))
            placed = named["loc"] + named["scale"] * (_mostly_whole(rng, z) if self.discrete else z)
        if np.shape(placed) != x.shape:
            return [x, *parameters]
        moved = (rng.random(x.shape) < _PLACED) & _holds(case.arrays[0], placed)
        return [np.where(moved, placed, x), *parameters]


def _for_float16(domain: Any) -> Any:
    """Bound a parameter so that float16 holds its product with another, or their ratio."""
    most = _LARGEST_IN_FLOAT16
    low = 1 / most if domain.low > 0 else max(domain.low, -most)
    return replace(domain, low=low, high=min(domain.high, most))


def _whole(domain: Any, most: float) -> Domain:
    return Domain(max(domain.low, -most), min(domain.high, most))


def _mostly_whole(rng: Generator, x: Array) -> Array:
    return np.where(rng.random(x.shape) < _ROUNDED, np.rint(x), x)


def _between(rng: Generator, x: Array, low: Any, high: Any) -> Array:
    """Fold values into an interval, whose ends may be infinite."""
    ends = [np.isfinite(high - low), np.isfinite(low), np.isfinite(high)]
    folded = [low + (high - low) * probability(rng, x), low + np.abs(x), high - np.abs(x)]
    return np.asarray(np.select(ends, folded, x))


def _holds(like: Array, values: Array) -> Array:
    """Mark the values that are neither subnormal nor too large in the dtype of `like`."""
    size = np.abs(values)
    if not is_float(like.dtype):
        return np.asarray(size <= np.abs(like).max(initial=0))
    limits = finfo(like.dtype)
    return np.asarray((size == 0) | ((size >= float(limits.tiny)) & (size <= float(limits.max))))


def entropy(draw: Draw, x: Tensor) -> Call:
    return Call(x, stretched(draw, x)) if flag(draw) else Call(x)


def _dimension(draw: Draw) -> int:
    return pick(draw, (2, 1, 3, 5))


def dirichlet(draw: Draw, x: Tensor) -> Call:
    """Draw points along the first axis, which may leave their last coordinate out."""
    count = _dimension(draw) + 1
    return Call(Tensor((count - flag(draw), *x.shape), x.dtype), Tensor((count,), x.dtype))


def on_a_simplex(rng: Generator, case: Case) -> list[Array]:
    x, alpha = case.arrays
    rest = rng.random(x.shape[1:]) if len(x) < len(alpha) else 0
    weights = x.astype(FLOAT64) + (x == 0).all(0)
    return [weights / (weights.sum(0) + rest), alpha]


def multinomial(draw: Draw, x: Tensor) -> Call:
    count = _dimension(draw)
    batch = x.shape if flag(draw) else ()
    outcomes, trials = Tensor((*x.shape, count), INT32), Tensor(x.shape, INT32)
    return Call(outcomes, trials, Tensor((*batch, count), x.dtype))


def adding_up(rng: Generator, case: Case) -> list[Array]:
    """Make the probabilities add up to 1, and most outcomes to the number of trials."""
    x, n, p = case.arrays
    weights = p.astype(FLOAT64) + (p == 0).all(-1, keepdims=True)
    trials = np.where(rng.random(n.shape) < _ROUNDED, np.abs(x.sum(-1)), n)
    return [x, trials, weights / weights.sum(-1, keepdims=True)]


def multivariate_normal(draw: Draw, x: Tensor) -> Call:
    """Draw points, a mean and a covariance. The last, or the last two, may be scalars."""
    side, scalars = _dimension(draw), pick(draw, (0, 0, 0, 1, 2))
    mean = () if scalars == 2 else (*pick(draw, ((), x.shape)), side)
    covariance = () if scalars else (*pick(draw, ((), x.shape)), side, side)
    return Call(*(Tensor(each, x.dtype) for each in ((*x.shape, side), mean, covariance)))


def with_covariance_at(position: int) -> Shaping:
    """Return a shaping that makes one tensor positive definite."""

    def shape(rng: Generator, case: Case) -> list[Array]:
        arrays = list(case.arrays)
        a = arrays[position].astype(FLOAT64)
        if a.ndim:
            size = np.abs(a).max((-2, -1), keepdims=True) + (a == 0).all((-2, -1), keepdims=True)
            a = a @ a.mT / size + size * np.eye(a.shape[-1]) / 8
        arrays[position] = a if a.ndim else np.abs(a) + (a == 0)
        return arrays

    return shape


def estimate(operands: Callable[[int, int], Sequence[tuple[int, ...]]], most: int = 3) -> Builder:
    """Return a builder of a data set, a method's operands, and the options of a density estimate.

    `operands` gives their shapes from the dimension and a number of points.
    """

    def build(draw: Draw, x: Tensor) -> Call:
        side, count = pick(draw, range(1, most + 1)), pick(draw, (8, 5, 20, 33))
        data = (count,) if side == 1 and flag(draw) else (side, count)
        shapes = (data, *operands(side, pick(draw, (6, 9, 17))))
        weights = [{"weights": Tensor((count,), x.dtype)}] if flag(draw) else []
        bandwidth = chosen(draw, x, bw_method=(DEFAULT, "scott", "silverman", 0.5, 2))
        return Call(*(Tensor(each, x.dtype) for each in shapes), *weights, **bandwidth)

    return build


def weighted(domain: Domain) -> Callable[[Case], list[Domain]]:
    """Return the domains of an estimate: `domain` for the method's operands."""

    def domains(case: Case) -> list[Domain]:
        named = case.args[-1] if type(case.args[-1]) is dict else {}
        count = len(trees.tensors(named))
        return [Domain(), *[domain] * (len(case.arrays) - 1 - count), *[Domain(0)] * count]

    return domains
