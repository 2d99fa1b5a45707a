"""The kinds of values that fill a tensor. Each is a function that draws a float64 array."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from fuzzops.core.dtypes import Array, finfo, is_float
from fuzzops.strategies.domain import Span

Shape: TypeAlias = tuple[int, ...]
Kind: TypeAlias = Callable[[Generator, Shape, Span], Array]


def _magnitude(rng: Generator, low: float, high: float) -> float:
    """Draw log-uniformly between two positive numbers."""
    start, stop = math.log(min(low, high)), math.log(high)
    return math.exp(start + rng.random() * (stop - start))


def _sign(rng: Generator) -> int:
    return 1 if rng.random() < 0.5 else -1


def _signs(rng: Generator, shape: Shape) -> Array:
    return np.where(rng.random(shape) < 0.5, -1.0, 1.0)


def _large(rng: Generator, span: Span) -> float:
    """Draw a magnitude that is large for `exp`, for a square, or for the dtype."""
    top = span.largest
    root = math.sqrt(top) if top > 1e4 else top
    low, high = ((8, 1000), (root / 30, root * 30), (top / 16, top), (1, top))[rng.integers(4)]
    return _magnitude(rng, low, min(high, top))


def whole(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw small whole numbers, whose sums are exact and which often tie."""
    reach = (1, 2, 4, 8)[rng.integers(4)]
    return np.floor(rng.random(shape) * (2 * reach + 1)) - reach


def halves(rng: Generator, shape: Shape, span: Span) -> Array:
    reach = (2, 8, 32)[rng.integers(3)]
    return np.floor(rng.random(shape) * (4 * reach + 1)) / 2 - reach


def normal(rng: Generator, shape: Shape, span: Span) -> Array:
    return rng.standard_normal(shape) * (1 if is_float(span.dtype) else 5)


def scaled(rng: Generator, shape: Shape, span: Span) -> Array:
    return normal(rng, shape, span) * _magnitude(rng, 0.01, 30)


def positive(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw positive values. Nothing cancels, so sums grow and a narrow accumulator shows."""
    return (rng.random(shape) + rng.random()) * _magnitude(rng, 0.1, 30)


def uniform(rng: Generator, shape: Shape, span: Span) -> Array:
    share = rng.random(shape)
    pad = 0 if is_float(span.dtype) else 0.5
    return (span.low - pad) * (1 - share) + (span.high + pad) * share


def tiny(rng: Generator, shape: Shape, span: Span) -> Array:
    floor = span.smallest if rng.random() < 0.5 else max(span.smallest, 1e-8)
    return rng.standard_normal(shape) * _magnitude(rng, floor, max(floor, 0.01))


def huge(rng: Generator, shape: Shape, span: Span) -> Array:
    signs = _signs(rng, shape) if rng.random() < 0.6 else 1.0
    return signs * (1 - 0.9 * rng.random(shape)) * _large(rng, span)


def log_uniform(rng: Generator, shape: Shape, span: Span) -> Array:
    low, high = math.log(span.smallest), math.log(span.largest)
    if rng.random() < 0.4:
        low, high = max(low, min(-8, high)), min(high, max(8, low))
    values: Array = _signs(rng, shape) * np.exp(low + (high - low) * rng.random(shape))
    return values


def offset(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw values with a large mean and a small spread."""
    resolution = float(finfo(span.dtype).eps) if is_float(span.dtype) else 1e-3
    spread = _magnitude(rng, max(4 * resolution, 1e-9), 0.1)
    return _sign(rng) * 0.7 * _large(rng, span) * (1 + spread * rng.standard_normal(shape))


def negative(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw values far below zero, so that padding with zeros would win a maximum."""
    return -0.9 * _large(rng, span) - np.abs(normal(rng, shape, span))


def constant(rng: Generator, shape: Shape, span: Span) -> Array:
    source = (whole, scaled, log_uniform)[rng.integers(3)]
    return np.full(shape, source(rng, (), span))


def ramp(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw values sorted along one axis, so that every block brings a new extreme."""
    values = scaled(rng, shape, span)
    return _sign(rng) * np.sort(values, axis=int(rng.integers(len(shape)))) if shape else values


def spike(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw normal values with one outlier, often the last element, which a tail block holds."""
    values = np.array(normal(rng, shape, span))
    if values.size:
        where = -1 if rng.random() < 0.4 else rng.integers(values.size)
        values.flat[where] = _sign(rng) * _large(rng, span)
    return values


def uneven(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw values whose slices along one axis differ in scale or in mean."""
    axis = rng.integers(len(shape) or 1)
    levels = log_uniform(rng, tuple(n if i == axis else 1 for i, n in enumerate(shape)), span)
    values = rng.standard_normal(shape)
    return values * levels if rng.random() < 0.5 else values + levels


def singular(rng: Generator, shape: Shape, span: Span) -> Array:
    """Draw matrices in which the last row repeats the first, exactly or nearly."""
    values = (whole, normal)[rng.integers(2)](rng, shape, span)
    if len(shape) >= 2 and values.size:
        gap = 0.0 if rng.random() < 0.5 else _magnitude(rng, 1e-7, 0.1)
        values[..., -1, :] = values[..., 0, :] + gap * values[..., -1, :]
    return values


KINDS: dict[str, Kind] = {
    kind.__name__: kind
    for kind in (
        *(whole, halves, normal, scaled, positive, uniform, tiny, huge),
        *(log_uniform, offset, negative, constant, ramp, spike, uneven, singular),
    )
}
