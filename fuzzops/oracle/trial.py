"""One case under test: what its checks share, each computed once."""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT64, Array, is_float
from fuzzops.core.failure import Failure
from fuzzops.core.known import KnownFailure
from fuzzops.core.large import are_large
from fuzzops.core.precision import Precision, coarsest, precision_of
from fuzzops.core.tangents import along
from fuzzops.execution.applicability import Inapplicable, missing_rule, raises_in_jax
from fuzzops.execution.jitted import Jitted
from fuzzops.execution.program import Program, to_numpy
from fuzzops.execution.subject import Subject
from fuzzops.oracle.expectation import Expectation
from fuzzops.oracle.perturbation import widened
from fuzzops.oracle.reference import BoundReference, Reference
from fuzzops.oracle.shadowed import Computation, Evaluate, Shadowed
from fuzzops.shadow.arithmetic import Arithmetic
from fuzzops.shadow.module import Opaque
from fuzzops.shadow.run import Observer, Trace

_ORDINARY_DRAWS = 3
# An ordinary result beyond these is zero by its nature, or a high power, and sets no scale.
_VANISHING, _WILD = 1e-9, 1e6


@dataclass
class Trial:
    """One case with both sides of the comparison. Every check takes one."""

    program: Program
    unbound: Reference
    case: Case

    ordinary: Callable[[int], list[Array]]
    """From a seed, inputs of unremarkable size for the case's signature."""

    thorough: bool = False
    """Judge every element that can be afforded: the case is being replayed or reported."""

    strict: bool = False
    """An accuracy note fails the run, and so needs as much proof as a finding."""

    sharp: bool = True
    """Look for errors of the formula that a 16-bit result's rounding could hide."""

    seen: Collection[str] = ()
    """The lesser symptoms that this signature has shown already, and that need no second proof."""

    simulated: type[Arithmetic] | None = None
    """The arithmetic in which the shadow stands in for the device, if it does."""

    observer: Observer | None = None
    """Is shown each operation of those runs."""

    known: Sequence[KnownFailure] = ()
    """The target's known failures, so that a check does not make up a call that hangs."""

    excused: Callable[[Failure], Array] | None = None
    """Marks the wrong elements that a known failure excuses, if the target has any."""

    watch: Callable[[Any], Any] = lambda function: function
    """Wraps a function of the oracle, so that a crash or a hang in it is not the subject's."""

    @property
    def subject(self) -> Subject:
        return self.program.subject

    @cached_property
    def is_large(self) -> bool:
        return are_large(self.case.arrays)

    def with_case(self, case: Case) -> "Trial":
        """Return a trial of other values under the same signature."""
        return replace(self, case=case, thorough=False, seen=())

    @cached_property
    def reference(self) -> BoundReference:
        bound: BoundReference = self.watch(self.unbound.bind)(self.case)
        watched, arbiter = copy(bound), bound.arbiter  # `replace` would take 1% of a small case.
        vars(watched).update(
            forward=self.watch(bound.forward),
            vjp=bound.vjp and self.watch(bound.vjp),
            second_opinions=[*map(self.watch, bound.second_opinions)],
            arbiter=arbiter and (lambda heard: self.watch(arbiter(heard))),
        )
        return watched

    @cached_property
    def expectation(self) -> Expectation:
        arrays = self.case.arrays
        if self.reference.converts:
            arrays = [each.astype(FLOAT64) for each in arrays]
        return Expectation.of(self.reference.forward, arrays, self.reference, self._precision())

    def in_shadow(self, computation: Computation, *more: Array) -> Shadowed:
        """Prepare a computation of the case's arrays, and of some more, for the shadow."""
        return Shadowed(computation, [*self.case.arrays, *more], self.watch)

    @cached_property
    def shadowed(self) -> Shadowed:
        """The outputs in the shadow."""
        return self.in_shadow(lambda arrays, evaluate: evaluate(self.program.forward, *arrays))

    @cached_property
    def shadowed_gradients(self) -> Shadowed:
        return self.in_shadow(self.gradients, *self.float_cotangents)

    def taking_over(self, earlier: "Trial") -> "Trial":
        """Adopt what an earlier trial of the same case has learnt without a device."""
        kept = ["expectation", "shadowed", "shadowed_gradients"]
        # The VJP has the outputs too, which saves a compile.
        if earlier.simulated and "reverse" in vars(earlier):
            kept.append("_result")
        vars(self).update({name: x for name, x in vars(earlier).items() if name in kept})
        return self

    @cached_property
    def derivative_precision(self) -> Precision:
        """A backward pass may start from outputs that were rounded to their own dtype."""
        stored = (precision_of(each.dtype) for each in self.float_cotangents)
        return coarsest(self._precision(self.float_cotangents), self._precision(), *stored)

    def _precision(self, cotangents: Sequence[Array] = ()) -> Precision:
        """Return the working precision. A product is held to what it asks of the device."""
        if self.reference.promised:
            return self.reference.precision
        return coarsest(self.reference.precision, self.program.product_precision(cotangents))

    def expecting(
        self, shadowed: Shadowed, values: list[Array], uncertainty: Array | None = None
    ) -> Expectation:
        """Make the expectation of derivatives that finite differences have given or confirmed."""
        return Expectation(
            shadowed.stand_in,
            shadowed.arrays,
            replace(self.reference, authoritative=True),
            self.derivative_precision,
            values,
            [np.zeros(each.shape, bool) for each in values],
            {} if uncertainty is None else {0: uncertainty},
            cotangents=len(self.float_cotangents),
            centre=shadowed.exact or shadowed.stand_in(shadowed.arrays),
        )

    def own_expectation(self, shadowed: Shadowed) -> Expectation | None:
        """Expect of a derivative what its program gives in exact arithmetic, if that is defined."""
        is_open = any(each.any() for each in self.expectation.unspecified)
        if is_open or self.watch(self.reference.lacks_derivative)(self.expectation.point):
            return None
        if shadowed.exact is None or shadowed.trace.left_open:
            return None
        if not all(np.isfinite(each).all() for each in shadowed.exact):
            return None
        return self.expecting(shadowed, shadowed.exact)

    def ordinary_size(self, expectation: Expectation, index: int) -> float:
        """Return the magnitude that a result has on ordinary inputs, against which errors count."""
        key = (len(expectation.arrays), *(each.shape for each in expectation.values))
        if key not in self.program.ordinary_sizes:
            seeds = range(1 if self.is_large else _ORDINARY_DRAWS)
            points = (self._ordinary_point(expectation, seed) for seed in seeds)
            self.program.ordinary_sizes[key] = expectation.typical_sizes(points)
        size = self.program.ordinary_sizes[key][index]
        size = size if size < _WILD else 1.0
        if expectation.is_derivative:  # It may be what is left of terms as large as the outputs.
            outputs = (self.ordinary_size(self.expectation, at) for at in self.float_outputs)
            return max(size, min(max(outputs), 1))
        return size if size > _VANISHING else 1.0

    def _ordinary_point(self, expectation: Expectation, seed: int) -> list[Array]:
        rng, point = np.random.default_rng(seed), list(expectation.point)
        drawn = widened(self.ordinary(seed))
        for at in expectation.floats:
            is_input = at < len(drawn)
            point[at] = drawn[at] * 1.0 if is_input else rng.standard_normal(point[at].shape)
        return point

    def run(self, jitted: Jitted, *arguments: Any) -> Any:
        """Call a program on the device, or in the shadow if that stands in for it."""
        if self.simulated is None:
            return jitted(*arguments)
        simulate = self.watch(jitted.simulator(*arguments))
        return simulate(self.simulated(), Trace(observer=self.observer))

    def evaluate(self, jitted: Jitted, *arguments: Any) -> list[Array]:
        """Like `run`, with flat results."""
        return to_numpy(self.run(jitted, *arguments))

    @cached_property
    def _result(self) -> Any:
        if self.simulated is None:
            return self.program.shipped(*self.case.arrays)
        return self.run(self.program.forward, *self.case.arrays)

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

    def wrong_derivative(
        self, check: str, names: str, tangents: dict[int, Array] | None = None
    ) -> Failure:
        """Make the failure to report if the derivative for these arguments proves wrong."""
        noun = "the gradient" if check == "grad" else "the forward-mode derivative"
        return Failure(check, self.pinned(tangents), f"{noun} with respect to {names} is wrong")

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
            except Opaque:
                raise
            except Exception as error:
                reason = missing_rule(error, inner, arguments, closed)
                reason = reason or self.subject.lacks_rule(self.case, check)
                if reason is None or self.subject.has_every_rule:
                    raise
                # A rule may decline a higher transformation, but not the gradient that it is for.
                if check == "grad" and not raises_in_jax(run):
                    raise
                inapplicable[check] = reason
        raise Inapplicable(inapplicable[check])

    def gradients(self, arrays: Sequence[Array], evaluate: Evaluate) -> list[Array]:
        """Compute the gradients in reverse mode, from the inputs and then the cotangents."""
        count = len(self.case.arrays)
        results = evaluate(self.program.jitted_vjp, list(arrays[:count]), list(arrays[count:]))
        return results[len(self.float_outputs) :]

    def tangential(self, position: int, change: Array) -> Array:
        """Return the part of a change, or of a gradient, that keeps a tensor's structure."""
        if (space := self.reference.tangent_spaces.get(position)) is None:
            return change
        return np.asarray(along(space, self.expectation.point[position], change, np))

    def by_rule(self, arrays: Sequence[Array]) -> list[Array]:
        """Like `gradients`, by the reference's written rule. Where it gives none, a mask."""
        assert self.reference.vjp is not None
        inputs = list(map(np.asarray, arrays[: len(self.case.arrays)]))
        rest = iter(arrays[len(inputs) :])
        found = self.reference.vjp(
            inputs, [x if x is None else next(rest) for x in self.cotangents]
        )
        return [
            np.ma.masked_all(inputs[at].shape)
            if (gradient := found[at]) is None
            else self.tangential(at, gradient)
            for at in self.reference.differentiable
        ]

    @cached_property
    def reverse(self) -> tuple[list[Array], dict[int, Array]]:
        """The float outputs as the forward pass of the VJP gave them, and each gradient."""
        self.require_derivatives()
        arrays, program = self.case.arrays, self.program
        outputs, gradients = self.transformed(
            "grad",
            lambda: self.run(program.jitted_vjp, arrays, self.float_cotangents),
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
