"""Calls of special functions, and values that mostly lie where they are defined."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import FLOAT64, INT32, Array, finfo, is_float
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import stretched
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.jax.function import Domains, Shaping
from fuzzops.strategies.sizes import Draw, one_in, pick

Fold: TypeAlias = Callable[[Generator, Array], Array]

_LEFT_OUTSIDE = 0.1  # share of the elements that are not folded
_ORDERS = (0, 1, 2, 3, 5, 8, 20, 50, 200, -1, -2, -7)
_DEGREES = (2, 0, 1, 3, 4, 5, 8, 12)
_MOST_POINTS = 100  # for a function that returns a table for each point

NONNEGATIVE = Domain(0, math.inf, special=(math.inf,))
ON_A_SPHERE = (Domain(0, 12), Domain(-12, 12), Domain(0, math.pi), Domain(0, 2 * math.pi))


def positive(rng: Generator, x: Array) -> Array:
    return np.asarray(np.abs(x))


def negative(rng: Generator, x: Array) -> Array:
    return np.asarray(-np.abs(x))


def anywhere(rng: Generator, x: Array) -> Array:
    return x


def probability(rng: Generator, x: Array) -> Array:
    """Fold values into [0, 1]. Large magnitudes land near 0 or near 1."""
    size = np.abs(x)
    return np.where(size > 1, np.abs((rng.random(x.shape) < 0.5) - 1 / size), size)


def within_one(rng: Generator, x: Array) -> Array:
    return np.asarray(np.copysign(probability(rng, x), x))


def mostly(*folds: Fold) -> Shaping:
    """Return a shaping that folds most elements of each tensor into the legal range.

    Unlike a Domain, it keeps the tiniest values and some illegal ones.
    """

    def fold(rng: Generator, x: Array, into: Fold) -> Array:
        if not is_float(x.dtype):
            return x
        wide = x.astype(FLOAT64)
        folded = into(rng, wide)
        kept = (rng.random(x.shape) < _LEFT_OUTSIDE) | (np.abs(folded) < float(finfo(x.dtype).tiny))
        return np.where(kept, wide, folded)

    def shape(rng: Generator, case: Case) -> list[Array]:
        return [fold(rng, x, folds[min(at, len(folds) - 1)]) for at, x in enumerate(case.arrays)]

    return shape


def of_orders(draw: Draw, x: Tensor) -> Call:
    """Draw a call whose first argument is an integer order, as a tensor or as one number."""
    return Call(pick(draw, range(5)) if one_in(draw, 4) else stretched(draw, x, INT32), x)


def orders_in(orders: Domain) -> Domains:
    return lambda case: [EVERYTHING if is_float(x.dtype) else orders for x in case.arrays]


def of_static_order(draw: Draw, x: Tensor) -> Call:
    return Call(pick(draw, _ORDERS), x)


def bernoulli(draw: Draw, x: Tensor) -> Call:
    return Call(pick(draw, (*range(8), *range(8, 100, 7))), dtype=x.dtype)


def _points(x: Tensor) -> Tensor:
    return Tensor((min(max(x.size, 1), _MOST_POINTS),), x.dtype)


def bessel_table(draw: Draw, x: Tensor) -> Call:
    return Call(_points(x), v=pick(draw, _DEGREES), n_iter=pick(draw, (50, 50, 30, 100)))


def legendre_table(draw: Draw, x: Tensor) -> Call:
    degree = pick(draw, _DEGREES)
    return Call(degree, degree, _points(x))


def legendre_values(draw: Draw, x: Tensor) -> Call:
    return Call(*legendre_table(draw, x).args, is_normalized=one_in(draw, 2))


def harmonics(draw: Draw, x: Tensor) -> Call:
    angles = _points(x)
    indices = Tensor((1,) if one_in(draw, 4) else angles.shape, INT32)
    return Call(indices, indices, angles, angles, n_max=pick(draw, _DEGREES))


def orders_within_degrees(rng: Generator, case: Case) -> list[Array]:
    n, m, theta, phi = case.arrays
    degree = n % (case.attrs["n_max"] + 1)
    return [degree, np.fmod(m, degree + 1), theta, phi]
