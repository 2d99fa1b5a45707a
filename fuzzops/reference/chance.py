"""Tests of random flags that a sound generator all but never fails.

By Bernstein's inequality, a count of n independent flags, each set with probability p, lies t or
more from np with probability at most 2 exp(-t^2 / (2np(1 - p) + 2t/3)). `excess` takes the t at
which that is FALSE_ALARM. A case makes fewer than 100 such tests, so a run of ten billion cases
raises a false alarm with a probability below one in a billion.
"""

import math
from collections.abc import Sequence

import numpy as np

from fuzzops.dtypes import INT32, Array

FALSE_ALARM = 1e-21
_LOG = math.log(2 / FALSE_ALARM)
_RESOLUTION = 2.0**-21  # A generator may round a probability, as float32's uniform numbers do.


def excess(flags: Array, probability: float) -> int:
    """By how much the count of set flags lies outside what chance explains."""
    variance = flags.size * (probability * (1 - probability) + _RESOLUTION)
    explained = _LOG / 3 + math.sqrt(_LOG**2 / 9 + 2 * _LOG * variance) + flags.size * _RESOLUTION
    gap = abs(np.count_nonzero(flags) - flags.size * probability)
    return max(math.ceil(gap - explained), 0)


def bias(masks: Sequence[Array], keep_prob: float) -> Array:
    """Excess counts in all the masks, in each half of them, and at each bit of a byte."""
    rows = np.array([np.ravel(each) for each in masks])
    if keep_prob == 1:
        return np.full(11, np.count_nonzero(~rows), INT32)
    parts = [rows, *np.array_split(rows, 2, axis=1), *(rows[:, bit::8] for bit in range(8))]
    return np.array([excess(each, keep_prob) for each in parts], INT32)


def dependence(pairs: Sequence[tuple[Array, Array]], keep_prob: float) -> Array:
    """For each pair of masks that should be independent, the excess of agreements."""
    agreeing = keep_prob**2 + (1 - keep_prob) ** 2
    return np.array([excess(left == right, agreeing) for left, right in pairs], INT32)


def neighbours(mask: Array) -> list[tuple[Array, Array]]:
    """Disjoint pairs of elements of one mask: next to each other, and half the mask apart."""
    flat = np.ravel(mask)[: mask.size // 2 * 2]
    return [(flat[::2], flat[1::2]), (flat[: flat.size // 2], flat[flat.size // 2 :])]
