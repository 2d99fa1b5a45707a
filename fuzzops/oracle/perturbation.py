"""Small changes of a function's inputs, and how far its results spread under any such changes."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np
from scipy.ndimage import maximum_filter1d

from fuzzops.core.dtypes import COMPLEX64, FLOAT64, Array, DType, is_complex, is_float
from fuzzops.core.errors import SetupError
from fuzzops.core.large import LARGE, are_large, blockwise
from fuzzops.oracle.reference import Function

_SAMPLES_IF_LARGE, _NEIGHBOURS = 2, 33
_MOST_KEPT = 5000  # elements, up to which a pattern costs more to draw than to keep


class Spread:
    """How far each result moves over ever more samples, which are taken only on demand."""

    def __init__(self, movement: Callable[[int], list[Array]], partners: Mapping[int, int]) -> None:
        """Rounding turns a complex number as far as it stretches it, so `partners` share theirs."""
        self._movement, self._partners = movement, partners
        self._radii: dict[int, list[Array]] = {}

    def radius(self, index: int, samples: int) -> Array:
        """Return the largest movement of one result in the first so many samples."""
        while (taken := max(self._radii, default=0)) < samples:
            so_far = self._radii.get(taken, ())
            if are_large(so_far) and taken == _SAMPLES_IF_LARGE:
                break
            moved = [_pooled(each) for each in self._movement(taken)]
            self._radii[taken + 1] = list(map(np.maximum, moved, so_far)) if so_far else moved
            if are_large(moved):
                self._radii.pop(taken, None)
        radii = self._radii[samples if samples in self._radii else max(self._radii)]
        partner = self._partners.get(index)
        return np.asarray(
            radii[index] if partner is None else np.maximum(radii[index], radii[partner])
        )


def _pooled(movement: Array) -> Array:
    """A large result affords few samples, so its neighbouring elements serve as further ones."""
    if movement.size <= LARGE:
        return movement
    return np.asarray(maximum_filter1d(movement.reshape(-1), _NEIGHBOURS).reshape(movement.shape))


def widened(arrays: Sequence[Array], dtype: DType = FLOAT64) -> list[Array]:
    """Convert the floats to a dtype, and the complex numbers to the matching one."""
    return [each.astype(dtype) if is_float(each.dtype) else _other(each, dtype) for each in arrays]


def _other(array: Array, wanted: DType) -> Array:
    return array.astype(np.result_type(wanted, COMPLEX64)) if is_complex(array.dtype) else array


def largest(values: Array) -> float:
    """Return the largest finite magnitude."""
    if (
        values.dtype == FLOAT64
        and (top := max(values.max(initial=0), -values.min(initial=0))) < np.inf
    ):
        return float(top)
    return float(np.abs(values).max(where=np.isfinite(values), initial=0))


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
    drawn = np.asarray(np.random.default_rng((number, position)).random(shape))
    factors = blockwise(lambda x: np.where(x < 0.5, -0.5 - x, x), drawn)
    factors.flags.writeable = False
    return factors


_kept = lru_cache(maxsize=128)(_drawn)
