"""Small changes of a function's inputs, and how far its results spread under any such changes."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from fuzzops.core.dtypes import COMPLEX64, FLOAT64, Array, DType, is_complex, is_float
from fuzzops.core.errors import SetupError
from fuzzops.oracle.reference import Function

_MOST_KEPT = 5000  # elements, up to which a pattern costs more to draw than to keep


class Spread:
    """How far each result moves over ever more samples, which are taken only on demand."""

    def __init__(self, movement: Callable[[int], list[Array]], partners: Mapping[int, int]) -> None:
        """Rounding turns a complex number as far as it stretches it, so `partners` share theirs."""
        self._movement, self._partners = movement, partners
        self._radii: list[list[Array]] = []

    def radius(self, index: int, samples: int) -> Array:
        """Return the largest movement of one result in the first so many samples."""
        while len(self._radii) < samples:
            moved = self._movement(len(self._radii))
            self._radii.append(list(map(np.maximum, moved, (self._radii or [moved])[-1])))
        radii = self._radii[samples - 1]
        return np.asarray(np.maximum(radii[index], radii[self._partners.get(index, index)]))


def widened(arrays: Sequence[Array], dtype: DType = FLOAT64) -> list[Array]:
    """Convert the floats to a dtype, and the complex numbers to the matching one."""
    return [each.astype(dtype) if is_float(each.dtype) else _other(each, dtype) for each in arrays]


def _other(array: Array, wanted: DType) -> Array:
    return array.astype(np.result_type(wanted, COMPLEX64)) if is_complex(array.dtype) else array


def largest(values: Array) -> float:
    """Return the largest finite magnitude."""
    magnitudes = np.abs(values)
    top = float(magnitudes.max(initial=0))
    return top if top < np.inf else float(magnitudes.max(where=np.isfinite(values), initial=0))


def sum_to(values: Array, shape: tuple[int, ...]) -> Array:
    """Sum an array to a shape that was broadcast to its own."""
    values = values.sum(axis=tuple(range(values.ndim - len(shape))))
    return np.asarray(values.sum(tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True))


def attempt(function: Function, arrays: Sequence[Array]) -> list[Array] | None:
    """Return a reference's outputs in float64, or None if it fails away from the case itself."""
    try:
        outputs = function([np.asarray(each) for each in arrays])
    except SetupError:
        return None
    return [np.ma.filled(each.astype(FLOAT64, copy=False), np.nan) for each in outputs]


def pattern(number: int, position: int, values: Array) -> Array:
    """Return factors from -1 to 1. Several of the first are coherent, since errors often are."""
    if number == 0:
        return np.ones(values.shape)
    if number == 1:
        return np.asarray(np.sign(values))
    if number == 3:
        return -np.ones(values.shape)
    if number == 4:
        return np.asarray(np.sign(values) * (-1) ** (position + 1))
    return (_kept if values.size <= _MOST_KEPT else _drawn)(number, position, values.shape)


def _drawn(number: int, position: int, shape: tuple[int, ...]) -> Array:
    drawn = np.random.default_rng((number, position)).random(shape)
    factors = np.where(drawn < 0.5, -0.5 - drawn, drawn)
    factors.flags.writeable = False
    return factors


_kept = lru_cache(maxsize=128)(_drawn)
