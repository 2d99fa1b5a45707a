"""Calls of a reference alone, which tell whether it is broken or too slow."""

import time
import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import is_inexact
from fuzzops.core.errors import Rejected
from fuzzops.engine.filling import any_case
from fuzzops.engine.target import Target
from fuzzops.oracle.perturbation import attempt, widened

_CALLS_TO_JUDGE = 60  # calls of the reference that it takes to judge one doubtful case
_SLOW_REFERENCE = 0.12  # seconds for one call
_PATIENT_EVERY = 5  # A reference may be slow on all heavy signatures, so some get longer.


def vet_reference(target: Target, signatures: Sequence[Case]) -> None:
    """Raise if the reference breaks on other shapes: equal sizes may have hidden its mistake."""
    for signature in signatures:
        case = any_case(target, signature)
        with (
            np.errstate(all="ignore"),
            warnings.catch_warnings(action="ignore"),
            suppress(Rejected),
        ):
            reference, point = target.reference.bind(case), widened(case.arrays)
            outputs = reference.forward(point)
            if reference.vjp is not None:
                reference.vjp(
                    point, [np.ones_like(x) if is_inexact(x.dtype) else None for x in outputs]
                )


def is_too_slow(target: Target, signature: Case, index: int, until: float) -> bool:
    """Whether the reference is so slow on a signature that it could take all the time left."""
    if target.reference.is_borrowed:  # That would trace the kernel, with no guard watching.
        return False
    case = any_case(target, signature)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        forward, started = target.reference.bind(case).forward, time.time()
        attempt(forward, widened(case.arrays))
    now = time.time()
    limit = max(_SLOW_REFERENCE, (until - now) / _CALLS_TO_JUDGE)
    return now - started > (limit if index % _PATIENT_EVERY == 0 else limit / 5)
