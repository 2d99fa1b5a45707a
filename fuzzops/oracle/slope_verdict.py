"""Judges a claimed derivative along one direction against differences of the reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT16, FLOAT64, Array, finfo
from fuzzops.core.precision import precision_of
from fuzzops.oracle.allowance import one_rounding, terms_summed
from fuzzops.oracle.comparison import distance
from fuzzops.oracle.jitter import jitter
from fuzzops.oracle.perturbation import pattern
from fuzzops.oracle.surface import Direction, Slopes, Surface
from fuzzops.oracle.trial import Trial


@dataclass(frozen=True)
class SlopeVerdict:
    """Arrays shaped like the argument for a pointwise direction, else of rank 0."""

    got: Array
    expected: Array
    allowed: Array
    bad: Array
    kinked: Array


def sum_to(values: Array, shape: tuple[int, ...]) -> Array:
    """Undo broadcasting."""
    values = values.sum(axis=tuple(range(values.ndim - len(shape))))
    return np.asarray(values.sum(tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True))


class SlopeJudge:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.surface = Surface(trial)
        self.precision = trial.reference.precision
        # A backward pass may start from outputs that were rounded to their own dtype.
        stored = max(precision_of(each.dtype).reach for each in trial.float_cotangents)
        self.reach = max(self.precision.reach, stored)

    @cached_property
    def _passes_through_float16(self) -> bool:
        """A composite function with such a result may compute a wider gradient in that dtype."""
        cotangents = self.trial.float_cotangents
        return self.trial.reference.composite and any(each.dtype == FLOAT16 for each in cotangents)

    def terms(self, position: int) -> int:
        """An estimate of the longest sum behind one element of a gradient."""
        trial = self.trial
        size = trial.case.arrays[position].size
        if trial.reference.elementwise:
            return trial.outputs[0].size // max(size, 1)
        return max(terms_summed([*trial.case.arrays, *trial.outputs], size), trial.reference.summed)

    def spread(self, position: int) -> float:
        """The relative error of a sound gradient, as a share of the terms that it sums."""
        return max(self.precision.reach * self.precision.growth(self.terms(position)), self.reach)

    @cached_property
    def term_sizes(self) -> Array:
        """What may multiply a cotangent. What only moves data has slopes of 1, among zeros too."""
        return np.asarray(
            np.maximum(np.abs(self.surface.height), float(self.trial.reference.exact))
        )

    @cached_property
    def cancelled(self) -> float:
        """A few roundings of terms that cancel exactly, as in attention over a single key."""
        surface = self.surface
        size = max(surface.input_size, 1) * float(
            np.linalg.norm(surface.cotangent * self.term_sizes)
        )
        return 0.0 if self.precision.is_16_bit else 4 * self.precision.unit * size

    @cached_property
    def noise(self) -> dict[int, Array]:
        trial = self.trial
        if "grad" in trial.program.inapplicable:
            return {}

        def gradients(*inputs: Sequence[Array]) -> Any:
            return trial.program.jitted_vjp(*inputs)[1]

        noise = jitter(gradients, trial.case.arrays, trial.float_cotangents)
        return dict(zip(trial.reference.differentiable, noise))

    def judge(
        self, gradients: dict[int, Array], direction: Direction, pointwise: bool
    ) -> SlopeVerdict:
        """With `pointwise`, every element of one elementwise argument is judged at once."""
        probe = Probe(self, direction, pointwise)
        position = next(iter(direction))
        dtype = gradients[position].dtype
        got = gradients[position] if pointwise else probe.along(gradients)
        slopes = self.surface.slopes(direction, probe.size)
        ends = (self.surface.cotangent * slopes.low, self.surface.cotangent * slopes.high)
        low, high = probe.total(np.minimum(*ends)), probe.total(np.maximum(*ends))
        wide = got.astype(FLOAT64)
        expected = np.where(np.isnan(wide), (low + high) / 2, np.clip(wide, low, high))
        kinked = probe.total(slopes.kinked) > 0
        affected = (slopes.low != 0) | (slopes.high != 0) | np.isinf(slopes.error)
        if pointwise:
            affected = np.ones_like(affected)  # A huge output may absorb what an element adds.
        uncertainty = probe.total(
            np.where(affected, np.abs(self.surface.cotangent) * slopes.error, 0)
        )
        # Many kinks within one output allow slopes that lie outside both one-sided ones.
        unsettled = ~np.isfinite(uncertainty + expected) | (
            kinked & ~(np.isfinite(wide) & pointwise)
        )
        info = finfo(self.precision.dtype)
        # A slope, or a term of the sum, may leave the range although the sum does not.
        steepest = np.maximum(np.abs(slopes.low), np.abs(slopes.high))
        terms = probe.total(steepest * np.fmax(np.abs(self.surface.cotangent), 1))
        unsettled = unsettled | (~np.isfinite(wide) & (terms > float(info.max)))
        uncertainty = uncertainty + (0 if info.dtype == FLOAT16 else 4096 * float(info.tiny))
        if self._passes_through_float16 and dtype != FLOAT16:
            uncertainty = uncertainty + float(finfo(FLOAT16).tiny)
        rounded = expected if pointwise else probe.along(gradients, absolute=True)
        floor = uncertainty + one_rounding(np.nan_to_num(rounded, posinf=0), dtype)
        if not pointwise and np.isinf(got):
            got = got.astype(dtype)
        error = distance(got, expected)
        allowed = floor
        for rounding in probe.roundings(slopes, (low + high) / 2, affected):
            allowed = np.where(unsettled, np.inf, np.fmax(allowed, floor + rounding))
            bad = ~(np.isinf(allowed) | (error <= allowed))
            if not bad.any():
                break
        return SlopeVerdict(got, expected, allowed, np.asarray(bad), kinked)

    def noise_floor(self, direction: Direction) -> Array:
        """The rounding of a backward pass that the derivative itself does not show."""
        probe = Probe(self, direction, pointwise=False)
        return np.fmax(probe.saturation(), probe.kernel_noise(np.array(True)))


class Probe:
    """The terms of the allowance along one direction."""

    def __init__(self, judge: SlopeJudge, direction: Direction, pointwise: bool) -> None:
        self._judge = judge
        self._surface = judge.surface
        self._direction = direction
        self._pointwise = pointwise
        self._position = next(iter(direction))
        magnitudes = np.abs(judge.surface.point[self._position])
        moved = magnitudes[direction[self._position] != 0]
        self.size: Array = np.asarray(magnitudes if pointwise else moved.max())
        self._gain = np.fmax(self.size if pointwise else judge.surface.input_size, 1)

    def total(self, terms: Array) -> Array:
        return sum_to(terms, self.size.shape) if self._pointwise else np.asarray(terms.sum())

    def _norm(self, slopes: Array) -> Array:
        """The size of a sum of terms whose errors are independent."""
        norm: Array = np.sqrt(self.total(np.square(self._surface.weights * slopes)))
        return norm

    def along(self, arrays: dict[int, Array], absolute: bool = False) -> Array:
        terms = np.concatenate(
            [
                arrays[at][way != 0].astype(FLOAT64) * way[way != 0]
                for at, way in self._direction.items()
            ]
        )
        return np.asarray((np.abs(terms) if absolute else terms).sum())

    def roundings(self, slopes: Slopes, slope: Array, affected: Array) -> Iterator[Array]:
        """What rounding explains, by one cause after another. The largest counts."""
        spread = self._judge.spread(self._position)
        steepness = np.maximum(np.abs(slopes.low), np.abs(slopes.high))
        summing = spread * np.maximum(np.abs(slope), 1.5 * self._norm(steepness))
        yield summing
        # Chain-rule factors grow with the input, and multiply the rounding of their neighbours.
        cancelled = 0 if self._pointwise else self._judge.cancelled
        summing = summing * np.clip(self._gain, 1, 4) + cancelled
        yield summing
        if not self._pointwise and not steepness.any():
            # Nothing is left of sums that cancel, and a long one may err the same way each time.
            yield summing + self._judge.cancelled * self._judge.terms(self._position) / 8
            if self._judge.trial.reference.composite and 0 < self.size < 1:
                # An operand that divides itself out, as a lone weight does, leaves terms of 1 / x.
                yield summing + self._judge.cancelled / self.size
            if self._judge.trial.reference.exact and self._surface.point[self._position].size == 1:
                # A fill value's share may be what is left of two totals, each of them rounded.
                total = np.abs(self._surface.cotangent.sum())
                yield summing + 2 * one_rounding(total, self._judge.precision.dtype)
        yield summing + self.kernel_noise(affected)
        yield summing + self.saturation(steepness)
        surface, moved = self._surface, np.zeros(slope.shape)
        step = slopes.step
        if self._pointwise:
            step = np.where(step > 0, step, np.inf).min(0)
            steps = [step if step.shape == self.size.shape else np.asarray(step.min())]
        elif affected.any():
            steps = [step[affected].min()]
        else:
            # Beside a tie, a flat function may have a kink at 0, which a long step would straddle.
            short = np.fmax(self.size / 2, 2.0**-30 * surface.input_size) if self.size else np.inf
            steps = [step.max(), np.fmin(step.max(), short)]
        for number, step in zip(range(24), cycle(steps)):
            point = [
                x * (1 + self._judge.reach * pattern(number, at, x)) if at in surface.floats else x
                for at, x in enumerate(surface.point)
            ]
            there = self.total(surface.cotangent * surface.central(self._direction, step, point))
            moved = np.maximum(moved, np.where(np.isnan(there), np.inf, np.abs(there - slope)))
            yield summing + moved * (1.5 * spread / self._judge.reach)

    def plain_roundings(self, slopes: Array) -> Iterator[Array]:
        """Cheap stand-ins for `roundings`, which clear most elements of a pointwise direction."""
        summing = (
            self._judge.spread(self._position) * np.clip(self._gain, 1, 4) * self._norm(slopes)
        )
        yield summing
        surface, x = self._surface, self._surface.point[self._position]
        rise = np.abs(surface.at(self._direction, -2 * x) - surface.height)
        across = np.minimum(rise, 2 * np.fmax(np.abs(surface.height), 1)) / (2 * self.size)
        yield summing + self._hidden(np.nan_to_num(across), np.abs(slopes))

    def _hidden(self, secant: Array, steepness: Array | float) -> Array:
        # A secant from deep in the tail is several times flatter than the slope that it crosses.
        return self._judge.reach * self._norm(np.maximum(secant, 8 * (secant - 2 * steepness)))

    def saturation(self, steepness: Array | float = 0.0) -> Array:
        """A slope such as 1 - tanh² is the difference of terms that are far larger."""
        steepest = self._surface.secants(self._direction, self.size)
        count = sum(map(np.count_nonzero, self._direction.values()))
        if count > 1 and not self._pointwise:
            # The errors of a group's shares need not cancel where the shares themselves do.
            way = self._direction[self._position]
            member = np.arange(way.size).reshape(way.shape) == np.flatnonzero(way)[0]
            alone = self._surface.secants({self._position: member * way}, self.size)
            steepest = np.fmax(steepest, alone * np.sqrt(count))
        return self._hidden(steepest, steepness)

    def kernel_noise(self, affected: Array) -> Array:
        """The kernel's measured noise, up to what sound rounding of terms this large can cause."""
        judge = self._judge
        if not judge.noise:
            return np.array(0.0)
        measured = (
            judge.noise[self._position]
            if self._pointwise
            else self.along(judge.noise, absolute=True)
        )
        gain, height = self._gain, judge.term_sizes
        limit = judge.precision.reach * gain**2 * self._norm(height)
        limit = limit + judge.reach * gain * self._norm(np.where(affected, height, 0))
        return np.asarray(np.minimum(2 * measured, 2 * limit))
