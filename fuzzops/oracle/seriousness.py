"""Decides which errors of rounding are findings, and which are only accuracy notes."""

import math

import numpy as np

from fuzzops.core.dtypes import Array, is_float
from fuzzops.core.precision import unit_roundoff
from fuzzops.oracle.allowance import MARGIN, SOME_ROUNDS, Comparison, beyond
from fuzzops.oracle.expectation import HUGE
from fuzzops.oracle.perturbation import largest

_LONGEST_REACH = 0.25  # the most that a long sum in 16 bits counts as changing its terms by
_ELEMENTWISE_GAIN = 8  # the most that an input counts as a chain-rule factor of its own slope
_SMALL_MULTIPLE = 64  # of a half; up to here, every dtype adds and compares them exactly


def serious(result: Comparison, doubt: Array) -> Array:
    """Keep the elements that turn non-finite, lose half their digits, or break a promise."""
    if not doubt.any():
        return doubt
    limit = result.allowed + _half_the_digits(result)
    overflowed = ~np.isfinite(result.got) & np.isfinite(result.expected)
    error = np.where(overflowed, np.inf, result.error)
    # Which infinity or NaN comes of an overflow, or of a sum of them, is of no account.
    is_pole = result.expectation.is_elementwise and "overflow" not in result.expectation.troubles
    harmless = ~np.isfinite(result.got) & ~np.isfinite(result.expected) & (not is_pole)
    lost = _unstable(result, doubt & (error > limit) & ~harmless, error)
    if lost.any() and result.expectation.is_derivative and not result.expectation.is_elementwise:
        lost = lost & (overflowed | ~_is_left_of_large_terms(result))
    if result.shadowed.exact is None:
        return lost
    # A decision on operands that lie within rounding of each other may go either way.
    ties = result.shadowed.decisions(result.expectation.partners, result.working.dtype)
    limit = np.fmin(limit, result.error)
    lost, _ = beyond(lost, error, limit, result.radius(ties, 2), rounds=SOME_ROUNDS)
    return (
        lost | _broken_promise(result, doubt & ~lost & ~harmless)
        if result.reference.promised
        else lost
    )


def _half_the_digits(result: Comparison) -> Array | float:
    if not is_float(result.got.dtype):
        return 0.0
    unit = result.working.unit
    unit = unit if result.reference.promised else max(unit, unit_roundoff(result.got.dtype))
    share = math.sqrt(2 * unit)
    if not result.reference.elementwise and not result.shadowed.overflows:
        # Where large inputs are combined, their last digits are lost to any program.
        inputs = result.trial.expectation
        share += result.working.reach * max(
            (largest(inputs.point[x]) for x in inputs.floats), default=0
        )
    return np.asarray(share * np.fmax(result.scale, result.ordinary_size * _gain(result)))


def _gain(result: Comparison) -> Array | float:
    """Return how much larger than usual a derivative's terms are, by the size of the inputs."""
    expectation = result.expectation
    if not expectation.is_derivative:
        return 1.0
    inputs = [np.abs(expectation.point[at]) for at in expectation.floats]
    if expectation.is_elementwise:
        factors, cotangents = inputs[: -expectation.cotangents], inputs[-expectation.cotangents :]
        gain = np.prod([np.clip(x, 1, _ELEMENTWISE_GAIN) for x in factors], 0)
        gain = gain * np.max(cotangents, 0, initial=1)
        # Any product rule cancels half of a 16-bit float's few digits. More takes a poor formula.
        if not result.working.is_16_bit:
            return np.asarray(gain)
    else:
        gain = np.asarray(math.prod(max(largest(x), 1.0) for x in inputs))
    # A slope has the units of the output over those of its argument.
    own = np.abs(expectation.point[result.reference.differentiable[result.index]])
    own = np.where(own > 0, own, largest(own) or 1)
    return np.asarray(gain / np.fmin(own, 1)) if own.shape == result.got.shape else gain


def _unstable(result: Comparison, doubt: Array, error: Array) -> Array:
    """Keep the elements whose error the conditioning and the length of the sums leave open."""
    if not doubt.any():
        return doubt
    expectation, unit = result.expectation, result.reference.precision.unit
    summing = max(n * min(unit_roundoff(dtype), unit) for dtype, n in result.longest_sums.items())
    reach = min(result.working.reach + summing, _LONGEST_REACH)
    movement = result.conditioning(reach, jumps=not _has_exact_ties(result))

    def excused(samples: int) -> Array:
        spoilt = result.has_terms_beyond_range(movement(samples), reach)
        # Where the inputs' last digits decide all of a result's, samples may miss a pole.
        is_open = expectation.is_elementwise & (movement(samples) > result.scale)
        finite = np.where(is_open, HUGE, np.fmin(MARGIN * movement(samples), HUGE))
        return np.where(spoilt, np.inf, finite)

    doubt, _ = beyond(doubt, error, result.least(reach), excused)
    return doubt & ~expectation.overflows_anyway(result.index) if doubt.any() else doubt


def _is_left_of_large_terms(result: Comparison) -> Array:
    """Mark the errors of a gradient that is small only because far larger terms cancel.

    Other cotangents show those terms. Nothing does behind logits so large that rounding alone
    decides where a softmax saturates.
    """
    if result.trial.shadowed.scrambles_an_exponent:
        return np.ones((), bool)
    spread = result.expectation.with_other_cotangents().conditioning(result.working.reach)
    return np.asarray(result.error <= MARGIN * spread.radius(result.index, SOME_ROUNDS[-1]))


def _has_exact_ties(result: Comparison) -> bool:
    """Whether the inputs are small multiples of a half, on which rounding breaks no tie."""
    doubled = [2 * result.expectation.point[at] for at in result.expectation.floats]
    return all(((x == np.rint(x)) & (np.abs(x) <= _SMALL_MULTIPLE)).all() for x in doubled)


def _broken_promise(result: Comparison, doubt: Array) -> Array:
    """Keep the elements that the program would not get so wrong in the promised precision."""
    promised, expectation = result.reference.precision, result.expectation
    saved = result.trial.shadowed.exact if expectation.is_derivative else ()
    spread = result.shadowed.promised(expectation.partners, promised.dtype, saved or ())
    least = result.allowed + result.rounding + promised.reach * result.scale
    return beyond(doubt, result.device_error, least, result.radius(spread))[0]
