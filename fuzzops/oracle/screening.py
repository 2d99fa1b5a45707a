"""Screens a whole gradient at the price of two calls of the reference, along one dense direction.

A mismatch only raises suspicion. Bisection then finds an element that can be measured alone.
"""

import math
from functools import cached_property

import numpy as np

from fuzzops.core.dtypes import FLOAT32, Array, DType
from fuzzops.core.failure import SLIGHT
from fuzzops.core.harm import slight_error
from fuzzops.core.large import blockwise
from fuzzops.core.precision import precision_of, unit_roundoff
from fuzzops.oracle.perturbation import largest
from fuzzops.oracle.surface import Surface
from fuzzops.oracle.trial import Trial

_STEP = 2.0**-24  # relative
_FINEST = 2.0**-24  # the relative error that one central difference resolves
_MOST_GAIN = 4  # Chain-rule factors grow with the input, and multiply the rounding beside them.
_AVERAGING = 16
_TINY = 0.01  # Elements below this size are also moved by an absolute step.


def _weights(drawn: Array, x: Array, moving: Array) -> Array:
    """Turn numbers from 0 to 1 into weights of a magnitude from a half to 1, on either side."""
    centred = drawn - 0.5
    return np.asarray((centred + np.copysign(0.5, centred)) * np.where(x < 0, -1, 1) * moving)


class Screen:
    def __init__(self, trial: Trial, surface: Surface) -> None:
        self._trial, self._surface = trial, surface
        self._rng = np.random.default_rng((trial.case.probe, 1))
        reach = trial.derivative_precision.reach
        reach = min(reach, precision_of(FLOAT32).reach) if trial.sharp else reach
        # Among millions of terms roundings average out, and one wrong element must still show.
        self._averaging = _AVERAGING if trial.is_large else 1
        reach /= self._averaging
        self._reach = reach if trial.thorough else max(reach, _FINEST)

    def allowance(self, slope: Array, terms: Array, inputs: Array, dtype: DType) -> Array:
        """Return the error that is plainly fine, for the size of a slope's terms and inputs."""
        allowed = self._reach * np.clip(inputs, 1, _MOST_GAIN) * np.nan_to_num(terms, posinf=0)
        return np.asarray(
            allowed + (slight_error(slope, dtype) if SLIGHT in self._trial.seen else 0)
        )

    @cached_property
    def _cancelled(self) -> float:
        """A few roundings of terms that cancel exactly, as in attention over a single key."""
        surface, unit = self._surface, self._trial.derivative_precision.unit
        size = float(np.linalg.norm(surface.cotangent * surface.height))
        size /= self._averaging
        return 4 * min(unit, unit_roundoff(FLOAT32)) * max(surface.input_size, 1) * size

    def _mismatch(self, position: int, gradient: Array, way: Array) -> tuple[float, float]:
        """Return a gradient's error along a direction, and the error that is plainly fine."""
        surface, dtype = self._surface, self._trial.case.arrays[position].dtype
        terms = surface.central({position: way}, _STEP)
        terms *= surface.cotangent
        claimed = blockwise(lambda x, y: np.where(y != 0, x * y, 0), gradient, way).ravel()
        size = np.asarray(math.sqrt(claimed @ claimed) + math.sqrt(np.vdot(terms, terms)))
        allowed = float(self.allowance(size / 2, size / 3, np.asarray(surface.input_size), dtype))
        allowed += largest(way) * self._cancelled
        return float(claimed.sum() - terms.sum()), allowed if allowed < math.inf else 0.0

    def misfit(self, position: int, gradient: Array, groups: Array, moving: Array) -> Array | None:
        """Return a direction along which a gradient is wrong, or None. Each group moves as one."""
        x = self._surface.point[position]
        weights = blockwise(_weights, np.asarray(self._rng.random(x.size)[groups]), x, moving)
        typical, tries = largest(x) / 8 or 1, []
        proportional = blockwise(
            lambda y, z: np.where(z, np.fmax(np.abs(y), typical), 0) * z, x, weights
        )
        ways = [proportional, weights] if typical < _TINY else [proportional]
        del weights
        for way in map(np.asarray, ways):
            mismatch, allowed = self._mismatch(position, gradient, way)
            if abs(mismatch) <= allowed:
                return None
            tries.append((abs(mismatch) / (allowed or 1), way))
        return min(tries, key=lambda each: each[0])[1]

    def suspects(self, position: int, gradient: Array, groups: Array, moving: Array) -> list[int]:
        """List an element of the group that a mismatch leads to, unless all is plainly right."""
        if (way := self.misfit(position, gradient, groups, moving)) is None:
            return []
        mismatch, _ = self._mismatch(position, gradient, way)
        start, stop = 0, int(groups.max()) + 1
        while stop - start > 1:
            middle = (start + stop) // 2
            first_half = np.asarray(way * ((start <= groups) & (groups < middle)))
            first, _ = self._mismatch(position, gradient, first_half)
            if abs(first) >= abs(mismatch - first):
                stop, mismatch = middle, first
            else:
                start, mismatch = middle, mismatch - first
        alone = np.asarray(way * (groups == start))
        mismatch, allowed = self._mismatch(position, gradient, alone)
        return [] if abs(mismatch) <= allowed else [*np.flatnonzero(alone)[:1]]
