"""Calls a Kernel's `ensures` on the device's result."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import BOOL, Array, widen
from fuzzops.core.errors import SetupError
from fuzzops.execution.subject import Subject
from fuzzops.kernel.arguments import taking_keys
from fuzzops.kernel.reference_call import own_copy
from fuzzops.oracle.reference import Invariant


def invariant_of(ensures: Callable[..., Any], subject: Subject, case: Case) -> Invariant:
    """Return `ensures` for one signature. It gets floats in float64, which changes none."""
    function = taking_keys(ensures, case.args)

    @cache
    def structure() -> Any:
        with subject.scope(case):
            return jax.tree.structure(jax.eval_shape(subject.function(case), *case.arrays))

    def holds(outputs: Sequence[Array], arrays: Sequence[Array]) -> list[Array]:
        result = structure().unflatten([widen(each).copy() for each in outputs])
        args = trees.with_tensors(case.args, [widen(each).copy() for each in arrays])
        what = f"the ensures of {subject.name}"
        try:
            with jax.enable_x64(True):
                answer = function(result, *args, **own_copy(case.attrs))
        except Exception as error:
            raise SetupError(
                f"{what} raised {type(error).__name__} on {case.summary()}: {error}"
            ) from error
        truths = [np.asarray(each) for each in jax.tree.leaves(answer)]
        if not truths or any(each.dtype != BOOL for each in truths):
            raise SetupError(f"{what} must return booleans, as `out >= 0` does, got {answer!r:.80}")
        return truths

    return holds
