"""One case under test: what its checks share, each computed once."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, DType, is_float
from fuzzops.core.failure import Failure
from fuzzops.core.harm import slight_error
from fuzzops.core.known import KnownFailure
from fuzzops.execution.applicability import Inapplicable, missing_rule, raises_in_jax
from fuzzops.execution.program import Program, to_numpy
from fuzzops.execution.subject import Subject
from fuzzops.oracle.allowance import Expectation
from fuzzops.oracle.flow import FlowReference
from fuzzops.oracle.flow_allowance import FlowExpectation
from fuzzops.oracle.reference import BoundReference, Reference


@dataclass
class Trial:
    """One case with both sides of the comparison. Every check takes one."""

    program: Program
    unbound: Reference
    case: Case

    thorough: bool = False
    """Judge every element that can be afforded: the case is being replayed or reported."""

    lenient: bool = False
    """Spare the work of proving slight errors: this signature has already failed for one."""

    known: Sequence[KnownFailure] = ()
    """The target's known failures, so that a check does not make up a call that hangs."""

    watch: Callable[[Callable[[], BoundReference]], BoundReference] = operator.call
    """Binds the reference in such a way that a crash inside it is not blamed on the subject."""

    @property
    def subject(self) -> Subject:
        return self.program.subject

    def with_case(self, case: Case) -> "Trial":
        """Return a trial of other values under the same signature."""
        return replace(self, case=case, thorough=False, lenient=False)

    @cached_property
    def reference(self) -> BoundReference:
        return self.watch(lambda: self.unbound.bind(self.case))

    @cached_property
    def expectation(self) -> Expectation:
        if isinstance(self.reference, FlowReference):
            return FlowExpectation(self.reference.flow, self.case.arrays, self.reference)
        arrays, converted = self.case.arrays, self.reference.converted
        if converted is not None:
            arrays = [each.astype(converted) for each in arrays]
        return Expectation(self.reference.forward, arrays, self.reference)

    @cached_property
    def _result(self) -> Any:
        return self.program.shipped(*self.case.arrays)

    @cached_property
    def outputs(self) -> list[Array]:
        return to_numpy(self._result)

    @property
    def output_paths(self) -> list[tuple[Any, ...]]:
        """Where each output stands in the kernel's result."""
        return [path for path, _ in jax.tree.leaves_with_path(self._result)]

    @cached_property
    def float_outputs(self) -> list[int]:
        return [at for at, each in enumerate(self.outputs) if is_float(each.dtype)]

    def pass_over(self, failures: Sequence[Failure]) -> None:
        """Have later checks leave out the output elements that these failures spoil."""
        expectation, spoilt = self.expectation, np.zeros((), bool)
        for evidence in (each.evidence for each in failures if each.evidence):
            elements = evidence.bad | np.isinf(evidence.allowed)
            spoilt = np.asarray(spoilt | (elements if self.reference.elementwise else True))
        expectation.unspecified = [each | spoilt for each in expectation.unspecified]

    def leniency(self, expected: Array, dtype: DType) -> Array | float:
        """What is added to the allowance of these values."""
        return slight_error(expected, dtype) if self.lenient and is_float(dtype) else 0.0

    def name_of(self, position: int) -> str:
        return self.program.tensor_names()[position]

    def output_name(self, position: int) -> str:
        if position < len(self.reference.output_names):
            return self.reference.output_names[position]
        return "the output" if len(self.expectation.values) == 1 else f"output {position}"

    @property
    def differentiated_names(self) -> list[str]:
        """Those of the differentiated tensors that are not empty."""
        return [
            self.name_of(at) for at in self.reference.differentiable if self.case.arrays[at].size
        ]

    @cached_property
    def cotangents(self) -> tuple[Array | None, ...]:
        """One for each output, None unless it is a float.

        Differences of an infinite or masked output say nothing. So it gets a zero, and the
        gradient is that of the other outputs.
        """
        drawn, expectation = self._drawn_cotangents(), self.expectation
        if self.reference.vjp is not None:
            return drawn
        return tuple(
            x if x is None else np.where(np.isfinite(value) & ~masked, x, np.zeros_like(x))
            for x, value, masked in zip(drawn, expectation.values, expectation.unspecified)
        )

    def _drawn_cotangents(self) -> tuple[Array | None, ...]:
        pinned = self.case.cotangents
        if pinned is not None and _kinds(pinned) == _kinds(self.outputs):
            return pinned
        rng = np.random.default_rng(self.case.probe)
        style = rng.integers(8)
        return tuple(
            _cotangent(rng, each, style) if is_float(each.dtype) else None for each in self.outputs
        )

    @cached_property
    def float_cotangents(self) -> list[Array]:
        return [each for each in self.cotangents if each is not None]

    def pinned(self, tangents: dict[int, Array] | None = None) -> Case:
        """The case with the cotangents that it ran with, and the direction in which it failed."""
        positions = range(len(self.case.arrays))
        direction = tuple(map(tangents.get, positions)) if tangents else None
        return replace(self.case, cotangents=self.cotangents, tangents=direction)

    def require_derivatives(self) -> None:
        if not self.reference.differentiable or not self.float_outputs:
            raise Inapplicable("nothing is differentiated")

    def transformed(
        self,
        check: str,
        run: Callable[[], Any],
        inner: Callable[..., Any],
        arguments: Sequence[Any],
        closed: Sequence[str] = (),
    ) -> Any:
        """The result of `run`, which transforms `inner`, unless JAX lacks a rule for that."""
        inapplicable = self.program.inapplicable
        if check not in inapplicable:
            try:
                # JAX runs ahead, and a later check would get the blame for a hang or an error.
                return jax.block_until_ready(run())
            except Exception as error:
                reason = missing_rule(error, inner, arguments, closed)
                if reason is None or self.subject.has_every_rule:
                    raise
                # A rule may decline a higher transformation, but not the gradient that it is for.
                if check == "grad" and not raises_in_jax(run):
                    raise
                inapplicable[check] = reason
        raise Inapplicable(inapplicable[check])

    @cached_property
    def reverse(self) -> tuple[list[Array], dict[int, Array]]:
        """The float outputs as the forward pass of the VJP gave them, and each gradient."""
        self.require_derivatives()
        arrays, program = self.case.arrays, self.program
        outputs, gradients = self.transformed(
            "grad",
            lambda: program.jitted_vjp(arrays, self.float_cotangents),
            program.function,
            arrays,
            closed=("custom_vjp", "custom_jvp"),
        )
        return to_numpy(outputs), dict(zip(self.reference.differentiable, to_numpy(gradients)))


def _kinds(arrays: Sequence[Array | None]) -> list[object]:
    return [(x.shape, x.dtype) if x is not None and is_float(x.dtype) else None for x in arrays]


def _cotangent(rng: np.random.Generator, output: Array, style: Any) -> Array:
    if style == 0:
        return np.ones_like(output)  # What jax.grad of a sum passes.
    values = np.asarray(rng.standard_normal(output.shape))
    if style == 1:
        values = np.asarray(np.abs(values))  # Sums grow, and a narrow accumulator shows.
    elif style == 2:
        values = np.asarray(values * 8)
    return values.astype(output.dtype)
