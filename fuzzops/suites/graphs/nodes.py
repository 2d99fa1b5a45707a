"""Adapts an operator's target for use as a node of a graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, is_inexact
from fuzzops.core.trees import Tensor
from fuzzops.engine.target import Target
from fuzzops.execution.jitted import Jitted
from fuzzops.oracle.perturbation import widened
from fuzzops.oracle.reference import BoundReference
from fuzzops.reference.masks import masked
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.domain import EVERYTHING, span_of


def stand_ins(tensors: Sequence[Any]) -> list[Array]:
    """Return arrays of ones with these shapes and dtypes, for uses where values do not matter."""
    return [np.ones(each.shape, each.dtype) for each in tensors]


@dataclass(frozen=True)
class NodeOperator:
    """A target in the role of a graph's node."""

    target: Target

    @property
    def strategy(self) -> CaseStrategy:
        return self.target.space.strategy

    def x64_setting(self, call: Case) -> bool | None:
        return None

    @property
    def alone(self) -> Callable[[Case], Jitted] | None:
        """Makes a call a program of its own, if a graph may take that program's word."""
        return None

    def stage(self, call: Case) -> BoundReference:
        """Bind the reference for any operands. Outside their domains, results are masked."""
        usual = self.target.reference.bind(call.with_arrays(stand_ins(call.arrays)))
        types, domains = call.arrays, enumerate(self.strategy.domains(call))
        spans = {at: span_of(each, types[at].dtype) for at, each in domains if each != EVERYTHING}
        only_floats = all(is_inexact(each.dtype) for each in types)
        if only_floats and not spans:
            return usual

        def prepared(arrays: Sequence[Array]) -> tuple[BoundReference, list[Array], list[Array]]:
            inside, strays = list(arrays), []
            for at, span in spans.items():
                strays.append(~span.holds(arrays[at]))
                inside[at] = np.where(strays[-1], span.low, arrays[at]).astype(arrays[at].dtype)
            if only_floats:
                return usual, inside, strays
            # Bind again, since a reference may treat non-float tensors as constants.
            typed = (np.asarray(array, each.dtype) for array, each in zip(inside, types))
            return self.target.reference.bind(call.with_arrays(typed)), inside, strays

        def spoilt(result: Array, strays: list[Array]) -> Array:
            marks = (each if usual.elementwise else each.any() for each in strays)
            stray = reduce(np.logical_or, marks, np.zeros((), bool))
            return masked(result, stray if stray.shape == result.shape else stray.any())

        def forward(arrays: Sequence[Array]) -> list[Array]:
            reference, inside, strays = prepared(arrays)
            return [spoilt(each, strays) for each in reference.forward(inside)]

        def vjp(arrays: Sequence[Array], cotangents: Sequence[Array | None]) -> list[Array | None]:
            reference, inside, strays = prepared(arrays)
            assert reference.vjp is not None
            return [
                x if x is None else spoilt(x, strays) for x in reference.vjp(inside, cotangents)
            ]

        return replace(usual, forward=forward, vjp=vjp if usual.vjp else None)

    def accepts(
        self, call: Case, most_elements: float = np.inf, wanted: Tensor | None = None
    ) -> bool:
        """Whether the operator takes the call, with tensors of moderate size, inside a `jit`."""
        if not all(0 < each.size <= most_elements for each in call.arrays):
            return False
        try:
            inferred = self.target.subject.infer(call)
        except (TypeError, ValueError):
            return False
        except Exception:
            return True  # Any other exception is a fault, for the checks to report.
        if wanted and inferred[-1:] != [wanted]:
            return False
        return self.target.subject.traceable(call) and all(
            0 < each.size <= most_elements for each in inferred
        )

    def tried(self, call: Case, arrays: Sequence[Array]) -> tuple[list[Tensor], list[Array]] | None:
        """Return the outputs' types and values by the reference, or None if it refuses the call."""
        case = call.with_arrays(arrays)
        with np.errstate(all="ignore"):
            try:
                outputs = self.stage(call).forward(widened(arrays))
            except ValueError:
                return None
            dtypes = self.target.reference.output_dtypes(case, [each.dtype for each in outputs])
            values = [each.astype(dtype) for each, dtype in zip(outputs, dtypes)]
        return [Tensor(each.shape, each.dtype) for each in values], values
