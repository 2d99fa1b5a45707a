"""Faults of sorting, of sets and of nonzero elements."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BOOL, FLOAT, SIGNED
from fuzzops.oracle.extent import NONFINITE, ZERO
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, f32, i8, i32
from fuzzops.suites.jax.regions import negative_zero

_PARTITIONS = "jax.numpy.partition jax.numpy.argpartition"


def _has_both_zeros(operand: Any, k: int, axis: int = -1, is_stable: bool = True) -> Any:
    signs = (np.signbit(operand), ~np.signbit(operand))
    negative, positive = (((operand == 0) & each).any(axis, keepdims=True) for each in signs)
    return negative & positive & is_stable


def _padding(
    ar1: Any, ar2: Any, size: int, fill_value: Any = None, assume_unique: bool = False
) -> Any:
    return (np.arange(size) >= np.setdiff1d(ar1, ar2).size) & (fill_value is None)


def _with_zeros_apart(operand: Any, k: int) -> Call:
    return Call(np.where(negative_zero(operand), np.nextafter(0, -1), operand), k)


FAULTS = [
    Fault(
        shared_causes.NEGATED_PARTITION,
        Seen(
            _PARTITIONS,
            "output",
            Call(i8([0, -128]), 0),
            lambda a, kth, axis=-1: (a == np.iinfo(a.dtype).min).any(axis, keepdims=True),
            misplaces=True,
            dtypes=SIGNED,
            jax="<0.12.1",
        ),
    ),
    Fault(
        shared_causes.NEGATED_PARTITION,
        Seen(
            _PARTITIONS,
            "crash",
            Call(np.array([True]), 0),
            lambda a, kth: True,
            dtypes=[BOOL],
            saying="neg does not accept",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "top_k puts 0 ahead of an earlier -0, though equal elements are to keep their order",
        Seen(
            "jax.lax.top_k",
            "output",
            Call(f32([-0.0, 0]), 1),
            _has_both_zeros,
            gives=_with_zeros_apart,
            dtypes=FLOAT,
        ),
    ),
    Fault(
        "nonzero pads the result for an empty array with zeros, whatever the fill_value",
        Seen(
            "jax.numpy.nonzero jax.numpy.flatnonzero jax.numpy.argwhere",
            "output",
            Call(f32([]), size=1, fill_value=-1),
            lambda a, fill_value=0: not a.size and fill_value != 0,
            extent=ZERO,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "unique does not pad to the size what it finds in an empty array",
        Seen(
            "jax.numpy.unique_all jax.numpy.unique_counts",
            "output",
            Call(f32([]), size=1, fill_value=0),
            lambda x: not x.size,
            saying="expected",
        ),
        Seen(
            "jax.numpy.unique",
            "output",
            Call(f32([]), size=1, fill_value=0, return_counts=True),
            lambda ar: not ar.size,
            saying="expected",
        ),
    ),
    Fault(
        "intersect1d does not pad to the size the indices of two empty arrays",
        Seen(
            "jax.numpy.intersect1d",
            "output",
            Call(f32([]), f32([]), size=1, fill_value=0, assume_unique=True, return_indices=True),
            lambda ar1, ar2: not ar1.size + ar2.size,
            saying="expected",
        ),
    ),
    Fault(
        "intersect1d looks its padding up among the indices of an empty array, and raises",
        Seen(
            "jax.numpy.intersect1d",
            "crash",
            Call(i32([]), i32([1]), size=1, fill_value=0, return_indices=True),
            lambda ar1, ar2, return_indices=False, assume_unique=False: (
                return_indices and not assume_unique and not ar1.size * ar2.size
            ),
            saying="Slice size at index 0",
        ),
    ),
    Fault(
        "With size=0, intersect1d and setxor1d seek the least of no values to pad with, and raise",
        Seen(
            "jax.numpy.intersect1d jax.numpy.setxor1d",
            "crash",
            Call(i32([1]), i32([1]), size=0),
            lambda ar1, ar2, size, fill_value=None: not size and fill_value is None,
            saying="zero-size array",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "With size=0, setdiff1d indexes an empty array, and raises",
        Seen(
            "jax.numpy.setdiff1d",
            "crash",
            Call(i32([1]), i32([1]), size=0),
            lambda ar1, ar2, size: not size,
            saying="out of bounds",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "setdiff1d pads with 0, and not with the least value as it is documented to",
        Seen(
            "jax.numpy.setdiff1d", "output", Call(i32([1]), i32([2]), size=2), _padding, extent=ZERO
        ),
    ),
    Fault(
        "setdiff1d finds its own padding by ==, so an array of NaNs keeps them all",
        Seen(
            "jax.numpy.setdiff1d",
            "output",
            Call(f32([np.nan, np.nan]), f32([1]), size=2, fill_value=0),
            lambda ar1, ar2: ar1.size > 1 and np.isnan(ar1).all(),
            extent=NONFINITE,
        ),
    ),
]
