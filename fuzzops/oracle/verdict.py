"""The verdict on one array: whether it is wrong, and whether formula, rounding or compiler is why.

docs/reference/verdicts.md states the rule. Each step is taken only for the elements that are still
in doubt, so most cases need neither the shadow nor more than one call of the reference.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fuzzops.core.diagnosis import Cause, Diagnosis
from fuzzops.core.dtypes import FLOAT32, FLOAT64, Array, finfo, is_float
from fuzzops.core.failure import NOTE, SLIGHT, Evidence, Failure
from fuzzops.core.harm import slight_error
from fuzzops.core.outcome import Outcome, Unjudged
from fuzzops.core.precision import precision_of, unit_roundoff
from fuzzops.oracle import locating
from fuzzops.oracle.comparison import distance, one_rounding
from fuzzops.oracle.expectation import Expectation
from fuzzops.oracle.perturbation import Spread, largest, widened
from fuzzops.oracle.shadowed import Shadowed
from fuzzops.oracle.trial import Trial

_SAMPLES = (1, 3, 10, 36)  # of a spread, in rounds. An element fails only after the last.
_FEW_SAMPLES = _SAMPLES[:2]
_SPREADS = 4  # A sampled spread is a typical error and no bound, so it counts so many times.
_CONSTANT_SPREADS = 1.5  # Constants are few, and their samples come close to the bound.
_OWN_SHARE = 2 / 3  # of the reach: the relative error of a result that no input moves
_FLUSHED_TERMS = 4096  # least normal numbers; what underflows inside may be multiplied up
_FLOAT64_NOISE = 2.0**-48  # of the result's scale; a textbook formula is not exact in its tails
_FLOAT64_TRUST = 2.0**-36  # of the result's scale; a smaller error may be the reference's
_SHORT_PROGRAM = (
    100  # operations, up to which even a known failure is diagnosed when it is replayed
)
_HUGE = float(finfo(FLOAT64).max)
_LONGEST_REACH = 0.25
_ELEMENTWISE_GAIN = 8  # the most that an input counts as a chain-rule factor of its own slope
_SUGGESTED_BELOW = 0.01  # the relative error up to which a finding suggests an `accuracy=`


@dataclass(frozen=True)
class Wrong:
    """The elements of an array that are wrong for one cause."""

    elements: Array
    cause: Cause
    is_note: bool = False


class ArrayJudge:
    """Judges one result of the device against its expectation and its shadow."""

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
        self._trial, self._expectation, self._shadowed = trial, expectation, shadowed
        self._index, self._got, self._extra = index, got, extra
        self._reference, self._precision = expectation.reference, expectation.precision
        self._fine = min(self._precision, precision_of(FLOAT32), key=lambda each: each.unit)
        self._expected, self._size = expectation.values[index], expectation.size(index)
        self._error = distance(got, self._expected, got.dtype)
        self._unspecified = expectation.unspecified[index]
        if not self._reference.authoritative:  # Two NaNs agree on nothing.
            self._unspecified = self._unspecified | (np.isnan(self._expected) & (self._error == 0))
        self._allowed = self._least_allowance(self._fine.reach)
        """The largest allowance that was needed so far. It is what a report shows."""

    def outcome(self, name: str, view: str, position: int, failure: Failure) -> Outcome:
        """Return the outcome for the part `name`. `failure` lacks only what is found here."""
        self._blank = partial(self._failure, view=view, position=position, failure=failure)
        wrongs = [each for each in self._wrongs() if each.elements.any()]
        if self._reference.signed_zeros and view == "output":
            wrongs += self._wrong_signs()
        failures = tuple(map(self._blank, wrongs))
        meaningful = (self._error == 0) | (self._allowed <= self._size.max(initial=0))
        if failures or (meaningful & ~self._unspecified).any():
            return Outcome({name: None}, failures)
        why = Unjudged.UNDEFINED if self._unspecified.all() else Unjudged.ILL_CONDITIONED
        return Outcome({name: why})

    def nearness(self) -> float:
        """Return the highest error over allowance that passed, both beyond one rounding."""
        rounding = one_rounding(self._size, self._got.dtype)
        if not (counted := (self._error > rounding) & ~self._unspecified).any():
            return 0.0
        movement = self._conditioning(self._precision.reach, jumps=True)(_SAMPLES[2])
        allowed = self._least_allowance(self._precision.reach) + movement
        shares = ((self._error - rounding) / (allowed - rounding))[counted]
        return float(shares.max(where=shares <= 1, initial=0))

    def _wrongs(self) -> Iterator[Wrong]:
        doubt = (self._error > self._allowed) & ~self._unspecified
        reach = self._fine.reach if self._trial.sharp else self._precision.reach
        # What a sharp look at 16 bits leaves in doubt, no conditioning in float32 will explain.
        if doubt.any() and reach == self._precision.reach:
            doubt = self._beyond_conditioning(doubt, reach, _FEW_SAMPLES)
        if not doubt.any():
            return
        self._unspecified = self._unspecified | self._expectation.undefined(self._index, self._got)
        doubt &= ~self._unspecified
        if not self._reference.authoritative:
            doubt &= self._error > self._least_allowance(reach) + _FLOAT64_NOISE * self._scale
        if not doubt.any():
            return
        if self._trial.excused is not None and not (self._trial.thorough and self._is_short()):
            # Most cases of some functions show a known fault, which needs no new diagnosis.
            inaccurate = self._beyond_conditioning(doubt, self._precision.reach, _FEW_SAMPLES)
            if inaccurate.any():
                known = self._trial.excused(self._blank(Wrong(inaccurate, Cause.UNKNOWN)))
                yield Wrong(inaccurate & known, Cause.UNKNOWN)
                doubt &= ~(inaccurate & known)
            if not doubt.any():
                return
        if self._shadowed.exact is None:
            yield from self._by_size(self._inaccurate(doubt), Cause.UNKNOWN)
        elif self._reference.prescribed:
            doubt = self._beyond_rounding(self._inaccurate(doubt), self._error)
            yield Wrong(doubt & (self._formula_error > self._device_error), Cause.FORMULA)
            yield Wrong(doubt & (self._formula_error <= self._device_error), Cause.COMPILER)
        else:
            yield from self._by_cause(doubt)

    def _is_short(self) -> bool:
        return self._shadowed.exact is not None and self._shadowed.trace.work < _SHORT_PROGRAM

    def _by_cause(self, doubt: Array) -> Iterator[Wrong]:
        formula, visible = self._wrong_formula(doubt)
        allowed = self._allowed
        inaccurate = self._inaccurate(doubt & ~visible)
        compiler = self._beyond_rounding(inaccurate & ~self._left_float64, self._device_error)
        if visible.any():
            # The device's own rounding comes on top, so a mended kernel needs some room.
            usual = self._conditioning(self._precision.reach)(_SAMPLES[1])
            room = np.fmin(self._error, self._formula_error) / 2
            usual = np.fmin(self._least_allowance(self._precision.reach) + usual, room)
            self._allowed = np.where(visible, np.fmax(allowed, usual), self._allowed)
        yield Wrong(visible, Cause.FORMULA)
        yield Wrong(compiler, Cause.COMPILER)
        yield from self._by_size(inaccurate & ~compiler, Cause.ROUNDING)
        if self._wants_notes:
            yield Wrong(formula & ~visible & ~inaccurate, Cause.FORMULA, is_note=True)

    def _by_size(self, inaccurate: Array, cause: Cause) -> Iterator[Wrong]:
        serious = self._serious(inaccurate) if inaccurate.any() else inaccurate
        yield Wrong(serious, cause)
        if self._wants_notes:
            yield Wrong(inaccurate & ~serious, cause, is_note=True)

    @property
    def _wants_notes(self) -> bool:
        return NOTE not in self._trial.seen

    def _least_allowance(self, reach: float) -> Array:
        """Return what is allowed however well conditioned a result is."""
        dtype = self._got.dtype
        allowed = one_rounding(self._size, dtype) + self._extra
        allowed += self._expectation.uncertainty.get(self._index, 0)
        if not is_float(dtype):
            return np.asarray(allowed)
        if self._reference.prescribed and self._expectation.is_exact:
            return np.zeros(allowed.shape)  # The shadow shows where such a program rounds.
        if self._reference.accuracy:
            allowed += self._reference.accuracy * self._scale
        if SLIGHT in self._trial.seen:
            allowed += slight_error(self._expected, dtype)
        if not self._expectation.is_exact:
            flushed = _FLUSHED_TERMS * float(finfo(self._fine.dtype).tiny)
            allowed += _OWN_SHARE * reach * self._size + flushed
        return np.asarray(allowed)

    def _conditioning(self, reach: float, times: float = 1, **kind: bool) -> Callable[[int], Array]:
        spread = self._expectation.conditioning(reach, **kind)
        most = self._shadowed.affordable if self._expectation.centre else _SAMPLES[-1]
        times = times * np.isfinite(self._expected)
        # No change of the inputs explains a number where an infinity or a NaN is due.
        return lambda samples: np.fmin(
            times * spread.radius(self._index, min(samples, most)), _HUGE
        )

    def _radius(self, spread: Spread, times: float) -> Callable[[int], Array]:
        return lambda samples: times * spread.radius(self._index, samples)

    def _beyond(
        self,
        doubt: Array,
        error: Array,
        least: Array,
        *radii: Callable[[int], Array],
        rounds: Sequence[int] = _SAMPLES,
    ) -> tuple[Array, Array]:
        """Return the doubtful elements whose error exceeds `least` plus the radii, and that sum."""
        allowed, doubt = least, doubt & (error > least)
        for samples in rounds:
            allowed = least if doubt.any() else allowed
            for radius in radii:
                if doubt.any():
                    allowed = allowed + radius(samples)
                    doubt = doubt & (error > allowed)
        return np.asarray(doubt), np.asarray(allowed)

    def _beyond_conditioning(self, doubt: Array, reach: float, rounds: Sequence[int]) -> Array:
        least = self._least_allowance(reach)
        movement = self._conditioning(reach, normwise=self._shadowed.trace.normwise)
        left, allowed = self._beyond(doubt, self._error, least, movement, rounds=rounds)
        self._allowed = np.where(doubt, np.fmax(allowed, self._allowed), self._allowed)
        return left

    def _inaccurate(self, doubt: Array) -> Array:
        """Keep the elements that are worse than a backward stable program would give."""
        if not doubt.any():
            return doubt
        # All that is left gets more samples before it is a finding, so only a note needs them here.
        affordable = self._trial.thorough or self._trial.strict or self._shadowed.is_cheap
        is_worthwhile = affordable and self._wants_notes and not self._reference.prescribed
        rounds = _SAMPLES if is_worthwhile else _FEW_SAMPLES
        return self._beyond_conditioning(doubt, self._backward_error, rounds)

    @property
    def _backward_error(self) -> float:
        """The relative change of the inputs that a sound program with such sums stands for."""
        return self._precision.reach + max(self._longest_sums.values()) * self._fine.unit / 2

    @cached_property
    def _longest_sums(self) -> dict[np.dtype, int]:
        """By dtype, the most terms of a sum. For an opaque program, the shapes suggest it."""
        if self._shadowed.exact is not None or self._expectation.is_elementwise:
            return {FLOAT64: 0} | self._shadowed.trace.longest_sums
        shapes = [each.shape for each in self._expectation.arrays]
        folded = (math.prod(shape) // max(self._got.size, 1) for shape in shapes)
        return {self._precision.dtype: max([0, *folded, *(n for shape in shapes for n in shape)])}

    @cached_property
    def _exact(self) -> Array:
        assert self._shadowed.exact is not None
        return self._shadowed.exact[self._index]

    @cached_property
    def _formula_error(self) -> Array:
        return distance(self._exact, self._expected, self._got.dtype)

    @cached_property
    def _device_error(self) -> Array:
        return distance(self._got, self._exact, self._got.dtype)

    @cached_property
    def _left_float64(self) -> Array:
        """Mark where the exact run may be spoilt, because even float64 overflowed or underflowed."""
        troubles, exact = self._shadowed.trace.troubles, self._exact
        spoilt = ~np.isfinite(exact) | (exact == 0)
        spoilt |= ("overflow" in troubles) & (self._precision.dtype == FLOAT64)
        lost = spoilt & bool(troubles & {"overflow", "underflow"})
        return np.asarray(lost & (self._formula_error > self._allowed))

    def _wrong_formula(self, doubt: Array) -> tuple[Array, Array]:
        """Mark where exact arithmetic is wrong, and where that shows through a rounding too."""
        dtype, error, partners = self._got.dtype, self._formula_error, self._expectation.partners
        rounding = one_rounding(self._size, dtype)
        least = self._least_allowance(self._fine.reach) - rounding
        # Where the device is far worse, something else matters more.
        doubt = doubt & (self._error <= 8 * error) & ~self._left_float64
        shows = error > least + rounding
        uncertainty = self._radius(self._shadowed.uncertainty(partners), _CONSTANT_SPREADS)
        radii = (self._conditioning(self._fine.reach), uncertainty)
        doubt, allowed = self._beyond(doubt & (shows | self._wants_notes), error, least, *radii)
        for reading in self._shadowed.readings(self._trial.program):
            if doubt.any() and (results := reading()) is not None:
                off = distance(results[self._index], self._expected, dtype)
                doubt = doubt & (off > np.fmin(allowed + rounding, np.fmax(allowed, error / 2)))
        if doubt.any():
            # A series that ends at float32's precision is no wrong formula.
            radii = (self._conditioning(self._fine.reach, _SPREADS), uncertainty)
            least = least + (_SPREADS - 1) * self._fine.reach * self._size * is_float(dtype)
            least = np.fmax(
                least, max(self._fine.unit, _FLOAT64_TRUST) * self._scale * is_float(dtype)
            )
            shows, _ = self._beyond(doubt & shows, error, least, *radii)
        return doubt, np.asarray(doubt & shows)

    def _beyond_rounding(self, doubt: Array, error: Array) -> Array:
        spread = self._radius(self._shadowed.rounding(self._expectation.partners), _SPREADS)
        left, allowed = self._beyond(doubt, error, self._allowed, spread)
        if self._reference.prescribed:
            self._allowed = np.where(doubt, allowed, self._allowed)
        # An operation may be backward stable only, which shows where it is ill conditioned.
        movement = self._conditioning(
            self._backward_error, _SPREADS, normwise=self._shadowed.trace.normwise
        )
        return self._beyond(left, self._error, self._allowed, movement)[0]

    @cached_property
    def _scale(self) -> Array:
        """The size of the result: here or on ordinary inputs, whichever is larger."""
        size = self._size if self._expectation.is_elementwise else self._size.max(initial=0)
        return np.asarray(np.fmax(size, self._trial.ordinary_size(self._expectation, self._index)))

    def _largest_input(self) -> float:
        """Return the magnitude at which inputs are combined, and so lose their last digits."""
        inputs = widened(self._trial.expectation.arrays)
        floats = (largest(inputs[at]) for at in self._trial.expectation.floats)
        return 0.0 if self._reference.elementwise else max(floats, default=0.0)

    def _gain(self) -> Array | float:
        """Return how much larger than usual a derivative's terms are, by the size of the inputs."""
        expectation, gain = self._expectation, np.ones(())
        if not expectation.is_derivative:
            return 1.0
        for x in (expectation.point[at] for at in expectation.floats):
            if expectation.is_elementwise:
                gain = gain * np.clip(np.abs(x), 1, _ELEMENTWISE_GAIN)
            else:
                gain = gain * max(largest(x), 1)
        x = np.abs(expectation.point[self._reference.differentiable[self._index]])
        if expectation.is_elementwise or x.shape != self._got.shape:
            return gain
        return np.asarray(gain / np.fmin(np.where(x > 0, x, largest(x) or 1), 1))

    def _serious(self, doubt: Array) -> Array:
        """Keep the elements on which rounding does real harm."""
        dtype, reference, is_opaque = self._got.dtype, self._reference, self._shadowed.exact is None
        partners, working = self._expectation.partners, self._precision
        limit = self._allowed
        if is_float(dtype):
            unit = working.unit if reference.promised else max(working.unit, unit_roundoff(dtype))
            ordinary = self._trial.ordinary_size(self._expectation, self._index) * self._gain()
            share = math.sqrt(2 * unit) + working.reach * self._largest_input()
            limit = limit + share * np.fmax(self._scale, ordinary)
        overflowed = ~np.isfinite(self._got) & np.isfinite(self._expected)
        error = np.where(overflowed & (self._error > self._allowed), np.inf, self._error)
        serious = self._unstable(doubt & (error > limit), error)
        if is_opaque:
            return serious
        flips = self._radius(self._shadowed.decisions(partners, working.dtype), 2)
        serious, _ = self._beyond(
            serious, error, np.fmin(limit, self._error), flips, rounds=_SAMPLES[:3]
        )
        if reference.promised:
            saved = self._trial.shadowed.exact if self._expectation.is_derivative else ()
            kept = self._shadowed.promised(partners, reference.precision.dtype, saved or ())
            allowed = self._allowed + one_rounding(self._size, dtype)
            broken, _ = self._beyond(
                doubt, self._device_error, allowed, self._radius(kept, _SPREADS)
            )
            serious |= broken
        return serious

    def _unstable(self, doubt: Array, error: Array) -> Array:
        """Keep the elements whose error the conditioning and the length of the sums leave open."""
        if not doubt.any():
            return doubt
        expectation, normwise = self._expectation, self._shadowed.trace.normwise
        unit = self._reference.precision.unit
        summing = max(n * min(unit_roundoff(x), unit) for x, n in self._longest_sums.items())
        reach = min(self._precision.reach + summing, _LONGEST_REACH)
        movement = self._conditioning(reach, normwise=normwise, jumps=self._may_jump())
        top = float(finfo(self._precision.dtype).max)

        def excused(samples: int) -> Array:
            moved = movement(samples)
            # Terms beyond the range spoil a sum of them, and a nearly singular matrix its factors.
            spoilt = (moved / reach > top) & (normwise or not expectation.is_elementwise)
            return np.where(spoilt, np.inf, np.fmin(_SPREADS * moved, _HUGE))

        doubt, _ = self._beyond(doubt, error, self._least_allowance(reach), excused)
        return doubt & ~expectation.overflows_anyway(self._index) if doubt.any() else doubt

    def _may_jump(self) -> bool:
        """Whether rounding may have broken a tie. It cannot in small multiples of a half."""
        doubled = [2 * self._expectation.point[at] for at in self._expectation.floats]
        return not all(((x == np.rint(x)) & (np.abs(x) <= 64)).all() for x in doubled)

    def _wrong_signs(self) -> list[Wrong]:
        got, expected = self._got, self._expected
        zeros = (got == 0) & (expected == 0) & ~self._unspecified
        if not is_float(got.dtype) or not (zeros & (np.signbit(got) != np.signbit(expected))).any():
            return []
        flipped = np.asarray(zeros & (np.signbit(got) != np.signbit(expected)))
        self._allowed = np.where(flipped, 0, self._allowed)
        if self._shadowed.exact is None:
            return [Wrong(flipped, Cause.UNKNOWN)]
        as_written = (np.signbit(got) == np.signbit(self._exact))[flipped].all()
        return [Wrong(flipped, Cause.FORMULA if as_written else Cause.COMPILER)]

    def _failure(self, wrong: Wrong, view: str, position: int, failure: Failure) -> Failure:
        bad = np.asarray(wrong.elements)
        allowed = np.where(np.isfinite(self._expected), np.nan_to_num(self._allowed, posinf=0), 0)
        allowed = np.where(bad & (allowed >= self._error), self._error / 2, allowed)
        allowed = np.where(~bad & (self._unspecified | (self._error > allowed)), np.inf, allowed)
        evidence = Evidence(view, position, self._got, self._expected, allowed, bad)
        accuracy = 0.0
        if wrong.cause == Cause.FORMULA and is_float(self._got.dtype) and not wrong.is_note:
            relative = float(np.max((self._error / self._scale)[bad]))
            accuracy = relative if relative < _SUGGESTED_BELOW else 0.0
        element = (self._index, evidence.worst)
        locate = partial(locating.explained, self._shadowed, wrong.cause, element, evidence)
        diagnosis = Diagnosis(wrong.cause, wrong.is_note, accuracy=accuracy, complete=locate)
        return failure.with_evidence(evidence, diagnosis)
