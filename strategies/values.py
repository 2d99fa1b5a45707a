"""Fills tensors with values: Hypothesis draws a recipe, and NumPy expands it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from fuzzops.core.dtypes import FLOAT64, Array, finfo, is_complex, is_float
from fuzzops.core.parts import complex_of, flushed
from fuzzops.strategies.domain import MODERATE, Domain, Span, span_of
from fuzzops.strategies.kinds import KINDS, Shape
from fuzzops.strategies.mixtures import mixed_floats, mixed_integers, with_special
from fuzzops.strategies.structures import structured

_KINDS = (*KINDS, "normal", "scaled", "scaled", "whole")
_PLANTINGS = ("none",) * 7 + ("scattered", "run", "slab")
# How the arguments of one call relate. "one" leaves all but one of them ordinary.
_RELATIONS = ("alike",) * 4 + ("free",) * 4 + ("one",) * 3 + ("equal", "near")
_BATCH_BYTES = 1500

_LANDMARKS = (0.0, 0.0, 0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 3.0, -3.0, 6.0, -2.5)


@dataclass(frozen=True)
class Recipe:
    """How to fill the tensors of one signature: a kind of values and a planting for each.

    A planting is a pattern in which zeros, bounds and special values overwrite some elements.
    """

    relation: str
    parts: tuple[tuple[str, str], ...]
    seed: int

    thresholds: tuple[float, ...] = ()
    """Values at which the program changes its course. Some elements are put at and beside them."""


def _encoded(length: int) -> st.SearchStrategy[bytes]:
    return st.integers(0, 256**length - 1).map(lambda bits: bits.to_bytes(length))


def _decode(drawn: bytes) -> Recipe:
    parts = tuple(
        (_KINDS[kind % len(_KINDS)], _PLANTINGS[planting % len(_PLANTINGS)])
        for kind, planting in zip(drawn[5::2], drawn[6::2])
    )
    return Recipe(_RELATIONS[drawn[0] % len(_RELATIONS)], parts, int.from_bytes(drawn[1:5]))


@cache
def recipes(count: int) -> st.SearchStrategy[Recipe]:
    """Return a strategy of recipes for `count` tensors.

    A whole recipe is one draw, since a few draws cost more than running a case.
    """
    return _encoded(5 + 2 * count).map(_decode)


@cache
def recipe_batches(count: int) -> st.SearchStrategy[list[Recipe]]:
    """Return a strategy of lists of recipes for `count` tensors, each list from one draw.

    Across a list, the first tensor takes every kind before one repeats.
    """
    length = 5 + 2 * count
    size = max(1, min(2 * len(_KINDS), _BATCH_BYTES // length))

    def decode(drawn: bytes) -> list[Recipe]:
        batch = [bytearray(drawn[at : at + length]) for at in range(0, len(drawn), length)]
        for start in range(0, size * bool(count), len(_KINDS)):
            turn = batch[start : start + len(_KINDS)]
            kinds = np.random.default_rng(list(turn[0])).permutation(len(_KINDS))
            for encoded, kind in zip(turn, kinds):
                encoded[5] = kind
        return [_decode(bytes(each)) for each in batch]

    return _encoded(length * size).map(decode)


def expand(recipe: Recipe, tensors: Sequence[Any], domains: Sequence[Domain]) -> list[Array]:
    """Expand a recipe into an array for each tensor, inside its domain."""
    rng = np.random.default_rng(recipe.seed)
    singled_out = rng.integers(len(tensors) or 1)
    filled: list[Array] = []
    with np.errstate(all="ignore"):
        for position, (tensor, domain) in enumerate(zip(tensors, domains, strict=True)):
            span = span_of(domain, tensor.dtype)
            kind, planting = recipe.parts[position]
            if recipe.relation == "alike":
                kind = recipe.parts[0][0]
            elif recipe.relation == "one" and position != singled_out:
                kind, planting = "normal", "none"
            if recipe.relation in ("equal", "near") and filled and filled[-1].size:
                values = _echo(rng, filled[-1], tensor.shape, recipe.relation)
            elif tensor.dtype.kind == "b":
                values = rng.random(tensor.shape) < (0.5, 0.5, 0.1, 0.9, 0, 1)[rng.integers(6)]
            else:
                values = KINDS[kind](rng, tensor.shape, span)
            drawn = _plant(rng, _fit(rng, np.asarray(values), span), span, planting)
            if recipe.thresholds and (position == singled_out or recipe.relation != "one"):
                drawn = _beside(rng, drawn, span, recipe.thresholds)
            if is_complex(tensor.dtype):
                other = _fit(rng, np.asarray(KINDS[kind](rng, tensor.shape, span)), span)
                drawn = complex_of(drawn, _plant(rng, other, span, planting))
            filled.append(structured(drawn, domain))
    return filled


def mixture(rng: Generator, tensor: Any, domain: Domain) -> Array:
    """Draw an array in which the kind of value is chosen separately for each element."""
    span = span_of(domain, tensor.dtype)
    if tensor.dtype.kind == "b":
        return np.asarray(rng.random(tensor.shape) < 0.5)
    if not is_float(span.dtype):
        return with_special(rng, mixed_integers(rng, tensor.shape, span), span)
    with np.errstate(all="ignore"):
        return with_special(rng, _fit(rng, mixed_floats(rng, tensor.shape, span), span), span)


def _echo(rng: Generator, earlier: Array, shape: Shape, relation: str) -> Array:
    values: Array = np.resize(earlier.real.astype(FLOAT64), shape)
    if relation == "near":
        return values * (1 + 10 ** rng.uniform(-6, -1) * rng.standard_normal(shape))
    return values if rng.random() < 0.8 else -values


def _fit(rng: Generator, values: Array, span: Span) -> Array:
    """Fold values into the span, keeping them distinct, and round them to its dtype."""
    low, high = float(span.low), float(span.high)
    values = values.astype(FLOAT64) if is_float(span.dtype) else np.rint(values.astype(FLOAT64))
    if not ((values >= low) & (values <= high)).all():
        if low >= 0:
            values = np.where(values < low, low + np.abs(values), values)
        elif high <= 0:
            values = np.where(values > high, high - np.abs(values), values)
        inward = rng.random(values.shape) * (high / 2 - low / 2) * (0.1, 2)[rng.integers(2)]
        values = np.where(values < low, low + inward, values)
        values = np.where(values <= high, values, high - inward)
        values = np.clip(values, low, high)
    if not is_float(span.dtype):
        # float64 rounds the largest 64-bit integers up, out of their dtype.
        below_top = np.nextafter(high, 0) if high > 2**53 else high
        return np.array(np.minimum(np.rint(values), below_top)).astype(span.dtype)
    return flushed(np.array(values).astype(span.dtype))


@lru_cache(maxsize=4096)
def _landmarks(span: Span) -> Array:
    usual = [value for value in _LANDMARKS if span.low <= value <= span.high]
    special = span.special * max(6 // max(len(span.special), 1), 1)
    if not is_float(span.dtype):
        whole = [int(value) for value in (*usual, *[span.low, span.high] * 4, *special)]
        return np.array(whole, span.dtype)
    return np.array([*usual, span.low, span.high, *special]).astype(span.dtype)


def _plant(rng: Generator, values: Array, span: Span, planting: str) -> Array:
    """Overwrite some elements with zeros, bounds and special values."""
    if planting == "none" or not values.size:
        return values
    pool = _landmarks(span)
    chosen = pool[rng.integers(len(pool))]
    if planting == "scattered" or not values.ndim:
        count = 1 + rng.integers((3, values.size)[rng.integers(2)])
        planted = pool[rng.integers(len(pool), size=count)] if rng.random() < 0.3 else chosen
        values.flat[rng.integers(values.size, size=count)] = planted
        return values
    line = (
        values.reshape(-1) if planting == "run" else values.swapaxes(0, rng.integers(values.ndim))
    )
    start, stop = sorted(rng.integers(len(line), size=2).tolist())
    start, stop = ((0, stop), (start, len(line)), (start, stop))[rng.integers(3)]
    line[start : stop + 1] = chosen
    return values


def _beside(rng: Generator, values: Array, span: Span, thresholds: Sequence[float]) -> Array:
    """Overwrite a few, half or all of the elements with one threshold and its neighbours."""
    usable = [each for each in thresholds if is_float(span.dtype) or each == int(each)]
    usable = [x for each in usable for x in (each, -each) if span.low <= x <= span.high]
    if not usable or values.dtype.kind == "b":
        return values
    threshold, sides = usable[rng.integers(len(usable))], rng.integers(-1, 2, values.shape)
    distance = 1.0
    if is_float(span.dtype):
        distance = threshold * (float(finfo(span.dtype).eps), 0.01, 0.3)[rng.integers(3)]
    near = threshold + distance * sides
    chosen = rng.random(values.shape) < (0.1, 0.5, 1)[rng.integers(3)]
    return np.where(chosen, _fit(rng, np.asarray(near), span), values)


def arrays(shape: Sequence[int], dtype: Any, domain: Domain = MODERATE) -> st.SearchStrategy[Array]:
    """Return a strategy of arrays of one shape and dtype, with every kind of value searched."""
    like = np.broadcast_to(np.zeros((), dtype), tuple(shape))
    return recipes(1).map(lambda recipe: expand(recipe, [like], [domain])[0])
