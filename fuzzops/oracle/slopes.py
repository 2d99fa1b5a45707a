"""Slopes of the float64 reference by finite differences, with an estimate of their error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.oracle.surface import Direction, Surface

_RATIO = 8.0  # between one step and the next. Steps are powers of two, so that adding one is exact.
_MOST_STEPS = 28
_LEAST_AGREEING = 3  # estimates in a row, before a slope counts as settled
_LEAST_DRIFTING = 6  # steps at which the quotients change alike, before they count as drifting
_HIDDEN_NOISE = 2.0**-50  # Terms of order 1 may hide behind a small result.
_STEEPER = 1000  # times the slope of long steps; a short secant that is so steep contradicts it
_CLOSE_BY = 2.0**-30  # relative; the shortest step that a tiny element needs


class _Estimate(NamedTuple):
    slope: Array
    error: Array


@dataclass(frozen=True)
class Slopes:
    """For each output element, bounds on the slopes to the left and to the right."""

    low: Array
    high: Array
    error: Array
    """Infinite where the differences do not converge."""

    kinked: Array


def slopes_along(surface: Surface, direction: Direction, size: Array) -> Slopes:
    """Return the one-sided slopes along a direction of unit steps, at elements of this size."""
    reach = surface.smooth_within(direction, size)
    (left, keen_left), (right, keen_right) = (
        _one_sided(surface, direction, side, size, reach) for side in (-1, 1)
    )
    slopes = [each.slope for each in (left, keen_left, right, keen_right)]
    error = np.maximum(
        np.minimum(left.error, keen_left.error), np.minimum(right.error, keen_right.error)
    )
    error = np.where(np.isfinite(left.error + right.error) & ~surface.aliased, error, np.inf)
    gap = np.minimum(np.abs(left.slope - right.slope), np.abs(keen_left.slope - keen_right.slope))
    kinked = gap > 4 * error + 1e-4 * np.abs(left.slope)
    return Slopes(np.minimum.reduce(slopes), np.maximum.reduce(slopes), error, kinked)


def _one_sided(
    surface: Surface, direction: Direction, side: int, size: Array, reach: Array
) -> list[_Estimate]:
    """Return two estimates: one that expects hidden noise, and one that does not."""

    def quotients(steps: Sequence[Array]) -> list[Array]:
        return [(surface.at(direction, side * h) - surface.height) / (side * h) for h in steps]

    scales = surface.bending_scales(direction, size)
    size = np.where(np.isfinite(size) & (size > 0), size, 2.0**-12)
    longest = 2.0 ** np.floor(np.log2(np.fmax(size, 1)) - 5)
    count = int(min(np.max(np.log2(longest / size) + 42) / 3, _MOST_STEPS))
    steps = [longest * _RATIO**-rung for rung in reversed(range(count))]
    usual = [np.where(h <= reach, x, np.nan) for h, x in zip(steps, quotients(steps))]
    cautious = _settled(usual, steps, surface.noise + _HIDDEN_NOISE, size)
    keen = _settled(usual, steps, surface.noise, size)
    estimates = [cautious, _either(np.isfinite(keen.error), keen, cautious)]
    estimates = [_unless(_drifts(usual, steps, surface.noise), each) for each in estimates]
    for scale in (each for each in scales if (steps[0] > each * _CLOSE_BY).any()):
        # The usual steps dwarf a tiny element, whose function may bend on that very scale.
        short = [2.0 ** np.floor(np.log2(scale)) * _CLOSE_BY * _RATIO**rung for rung in range(5)]
        close = _settled(quotients(short), short, surface.noise, scale)
        # The slope may be too small for those steps, and still dwarf that of the long ones.
        (across,) = quotients([2 * scale])
        rise = np.abs(across) - _STEEPER * (np.abs(keen.slope) + keen.error)
        bends = (2 * scale * rise > _HIDDEN_NOISE * np.abs(surface.height)) & (scale < steps[0])
        estimates = [_unless(bends, each) for each in estimates]
        estimates = [
            _either(_overrules(close, x) & (short[0] < steps[0]), close, x) for x in estimates
        ]
    return estimates


def _drifts(quotients: Sequence[Array], steps: Sequence[Array], noise: Array) -> Array:
    """Mark where the quotients change alike at every step, as those of x^1.001 do at 0.

    Their limit is then out of reach. Truncation and noise both change by the ratio of the steps.
    """
    changes = np.diff(quotients, axis=0)
    is_felt = np.array([np.abs(x) > 8 * noise / step for x, step in zip(changes, steps)])
    ratios = changes[1:] / changes[:-1]
    alike = np.sum(is_felt[:-1] & (ratios > 1 / 2) & (ratios < 2), axis=0)
    # The shortest steps may all be lost in noise, and then say nothing either way.
    return np.asarray((2 * alike > is_felt[:-1].sum(0)) & (alike >= _LEAST_DRIFTING))


def _unless(unsettled: Array, estimate: _Estimate) -> _Estimate:
    return _Estimate(estimate.slope, np.where(unsettled, np.inf, estimate.error))


def _overrules(close: _Estimate, usual: _Estimate) -> Array:
    is_sharp = close.error < 1e-3 * np.abs(close.slope)
    differs = np.abs(close.slope - usual.slope) > close.error + usual.error
    return np.where(np.isinf(usual.error), is_sharp, differs)


def _either(condition: Array, first: _Estimate, second: _Estimate) -> _Estimate:
    return _Estimate(*(np.where(condition, x, y) for x, y in zip(first, second)))


def _settled(
    quotients: Sequence[Array], steps: Sequence[Array], noise: Array, size: Array
) -> _Estimate:
    """Extrapolate pairs of steps, and take the longest that agrees with all shorter ones."""
    low, high = np.full(noise.shape, -np.inf), np.full(noise.shape, np.inf)
    slope, error = np.zeros(noise.shape), high
    agreeing, count = np.ones(noise.shape, bool), np.zeros(noise.shape, int)
    for step, quotient, coarser in zip(steps, quotients, quotients[1:]):
        estimate = (_RATIO * quotient - coarser) / (_RATIO - 1)
        # The steps are as short as the smallest element needs, and a large one absorbs them.
        felt = step >= size * 2.0**-48
        # The far end of a step is rounded too, and may underflow.
        far_end = 2.0**-52 * np.abs(np.nan_to_num(quotient)) + 2.0**-1072 / step
        margin = np.where(felt, 4 * noise / step + far_end, np.inf)
        low, high = np.maximum(low, estimate - margin), np.minimum(high, estimate + margin)
        agreeing = agreeing & (low <= high)
        error = np.where(agreeing, 10 * margin + 4 * np.abs(estimate - slope), error)
        slope = np.where(agreeing, estimate, slope)
        count = count + (agreeing & felt)
    return _Estimate(slope, np.where(count >= _LEAST_AGREEING, error, np.inf))
