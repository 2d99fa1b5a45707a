"""The reference's outputs around one point: their noise, and their poles and creases."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property, reduce
from typing import TypeAlias

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.oracle.perturbation import attempt, largest, pattern, widened
from fuzzops.oracle.trial import Trial

Direction: TypeAlias = dict[int, Array]
"""By tensor position, how its elements move. The other tensors stay."""

_SHORTEST_STEP, _SHORT_STEP = 2.0**-42, 2.0**-18  # relative to an element
_SHORT_ABSOLUTE_STEP = 2.0**-76  # where the ladder of steps that starts from 1 ends
_BESIDE_ZERO = 2.0**-60  # of an element; over so little, a smooth function moves less than noise


class Surface:
    """The reference's float outputs as one array: stacked if elementwise, else joined."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.point = (
            widened(trial.case.arrays) if trial.reference.converts else trial.expectation.point
        )
        self._shapes = [each.shape for each in trial.outputs]
        self.floats = trial.expectation.floats
        expectation = trial.expectation
        height = self.join(
            [
                np.where(masked, np.nan, expectation.values[at])
                if (masked := expectation.unspecified[at]).any()
                else expectation.values[at]
                for at in trial.float_outputs
            ]
        )
        self.cotangent = self.join(trial.float_cotangents)
        self.left_out = ~np.isfinite(height) & (self.cotangent == 0)
        """The outputs that have no slope, and no part in the gradient. They count as 0."""

        self._leaves_out = bool(self.left_out.any())
        self.height = np.where(self.left_out, 0, height) if self._leaves_out else height
        self._kept: Array | None = None

    def join(self, outputs: Sequence[Array]) -> Array:
        if self._trial.reference.elementwise:
            return np.array(outputs, FLOAT64)
        if len(outputs) == 1:
            return outputs[0].astype(FLOAT64, copy=False).ravel()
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

    def moved_along(
        self, direction: Direction, step: Array | float, point: Sequence[Array]
    ) -> list[Array]:
        """Move a point, as far as that keeps its tensors' structures."""
        direction = {at: self._trial.tangential(at, way) for at, way in direction.items()}
        return [x + step * direction[at] if at in direction else x for at, x in enumerate(point)]

    def at(self, direction: Direction, step: Array | float, point: Sequence[Array] = ()) -> Array:
        moved = self.moved_along(direction, step, point or self.point)
        outputs = attempt(self._trial.reference.forward, moved)
        if outputs is None or [each.shape for each in outputs] != self._shapes:
            return np.full(self.height.shape, np.nan)
        joined = self.join([outputs[at] for at in self._trial.float_outputs])
        joined = np.where(self.left_out, 0, joined) if self._leaves_out else joined
        return joined if self._kept is None else joined[self._kept]

    def moved_by(self, direction: Direction, size: Array) -> "Surface":
        """Return the surface of just the outputs that a direction moves: few of a large case's."""
        steps = (side * 2.0**-5 * np.fmax(size, 1) for side in (-1, 1))
        kept = np.logical_or(*(self.at(direction, step) != self.height for step in steps))
        part = copy(self)
        part.aliased = np.broadcast_to(self.aliased, kept.shape)[kept]
        part.noise, part.height, part.cotangent = (
            self.noise[kept],
            self.height[kept],
            self.cotangent[kept],
        )
        part._kept = kept
        return part

    def central(
        self, direction: Direction, step: Array | float, point: Sequence[Array] = ()
    ) -> Array:
        slope: Array = self.at(direction, step, point) - self.at(direction, -step, point)
        slope /= 2 * step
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
        moved = (np.abs(self.at(self._relative(n), step) - self.height) for n in (0, 5, 6))
        return np.asarray(reduce(np.fmax, moved))

    @cached_property
    def _moved(self) -> Array:
        return self._movement(2.0**-30)

    @cached_property
    def aliased(self) -> Array:
        """Where even the last bits of an input change an output, as those of 1e20 change a sine."""
        if not self._trial.reference.authoritative:
            return np.zeros((), bool)
        saturated = np.fmax(self._movement(2.0**-20) / 32, 2.0**-16 * np.abs(self.height))
        return np.asarray(~(self._moved <= saturated))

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

    def bending_scales(self, direction: Direction, size: Array) -> list[Array]:
        """On which a function may bend: the modulus of a complex element, and the part's own."""
        position, way = next(iter(direction.items()))
        sizes = [size]
        if (partner := self._trial.reference.operand_partners.get(position)) is not None:
            other = np.abs(self.point[partner])
            sizes.insert(0, np.fmax(size, other if size.ndim else other[way != 0].max()))
        return [np.where(np.isfinite(each), np.fmax(each, 2.0**-1000), 1) for each in sizes]

    def smooth_within(self, direction: Direction, size: Array) -> Array:
        """Return the distance to 0 for the outputs that are singular there, and else infinity.

        Longer steps say nothing of the slope, even if they all agree: with a tiny y, x^y rounds to
        1 everywhere but at 0, and its slope y/x may still be large.
        """
        partners = self._trial.reference.operand_partners
        moving = direction | {partners[at]: way for at, way in direction.items() if at in partners}
        outward = {
            at: np.where((way != 0) & np.isfinite(self.point[at]), self.point[at], 0)
            for at, way in moving.items()
        }
        zero = self.moved_along(outward, -1, self.point)
        jump = np.abs(self.at(outward, _BESIDE_ZERO, zero) - self.at(outward, 0, zero))
        return np.where(jump <= self.noise, np.inf, self.bending_scales(direction, size)[0])

    def decides_often(self, direction: Direction, size: Array) -> Array:
        """Mark the outputs for which the program decides anew within the short steps.

        Differences see nothing of the slope between the teeth of so fine a sawtooth.
        """
        trial, size = self._trial, np.where(size > 0, size, 2.0**-12)

        def changes(side: int, reach: Array) -> Array:
            steps = (side * size * _SHORTEST_STEP, side * reach)
            near, far = (self.moved_along(direction, each, self.point) for each in steps)
            if (changed := trial.shadowed.decided_otherwise(near, far)) is None:
                return np.zeros(self.height.shape, bool)
            return np.asarray(self.join([changed[at] for at in trial.float_outputs]) > 0)

        reach = size * _SHORT_STEP
        found: Array = changes(-1, reach) | changes(1, reach)
        if (reach < _SHORT_ABSOLUTE_STEP).any():
            # Such steps dwarf a tiny element. A change on one side alone is only a kink at 0.
            reach = np.fmax(reach, _SHORT_ABSOLUTE_STEP)
            found |= changes(-1, reach) & changes(1, reach)
        return found

    def creased(self, position: int) -> bool:
        """Whether the derivative fails to be linear here, as it does at a tie."""
        # Two directions often agree on the median of a few tied elements, and show no crease.
        numbers = range(7, 9 if self._trial.is_large else 19, 2)
        return any(self._creased_along(position, number) for number in numbers)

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
