"""A reference evaluated around one point, each evaluation made once and only on demand."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache

import numpy as np

from fuzzops.core.dtypes import COMPLEX64, FLOAT64, Array, DType, finfo, is_complex, is_float
from fuzzops.core.errors import SetupError
from fuzzops.oracle.reference import BoundReference, Function

# Perturbations per round. An element fails only after all of them.
_ROUNDS = (3, 7, 26)
_SMALL = 5000  # elements, up to which a pattern costs more to draw than to keep

# Unevenly spaced, since even steps can fall in time with the rounding and hide it.
_LINE = np.cos(np.arange(12) * 0.277 + 0.05)
_QUINTICS = np.linalg.qr(np.vander(_LINE, 6))[0]
_UNEXPLAINED = np.eye(len(_LINE)) - _QUINTICS @ _QUINTICS.T


def widened(arrays: Sequence[Array], dtype: np.dtype = FLOAT64) -> list[Array]:
    return [each.astype(dtype) if is_float(each.dtype) else _other(each, dtype) for each in arrays]


def _other(array: Array, wanted: DType) -> Array:
    return array.astype(np.result_type(wanted, COMPLEX64)) if is_complex(array.dtype) else array


def largest(values: Array) -> float:
    """The largest finite magnitude."""
    magnitudes = np.abs(values)
    top = float(magnitudes.max(initial=0))
    return top if top < np.inf else float(magnitudes.max(where=np.isfinite(values), initial=0))


def attempt(function: Function, arrays: Sequence[Array]) -> list[Array] | None:
    """The reference's outputs in float64, or None if it fails away from the case itself."""
    try:
        outputs = function([np.asarray(each) for each in arrays])
    except SetupError:
        return None
    return [np.ma.filled(each.astype(FLOAT64, copy=False), np.nan) for each in outputs]


def pattern(number: int, position: int, values: Array) -> Array:
    """Factors from -1 to 1. The first few are coherent, since errors often are."""
    if number == 0:
        return np.ones(values.shape)
    if number == 1:
        return np.asarray(np.sign(values))
    if number == 3:
        return -np.ones(values.shape)
    if number == 4:
        return np.asarray(np.sign(values) * (-1) ** (position + 1))
    return (_kept if values.size <= _SMALL else _drawn)(number, position, values.shape)


def _drawn(number: int, position: int, shape: tuple[int, ...]) -> Array:
    drawn = np.random.default_rng((number, position)).random(shape)
    factors = np.where(drawn < 0.5, -0.5 - drawn, drawn)
    factors.flags.writeable = False
    return factors


_kept = lru_cache(maxsize=128)(_drawn)


def _at_least_one(values: Array) -> Array:
    return np.where(np.isfinite(values), np.maximum(np.abs(values), 1), 1.0)


class Neighbourhood:
    def __init__(
        self,
        function: Function,
        arrays: Sequence[Array],
        values: Sequence[Array],
        reference: BoundReference,
    ) -> None:
        self._function = function
        self._arrays = arrays
        self._values = values
        self._model = reference
        self._moved: list[list[Array]] = []
        self.floats = [at for at, each in enumerate(arrays) if is_float(each.dtype)]

    @cached_property
    def point(self) -> list[Array]:
        return widened(self._arrays)

    def _at(self, change: Callable[[int, Array], Array]) -> list[Array] | None:
        changed = [change(at, x) if at in self.floats else x for at, x in enumerate(self.point)]
        outputs = attempt(self._function, changed)
        if outputs is None or [y.shape for y in outputs] != [y.shape for y in self._values]:
            return None
        return outputs

    def _distance(self, change: Callable[[int, Array], Array]) -> list[Array]:
        """Infinite where the change leaves the reference's domain."""
        outputs = self._at(change)
        if outputs is None:
            return [np.zeros(value.shape) for value in self._values]
        distances = (np.abs(moved - value) for moved, value in zip(outputs, self._values))
        return [np.where(np.isnan(each), np.inf, each) for each in distances]

    def movements(self, position: int) -> Iterator[Array]:
        """How far one output moves when the inputs do, after each round of perturbations."""
        for batch, count in enumerate(_ROUNDS):
            if batch == len(self._moved):
                moved = self._moved[-1] if batch else [np.zeros(y.shape) for y in self._values]
                first = sum(_ROUNDS[:batch])
                for number in range(first, first + count):
                    moved = list(map(np.maximum, moved, self._movement(number)))
                self._moved.append(moved)
            yield self._moved[batch][position]

    def _movement(self, number: int) -> list[Array]:
        reach = self._model.precision.reach
        if self._model.normwise:
            return self._distance(lambda at, x: x + reach * largest(x) * pattern(number, at, x))
        moved = self._distance(lambda at, x: x * (1 + reach * pattern(number, at, x)))
        if not self._ties_are_exact:
            return moved
        # A jump at the point itself is a tie, which only a change that keeps ties may excuse.
        jumped = self._distance(lambda at, x: x * (1 + 2.0**-40 * pattern(number, at, x)))
        kept = self._distance(lambda at, x: x * (1 + reach * self._by_value(number, x)))
        return [
            np.maximum(np.where((jump > 1e-6) & (jump > move / 100), 0, move), tied)
            for move, jump, tied in zip(moved, jumped, kept)
        ]

    def far_movement(self, position: int, times: float) -> Array:
        """How far one output moves when the inputs scatter by so many times the usual reach."""
        reach = times * self._model.precision.reach
        moved = self._distance(lambda at, x: x * (1 + reach * pattern(2, at, x)))[position]
        return np.asarray(np.nan_to_num(moved, posinf=0))

    @cached_property
    def _ties_are_exact(self) -> bool:
        """Small multiples of a half, on which every precision makes the same comparisons."""
        doubled = [2 * self.point[at] for at in self.floats]
        simple = all(((x == np.rint(x)) & (np.abs(x) <= 64)).all() for x in doubled)
        return simple and not self._model.authoritative

    def _by_value(self, number: int, values: Array) -> Array:
        factors: Array = np.cos((number + 1) * 12.9898 * np.abs(values))
        # Scaling a half is exact, so a lone elementwise operand keeps its rule for rounding it.
        return np.where(np.abs(values) == 0.5, 0, factors) if self._model.elementwise else factors

    @cached_property
    def in_working_precision(self) -> list[Array] | None:
        outputs = attempt(self._function, widened(self._arrays, self._model.precision.dtype))
        fits = outputs and [y.shape for y in outputs] == [y.shape for y in self._values]
        return outputs if fits else None

    @cached_property
    def cancels_to_zero(self) -> list[Array]:
        """Where the working precision leaves nothing of an output, here or a little nearer to 0."""
        dtype = self._model.precision.dtype
        lost = [np.zeros(value.shape, bool) for value in self._values]
        for scale in (1, 0.9):
            point = [x * scale if at in self.floats else x for at, x in enumerate(self.point)]
            fine, coarse = (attempt(self._function, widened(point, x)) for x in (FLOAT64, dtype))
            for at, (kept, plain) in enumerate(zip(fine or (), coarse or ())):
                if kept.shape == plain.shape == lost[at].shape:
                    lost[at] |= (plain == 0) & (np.abs(kept) > float(finfo(dtype).tiny) ** 0.5)
        return lost

    def _each(self, *changes: Callable[[int, Array], Array]) -> list[list[Array]]:
        return [outputs for outputs in map(self._at, changes) if outputs is not None]

    @cached_property
    def mirrored(self) -> list[list[Array]]:
        return self._each(lambda _, x: -x, lambda _, x: np.abs(x))

    @cached_property
    def next_door(self) -> list[list[Array]]:
        """Outputs with every input a few roundings smaller, or larger."""
        reach = self._model.precision.reach
        return self._each(lambda _, x: x * (1 - reach), lambda _, x: x * (1 + reach))

    @cached_property
    def bounds(self) -> list[list[Array]]:
        """Outputs that bound the partial sums and products behind the real ones."""
        return self._each(lambda _, x: _at_least_one(x))

    @cached_property
    def opposed_bounds(self) -> list[list[Array]]:
        """Like `bounds`, where the later inputs are subtracted from the first."""
        return self._each(lambda at, x: _at_least_one(x) * (1 if at == self.floats[0] else -1))

    @cached_property
    def with_unit_factor(self) -> list[list[Array]]:
        """Outputs with the last input raised to 1 where it is less: for a gradient, the slope."""
        return self._each(lambda at, x: _at_least_one(x) if at == self.floats[-1] else x)

    @cached_property
    def without_nan(self) -> list[Array] | None:
        """The outputs with each NaN input replaced, or None if there is no such input."""
        if not any(np.isnan(self.point[at]).any() for at in self.floats):
            return None
        return self._at(lambda _, x: np.where(np.isnan(x), 1.0, x))

    @cached_property
    def noise(self) -> list[Array]:
        """Each output's own rounding error: what no polynomial explains along a short line."""

        def along(number: int, step: float) -> Callable[[int, Array], Array]:
            return lambda at, x: x * (1 + step * 3e-4 * pattern(number, at, x))

        noise = [np.zeros(value.shape) for value in self._values]
        for number in (5, 6):
            line = self._each(*(along(number, step) for step in _LINE))
            for at, samples in enumerate(zip(*line) if len(line) == len(_LINE) else ()):
                residuals = np.tensordot(_UNEXPLAINED, np.array(samples) - samples[0], 1)
                noise[at] = np.fmax(noise[at], np.abs(residuals).max(0))
        return noise
