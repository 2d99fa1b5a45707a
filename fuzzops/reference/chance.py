"""Statistical tests of random masks, which a sound generator almost never fails.

By Bernstein's inequality, a count of n independent flags, each set with probability p, lies t or
more from np with probability at most 2 exp(-t^2 / (2np(1 - p) + 2t/3)). `excess` takes the t at
which that is FALSE_ALARM. A case makes fewer than 100 such tests, so a run of ten billion cases
raises a false alarm with a probability below one in a billion.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fuzzops.core.dtypes import INT32, Array

FALSE_ALARM = 1e-21
_LOG = math.log(2 / FALSE_ALARM)
_RESOLUTION = 2.0**-21  # A generator may round a probability, as float32's uniform numbers do.


def excess(flags: Array, probability: float) -> int:
    """Return how far the count of set flags lies outside Bernstein's bound, or 0 if inside it."""
    if probability == 1:
        return flags.size - int(np.count_nonzero(flags))
    variance = flags.size * (probability * (1 - probability) + _RESOLUTION)
    explained = _LOG / 3 + math.sqrt(_LOG**2 / 9 + 2 * _LOG * variance) + flags.size * _RESOLUTION
    gap = abs(np.count_nonzero(flags) - flags.size * probability)
    return max(math.ceil(gap - explained), 0)


def bias(masks: Sequence[Array], keep_prob: float) -> Array:
    """Return the `excess` of kept elements: overall, in each half, and at each bit of a byte."""
    rows = _rows(masks)
    parts = [rows, *np.array_split(rows, 2, axis=1), *(rows[:, bit::8] for bit in range(8))]
    return np.array([excess(each, keep_prob) for each in parts], INT32)


def dependence(masks: Sequence[Array], keep_prob: float) -> Array:
    """Return the worst `excess` of equal flags: between masks, neighbours, and a mask's halves."""
    rows = _rows(masks)
    half = rows.shape[1] // 2
    pairs = [
        list(combinations(rows, 2)),
        [(rows[:, : 2 * half : 2], rows[:, 1 : 2 * half : 2])],
        [(rows[:, :half], rows[:, half : 2 * half])],
    ]
    agreeing = keep_prob**2 + (1 - keep_prob) ** 2
    worst = [max((excess(x == y, agreeing) for x, y in each), default=0) for each in pairs]
    return np.array(worst, INT32)


def _rows(masks: Sequence[Array]) -> Array:
    return np.array(masks, bool) if masks else np.zeros((0, 0), bool)
