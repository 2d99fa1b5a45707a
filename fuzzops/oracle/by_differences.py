"""Judges gradients where the reference has no written rule.

Finite differences check the gradient that the program gives in exact arithmetic. Where they
confirm it, it is the expected value, and where they refute it, they are.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from fuzzops.core.dtypes import FLOAT64, INT32, Array, DType
from fuzzops.core.failure import Failure
from fuzzops.core.outcome import Outcome, Unjudged, combined, passed, unjudged
from fuzzops.oracle.allowance import Comparison
from fuzzops.oracle.comparison import one_rounding
from fuzzops.oracle.expectation import Expectation
from fuzzops.oracle.perturbation import largest, sum_to, widened
from fuzzops.oracle.screening import Screen
from fuzzops.oracle.shadowed import Evaluate, Shadowed
from fuzzops.oracle.slopes import Slopes, slopes_along
from fuzzops.oracle.surface import Direction, Surface, one_hot
from fuzzops.oracle.trial import Trial
from fuzzops.oracle.verdict import verdict

_POINTWISE_STEP = 2.0**-20  # relative
_POINTWISE_NOISE = 2.0**-30  # of the output or 1: the rounding noise of such a difference
_LONG_STEPS_FROM = 2.0**20  # the size of an element whose shortest steps are long on a scale of 1
_BESIDE_A_TIE = 2.0**-18  # relative; a step that float32 still feels
_NEARER = 16  # times; an error that falls by so much within that step was at the point alone
_AFFORDABLE = 40  # elements of one argument that a thorough trial measures one by one
_CONFIRMED = 3  # elements that are measured, of those on which the device and the shadow differ


@dataclass(frozen=True)
class _Measured:
    """Slopes by finite differences. The uncertainty is infinite where they are not settled."""

    slope: Array
    uncertainty: Array
    kinked: Array

    def expected(self, claimed: Array) -> tuple[Array, Array]:
        """Return the expected values and their uncertainty: the claim, where it is confirmed."""
        confirmed = (np.abs(claimed - self.slope) <= self.uncertainty) & ~self.kinked
        settled = np.isfinite(self.uncertainty)
        # An unsettled slope may be huge, and must not set the scale for the elements beside it.
        values = np.where(confirmed | ~settled, claimed, self.slope)
        return values, np.where(confirmed & settled, 0, self.uncertainty)


class ByDifferences:
    def __init__(
        self, trial: Trial, gradients: dict[int, Array], shadowed: Shadowed, check: str
    ) -> None:
        self._trial, self._gradients, self._shadowed, self._check = (
            trial,
            gradients,
            shadowed,
            check,
        )
        self._surface = Surface(trial)
        self._rng = np.random.default_rng((trial.case.probe, 3))
        outputs = self._surface.join([trial.outputs[at] for at in trial.float_outputs])
        self._unusable = ~np.isfinite(outputs + self._surface.height) & ~self._surface.left_out
        self._screen = Screen(trial, self._surface)
        self._pointwise_slopes = cache(self._slopes_of_each)

    def outcome(self) -> Outcome:
        trial, left_out = self._trial, self._surface.left_out
        if trial.reference.coarse:
            return unjudged(Unjudged.COARSE, trial.differentiated_names)
        if trial.reference.lacks_derivative(self._surface.point):
            return unjudged(Unjudged.UNDEFINED, trial.differentiated_names)
        overflowed = self._unusable.any() or "overflow" in trial.expectation.troubles
        if (left_out.all() and left_out.size) or (overflowed and not trial.reference.elementwise):
            return unjudged(Unjudged.NO_SLOPE, trial.differentiated_names)
        several = sum(map(np.count_nonzero, self._pinned.values())) > 1
        if several and (outcome := self._along_tie(self._pinned)).failures:
            return outcome
        judge = self._pointwise if trial.reference.elementwise else self._by_bisection
        outcomes = (judge(at) for at, each in self._gradients.items() if each.size)
        return combined(outcomes).blaming(Unjudged.NO_SLOPE)

    @cached_property
    def _claimed(self) -> dict[int, Array]:
        """The gradients in exact arithmetic, or the device's if the program is opaque."""
        return dict(
            zip(self._gradients, self._shadowed.exact or widened([*self._gradients.values()]))
        )

    @cached_property
    def _expectation(self) -> Expectation:
        return self._trial.expecting(self._shadowed, list(self._claimed.values()))

    @cached_property
    def _pinned(self) -> Direction:
        """The direction in which the case failed before."""
        tangents = dict(enumerate(self._trial.case.tangents or ()))
        return {
            at: tangent.astype(FLOAT64)
            for at, gradient in self._gradients.items()
            if (tangent := tangents.get(at)) is not None
            and tangent.shape == gradient.shape
            and tangent.any()
        }

    def _judged(
        self, position: int, values: Array, uncertainty: Array, direction: Direction | None = None
    ) -> Outcome:
        """Judge the gradient of one argument. An infinite uncertainty leaves an element out."""
        trial, index = self._trial, list(self._gradients).index(position)
        expectation, name = self._expectation, trial.name_of(position)
        expectation.values[index], expectation.uncertainty[index] = values, uncertainty
        expectation.unspecified[index] = np.asarray(np.isinf(uncertainty) | ~np.isfinite(values))
        failure = trial.wrong_derivative(self._check, name, direction)
        result = Comparison(trial, expectation, self._shadowed, index, self._gradients[position])
        return verdict(result, name, self._check, position, failure)

    def _measured(self, direction: Direction, got: Array, pointwise: bool = False) -> _Measured:
        """Measure the slope along a direction, or that of each element of an elementwise one."""
        surface, (position, way) = self._surface, next(iter(direction.items()))
        magnitudes = np.abs(surface.point[position])
        size = np.asarray(magnitudes if pointwise else magnitudes[way != 0].max())

        def total(terms: Array) -> Array:
            return sum_to(terms, size.shape)

        moved = (
            surface.moved_by(direction, size) if self._trial.is_large and not pointwise else surface
        )
        slopes = (
            self._pointwise_slopes(position) if pointwise else slopes_along(moved, direction, size)
        )
        weights = np.abs(moved.cotangent)
        ends = (moved.cotangent * slopes.low, moved.cotangent * slopes.high)
        low, high, kinked = (
            total(np.minimum(*ends)),
            total(np.maximum(*ends)),
            total(slopes.kinked) > 0,
        )
        error = (high - low) / 2 + total(weights * slopes.error)
        # Many kinks within one output allow slopes that lie outside both one-sided ones.
        unsettled = kinked & ~(np.isfinite(got) & pointwise)
        # Steps this long pass over a ripple, which then looks flat.
        looks_flat = (np.abs(low + high) <= 2 * error) & np.isfinite(got)
        unsettled |= looks_flat & (size > _LONG_STEPS_FROM)
        if not pointwise and (np.abs(got - (low + high) / 2) > error).any():
            unsettled |= total(surface.decides_often(direction, size)) > 0
        error = np.where(unsettled | ~np.isfinite(error + low + high), np.inf, error)
        return _Measured(np.asarray(low / 2 + high / 2), error, np.asarray(kinked))

    def _pointwise(self, position: int) -> Outcome:
        surface, name = self._surface, self._trial.name_of(position)
        x, got = surface.point[position], self._gradients[position].astype(FLOAT64)
        ignored = ~np.isfinite(x) | (sum_to(self._unusable, x.shape) > 0)
        ignored |= sum_to(~surface.left_out, x.shape) == 0
        if surface.singular:
            ignored |= (sum_to(surface.left_out, x.shape) > 0) & ~np.isfinite(got)
        ones, cleared, estimates = {position: np.ones(x.shape)}, np.zeros(x.shape, bool), []
        for step in (np.fmax(np.abs(x), 1), np.abs(x)):
            terms = surface.cotangent * surface.central(ones, step * _POINTWISE_STEP)
            slope, size = sum_to(terms, x.shape), np.sqrt(sum_to(terms**2, x.shape))
            allowed = self._screen.allowance(slope, size, np.abs(x), self._dtype(position))
            estimates.append((slope, allowed))
            cleared |= np.abs(got - slope) <= allowed + one_rounding(slope, self._dtype(position))
            if (cleared | ignored).all():
                return passed(name) if (~ignored).any() else unjudged(Unjudged.NO_SLOPE, [name])
        claimed = self._claimed[position]
        values, uncertainty = np.where(cleared, got, claimed), np.where(ignored, np.inf, 0)
        confirmed = np.any([np.abs(claimed - slope) <= allowed for slope, allowed in estimates], 0)
        if not self._trial.thorough:
            noise = np.abs(surface.cotangent) * np.fmax(np.abs(surface.height), 1)
            noise = _POINTWISE_NOISE * sum_to(noise, x.shape) / np.fmax(np.abs(x), 1)
            confirmed |= (np.abs(claimed - estimates[0][0]) <= noise) & np.isfinite(got)
        if not (open_ := ~(cleared | confirmed | ignored)).any():
            return self._judged(position, values, uncertainty)
        measured = self._measured(ones, got, pointwise=True)
        slopes, errors = measured.expected(claimed)
        is_idle = (np.abs(measured.slope) <= measured.uncertainty) & ~measured.kinked
        if (open_ & (slopes != claimed) & is_idle).any():
            # Where other arguments tie, one that alone moves nothing may get a share.
            errors = np.where(self._kinks_of_others(position) & is_idle, np.inf, errors)
        values, uncertainty = np.where(open_, slopes, values), np.where(open_, errors, uncertainty)
        outcome = self._judged(position, values, uncertainty)
        if not all(map(self._is_excused, outcome.failures)):  # This takes many runs of the shadow.
            is_sawtooth = open_ & (sum_to(surface.decides_often(ones, np.abs(x)), x.shape) > 0)
            if is_sawtooth.any():
                uncertainty = np.where(is_sawtooth, np.inf, uncertainty)
                outcome = self._judged(
                    position, np.where(is_sawtooth, claimed, values), uncertainty
                )
        # A user's reference was found elementwise on ordinary inputs, and may not be so here.
        is_doubtful = _is_serious(outcome) and not self._trial.reference.authoritative
        if is_doubtful and not _is_serious(self._on_elements(position, _disputed(outcome))):
            return self._by_bisection(position)
        kinks = np.flatnonzero(measured.kinked & open_)
        if len(self._gradients) > 1 and kinks.size and not self._unusable.any():
            tie = self._along_tie(self._tied_with(position, int(self._rng.choice(kinks))))
            return combined([outcome, Outcome(failures=tie.failures)])
        return outcome

    def _is_excused(self, failure: Failure) -> bool:
        """Whether known failures explain all of it, so that it needs no further proof."""
        trial, evidence = self._trial, failure.evidence
        if trial.excused is None or trial.thorough or evidence is None:
            return False
        return bool((trial.excused(failure) | ~evidence.bad).all())

    def _slopes_of_each(self, *positions: int) -> Slopes:
        """Return the slopes of an elementwise function as these arguments move together."""
        point = self._surface.point
        size = np.abs(point[positions[0]]) if len(positions) == 1 else np.ones(())
        return slopes_along(self._surface, {at: np.ones(point[at].shape) for at in positions}, size)

    def _kinks_of_others(self, position: int) -> Array:
        ways: list[tuple[int, ...]] = [(at,) for at in self._gradients if at != position]
        # A tie may break only if all of them move.
        ways += [tuple(self._gradients)] if ways else []
        kinks = (self._pointwise_slopes(*each).kinked for each in ways)
        total = sum(kinks, np.zeros(self._surface.height.shape))
        return np.asarray(sum_to(total, self._surface.point[position].shape) > 0)

    def _dtype(self, position: int) -> DType:
        return self._gradients[position].dtype

    def _by_bisection(self, position: int) -> Outcome:
        x, name = self._surface.point[position], self._trial.name_of(position)
        got, settled = self._gradients[position], self._settled(position)
        suspects = [*np.flatnonzero(self._pinned.get(position, ()))[:1]]
        if self._trial.thorough and x.size <= _AFFORDABLE:
            suspects = list(range(x.size))
        suspects = [index for index in suspects if settled.flat[index]]
        each_alone = np.arange(x.size, dtype=INT32).reshape(x.shape)
        if not settled.any():
            return unjudged(Unjudged.NO_SLOPE, [name])
        if not suspects and self._screen.misfit(position, got, each_alone, settled) is None:
            return passed(name)
        claimed = self._claimed[position]
        broken = [*np.flatnonzero(settled & ~np.isfinite(claimed))]
        found = broken[:2] or self._screen.suspects(position, claimed, each_alone, settled)
        screened = unjudged(Unjudged.NO_SLOPE, [name]) if found else passed(name)
        if (suspects or found) and self._surface.creased(position):
            # At a tie only the sum of the shares is settled. A share that is NaN settles nothing.
            groups = np.unique(np.abs(x), return_inverse=True)[1].reshape(x.shape)
            found = [] if broken else self._screen.suspects(position, claimed, groups, settled)
            members = (index for index in (*suspects, *(found or ())) if index not in broken)
            ties = (self._along_tie(self._tied_with(position, index)) for index in members)
            return combined(
                [screened if found or broken else passed(name), *_up_to_a_failure(ties)]
            )
        measured = self._on_elements(position, [*suspects, *found])
        if _is_serious(measured):
            return measured
        whole = self._judged(position, claimed, np.where(settled, 0, np.inf))
        if not _is_serious(whole):
            return combined([screened, measured, Outcome(failures=whole.failures)])
        if self._surface.creased(position):
            return screened  # Which of some tied elements gets a share is open.
        return combined([screened, self._on_elements(position, _disputed(whole))])

    def _on_elements(self, position: int, indices: list[int]) -> Outcome:
        """Measure the slopes of some elements, and judge those alone."""
        if not indices:
            return Outcome()
        x, got = self._surface.point[position], self._gradients[position]
        values, uncertainty = np.zeros(x.shape), np.full(x.shape, np.inf)
        for index in indices:
            measured = self._measured(one_hot(x, position, index), got.flat[index])
            claimed = self._claimed[position].flat[index]
            values.flat[index], uncertainty.flat[index] = measured.expected(claimed)
        outcome = self._judged(position, values, uncertainty)
        failures = (self._pinned_at_its_worst(each, position) for each in outcome.failures)
        return replace(outcome, failures=tuple(failures))

    def _pinned_at_its_worst(self, failure: Failure, position: int) -> Failure:
        assert failure.evidence is not None
        index = int(np.argmax(failure.evidence.excess))
        direction = one_hot(self._surface.point[position], position, index)
        return replace(failure, case=self._trial.pinned(direction))

    def _settled(self, position: int) -> Array:
        """Mark the elements whose gradient is settled. Zero times an infinite slope is not."""
        settled: Array = np.isfinite(self._surface.point[position])
        if self._surface.singular:
            settled = settled & np.isfinite(self._gradients[position].astype(FLOAT64))
        return settled

    def _tied_with(self, position: int, index: int) -> Direction:
        """Return the direction that moves all elements of one magnitude, and so breaks no tie."""
        magnitude = abs(self._surface.point[position].flat[index])
        points = {at: self._surface.point[at] for at in (position, *self._gradients)}
        ways = {
            at: np.asarray((np.abs(x) == magnitude) * np.where(x < 0, -1.0, 1.0))
            for at, x in points.items()
        }
        return {at: way for at, way in ways.items() if way.any()}

    def _along_tie(self, direction: Direction) -> Outcome:
        """Judge the sum of the shares of some tied elements."""
        trial, position = self._trial, next(iter(direction))

        def shares(gradients: Iterable[Array]) -> Array:
            own = dict(zip(self._gradients, gradients))
            return np.concatenate([(own[at] * way)[way != 0] for at, way in direction.items()])

        def summed(arrays: Sequence[Array], evaluate: Evaluate) -> list[Array]:
            return [np.asarray(shares(self._shadowed.computation(arrays, evaluate)).sum())]

        got, name = shares(widened([*self._gradients.values()])), trial.name_of(position)
        total, dtype = np.asarray(got.sum()).astype(self._dtype(position)), self._dtype(position)
        measured = self._measured(direction, total)
        slope, uncertainty = measured.expected(shares(self._claimed.values()).sum())
        if np.isinf(uncertainty) or (got.size > 1 and not np.isfinite(total)):
            return unjudged(Unjudged.NO_SLOPE, [name])
        shadowed = Shadowed(summed, self._shadowed.arrays, trial.watch)
        expectation = trial.expecting(
            shadowed, [slope], uncertainty + one_rounding(got, dtype).sum()
        )
        over = f", summed over {got.size} tied elements," if got.size > 1 else " at one element"
        names = " and ".join(map(trial.name_of, direction)) + over
        result = Comparison(trial, expectation, shadowed, 0, total)
        failure = trial.wrong_derivative(self._check, names, direction)
        outcome = verdict(result, name, f"{self._check}-sum", position, failure)
        if outcome.failures and self._breaks_a_tie(direction, shadowed, float(slope)):
            return unjudged(Unjudged.NO_SLOPE, [name])
        return outcome

    def _breaks_a_tie(self, direction: Direction, summed: Shadowed, slope: float) -> bool:
        """Whether the shares sum to the slope on both sides of the point, though not at it.

        The direction then crosses kinks that cancel, as those of relu(x) - relu(-x) do, and each
        of them may have any share. Along a tie that is kept, a wrong rule stays wrong.
        """
        surface = self._surface
        size = max(largest(surface.point[at] * way) for at, way in direction.items()) or 1

        def error(point: Sequence[Array]) -> float:
            return abs(float(summed.stand_in([*point, *summed.arrays[len(point) :]])[0]) - slope)

        steps = (side * _BESIDE_A_TIE * size for side in (-1, 1))
        beside = (surface.moved_along(direction, step, surface.point) for step in steps)
        most = error(surface.point) / _NEARER
        return all(error(point) < most for point in beside)


def _is_serious(outcome: Outcome) -> bool:
    return not all(each.is_note for each in outcome.failures)


def _disputed(outcome: Outcome) -> list[int]:
    """List the worst few elements of the first failure that is no note."""
    evidence = next(x.evidence for x in outcome.failures if x.evidence and not x.is_note)
    return list(np.argsort(-evidence.excess, axis=None)[: min(_CONFIRMED, evidence.bad.sum())])


def _up_to_a_failure(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    for outcome in outcomes:
        yield outcome
        if _is_serious(outcome):
            return
