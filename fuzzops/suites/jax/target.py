"""One of JAX's own functions as a target."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from cachetools import LRUCache, cached

from fuzzops.core.case import Call, Case, Layout
from fuzzops.core.dtypes import DType
from fuzzops.core.errors import SetupError
from fuzzops.core.source import Listing, Source
from fuzzops.core.trees import Tensor
from fuzzops.engine.space import CaseSpace
from fuzzops.engine.target import Target
from fuzzops.execution.jitted import Jitted
from fuzzops.execution.subject import Subject
from fuzzops.execution.x64 import switch_to
from fuzzops.oracle.perturbation import widened
from fuzzops.oracle.reference import BoundReference, Reference
from fuzzops.reference import long_double
from fuzzops.suites.constants import simpler_calls
from fuzzops.suites.jax import code
from fuzzops.suites.jax.budget import BUDGET
from fuzzops.suites.jax.fault import BakedCall, JaxFailure
from fuzzops.suites.jax.function import Function
from fuzzops.suites.jax.signature import Signature
from fuzzops.suites.jax.traced import look_up

_SIGNATURES_KEPT = 64  # of all functions together


def function_target(function: Function, known: Sequence[JaxFailure] = ()) -> Target:
    space, subject = FunctionSpace(function), FunctionSubject(function)
    budget = replace(BUDGET, time_share=function.share)
    return Target(function.name, space, subject, FunctionReference(function), budget, known)


def _key(function: Function, case: Case) -> tuple[Function, object, str]:
    return function, look_up(function.name), case.signature  # The function may have been patched.


@cached(LRUCache(_SIGNATURES_KEPT), key=_key)
def _cached_signature(function: Function, case: Case) -> Signature:
    return Signature(function, case)


def signature_of(function: Function, case: Case) -> Signature:
    """Return the case's signature, with JAX ready to trace it."""
    signature = _cached_signature(function, case)
    switch_to(signature.needs_x64)
    return signature


class JaxSubject(Subject):
    """Code of JAX's own, which gets 64 bits for just the calls that involve them."""

    def scope(self, case: Case) -> AbstractContextManager[object]:
        scope: AbstractContextManager[object] = jax.enable_x64(self.needs_x64(case))
        return scope


class FunctionSubject(JaxSubject):
    """Calls one JAX function, or its adapter."""

    def __init__(self, function: Function) -> None:
        self.name, self.declared = function.name, function

    def is_absent(self) -> bool:
        return look_up(self.declared.needs or self.name) is None

    def construct(self, case: Case) -> Callable[..., Any]:
        return signature_of(self.declared, case).call

    def ship(self, case: Case) -> Jitted:
        signature = signature_of(self.declared, case)
        return Jitted(signature.of_tensors(), lambda: jax.enable_x64(signature.needs_x64))

    def infer(self, case: Case) -> list[Tensor]:
        signature = signature_of(self.declared, case)
        return signature.results or signature.infer()

    def needs_x64(self, case: Case) -> bool:
        return signature_of(self.declared, case).needs_x64

    def is_complex(self, case: Case) -> bool:
        return signature_of(self.declared, case).is_complex

    def source(self) -> Source:
        return Source(listing=self.listing)

    def listing(self, case: Case) -> Listing:
        names = code.tensor_names(self.declared, case)
        call = code.written_call(self.declared, case, names)
        program = f"def program({', '.join(names)}):\n    return {call}"
        text = f"{code.preamble([self.declared])}\n\n\n{program}"
        return Listing(text, complex=self.is_complex(case), precise=True)


class FunctionReference(Reference):
    """The NumPy or SciPy reference of one JAX function."""

    def __init__(self, function: Function) -> None:
        self.declared = function

    def bind(self, case: Case) -> BoundReference:
        return signature_of(self.declared, case).reference

    def notices(self) -> Sequence[str]:
        return long_double.notices()

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        return signature_of(self.declared, case).due_dtypes or list(observed)


class FunctionSpace(CaseSpace):
    """The legal calls of one JAX function."""

    def __init__(self, function: Function) -> None:
        self.name, self.strategy, self.declared = function.name, function.strategy(), function

    def layout(self, case: Case) -> Layout:
        names = code.tensor_names(self.declared, case)
        return Layout(names, [(None,) * each.ndim for each in case.arrays])

    def written(self, call: Call) -> Case:
        case = super().written(call)
        baked = isinstance(call, BakedCall)
        return replace(case, constants=(len(case.arrays) - 1,)) if baked else case

    def admit(self, case: Case) -> Case | None:
        """Return the case if its rank is legal and the reference accepts it, or else None.

        A call that JAX refuses is admitted too, since that may be the very failure.
        """
        ranks = [each.ndim for each in case.arrays]
        if ranks and max(ranks) < self.declared.ranks[0]:
            return None
        try:
            with np.errstate(all="ignore"):
                signature_of(self.declared, case).plain(widened(case.arrays))
        except SetupError:
            return None
        return case

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        if case.args and type(named := case.args[-1]) is dict:
            for name in named:
                others = {key: each for key, each in named.items() if key != name}
                yield replace(case, args=(*case.args[:-1], others) if others else case.args[:-1])
        yield from simpler_calls(case)
