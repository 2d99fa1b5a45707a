"""The `grad2` check: the gradient of the gradient is the reference's curvature.

It compares one number, the second derivative along a direction. Differences resolve that only
where the reference is smooth and its inputs are of ordinary size; the rest is inconclusive.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Evidence, Failure
from fuzzops.core.outcome import Outcome, Unjudged, failed, passed, unjudged
from fuzzops.core.precision import precision_of
from fuzzops.execution.program import to_numpy
from fuzzops.oracle.by_rule import rule_gradients
from fuzzops.oracle.jitter import jitter
from fuzzops.oracle.perturbation import largest, widened
from fuzzops.oracle.slope_verdict import SlopeJudge
from fuzzops.oracle.surface import Direction, Surface
from fuzzops.oracle.trial import Trial

_STEPS = (2.0**-11, 2.0**-14)  # the step sizes of the finite differences
_ORDINARY = (2.0**-10, 64)  # the range for an input's largest magnitude, unless that is 0
_NO_CURVATURE = unjudged(Unjudged.NO_SLOPE)


def grad2(trial: Trial) -> Outcome:
    outcome = _outcome(trial)
    if all(each.severity == np.inf for each in outcome.failures):
        return outcome
    # Code that branches at 0 or at a tie has no second derivative of its own just there, though
    # the function has one. A wrong number counts only if it is wrong nearby too.
    rng = np.random.default_rng(0)
    nearby = [
        np.asarray(
            x * rng.uniform(0.96, 0.99, x.shape) + (x == 0) * rng.uniform(0.01, 0.04, x.shape)
        ).astype(x.dtype)
        if at in trial.reference.differentiable
        else x
        for at, x in enumerate(trial.case.arrays)
    ]
    with suppress(SetupError):
        moved = outcome.failures[0].case.with_arrays(nearby)
        if _outcome(trial.with_case(moved)).failures:
            return outcome
    return _NO_CURVATURE


def _outcome(trial: Trial) -> Outcome:
    gradients = trial.reverse[1]
    arrays, program, cotangents = trial.case.arrays, trial.program, trial.float_cotangents
    tangents = _tangents(trial)
    inputs = (arrays, cotangents, list(tangents.values()))
    products = trial.transformed(
        "grad2", lambda: program.jitted_hvp(*inputs), program.vjp, inputs[:2]
    )
    if trial.reference.coarse and trial.reference.vjp is None:
        return unjudged(Unjudged.COARSE)
    results = (*trial.outputs, *gradients.values())
    if not all(map(_ordinary, (arrays[at] for at in gradients))) or not all(
        np.isfinite(x).all() for x in results
    ):
        return _NO_CURVATURE
    direction = {at: each.astype(FLOAT64) for at, each in tangents.items()}
    judge = SlopeJudge(trial)
    rough = trial.reference.rough is not None and trial.reference.rough(judge.surface.point).any()
    if rough or judge.surface.left_out.any():
        return _NO_CURVATURE
    steps = [side * step for step in _STEPS for side in (-1, 1)]
    estimates = np.array([_curvature(trial, judge.surface, direction, step) for step in steps])
    # Term by term, since kinks on opposite sides cancel in the sum.
    finest, spread = estimates[2:].mean(0), np.ptp(estimates, axis=0).sum()
    expected = finest.sum()
    terms = _weighted(to_numpy(products), direction)
    slopes = _weighted(list(gradients.values()), direction)
    heights = judge.surface.cotangent * np.fmax(np.abs(judge.surface.height), 1)
    scale = abs(expected) + np.linalg.norm(np.nan_to_num(terms, posinf=0, neginf=0))
    floor = np.linalg.norm(slopes) + np.linalg.norm(heights)
    # This bound uses the reference alone: near a pole, the kernel's huge terms excuse any spread.
    settled = 0.02 * (abs(expected) + np.linalg.norm(finest)) + 1e-6 * np.linalg.norm(heights)
    if not spread <= settled or np.isinf(terms).any():
        return _NO_CURVATURE
    rounding = max(max(judge.spread(at), precision_of(arrays[at].dtype).reach) for at in gradients)
    got, allowed = terms.sum(), 4 * spread + 4 * rounding * (scale + floor)
    if not abs(got - expected) <= allowed:
        if not trial.reference.elementwise:
            # The terms of a norm's curvature grow as its input shrinks, and may cancel to 0.
            size = max(largest(arrays[at].astype(FLOAT64)) for at in gradients)
            allowed += 4 * rounding * np.linalg.norm(slopes) / (size or 1)
        allowed += 4 * _noise(program.jitted_hvp, inputs, direction)
        allowed += 2 * _movement(trial, judge, direction, float(expected))
    if abs(got - expected) <= allowed or not np.isfinite(allowed):
        return passed() if allowed <= max(scale, floor) else unjudged(Unjudged.ILL_CONDITIONED)
    evidence = Evidence("grad2", 0, *map(np.asarray, (got, expected, allowed, True)))
    message = "the second derivative is wrong"
    return failed(Failure("grad2", trial.pinned(tangents), message, evidence))


def _noise(
    hvp: Callable[..., Any], inputs: Sequence[Sequence[Array]], direction: Direction
) -> float:
    """Estimate the rounding noise in the second derivative that the kernel gives.

    The errors of its terms may be independent, or all come from one rounding: the larger counts.
    """

    def terms_and_sum(*moved: Sequence[Array]) -> list[Array]:
        terms = _weighted(to_numpy(hvp(*moved)), direction)
        return [terms, np.asarray(terms.sum())]

    return max(float(np.linalg.norm(each)) for each in jitter(terms_and_sum, *inputs))


def _ordinary(values: Array) -> bool:
    magnitudes = np.abs(values.astype(FLOAT64))
    return bool(((magnitudes <= _ORDINARY[1]).all()) and not 0 < largest(magnitudes) < _ORDINARY[0])


def _tangents(trial: Trial) -> dict[int, Array]:
    rng = np.random.default_rng((trial.case.probe, 2))
    pinned = dict(enumerate(trial.case.tangents or ()))
    tangents = {}
    for at in trial.reference.differentiable:
        x, given = trial.case.arrays[at], pinned.get(at)
        wide = x.astype(FLOAT64)
        # Kinks lie at round numbers. Those all move outwards, so that no two kinks cancel.
        signs = np.where(wide % 0.5 == 0, np.where(wide < 0, -1, 1), rng.choice([-1, 1], x.shape))
        drawn = np.asarray(rng.uniform(0.5, 1, x.shape) * signs)
        tangents[at] = (drawn if given is None or given.shape != x.shape else given).astype(x.dtype)
    return tangents


def _weighted(arrays: list[Array], direction: Direction) -> Array:
    return np.concatenate(
        [(x.astype(FLOAT64) * way).ravel() for x, way in zip(arrays, direction.values())]
    )


def _curvature(
    trial: Trial, surface: Surface, direction: Direction, step: float, point: Sequence[Array] = ()
) -> Array:
    """Return the terms of a finite-difference second derivative, leaning to the side of `step`."""
    point = point or surface.point
    if trial.reference.vjp is None:
        behind, here, ahead, beyond = (surface.at(direction, n * step, point) for n in range(-1, 3))
        return np.ravel(surface.cotangent * (beyond - ahead - here + behind) / (2 * step**2))
    slopes = []
    for distance in (0, step):
        moved = [
            x + distance * direction[at] if at in direction else x for at, x in enumerate(point)
        ]
        gradients = rule_gradients(trial, moved, widened(trial.float_cotangents))
        slopes.append(_weighted([np.ma.filled(each, np.nan) for each in gradients], direction))
    return np.asarray((slopes[1] - slopes[0]) / step)


def _movement(trial: Trial, judge: SlopeJudge, direction: Direction, expected: float) -> float:
    """Estimate how far the second derivative moves when rounding perturbs the inputs."""
    rng, surface = np.random.default_rng(0), judge.surface
    moved = []
    for _ in range(12):
        point = [
            x * (1 + judge.reach * rng.uniform(-1, 1, x.shape)) if at in surface.floats else x
            for at, x in enumerate(surface.point)
        ]
        moved.append(abs(_curvature(trial, surface, direction, _STEPS[-1], point).sum() - expected))
    return float(np.max(moved))
