"""Holds one array against its expectation, element by element."""

from dataclasses import dataclass, replace

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, DType, finfo, is_float
from fuzzops.core.failure import Evidence
from fuzzops.core.outcome import Unjudged
from fuzzops.oracle.allowance import Expectation, one_rounding
from fuzzops.oracle.perturbation import largest


@dataclass(frozen=True)
class Comparison:
    got: Array
    expected: Array
    allowed: Array
    bad: Array
    unjudged: Unjudged | None
    """None if some element passed or failed under an allowance that means something."""

    def evidence(self, view: str, position: int) -> Evidence:
        allowed = np.broadcast_to(self.allowed, self.bad.shape)
        return Evidence(view, position, self.got, self.expected, allowed, self.bad)


def identical(got: Array, expected: Array) -> Array:
    """Equal once the expected value is rounded to the dtype, with NaN equal to NaN."""
    if not is_float(got.dtype):
        return np.asarray(got == expected)
    wide, rounded = got.astype(FLOAT64), expected.astype(got.dtype).astype(FLOAT64)
    return np.asarray((wide == rounded) | (np.isnan(wide) & np.isnan(rounded)))


def distance(got: Array, expected: Array) -> Array:
    """The absolute error, with an overflow counted as the dtype's largest value."""
    wide = got.astype(FLOAT64)
    if not is_float(got.dtype):
        # float64 cannot tell neighbouring 64-bit integers apart.
        error = np.abs(wide - expected)
        return np.asarray(np.where(error == 0, got != expected, error))
    top = float(finfo(got.dtype).max)
    beyond = top - np.sign(wide) * expected
    return np.asarray(np.where(np.isinf(wide), beyond, np.abs(wide - expected)))


def compare(
    got: Array, expectation: Expectation, position: int, extra: Array | float = 0.0
) -> Comparison:
    """Judge each element of an array: it is wrong if it lies beyond its allowance.

    `extra` is added to the allowance, for rounding that the caller knows of.
    """
    expected, unspecified = expectation.values[position], expectation.unspecified[position]
    if (least := expectation.plain_pass(got, position)) is not None:
        return Comparison(got, expected, least + extra, np.zeros(got.shape, bool), None)
    same = identical(got, expected)
    if not expectation.reference.authoritative and is_float(expected.dtype):
        unspecified = unspecified | (same & np.isnan(expected))
    if (same | unspecified).all():
        reason = Unjudged.UNDEFINED if unspecified.all() else None
        return Comparison(got, expected, np.zeros(()), np.zeros(got.shape, bool), reason)
    error, finite = distance(got, expected), np.isfinite(expected)
    for allowed in expectation.allowances(position, got.dtype):
        # An infinite allowance: rounding can leave the reference's domain, or reach a pole.
        unbounded = np.isinf(allowed) & finite & expectation.within_unbounded(got)
        bad = ~(same | unspecified | unbounded | (finite & (error <= allowed + extra)))
        if not bad.any():
            break
    else:
        undefined = expectation.undefined(position)
        if not expectation.reference.exact and (spoilt := bad & ~np.isfinite(got)).any():
            undefined |= spoilt & expectation.may_overflow(position)
            undefined |= spoilt & _has_huge_terms(expectation, expected, allowed, got.dtype)
        unspecified = unspecified | (undefined & ~same)
        bad &= ~unspecified
    allowed = np.where(finite & ~(bad & np.isinf(allowed)), allowed + extra, 0)
    allowed = np.where(unspecified, np.inf, allowed)
    judged = np.isfinite(allowed) & (same | bad | (allowed <= largest(expected.astype(FLOAT64))))
    reason = Unjudged.UNDEFINED if unspecified.all() else Unjudged.ILL_CONDITIONED
    return Comparison(got, expected, allowed, np.asarray(bad), None if judged.any() else reason)


def with_signs(comparison: Comparison, unspecified: Array) -> Comparison:
    """A zero of the other sign is bad too."""
    got, expected = comparison.got, comparison.expected
    if not is_float(got.dtype) or not (zeros := (got == 0) & (expected == 0)).any():
        return comparison
    flipped = zeros & ~unspecified & (np.signbit(got) != np.signbit(expected))
    allowed = np.where(flipped, 0, comparison.allowed)
    return replace(comparison, allowed=allowed, bad=np.asarray(comparison.bad | flipped))


def _has_huge_terms(
    expectation: Expectation, expected: Array, allowed: Array, dtype: DType
) -> Array:
    """Where the allowance shows that a sum's terms lie beyond the working range."""
    reference = expectation.reference
    if reference.elementwise or not reference.authoritative:
        return np.zeros(expected.shape, bool)
    least = float(finfo(reference.precision.dtype).max) * reference.precision.reach
    return np.asarray(allowed - one_rounding(expected, dtype) > least)
