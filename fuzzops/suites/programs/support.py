"""Helpers that the generated code of a program imports."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fuzzops import nn
from fuzzops.core.dtypes import FLOAT64, INT32, Array

Program = Callable[..., Sequence[Any]]


def rehearsed(program: Program, infers: bool = True) -> Program:
    """Wrap a program so that it first runs twice on ones. Both runs and its inference must agree.

    The cases of a signature share compiled code. With this warm-up every case runs in the same
    state, so a failure repeats in a new process. A bug that only the first call has shows as a
    difference between the two runs.
    """
    complaints: list[str] | None = None

    @functools.wraps(program)
    def run(*tensors: Array) -> Sequence[Any]:
        nonlocal complaints
        if complaints is None:
            complaints = list(_rehearse(program, list(map(np.ones_like, tensors)), infers))
        if complaints:
            raise AssertionError(complaints[0])
        return program(*tensors)

    return run


def rehearsed_only(program: Program) -> Program:
    """Like `rehearsed`, without inference: for a program that reads its tensors' values."""
    return rehearsed(program, infers=False)


def _rehearse(program: Program, tensors: Sequence[Array], infers: bool) -> Iterator[str]:
    first, second = program(*tensors), program(*tensors)
    if len(first) != len(second) or not all(map(_alike, first, second)):
        yield "the first run on ones differs from the second"
    for at, (stated, result) in enumerate(
        zip(nn.infer(program, *tensors) if infers else (), first)
    ):
        if stated.dtype != result.dtype or stated.shape not in (result.shape, (-1,)):
            yield f"inference and execution disagree on output {at}: {stated}, {result!r:.200}"


def _alike(first: Any, second: Any) -> bool:
    """Compare two results loosely, since an accelerator need not add in the same order twice."""
    left, right = (np.asarray(each).astype(FLOAT64) for each in (first, second))
    return left.shape == right.shape and np.allclose(left, right, 0.02, 0.02, equal_nan=True)


def count(flags: Any) -> Array:
    return np.array(np.count_nonzero(flags), INT32)


def undropped(values: Any, source: Array | float, keep_prob: float) -> Array:
    """Replace each zero of `values` with what Dropout gives if it keeps that source element."""
    values = np.asarray(values)
    scaled = np.asarray(source).astype(FLOAT64) / keep_prob
    return np.asarray(np.where(values == 0, scaled.astype(values.dtype), values))


def shows_mask(*sources: Array) -> Array:
    """Mark the elements that are large enough for Dropout to give 0 only by dropping them."""
    faint = [np.abs(each.astype(FLOAT64)) < 1e-3 for each in sources]
    return np.asarray(~np.any(faint, axis=0))
