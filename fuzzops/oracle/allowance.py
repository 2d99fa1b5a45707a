"""One array's errors, and the allowance that the reference's conditioning gives them."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from fuzzops.core.dtypes import FLOAT32, FLOAT64, Array, DType, finfo, is_float
from fuzzops.core.failure import NOTE, SLIGHT
from fuzzops.core.harm import slight_error
from fuzzops.core.precision import precision_of
from fuzzops.oracle.comparison import distance, one_rounding
from fuzzops.oracle.expectation import HUGE, Expectation
from fuzzops.oracle.perturbation import Spread
from fuzzops.oracle.shadowed import Shadowed
from fuzzops.oracle.trial import Trial

Radius: TypeAlias = Callable[[int], Array]
"""From a number of samples, how far each element was seen to move."""

ALL_ROUNDS = (1, 3, 10, 36)  # samples of a spread. An element fails only after the last round.
FEW_ROUNDS, SOME_ROUNDS = ALL_ROUNDS[:2], ALL_ROUNDS[:3]
MARGIN = 4  # A sampled spread is a typical error and no bound, so it counts so many times.

_OWN_SHARE = 2 / 3  # of the reach: the relative error of a result that no input moves
_FLUSHED_TERMS = 4096  # least normal numbers; what underflows inside may be multiplied up


def beyond(
    doubt: Array, error: Array, least: Array, *radii: Radius, rounds: Sequence[int] = ALL_ROUNDS
) -> tuple[Array, Array]:
    """Return the doubtful elements whose error exceeds `least` plus the radii, and that sum.

    Samples are taken only while some element is left.
    """
    allowed, doubt = least, doubt & (error > least)
    for samples in rounds:
        allowed = least if doubt.any() else allowed
        for radius in radii:
            if doubt.any():
                allowed = allowed + radius(samples)
                doubt = doubt & (error > allowed)
    return np.asarray(doubt), np.asarray(allowed)


class Comparison:
    """One result of the device, beside its expected value and its value in the exact shadow."""

    def __init__(
        self,
        trial: Trial,
        expectation: Expectation,
        shadowed: Shadowed,
        index: int,
        got: Array,
        extra: Array | float = 0.0,
    ) -> None:
        """`extra` is added to the allowance, for rounding that the caller knows of."""
        self.trial, self.expectation, self.shadowed = trial, expectation, shadowed
        self.index, self.got, self._extra = index, got, extra
        self.reference, self.working = expectation.reference, expectation.precision
        self.fine = min(self.working, precision_of(FLOAT32), key=lambda each: each.unit)
        """The precision to which a formula is held."""

        self.expected, self.size = expectation.values[index], expectation.size(index)
        self.error = distance(got, self.expected, got.dtype)
        self.rounding = one_rounding(self.size, got.dtype)
        self.unspecified = expectation.unspecified[index]
        if not self.reference.authoritative:  # Two NaNs agree on nothing.
            self.unspecified = self.unspecified | (np.isnan(self.expected) & (self.error == 0))
        self.allowed = self.least(self.fine.reach)
        """The largest allowance that was needed so far. It is what a report shows."""

    @property
    def wants_notes(self) -> bool:
        return NOTE not in self.trial.seen

    @cached_property
    def exact(self) -> Array:
        assert self.shadowed.exact is not None
        return self.shadowed.exact[self.index]

    @cached_property
    def formula_error(self) -> Array:
        return distance(self.exact, self.expected, self.got.dtype)

    @cached_property
    def device_error(self) -> Array:
        return distance(self.got, self.exact, self.got.dtype)

    @cached_property
    def ordinary_size(self) -> float:
        return self.trial.ordinary_size(self.expectation, self.index)

    @cached_property
    def scale(self) -> Array:
        """The size of a float result: here or on ordinary inputs, whichever is larger."""
        if not is_float(self.got.dtype):
            return np.zeros(())  # No share of an integer's size is a small error.
        size = self.size if self.expectation.is_elementwise else self.size.max(initial=0)
        return np.asarray(np.fmax(size, self.ordinary_size))

    @cached_property
    def longest_sums(self) -> dict[DType, int]:
        """By dtype, the most terms of a sum. For an opaque program, the shapes suggest it."""
        if self.shadowed.exact is not None or self.expectation.is_elementwise:
            return {FLOAT64: 0} | self.shadowed.trace.longest_sums
        shapes = [each.shape for each in self.expectation.arrays]
        folded = (math.prod(shape) // max(self.got.size, 1) for shape in shapes)
        return {self.working.dtype: max([0, *folded, *(n for shape in shapes for n in shape)])}

    @property
    def backward_error(self) -> float:
        """The relative change of the inputs that a sound program with such sums stands for."""
        return self.working.reach + max(self.longest_sums.values()) * self.fine.unit / 2

    def least(self, reach: float) -> Array:
        """Return what is allowed however well conditioned a result is."""
        allowed = self.rounding + self._extra + self.expectation.uncertainty.get(self.index, 0)
        if not is_float(self.got.dtype):
            return np.asarray(allowed)
        if self.reference.prescribed and self.expectation.is_exact:
            return np.zeros(allowed.shape)  # The shadow shows where such a program rounds.
        if self.reference.accuracy:
            allowed += self.reference.accuracy * self.scale
        if SLIGHT in self.trial.seen:
            allowed += slight_error(self.expected, self.got.dtype)
        if not self.expectation.is_exact:
            flushed = _FLUSHED_TERMS * float(finfo(self.fine.dtype).tiny)
            allowed += _OWN_SHARE * reach * self.size + flushed
        return np.asarray(allowed)

    def conditioning(self, reach: float, times: float = 1, jumps: bool = False) -> Radius:
        """Return how far the result moves with its inputs: in norm, if the program errs so."""
        spread = self.expectation.conditioning(reach, self.shadowed.trace.normwise, jumps)
        is_slow = self.expectation.centre and not self.shadowed.is_cheap
        most = (SOME_ROUNDS if is_slow else ALL_ROUNDS)[-1]
        # No change of the inputs explains a number where an infinity or a NaN is due.
        factor = times * np.isfinite(self.expected)
        return lambda samples: np.fmin(factor * spread.radius(self.index, min(samples, most)), HUGE)

    def has_terms_beyond_range(self, movement: Array, reach: float) -> Array:
        """Mark the sums whose terms together exceed the range, and so overflow in some order.

        `movement` is the conditioning at that reach, which shows the size of the terms.
        """
        top = float(finfo(self.working.dtype).max)
        return np.asarray((movement / reach > top) & (not self.expectation.is_elementwise))

    def radius(self, spread: Spread, times: float = MARGIN) -> Radius:
        return lambda samples: times * spread.radius(self.index, samples)

    def beyond_conditioning(self, doubt: Array, reach: float, rounds: Sequence[int]) -> Array:
        """Keep the elements whose error no such change of the inputs explains."""
        least, movement = self.least(reach), self.conditioning(reach)
        left, allowed = beyond(doubt, self.error, least, movement, rounds=rounds)
        self.allowed = np.where(doubt, np.fmax(allowed, self.allowed), self.allowed)
        return left

    def nearness(self) -> float:
        """Return the highest error over allowance that passed, both beyond one rounding."""
        if not (counted := (self.error > self.rounding) & ~self.unspecified).any():
            return 0.0
        reach = self.working.reach
        allowed = self.least(reach) + self.conditioning(reach, jumps=True)(SOME_ROUNDS[-1])
        shares = ((self.error - self.rounding) / (allowed - self.rounding))[counted]
        return float(shares.max(where=shares <= 1, initial=0))
