"""What the code of a program imports besides the library."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.dtypes import FLOAT64, INT32, Array

Program = Callable[..., Sequence[Any]]


def rehearsed(program: Program) -> Program:
    """The program, which first runs twice on ones and must give the same results both times.

    The cases of a signature share what was compiled. So that a failure repeats in a new process,
    every case comes after such a run, and what only a first call gets wrong shows between the two.
    """
    done = False
    failure: Exception | None = None

    @functools.wraps(program)
    def run(*tensors: Array) -> Sequence[Any]:
        nonlocal done, failure
        if not done:
            first, second = (program(*map(np.ones_like, tensors)) for _ in range(2))
            done = True
            if len(first) != len(second) or not all(map(_alike, first, second)):
                failure = AssertionError("the first run on ones differs from the second")
        if failure is not None:
            raise failure
        return program(*tensors)

    return run


def _alike(first: Any, second: Any) -> bool:
    """Loosely, since an accelerator need not add in the same order twice."""
    left, right = (np.asarray(each).astype(FLOAT64) for each in (first, second))
    return left.shape == right.shape and np.allclose(left, right, 0.02, 0.02, equal_nan=True)


def count(flags: Any) -> Array:
    return np.array(np.count_nonzero(flags), INT32)


def undropped(values: Any, source: Array | float, keep_prob: float) -> Array:
    """The values, with what Dropout would have made of the source in place of each zero."""
    values = np.asarray(values)
    scaled = np.asarray(source).astype(FLOAT64) / keep_prob
    return np.where(values == 0, scaled.astype(values.dtype), values)


def shows_mask(*sources: Array) -> Array:
    """Where Dropout can only give 0 by dropping."""
    return ~np.any([np.abs(each.astype(FLOAT64)) < 1e-3 for each in sources], axis=0)
