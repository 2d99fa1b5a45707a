"""A program's reference as stages, so that the allowance can follow rounding through them.

    flow = Flow(case.arrays)
    x, w = flow.inputs
    (y,) = flow.add(matmul_reference, [x, w], [x.dtype])
    (z,) = flow.add(relu_reference, [y], [y.dtype])
    return flow.reference([z])

A stage is whatever the program computes between two roundings: usually one operator.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT32, FLOAT64, Array, DType, is_float
from fuzzops.core.precision import precision_of
from fuzzops.oracle.reference import BoundReference


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of the program, with the dtype in which the program holds it."""

    dtype: DType


@dataclass(frozen=True)
class Stage:
    reference: BoundReference
    operands: tuple[Value, ...]
    outputs: tuple[Value, ...]

    primals: int = 0
    """In a backward stage, how many operands are the forward stage's. Cotangents follow them."""


@dataclass(frozen=True, kw_only=True)
class FlowReference(BoundReference):
    """The reference of a program that rounds between its stages. `Flow.reference` makes one."""

    flow: "Flow"
    staged: bool = True


class Flow:
    def __init__(self, tensors: Iterable[Any]) -> None:
        """`tensors` are the case's, of which only the dtypes count."""
        self.inputs = [Value(each.dtype) for each in tensors]
        self.constants: dict[Value, Array] = {}
        self.stages: list[Stage] = []
        self.results: list[Value] = []
        self._varying: tuple[int, ...] = ()

    def constant(self, array: Array) -> Value:
        """A tensor that is baked into the program."""
        value = Value(array.dtype)
        self.constants[value] = array
        return value

    def add(
        self, reference: BoundReference, operands: Sequence[Value], dtypes: Sequence[DType]
    ) -> list[Value]:
        """The outputs of one more stage, which the program rounds to these dtypes.

        `reference` is the stage's own. It gets floats in float64, and its `precision` is that in
        which the stage computes inside. A gradient that passes through an operand which is not
        `differentiable` is not judged.
        """
        outputs = [Value(np.dtype(each)) for each in dtypes]
        self.stages.append(Stage(reference, tuple(operands), tuple(outputs)))
        return outputs

    def pull_back(self, cotangents: Iterable[tuple[Value, Value]]) -> dict[Value, Value]:
        """Adds the backward pass from these values and their cotangents, and gives the gradients.

        A value on which none of them depends has no entry. Only a program that goes on
        computing with gradients needs to call this.
        """
        gradients: dict[Value, Value] = {}

        def accumulate(value: Value, term: Value) -> None:
            if value in gradients:
                (term,) = self.add(_addition(value.dtype), [gradients[value], term], [value.dtype])
            gradients[value] = term

        stages = self.stages[::-1]
        for value, cotangent in cotangents:
            accumulate(value, cotangent)
        for stage in stages:
            floats = [each for each in stage.operands if is_float(each.dtype)]
            if floats and any(each in gradients for each in stage.outputs):
                self.stages.append(backward := _backward(stage, gradients))
                for operand, term in zip(floats, backward.outputs):
                    accumulate(operand, term)
        return gradients

    def reference(
        self, results: Sequence[Value], differentiable: Iterable[int] | None = None
    ) -> BoundReference:
        """The reference of the whole program. By default every float input is differentiated."""
        self.results = list(results)
        floats = [at for at, each in enumerate(self.inputs) if is_float(each.dtype)]
        if any(is_float(each.dtype) for each in results):
            self._varying = tuple(floats if differentiable is None else differentiable)
        values = [*self.inputs, *(each for stage in self.stages for each in stage.outputs)]
        precisions = [precision_of(each.dtype) for each in values if is_float(each.dtype)]
        return FlowReference(
            self._forward,
            self._vjp,
            self._varying,
            max(precisions, key=lambda each: each.unit, default=precision_of(FLOAT32)),
            exact=all(stage.reference.exact for stage in self.stages),
            authoritative=True,
            flow=self,
        )

    @cached_property
    def reverse(self) -> "Flow":
        """From the inputs and a cotangent for each float result, to the gradients."""
        seeds = [(each, Value(each.dtype)) for each in self.results if is_float(each.dtype)]
        flow = Flow(())
        flow.inputs, flow.stages = [*self.inputs, *(x for _, x in seeds)], list(self.stages)
        flow.constants = self.constants
        gradients = flow.pull_back(seeds)
        for value in (self.inputs[at] for at in self._varying):
            found = [gradients[value]] if value in gradients else []
            flow.results += found or flow.add(_ZEROS, [value], [value.dtype])
        return flow

    def evaluate(self, arrays: Sequence[Array]) -> dict[Value, Array]:
        """Every value, in float64 if a float, with the mask that its own stage gives it."""
        values = {
            value: np.asarray(array, FLOAT64 if is_float(value.dtype) else None)
            for value, array in (*zip(self.inputs, arrays, strict=True), *self.constants.items())
        }
        for stage in self.stages:
            outputs = stage.reference.forward([np.asarray(values[each]) for each in stage.operands])
            for value, output in zip(stage.outputs, outputs, strict=True):
                dtype = FLOAT64 if is_float(value.dtype) else value.dtype
                values[value] = np.asanyarray(output).astype(dtype, copy=False)
        return values

    def uses_unspecified(self, values: dict[Value, Array]) -> bool:
        return any(np.ma.is_masked(values[x]) for stage in self.stages for x in stage.operands)

    def _forward(self, arrays: Sequence[Array]) -> list[Array]:
        values = self.evaluate(arrays)
        results = [values[each] for each in self.results]
        # Which elements an unspecified one reaches is for the checks to work out.
        spoilt = self.uses_unspecified(values)
        return [np.ma.MaskedArray(each, True) for each in results] if spoilt else results

    def _vjp(
        self, arrays: Sequence[Array], cotangents: Sequence[Array | None]
    ) -> list[Array | None]:
        gradients = self.reverse._forward([*arrays, *(x for x in cotangents if x is not None)])
        return list(map(dict(zip(self._varying, gradients)).get, range(len(arrays))))


_ZEROS = BoundReference(
    lambda given: [np.zeros_like(given[0])], None, (), precision_of(FLOAT32), exact=True
)


def _addition(dtype: DType) -> BoundReference:
    return BoundReference(
        lambda terms: [np.asarray(terms[0] + terms[1])],
        lambda terms, cotangents: [cotangents[0]] * 2,
        (0, 1),
        precision_of(FLOAT64 if dtype == FLOAT64 else FLOAT32),
        elementwise=True,
        authoritative=True,
    )


def _backward(stage: Stage, gradients: dict[Value, Value]) -> Stage:
    reference, count = stage.reference, len(stage.operands)
    reached = [at for at, each in enumerate(stage.outputs) if each in gradients]
    idle = [at for at, x in enumerate(stage.outputs) if is_float(x.dtype) and at not in reached]
    floats = [at for at, each in enumerate(stage.operands) if is_float(each.dtype)]

    def rule(given: Sequence[Array]) -> list[Array]:
        arrays, cotangents = given[:count], dict(zip(reached, given[count:]))
        found: Sequence[Array | None] = [None] * count
        if reference.vjp is not None and reference.differentiable:
            if idle:
                outputs = reference.forward(arrays)
                cotangents |= {at: np.zeros(outputs[at].shape, given[-1].dtype) for at in idle}
            found = reference.vjp(arrays, list(map(cotangents.get, range(len(stage.outputs)))))
        return [
            np.ma.MaskedArray(np.zeros(arrays[at].shape), True)
            if (gradient := found[at]) is None or at not in reference.differentiable
            else gradient
            for at in floats
        ]

    return Stage(
        replace(reference, forward=rule, vjp=None, differentiable=()),
        (*stage.operands, *(gradients[stage.outputs[at]] for at in reached)),
        tuple(Value(stage.operands[at].dtype) for at in floats),
        primals=count,
    )
