"""Derivatives of the float64 reference by differences, with an estimate of their error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.oracle.perturbation import attempt, largest, pattern, widened
from fuzzops.oracle.trial import Trial

Direction: TypeAlias = dict[int, Array]
"""By tensor position, how its elements move. The other tensors stay."""

Estimate: TypeAlias = tuple[Array, ...]
"""A slope, its error and its step."""


@dataclass(frozen=True)
class Slopes:
    """For each output element, bounds on the slopes to the left and to the right."""

    low: Array
    high: Array
    error: Array
    """Infinite where the differences do not converge."""

    kinked: Array
    step: Array
    """A step that resolves the slope."""


class Surface:
    """The reference's float outputs as one array: stacked if elementwise, else joined."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.point = widened(trial.case.arrays)
        self._shapes = [each.shape for each in trial.outputs]
        self.floats = trial.expectation.near.floats
        expectation = trial.expectation
        height = self.join(
            [
                np.where(expectation.unspecified[at], np.nan, expectation.values[at])
                for at in trial.float_outputs
            ]
        )
        self.cotangent = self.join(trial.float_cotangents)
        self.left_out = ~np.isfinite(height) & (self.cotangent == 0)
        """The outputs that have no slope, and no part in the gradient. They count as 0."""

        self._leaves_out = bool(self.left_out.any())
        self.height = np.where(self.left_out, 0, height)

    def join(self, outputs: Sequence[Array]) -> Array:
        if self._trial.reference.elementwise:
            return np.array(outputs, FLOAT64)
        return np.concatenate([each.ravel() for each in outputs], dtype=FLOAT64, casting="unsafe")

    def with_partners(self, sizes: Array) -> Array:
        """Both parts of a complex output get the larger of their sizes, since rounding turns it."""
        trial = self._trial
        if not (partners := trial.reference.partners):
            return sizes
        ends = np.cumsum([trial.outputs[at].size for at in trial.float_outputs])
        parts = dict(zip(trial.float_outputs, np.split(sizes.ravel(), ends[:-1])))
        larger = [np.fmax(own, parts[partners.get(at, at)]) for at, own in parts.items()]
        return np.concatenate(larger).reshape(sizes.shape)

    @cached_property
    def weights(self) -> Array:
        """What the rounding error of each output's slope is multiplied by."""
        return self.with_partners(np.abs(self.cotangent))

    def at(self, direction: Direction, step: Array | float, point: Sequence[Array] = ()) -> Array:
        moved = [
            x + step * direction[at] if at in direction else x
            for at, x in enumerate(point or self.point)
        ]
        outputs = attempt(self._trial.reference.forward, moved)
        if outputs is None or [each.shape for each in outputs] != self._shapes:
            return np.full(self.height.shape, np.nan)
        joined = self.join([outputs[at] for at in self._trial.float_outputs])
        return np.where(self.left_out, 0, joined) if self._leaves_out else joined

    def central(
        self, direction: Direction, step: Array | float, point: Sequence[Array] = ()
    ) -> Array:
        slope: Array = (self.at(direction, step, point) - self.at(direction, -step, point)) / (
            2 * step
        )
        return slope

    @cached_property
    def singular(self) -> bool:
        """Whether an output is left out for a pole or a domain's edge, and not for a mask.

        A mask's infinity stays when the inputs move, and has no infinite slope behind it.
        """
        trial, expectation = self._trial, self._trial.expectation
        if not self._leaves_out:
            return False
        if "overflow" in expectation.troubles or not all(
            np.isfinite(self.point[at]).all() for at in self.floats
        ):
            return True
        moved = [
            x + 2.0**-12 * pattern(2, at, x) if at in self.floats else x
            for at, x in enumerate(self.point)
        ]
        there = attempt(trial.reference.forward, moved)
        if there is None or [each.shape for each in there] != self._shapes:
            return True
        here, nearby = (
            self.join([each[at] for at in trial.float_outputs])[self.left_out]
            for each in (expectation.values, there)
        )
        return not (np.isinf(here) & (here == nearby)).all()

    def _relative(self, number: int) -> Direction:
        return {
            at: np.nan_to_num(x := self.point[at], posinf=0, neginf=0) * pattern(number, at, x)
            for at in self.floats
        }

    def _movement(self, step: float) -> Array:
        moved = [np.abs(self.at(self._relative(n), step) - self.height) for n in (0, 5, 6)]
        return np.asarray(np.fmax.reduce(moved))

    @cached_property
    def _moved(self) -> Array:
        return self._movement(2.0**-30)

    @cached_property
    def aliased(self) -> Array:
        """Where even the last bits of an input change an output, as those of 1e20 change a sine."""
        finest = self._movement(2.0**-48)
        return np.asarray(finest > np.fmax(self._moved / 1024, 2.0**-30 * np.abs(self.height)))

    @cached_property
    def noise(self) -> Array:
        """A bound on the rounding error of each output."""
        resolution = 2.0**-52
        sensitivity = self._moved * 2.0**30
        if np.mean(sensitivity == 0) > 0.5:
            # A reference that rounds to float32 on the way ignores so small a change.
            coarse = np.abs(self.at(self._relative(5), 2.0**-16) - self.height) * 2.0**16
            if np.mean(coarse[sensitivity == 0] > 0) > 0.25:
                resolution, sensitivity = 2.0**-23, np.fmax(coarse, 1)
        size = np.abs(self.height) + np.nan_to_num(sensitivity)
        return 4 * resolution * self.with_partners(size)

    @cached_property
    def input_size(self) -> float:
        return max(largest(self.point[at]) for at in self.floats)

    def slopes(self, direction: Direction, size: Array) -> Slopes:
        """One-sided slopes along a direction of zeros and ones, at elements of this magnitude."""
        scales = self._scales(direction, size) if self._trial.reference.elementwise else []
        size = np.where(np.isfinite(size) & (size > 0), size, 2.0**-12)
        longest = 2.0 ** np.floor(np.log2(np.fmax(size, 1)) - 5)
        rungs = int(min(np.max(np.log2(longest / size) + 42) / 3, 28))
        # Powers of two, so that adding a step to an input is exact.
        steps = [longest * 8.0**-rung for rung in reversed(range(rungs))]
        estimates = []
        for side in (-1, 1):
            quotients = self._quotients(direction, side, steps)
            # Terms of order 1 may hide behind a small result: trust neither assumption alone.
            cautious = _settle(quotients, steps, self.noise + 2.0**-50, size)
            keen = _settle(quotients, steps, self.noise, size)
            keen = _either(np.isfinite(keen[1]), keen, cautious)
            for scale in scales:
                if (steps[0] > scale * 2.0**-30).any():
                    cautious, keen = self._from_close_by(direction, side, scale, cautious, keen)
            estimates.append((cautious, keen))
        (left, keen_left), (right, keen_right) = estimates
        every = (left, keen_left, right, keen_right)
        values = [each[0] for each in every]
        error = np.maximum(np.minimum(left[1], keen_left[1]), np.minimum(right[1], keen_right[1]))
        error = np.where(np.isfinite(left[1] + right[1]), error, np.inf)
        if self._trial.reference.authoritative:
            error = np.where(self.aliased, np.inf, error)
        gap = np.minimum(np.abs(left[0] - right[0]), np.abs(keen_left[0] - keen_right[0]))
        kinked = gap > 4 * error + 1e-4 * np.abs(left[0])
        step = np.minimum(left[2], right[2])
        return Slopes(np.minimum.reduce(values), np.maximum.reduce(values), error, kinked, step)

    def _scales(self, direction: Direction, size: Array) -> list[Array]:
        """On which a function may bend: the modulus of a complex element, and the part's own."""
        position, way = next(iter(direction.items()))
        sizes = [size]
        if (partner := self._trial.reference.operand_partners.get(position)) is not None:
            other = np.abs(self.point[partner])
            sizes.insert(0, np.fmax(size, other if size.ndim else other[way != 0].max()))
        return [np.where(np.isfinite(each), np.fmax(each, 2.0**-1000), 1) for each in sizes]

    def _quotients(self, direction: Direction, side: int, steps: Sequence[Array]) -> list[Array]:
        return [(self.at(direction, side * h) - self.height) / (side * h) for h in steps]

    def _from_close_by(
        self, direction: Direction, side: int, size: Array, *usual: Estimate
    ) -> list[Estimate]:
        """The usual steps dwarf a tiny element, whose function may bend on that very scale."""
        steps = [2.0 ** (np.floor(np.log2(size)) - 30) * 8.0**rung for rung in range(5)]
        close = _settle(self._quotients(direction, side, steps), steps, self.noise, size)
        sharp = close[1] < 1e-3 * np.abs(close[0])
        beaten = (
            np.where(np.isinf(x[1]), sharp, np.abs(close[0] - x[0]) > close[1] + x[1])
            for x in usual
        )
        return [_either(where, close, x) for where, x in zip(beaten, usual)]

    def secants(self, direction: Direction, size: Array) -> Array:
        """The steepest slope to a point some way off: what a saturated slope is a remnant of."""
        size = np.where(np.isfinite(size) & (size > 0), size, 1)
        near = np.minimum(size / 256, 0.25 / max(self.input_size, 1))
        far = 2 * np.fmax(size if size.ndim else self.input_size, 8)
        rise_limit = 2 * np.fmax(np.abs(self.height), np.clip(2 * size, 1, 8))
        steepest = np.zeros(self.height.shape)
        # The ladder may skip a rise that ends at 0. A step all the way there would meet poles.
        for step in (
            0.75 * size,
            *(near * (far / near) ** share for share in np.linspace(0, 1, 11)),
        ):
            for side in (-1, 1):
                rise = np.minimum(np.abs(self.at(direction, side * step) - self.height), rise_limit)
                steepest = np.fmax(steepest, rise / step)
        return steepest

    def creased(self, position: int) -> bool:
        """Whether the derivative fails to be linear here, as it does at a tie."""
        # Two directions often agree on the median of a few tied elements, and show no crease.
        return any(self._creased_along(position, number) for number in range(7, 19, 2))

    def kinked_only_at_zero(self, tie: Direction) -> bool:
        """Whether tied zeros have kinks of their own, which end as the zeros move on together."""
        members = [(at, index) for at, way in tie.items() for index in np.flatnonzero(way)]
        if any(self.point[at].flat[index] for at, index in members):
            return False
        onward = [x + 2.0**-12 * tie[at] if at in tie else x for at, x in enumerate(self.point)]

        def kinked(point: Sequence[Array]) -> bool:
            height = self.at({}, 0, point)
            for at, index in members[:8]:
                alone = one_hot(point[at], at, int(index))
                left, right = (self.at(alone, h, point) - height for h in (-(2.0**-28), 2.0**-28))
                if (np.abs(left + right) > 1e-3 * np.abs(right - left) + 8 * self.noise).any():
                    return True
            return False

        return kinked(self.point) and not kinked(onward)

    def _creased_along(self, position: int, number: int) -> bool:
        x = self.point[position]
        size = np.where(np.isfinite(x) & (x != 0), np.abs(x), 2.0**-6)
        first, second = (size * pattern(each, position, x) for each in (number, number + 1))

        def bends(step: float) -> tuple[Array, Array]:
            ways = (first, second, -first, first + second)
            rises = [self.at({position: way}, step) - self.height for way in ways]
            bend = np.abs(rises[0] + rises[2]) + np.abs(rises[0] + rises[1] - rises[3])
            return bend, 1e-3 * (np.abs(rises[0]) + np.abs(rises[1])) + 8 * self.noise

        bend, slack = bends(2.0**-28)
        if (bend <= slack).all():
            return False
        # A smooth bend grows with the square of the step, and a crease in proportion to it.
        return not ((bend <= slack) | (bends(2.0**-24)[0] > 100 * bend)).all()


def one_hot(like: Array, position: int, index: int) -> Direction:
    way = np.zeros(like.shape)
    way.flat[index] = 1
    return {position: way}


def _either(condition: Array, first: Estimate, second: Estimate) -> Estimate:
    return tuple(np.where(condition, x, y) for x, y in zip(first, second))


def _settle(
    quotients: Sequence[Array], steps: Sequence[Array], noise: Array, size: Array
) -> Estimate:
    """The slope, its error and its step, from the longest step that agrees with all shorter."""
    low, high = np.full(noise.shape, -np.inf), np.full(noise.shape, np.inf)
    slope, error, step = np.zeros(noise.shape), high, np.zeros(noise.shape)
    agreeing, count = np.ones(noise.shape, bool), np.zeros(noise.shape, int)
    for rung in range(len(steps) - 1):
        estimate = (8 * quotients[rung] - quotients[rung + 1]) / 7
        # The ladder is as long as the smallest element needs. A large one absorbs its last steps.
        felt = steps[rung] >= size * 2.0**-48
        # The far end of a step is rounded too, and may underflow.
        far_end = 2.0**-52 * np.abs(np.nan_to_num(quotients[rung])) + 2.0**-1072 / steps[rung]
        margin = np.where(felt, 4 * noise / steps[rung] + far_end, np.inf)
        low, high = np.maximum(low, estimate - margin), np.minimum(high, estimate + margin)
        agreeing = agreeing & (low <= high)
        error = np.where(agreeing, 10 * margin + 4 * np.abs(estimate - slope), error)
        slope = np.where(agreeing, estimate, slope)
        step = np.where(agreeing, steps[rung], step)
        count = count + (agreeing & felt)
    return slope, np.where(count >= 3, error, np.inf), step
