"""Arrays in which the kind of value is drawn separately for each element.

One such case pairs every edge value of an elementwise function's operands with every other.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from fuzzops.core.dtypes import FLOAT64, Array, finfo, is_float
from fuzzops.strategies import kinds
from fuzzops.strategies.domain import Span
from fuzzops.strategies.kinds import Shape

_CORNERS = (0.0, 0.0, -0.0, 1.0, 1.0, 2.0, 0.5, -1.0, -2.0, math.inf, math.inf, -math.inf)


@lru_cache(maxsize=1024)
def _edges(span: Span) -> Array:
    """Return the limits of the dtype and the domain, and where a square, sum or exp passes them."""
    info = finfo(span.dtype)
    ends = np.array([float(info.max), float(info.tiny), float(info.eps), 1 / float(info.eps)])
    sizes = [0, 0, 0, 1, 1, 1, 0.5, 2, *ends, *ends / 2, *np.sqrt(ends), *np.abs(np.log(ends))]
    signed = [sign * size for size in sizes for sign in (1.0, -1.0)]
    return np.array([*signed, span.low, span.high])


def _round_numbers(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw round numbers, where functions have their poles, zeros and changes of method."""
    counts = np.rint(rng.standard_normal(shape) * rng.choice([1, 4, 30, 200], shape))
    multiples = counts * rng.choice([1, 1, 1, 0.5, 0.5, math.pi / 2], shape)
    powers = np.sign(counts) * 2.0 ** (counts % 40 - 8)
    return np.asarray(np.where(rng.random(shape) < 0.1, powers, multiples))


def _on_edges(rng: Generator, shape: Shape, span: Span) -> Array:
    return np.asarray(rng.choice(_edges(span), shape))


def _beside(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw values from one ulp to 25% away from an edge or a round number."""
    sources = (_on_edges(rng, shape, span), _round_numbers(rng, shape, span))
    gaps = rng.choice([-1, 1], shape) * 2.0 ** -rng.uniform(2, finfo(span.dtype).nmant + 1, shape)
    return np.asarray(np.where(rng.random(shape) < 0.5, *sources) * (1 + gaps))


def _ordinary(rng: Generator, shape: Shape, span: Span) -> Array:
    return np.asarray(rng.standard_normal(shape) * 10 ** rng.uniform(-1, 2.3, shape))


_FLOATS = (_on_edges, _round_numbers, _beside, _ordinary, kinds.log_uniform)


def mixed_floats(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw a mixture of floats in float64. The caller still has to fit them into the span."""
    shares = rng.dirichlet(np.full(len(_FLOATS), 0.7))
    options = [source(rng, shape, span) for source in _FLOATS]
    return np.asarray(np.choose(rng.choice(len(options), shape, p=shares), options), FLOAT64)


def few_values(rng: Generator) -> Array:
    """Draw a short list of values for all tensors of a call to share, so that they often coincide.

    It holds either the usual poles and ends of domains, which then meet in every combination, or
    a few ordinary values, whose ties no pole or huge neighbour keeps from being differentiated.
    """
    ordinary = rng.uniform(0.25, 4, rng.integers(1, 4))
    if rng.random() < 0.5:
        return np.array([*_CORNERS, *ordinary, -ordinary[0]])
    return np.array([*ordinary, *((), (), (0.0,), (0.0, -ordinary[0]))[rng.integers(4)]])


def mixed_integers(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw a mixture of integers in the span's dtype: float64 would lose a large one's low bits."""
    dtype, low, high = span.dtype, int(span.low), int(span.high)
    bits = 8 * dtype.itemsize
    powers = [sign * 2**power for power in range(bits) for sign in (1, -1)]
    groups = ([0, 0, low, high, bits], powers, range(-4, 12))
    options = [rng.integers(low, high, shape, dtype, endpoint=True)]
    for centres in groups:
        near = [x + step for x in centres for step in (0, 0, -1, 1) if low <= x + step <= high]
        options.append(rng.choice(np.array(near or [low], dtype), shape))
    shares = rng.dirichlet(np.full(len(options), 0.7))
    return np.array(np.choose(rng.choice(len(options), shape, p=shares), options), dtype)


def among(rng: Generator, values: Array, pool: Array, span: Span) -> Array:
    """Replace each float by one of those in the pool that the span holds, if there is one."""
    held = pool[span.holds(pool)]
    if not is_float(values.dtype) or not held.size:
        return values
    return np.asarray(rng.choice(held, values.shape)).astype(values.dtype)


def with_special(rng: Generator, values: Array, span: Span) -> Array:
    if span.special and rng.random() < 0.6:
        special = rng.choice(np.array(span.special).astype(span.dtype), values.shape)
        return np.where(rng.random(values.shape) < 0.1, special, values)
    return values
