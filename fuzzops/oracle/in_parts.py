"""A complex call as a real function of twice as many tensors, so that every check applies."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fuzzops.core import parts
from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, DType, widen
from fuzzops.core.source import Source
from fuzzops.core.trees import Tensor
from fuzzops.execution.program import as_arrays
from fuzzops.execution.subject import Subject
from fuzzops.oracle.reference import BoundReference, Function, Reference


def as_checked(
    subject: Subject, reference: Reference, case: Case
) -> tuple[Subject, Reference, Case]:
    """Return all three as the checks take them: with no complex number."""
    if not subject.is_complex(case):
        return subject, reference, case
    split = replace(case, args=tuple(parts.split(case.arrays)))
    return _SubjectInParts(subject, case), _ReferenceInParts(reference, subject, case), split


def as_drawn(checked: Case, case: Case) -> Case:
    """Return `case` with what a check pinned on its split form. The pins stay in parts."""
    pins = {name: getattr(checked, name) for name in ("cotangents", "tangents", "constants")}
    return replace(case, **pins)


class _SubjectInParts(Subject):
    """The subject on the real and imaginary parts of one signature's tensors."""

    def __init__(self, subject: Subject, whole: Case) -> None:
        self._subject, self._whole = subject, whole
        self.name, self.has_every_rule = subject.name, subject.has_every_rule
        self.lines = subject.lines

    def construct(self, case: Case) -> Callable[..., Any]:
        function, like = self._subject.function(self._whole), self._whole.arrays
        return lambda *given: parts.split(
            as_arrays(function(*parts.joined(given, like, jax.lax.complex)))
        )

    def ship(self, case: Case) -> Callable[..., Any]:
        """NumPy joins and splits, so that the program is the one that a user would compile."""
        shipped, like = self._subject.ship(self._whole), self._whole.arrays
        return lambda *given: parts.split(
            map(np.asarray, jax.tree.leaves(shipped(*parts.joined(given, like))))
        )

    def infer(self, case: Case) -> list[Tensor]:
        return parts.split(self._subject.infer(self._whole))

    def source(self) -> Source:
        return self._subject.source()

    def lacks_rule(self, case: Case, check: str) -> str | None:
        return self._subject.lacks_rule(self._whole, check)

    def scope(self, case: Case) -> AbstractContextManager[object]:
        return self._subject.scope(self._whole)


class _ReferenceInParts(Reference):
    """The reference on the real and imaginary parts of one signature's tensors."""

    def __init__(self, reference: Reference, subject: Subject, whole: Case) -> None:
        self._reference, self._subject, self._whole = reference, subject, whole
        self.is_borrowed = reference.is_borrowed

    def bind(self, case: Case) -> BoundReference:
        reference, like = self._reference.bind(self._whole), self._whole.arrays

        def in_parts(forward: Function) -> Function:
            def split(given: Sequence[Array]) -> list[Array]:
                return parts.split(forward(parts.joined(given, like)))

            return split

        arbiter, outputs = reference.arbiter, self._subject.infer(self._whole)
        whole = ["output"] if len(outputs) == 1 else [f"output {x}" for x in range(len(outputs))]
        rule, invariant = reference.vjp, reference.invariant

        def vjp(given: Sequence[Array], cotangents: Sequence[Array | None]) -> list[Array | None]:
            """JAX's complex cotangents are the conjugates of the pairs of real ones."""
            assert rule is not None
            joined = parts.joined(cotangents, outputs, lambda x, y: parts.complex_of(x, -y))
            pairs = zip(rule(parts.joined(given, like), joined), like)
            return [
                part
                for gradient, x in pairs
                for part in (
                    [None] * len(parts.owners([x]))
                    if gradient is None
                    else parts.split([np.asarray(np.conj(gradient), widen(x).dtype)])
                )
            ]

        return replace(
            reference,
            vjp=rule and vjp,
            invariant=invariant
            and (lambda ys, xs: invariant(parts.joined(ys, outputs), parts.joined(xs, like))),
            output_paths=None,
            coarse=tuple(at for at, x in enumerate(parts.owners(outputs)) if x in reference.coarse),
            tangent_spaces={
                at: reference.tangent_spaces[owner]
                for at, owner in enumerate(parts.owners(like))
                if owner in reference.tangent_spaces
            },
            forward=in_parts(reference.forward),
            second_opinions=[*map(in_parts, reference.second_opinions)],
            differentiable=tuple(
                at
                for at, owner in enumerate(parts.owners(like))
                if owner in reference.differentiable
            ),
            arbiter=arbiter and (lambda chosen: in_parts(arbiter(chosen))),
            lacks_derivative=lambda given: reference.lacks_derivative(parts.joined(given, like)),
            partners=parts.partners(outputs),
            operand_partners=parts.partners(like),
            output_names=parts.names(whole, outputs),
        )

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        inferred = [each.dtype for each in self._subject.infer(self._whole)]
        whole = self._reference.output_dtypes(self._whole, inferred)
        return [each.dtype for each in parts.split(Tensor((), dtype) for dtype in whole)]
