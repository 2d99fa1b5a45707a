"""Recognises the wrong values that a fault of JAX is known to give."""

from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core import parts, trees
from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import FLOAT64, Array, finfo, is_float, is_inexact
from fuzzops.core.failure import Evidence
from fuzzops.oracle.comparison import identical
from fuzzops.oracle.extent import GROSS
from fuzzops.oracle.perturbation import largest, widened
from fuzzops.suites.jax.function import Function
from fuzzops.suites.jax.signature import Signature
from fuzzops.suites.jax.traced import by_keyword

# A wrong value is stated in float64, and JAX rounds on its way to it.
_ROUNDINGS = 64


def reference_of(function: Function, case: Case, instead: Call) -> list[Array]:
    """Return the reference's outputs for `instead`, which inherits the keywords it does not set."""
    _, keywords = by_keyword(trees.with_tensors(case.args, widened(case.arrays)), case.attrs)
    args = tuple(np.asarray(x) if isinstance(x, np.generic) else x for x in instead.args)
    other = replace(case, args=args, attrs=keywords | instead.attrs)
    # What the reference leaves unspecified depends on the precision of the original call.
    pairs = zip(other.arrays, case.arrays)
    typed = (x.astype(y.dtype) if is_inexact(y.dtype) else x for x, y in pairs)
    return Signature(function, other.with_arrays(typed)).plain(other.arrays)


def is_about(outputs: Any, evidence: Evidence, elementwise: bool) -> Array:
    """Mark where the actual result equals `outputs`, up to rounding.

    A masked element matches anything. A single real array stands for every output.
    """
    split = parts.split(map(np.asanyarray, outputs if isinstance(outputs, list) else [outputs]))
    stated = split[evidence.position if len(split) > 1 else 0]
    got, value = evidence.got, np.broadcast_to(np.ma.getdata(stated), evidence.got.shape)
    if not is_float(got.dtype):
        return np.asarray((got == value.astype(got.dtype)) | np.ma.getmaskarray(stated))
    limits, size = finfo(got.dtype), np.abs(value.astype(FLOAT64))
    share = _ROUNDINGS * float(limits.eps)
    if not elementwise:
        # A small element may be what is left of large terms, and the other call ill conditioned.
        size, share = np.asarray(largest(size)), max(share, float(limits.eps) ** 0.5)
    allowed = evidence.allowed + share * size
    near = np.abs(got.astype(FLOAT64) - value) < np.fmin(allowed, GROSS * size) + float(limits.tiny)
    return np.asarray(identical(got, value) | near | np.ma.getmaskarray(stated))


def is_misplaced(case: Case, evidence: Evidence) -> Array:
    """Mark where the result is a number from the call, another element's value, or a fill value."""
    got = evidence.got
    leaves = (x for _, x in trees.walk((case.args, case.attrs, case.cotangents)))
    numbers = [np.asarray(x) for x in leaves if isinstance(x, np.ndarray | int | float | complex)]
    fills = [np.iinfo(got.dtype).min, np.iinfo(got.dtype).max] if got.dtype.kind in "iu" else []
    sources = [*parts.split(numbers), evidence.expected, np.array([0, *fills], got.dtype)]
    values = np.concatenate([each.astype(got.dtype).ravel() for each in sources])
    wide = got.astype(FLOAT64)
    return np.asarray(np.isin(wide, values.astype(FLOAT64)) | np.isnan(wide))
