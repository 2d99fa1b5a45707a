"""One of JAX's functions as a node of a graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import jax
import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, DType, is_complex, is_inexact
from fuzzops.core.errors import SetupError
from fuzzops.core.trees import Tensor
from fuzzops.execution.jitted import Jitted
from fuzzops.oracle.extent import SIGN_OF_ZERO
from fuzzops.oracle.reference import BoundReference
from fuzzops.reference.masks import masked
from fuzzops.strategies.jax.ufuncs import has_lone_exponent
from fuzzops.suites.graphs.nodes import NodeOperator, stand_ins
from fuzzops.suites.jax.fault import JaxFailure
from fuzzops.suites.jax.function import Function
from fuzzops.suites.jax.target import (
    FunctionReference,
    FunctionSubject,
    function_target,
    signature_of,
)
from fuzzops.suites.jax.traced import Traced

# Stand-ins for `got`, for a fault whose region depends on the actual result.
_WRONG_RESULTS = (np.nan, np.inf, -np.inf, 0.0)


def _needs_tracing(case: Case) -> bool:
    """Whether the call is valid only if its operands are traced.

    In a graph any operand may be a constant, whose value JAX would check, or choose a dtype by.
    """
    if case.target in ("jax.numpy.power", "jax.numpy.pow"):
        return has_lone_exponent(case)
    return not np.all(case.attrs.get("allow_negative_indices", True))


def hangs_on_some_values(known: JaxFailure) -> bool:
    """Whether the fault is a hang that a call's shapes do not foretell."""
    pinned = Case("", known.pinned.args, known.pinned.attrs)
    return known.check == "hang" and not known.when(pinned.with_arrays(stand_ins(pinned.arrays)))


def raises_alone(function: Callable[..., Any], call: Case, check: str) -> bool:
    """Whether tracing a check's transformation of one call raises, for all its float tensors."""
    arrays = stand_ins(call.arrays)

    def pulled_back(inner: Callable[..., Any]) -> Callable[..., Any]:
        def gradients(*given: Any) -> Any:
            outputs, pullback = jax.vjp(lambda *x: _inexact(inner(*x)), *given)
            return _inexact(pullback(outputs))

        return gradients

    try:
        if check == "vmap":
            jax.eval_shape(jax.vmap(function), *(np.stack([x, x]) for x in arrays))
        else:
            first = pulled_back(function)
            jax.eval_shape(pulled_back(first) if check == "grad2" else first, *arrays)
    except Exception:
        return bool(arrays)
    return False


def _inexact(tree: Any) -> list[Any]:
    return [each for each in jax.tree.leaves(tree) if is_inexact(each.dtype)]


class _NodeSubject(FunctionSubject):
    """A function inside a graph. Its inference refuses the calls that cannot be nodes."""

    def __init__(self, function: Function, known: Sequence[JaxFailure]) -> None:
        super().__init__(function)
        self.known = known

    def infer(self, case: Case) -> list[Tensor]:
        """Infer the results' types, and raise ValueError for a call that cannot be a node."""
        signature, most = signature_of(self.declared, case), self.declared.most_elements
        too_large = most is not None and any(each.size > most for each in case.arrays)
        if too_large or signature.results is None or signature.reference.converts:
            raise ValueError(f"{self.name} cannot be a node with this call")
        # The next node's dtype is inferred for operands of a definite one.
        if signature.is_weakly_typed or _needs_tracing(case) or self._ends_badly(case):
            raise ValueError(f"{self.name} cannot be a node with this call")
        return signature.results

    def _ends_badly(self, case: Case) -> bool:
        ones = case.with_arrays(stand_ins(case.arrays))
        ending = (each for each in self.known if each.seen.saying or each._ends_the_process)
        return any(x._is_unsafe(ones) for x in self.known) or any(x.when(ones) for x in ending)


class _NodeReference(FunctionReference):
    """A function's reference inside a graph. It masks what the function's own faults spoil."""

    def __init__(self, subject: _NodeSubject) -> None:
        super().__init__(subject.declared)
        self._subject = subject
        self._faults = [
            each.seen
            for each in subject.known
            if each.check in ("output", "jit") and each.seen.extent != SIGN_OF_ZERO
        ]

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        return [each.dtype for each in self._subject.infer(case)]

    def bind(self, case: Case) -> BoundReference:
        reference, types = super().bind(case), signature_of(self.declared, case).results or ()

        def forward(arrays: Sequence[Array]) -> list[Array]:
            try:
                outputs = reference.forward(arrays)
            except SetupError:  # Earlier nodes compute values that the function is never drawn.
                outputs = []
            if [each.shape for each in outputs] != [each.shape for each in types]:
                return [masked(each, True) for each in stand_ins(types)]
            # No standard that JAX follows settles complex infinities.
            has_complex = any(is_complex(each.dtype) for each in (*arrays, *types))
            spoilt = [~np.isfinite(each) for each in arrays if has_complex]
            return [masked(each, reached([*spoilt, *regions(arrays, each)])) for each in outputs]

        def regions(arrays: Sequence[Array], output: Array) -> list[Array]:
            if not self._faults:
                return []
            typed = case.with_arrays(np.asarray(x, y.dtype) for x, y in zip(arrays, case.arrays))
            expected = np.asarray(output)
            flipped = -expected if expected.dtype.kind != "b" else ~expected
            return [
                seen.region(typed, (np.asarray(got), expected))
                for seen in self._faults
                for got in ((*_WRONG_RESULTS, flipped) if seen.needs_evidence else (0.0,))
            ]

        def reached(marks: Sequence[Array]) -> Any:
            aligned = [each if reference.elementwise else each.any() for each in marks]
            return reduce(np.logical_or, aligned, np.zeros((), bool))

        return replace(reference, forward=forward)


@dataclass(frozen=True)
class FunctionNode(NodeOperator):
    function: Function

    @classmethod
    def of(cls, function: Function, known: Sequence[JaxFailure] = ()) -> "FunctionNode":
        subject = _NodeSubject(function, known)
        reference = _NodeReference(subject)
        return cls(
            replace(function_target(function), subject=subject, reference=reference), function
        )

    def x64_setting(self, call: Case) -> bool:
        return Traced(self.function, call).needs_x64

    @property
    def alone(self) -> Callable[[Case], Jitted]:
        return self._jitted

    def _jitted(self, call: Case) -> Jitted:
        jitted = FunctionSubject(self.function).ship(call)
        jitted.example = stand_ins(call.arrays)
        return jitted
