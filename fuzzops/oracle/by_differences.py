"""Gradients of a reference that has no written rule.

One dense direction screens all elements of an argument at the price of two reference calls. A
mismatch only raises suspicion: bisection finds an element, and that element alone is judged.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.core.failure import Evidence, Failure
from fuzzops.core.outcome import Outcome, Unjudged, combined, failed, passed, unjudged
from fuzzops.oracle.perturbation import largest
from fuzzops.oracle.slope_verdict import Probe, SlopeJudge, SlopeVerdict, sum_to
from fuzzops.oracle.surface import Direction, one_hot
from fuzzops.oracle.trial import Trial

_STEP = 2.0**-24
_AFFORDABLE = 40  # elements of one argument that a thorough trial judges one by one


class ByDifferences:
    def __init__(self, trial: Trial, gradients: dict[int, Array], check: str) -> None:
        self.trial = trial
        self.gradients = gradients
        self.check = check
        self.judge = SlopeJudge(trial)
        self.surface = self.judge.surface
        self.rng = np.random.default_rng((trial.case.probe, 1))
        outputs = self.surface.join([trial.outputs[at] for at in trial.float_outputs])
        self.unusable = ~np.isfinite(outputs + self.surface.height) & ~self.surface.left_out
        if trial.reference.rough is not None:
            self.unusable |= trial.reference.rough(self.surface.point)
        self._judged_positions: set[int] = set()
        """The tensors of which some slope has been held to a finite allowance."""

    def outcome(self) -> Outcome:
        trial, reference, names = self.trial, self.trial.reference, self.trial.differentiated_names
        if reference.coarse:
            return unjudged(Unjudged.COARSE, names)
        overflowed = self.unusable.any() or "overflow" in trial.expectation.troubles
        nothing_left = self.surface.left_out.all() and self.surface.left_out.size
        if nothing_left or (overflowed and not reference.elementwise):
            return unjudged(Unjudged.NO_SLOPE, names)
        several = sum(map(np.count_nonzero, self.pinned.values())) > 1
        if several and (failure := self._judged(self.pinned)):
            return failed(failure, trial.name_of(next(iter(self.pinned))))
        return combined(self._of_tensor(at) for at, x in self.gradients.items() if x.size)

    def _of_tensor(self, position: int) -> Outcome:
        reference, name = self.trial.reference, self.trial.name_of(position)
        if failure := (self._pointwise if reference.elementwise else self._by_bisection)(position):
            return failed(failure, name)
        if position in self._judged_positions:
            return passed(name)
        return unjudged(Unjudged.NO_SLOPE, [name])

    def _leniency(self, position: int, expected: Array | float) -> Array | float:
        return self.trial.leniency(np.asarray(expected), self.gradients[position].dtype)

    def _note(self, position: int, judged: Array | np.bool_) -> None:
        if judged.any():
            self._judged_positions.add(position)

    def _settled(self, position: int) -> Array:
        """The elements whose gradient is settled. Zero times an infinite slope settles none."""
        settled: Array = np.isfinite(self.surface.point[position])
        if self.surface.singular:
            settled = settled & np.isfinite(self.gradients[position].astype(FLOAT64))
        return settled

    @cached_property
    def pinned(self) -> Direction:
        """The direction in which the case failed before."""
        tangents = dict(enumerate(self.trial.case.tangents or ()))
        return {
            at: tangent.astype(FLOAT64)
            for at, gradient in self.gradients.items()
            if (tangent := tangents.get(at)) is not None
            and tangent.shape == gradient.shape
            and tangent.any()
        }

    def _scales(self, position: int) -> Iterator[Array]:
        """How far to move each element: in proportion, and for tiny ones also absolutely."""
        x = self.surface.point[position]
        finite = self._settled(position)
        typical = largest(x) / 8 or 1
        yield np.where(finite, np.maximum(np.abs(x), typical), 0)
        if typical < 0.01:
            yield finite.astype(FLOAT64)

    def _pointwise(self, position: int) -> Failure | None:
        x, cotangent = self.surface.point[position], self.surface.cotangent
        got = self.gradients[position].astype(FLOAT64)
        left_out = self.surface.left_out
        ignored = ~np.isfinite(x) | (sum_to(self.unusable, x.shape) > 0)
        if left_out.any():
            ignored |= sum_to(~left_out, x.shape) == 0
        if self.surface.singular:
            ignored |= (sum_to(left_out, x.shape) > 0) & ~np.isfinite(got)
        ones = {position: np.ones(x.shape)}
        probe, cleared = Probe(self.judge, ones, pointwise=True), ignored
        for step in (np.fmax(np.abs(x), 1), np.abs(x)):
            slopes = self.surface.central(ones, step * 2.0**-20)
            expected = probe.total(cotangent * slopes)
            error, leniency = np.abs(got - expected), self._leniency(position, expected)
            for allowed in probe.plain_roundings(slopes):
                cleared = cleared | (error <= allowed + leniency)
                self._note(position, (error <= allowed) & np.isfinite(allowed) & ~ignored)
                if cleared.all():
                    return None
        verdict = self.judge.judge(self.gradients, ones, pointwise=True)
        self._note(position, np.isfinite(verdict.allowed) & ~ignored)
        bad = np.asarray(verdict.bad & ~cleared)
        if bad.any():
            allowed = np.where(cleared & verdict.bad, np.inf, verdict.allowed)
            return self._failure(position, replace(verdict, allowed=allowed, bad=bad), None)
        kinks = np.flatnonzero(verdict.kinked & ~cleared)
        if len(self.gradients) > 1 and kinks.size and not self.unusable.any():
            return self._judged(self._tied_with(position, int(self.rng.choice(kinks))))
        return None

    def _by_bisection(self, position: int) -> Failure | None:
        x, gradient = self.surface.point[position], self.gradients[position]
        settled = self._settled(position)
        broken = np.flatnonzero(settled & ~np.isfinite(gradient.astype(FLOAT64)))
        suspects = [*np.flatnonzero(self.pinned[position])[:1]] if position in self.pinned else []
        if self.trial.thorough and x.size <= _AFFORDABLE:
            suspects = list(range(x.size))
        suspects = [index for index in suspects if settled.flat[index]]
        each_alone = np.arange(x.size).reshape(x.shape)
        mismatch = None if broken.size else self._screen(position, each_alone)
        if not (suspects or broken.size or mismatch):
            return None
        if self.surface.creased(position):
            # At a tie only the sum of the shares is settled. A share that is NaN settles nothing.
            by_magnitude = np.unique(np.abs(x), return_inverse=True)[1].reshape(x.shape)
            if mismatch := None if broken.size else self._screen(position, by_magnitude):
                suspects += self._bisect(position, by_magnitude, *mismatch)
            tied = (self._tied_with(position, index) for index in suspects if index not in broken)
            return next(filter(None, map(self._judged, tied)), None)
        suspects += self._bisect(position, each_alone, *mismatch) if mismatch else list(broken[:2])
        verdicts = {
            i: self.judge.judge(self.gradients, one_hot(x, position, i), False) for i in suspects
        }
        self._note(position, np.isfinite(np.array([each.allowed for each in verdicts.values()])))
        failing = [index for index, verdict in verdicts.items() if verdict.bad]
        if not failing:
            return None
        expected, allowed, bad = (
            np.zeros(x.shape),
            np.full(x.shape, np.inf),
            np.zeros(x.shape, bool),
        )
        for index, verdict in verdicts.items():
            expected.flat[index], allowed.flat[index] = verdict.expected, verdict.allowed
            bad.flat[index] = verdict.bad
        whole = SlopeVerdict(gradient, expected, allowed, bad, bad)
        return self._failure(position, whole, one_hot(x, position, failing[0]))

    def _mismatch(self, position: int, way: Array) -> tuple[float, float]:
        """The error of the claimed slope along a direction, and the error that is plainly fine."""
        claimed = np.where(way != 0, self.gradients[position].astype(FLOAT64) * way, 0).ravel()
        slopes = self.surface.central({position: way}, _STEP)
        terms = self.surface.cotangent * slopes
        gain = max(self.surface.input_size, 1)
        size = math.sqrt(claimed @ claimed) + math.sqrt(np.vdot(terms, terms))
        allowed = self.judge.spread(position) * min(gain, 4) * size / 3
        mismatch = float(claimed.sum() - terms.sum())
        allowed += largest(way) * self.judge.cancelled + float(self._leniency(position, size / 2))
        self._note(position, (way != 0) & (abs(mismatch) <= allowed < math.inf))
        return mismatch, allowed

    def _screen(self, position: int, groups: Array) -> tuple[Array, float] | None:
        """A dense direction that moves each group as one, and the mismatch along it, if any."""
        x = self.surface.point[position]
        weights = self.rng.random(x.size)[groups] - 0.5
        weights += np.copysign(0.5, weights)
        weights = np.where(x < 0, -weights, weights)
        found = []
        for scale in self._scales(position):
            way = np.asarray(scale * weights)
            mismatch, allowed = self._mismatch(position, way)
            if abs(mismatch) <= allowed:
                return None
            found.append((abs(mismatch) / (allowed or 1), way, mismatch))
        return min(found, key=lambda each: each[0])[1:]

    def _bisect(self, position: int, groups: Array, way: Array, mismatch: float) -> list[int]:
        """An element of the group that a mismatch leads to, unless that alone is plainly right."""
        start, stop = 0, int(groups.max()) + 1
        while stop - start > 1:
            middle = (start + stop) // 2
            first, _ = self._mismatch(
                position, np.asarray(way * ((start <= groups) & (groups < middle)))
            )
            if abs(first) >= abs(mismatch - first):
                stop, mismatch = middle, first
            else:
                start, mismatch = middle, mismatch - first
        alone = np.asarray(way * (groups == start))
        mismatch, allowed = self._mismatch(position, alone)
        return [] if abs(mismatch) <= allowed else list(np.flatnonzero(alone)[:1])

    def _tied_with(self, position: int, index: int) -> Direction:
        """Moves together all the elements of one magnitude, so that no tie is broken."""
        magnitude = abs(self.surface.point[position].flat[index])
        points = {at: self.surface.point[at] for at in (position, *self.gradients)}
        ways = {
            at: np.asarray((np.abs(x) == magnitude) * np.where(x < 0, -1.0, 1.0))
            for at, x in points.items()
        }
        return {at: way for at, way in ways.items() if way.any()}

    def _judged(self, direction: Direction) -> Failure | None:
        count = sum(np.count_nonzero(way) for way in direction.values())
        verdict = self.judge.judge(self.gradients, direction, pointwise=False)
        for position in direction:
            self._note(position, np.isfinite(verdict.allowed))
        if not verdict.bad or (count > 1 and not np.isfinite(verdict.got.astype(FLOAT64))):
            return None
        if count > 1 and self.surface.kinked_only_at_zero(direction):
            return None
        position = next(iter(direction))
        view = f"{self.check}-sum"
        evidence = Evidence(
            view, position, verdict.got, verdict.expected, verdict.allowed, verdict.bad
        )
        names = " and ".join(map(self.trial.name_of, direction))
        summed = f", summed over {count} tied elements," if count > 1 else " at one element"
        message = f"{self._noun} with respect to {names}{summed} is wrong"
        return Failure(self.check, self.trial.pinned(direction), message, evidence)

    @property
    def _noun(self) -> str:
        return "the gradient" if self.check == "grad" else "the forward-mode derivative"

    def _failure(
        self, position: int, verdict: SlopeVerdict, direction: Direction | None
    ) -> Failure:
        evidence = Evidence(
            self.check, position, verdict.got, verdict.expected, verdict.allowed, verdict.bad
        )
        message = f"{self._noun} with respect to {self.trial.name_of(position)} is wrong"
        return Failure(self.check, self.trial.pinned(direction), message, evidence)
