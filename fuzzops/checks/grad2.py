"""The `grad2` check: the gradient of the gradient is the reference's curvature.

It compares one number, the second derivative along a direction. Differences resolve that only
where the reference is smooth and its inputs are of ordinary size; the rest is inconclusive. Code
that branches at 0 or at a tie owes the second derivative there too, if the reference has one.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.core.outcome import WHOLE, Outcome, Unjudged, passed, unjudged
from fuzzops.core.precision import Precision, coarsest, precision_of
from fuzzops.execution.program import to_numpy
from fuzzops.oracle.allowance import Comparison
from fuzzops.oracle.expectation import Expectation
from fuzzops.oracle.perturbation import largest, widened
from fuzzops.oracle.shadowed import Evaluate, Shadowed
from fuzzops.oracle.surface import Direction, Surface
from fuzzops.oracle.trial import Trial
from fuzzops.oracle.verdict import verdict

_STEPS = (2.0**-11, 2.0**-14)  # the step sizes of the finite differences
_OFFSET, _OFFSETS = 2.0**-10, 6  # how far and in how many directions smoothness is probed
_ORDINARY = (2.0**-10, 64)  # the range for an input's largest magnitude, unless that is 0
_SETTLED = 0.02  # the relative disagreement of the differences up to which they are trusted
_NOISE = 1e-6  # of the outputs: what rounding leaves in a second difference
_MARGIN = 4
_NO_CURVATURE = unjudged(Unjudged.NO_SLOPE)


def grad2(trial: Trial) -> Outcome:
    outcome = _outcome(trial)
    if all(each.severity == np.inf or each.is_note for each in outcome.failures):
        return outcome
    # At a kink or a tie, the reference may have a curvature along the direction and yet no second
    # derivative, as |x| |y| does at 0. A wrong number then counts only if it is wrong nearby too.
    failure = outcome.failures[0]
    is_smooth = _is_smooth(trial, failure)
    if (is_smooth and trial.reference.authoritative) or _fails_nearby(trial, failure):
        return outcome
    # Many a kernel is written for first derivatives, and one point spoils no others.
    notes = tuple(map(_as_a_note, outcome.failures))
    return replace(outcome, failures=notes) if is_smooth else _NO_CURVATURE


def _as_a_note(failure: Failure) -> Failure:
    diagnosis = failure.diagnosis and replace(failure.diagnosis, is_note=True)
    return replace(failure, diagnosis=diagnosis)


def _is_smooth(trial: Trial, failure: Failure) -> bool:
    """Whether the reference's curvature is continuous here, to well within the failure's error."""
    if trial.reference.trusts_rules or (evidence := failure.evidence) is None:
        return False
    surface, rng = Surface(trial), np.random.default_rng(0)
    direction = {at: each.astype(FLOAT64) for at, each in _tangents(trial).items()}
    slack = abs(evidence.got - evidence.expected) / _MARGIN
    for _ in range(_OFFSETS):
        offset = {at: _sizes(rng, x) * rng.choice([-1, 1], x.shape) for at, x in direction.items()}
        for side in (-1, 1):
            point = surface.moved_along(offset, side * _OFFSET, surface.point)
            there = _curvature(trial, surface, direction, side * _STEPS[-1], point).sum()
            if not abs(there - evidence.expected) <= slack:
                return False
    return True


def _fails_nearby(trial: Trial, failure: Failure) -> bool:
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
        moved = trial.with_case(failure.case.with_arrays(nearby))
        return not all(each.is_note for each in _outcome(moved).failures)
    return False


def _outcome(trial: Trial) -> Outcome:
    _ = trial.reverse  # It says so if there is no first derivative.
    arrays, program, cotangents = trial.case.arrays, trial.program, trial.float_cotangents
    tangents = _tangents(trial)
    inputs = (arrays, cotangents, list(tangents.values()))
    products = trial.transformed(
        "grad2", lambda: trial.run(program.jitted_hvp, *inputs), program.vjp, inputs[:2]
    )
    direction = {at: each.astype(FLOAT64) for at, each in tangents.items()}
    terms = _weighted(to_numpy(products), direction)

    def curvature(given: Sequence[Array], evaluate: Evaluate) -> list[Array]:
        point = (list(given[: len(arrays)]), list(given[len(arrays) :]), inputs[2])
        return [np.asarray(_weighted(evaluate(program.jitted_hvp, *point), direction).sum())]

    shadowed = trial.in_shadow(curvature, *cotangents)
    if trial.reference.trusts_rules:
        expectation = trial.own_expectation(shadowed) or _NO_CURVATURE
    else:
        expectation = _by_differences(trial, shadowed, direction, terms)
    if isinstance(expectation, Outcome):
        return expectation
    failure = Failure("grad2", trial.pinned(tangents), "the second derivative is wrong")
    expectation = replace(expectation, precision=_precision(trial))
    result = Comparison(trial, expectation, shadowed, 0, np.asarray(terms.sum()))
    return verdict(result, WHOLE, "grad2", 0, failure)


def _by_differences(
    trial: Trial, shadowed: Shadowed, direction: Direction, terms: Array
) -> Expectation | Outcome:
    """Return the reference's curvature, or the outcome if that is plain without the oracle."""
    gradients = trial.reverse[1]
    if trial.reference.coarse and trial.reference.vjp is None:
        return unjudged(Unjudged.COARSE)
    results = (*trial.outputs, *gradients.values())
    if not all(map(_ordinary, (trial.case.arrays[at] for at in gradients))) or not all(
        np.isfinite(x).all() for x in results
    ):
        return _NO_CURVATURE
    surface = Surface(trial)
    if surface.left_out.any() or trial.reference.lacks_derivative(surface.point):
        return _NO_CURVATURE
    steps = [side * step for step in _STEPS for side in (-1, 1)]
    estimates = np.array(
        [_curvature(trial, surface, direction, step, surface.point) for step in steps]
    )
    # Term by term, since kinks on opposite sides cancel in the sum.
    finest, spread = estimates[2:].mean(0), np.ptp(estimates, axis=0).sum()
    expected = np.asarray(finest.sum())
    heights = np.linalg.norm(surface.cotangent * np.fmax(np.abs(surface.height), 1))
    # This bound uses the reference alone: near a pole, the kernel's huge terms excuse any spread.
    settled = _SETTLED * (abs(expected) + np.linalg.norm(finest)) + _NOISE * heights
    # At an inflection no curvature sets the scale, but the two sides meet as the step shrinks.
    coarse_gap, fine_gap = np.abs(estimates[1::2] - estimates[::2]).sum(1)
    if _MARGIN * fine_gap < coarse_gap:
        settled += _MARGIN * _STEPS[0] * heights
    if not spread <= settled or np.isinf(terms).any():
        return _NO_CURVATURE
    # The result is what is left of its own terms, of the slopes and of the outputs.
    scale = abs(expected) + np.linalg.norm(np.nan_to_num(terms, posinf=0, neginf=0))
    scale += np.linalg.norm(_weighted(list(gradients.values()), direction)) + heights
    uncertainty = _MARGIN * (spread + _precision(trial).reach * scale)
    if uncertainty > scale:
        return unjudged(Unjudged.ILL_CONDITIONED)
    if abs(terms.sum() - expected) <= uncertainty:
        return passed()
    return trial.expecting(shadowed, [expected], np.asarray(uncertainty))


def _precision(trial: Trial) -> Precision:
    """Return the precision of a sum of all gradients, of which each has its argument's dtype."""
    dtypes = (trial.case.arrays[at].dtype for at in trial.reference.differentiable)
    return coarsest(trial.derivative_precision, *map(precision_of, dtypes))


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
        drawn = np.asarray(_sizes(rng, x) * signs)
        tangents[at] = (drawn if given is None or given.shape != x.shape else given).astype(x.dtype)
    return tangents


def _sizes(rng: np.random.Generator, like: Array) -> Array:
    return rng.uniform(0.5, 1, like.shape)


def _weighted(arrays: list[Array], direction: Direction) -> Array:
    return np.concatenate(
        [(x.astype(FLOAT64) * way).ravel() for x, way in zip(arrays, direction.values())]
    )


def _curvature(
    trial: Trial, surface: Surface, direction: Direction, step: float, point: Sequence[Array]
) -> Array:
    """Return the terms of a finite-difference second derivative, leaning to the side of `step`."""
    if trial.reference.vjp is None:
        behind, here, ahead, beyond = (surface.at(direction, n * step, point) for n in range(-1, 3))
        return np.ravel(surface.cotangent * (beyond - ahead - here + behind) / (2 * step**2))
    slopes = []
    for distance in (0, step):
        moved = surface.moved_along(direction, distance, point)
        gradients = trial.by_rule([*moved, *widened(trial.float_cotangents)])
        slopes.append(_weighted([np.ma.filled(each, np.nan) for each in gradients], direction))
    return np.asarray((slopes[1] - slopes[0]) / step)
