"""The reference of a network: its blueprint, evaluated in NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzops.core.blueprint import Blueprint
from fuzzops.core.caching import by_signature
from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT32, FLOAT64, Array, DType
from fuzzops.core.precision import Precision, precision_of
from fuzzops.oracle.flow import Flow
from fuzzops.oracle.reference import BoundReference, Reference, calling_reference
from fuzzops.reference.network import evaluate, ones
from fuzzops.reference.tape import Tape

SIGNATURES_KEPT = 32
_NUDGES = 61  # The number of perturbations: a prime, so that they do not repeat along an axis.
_ONES = BoundReference(lambda _: [np.ones(_NUDGES)], None, (), precision_of(FLOAT64), exact=True)


@dataclass(frozen=True)
class Outline:
    """The properties of a network's results that depend on its signature alone."""

    dtypes: list[DType]
    exact: bool
    precision: Precision


def outline_of(blueprint: Blueprint) -> Outline:
    with np.errstate(all="ignore"):
        results = evaluate(blueprint, ones, tape := Tape())
    needs_x64 = tape.wide and next(blueprint.named_tensors())[1].dtype == FLOAT64
    precision = precision_of(FLOAT64 if needs_x64 else FLOAT32)
    return Outline([each.dtype for each in results], tape.exact, precision)


class NetworkReference(Reference):
    """Evaluates the blueprint of a case in NumPy."""

    def __init__(self, blueprint: Callable[[Case], Blueprint]) -> None:
        self._blueprint = blueprint
        self._outline = by_signature(lambda case: outline_of(blueprint(case)), SIGNATURES_KEPT)

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        with calling_reference(case):
            return self._outline(case).dtypes

    def bind(self, case: Case) -> BoundReference:
        """Bind the whole program as one stage, since error bounds over many would grow useless.

        The stage gets a vector of ones besides the case's tensors. The checks perturb it like any
        input, and the tape perturbs each rounded intermediate value to match.
        """
        blueprint = self._blueprint(case)
        with calling_reference(case):
            outline = self._outline(case)
        precision = outline.precision

        def forward(arrays: Sequence[Array]) -> list[Array]:
            nudges = (arrays[-1] - 1) / precision.reach
            # Larger perturbations have other purposes, and do not model rounding.
            rounds = 0 < np.abs(nudges).max() < 2
            tape = Tape(arrays[-1].dtype, nudges if rounds else None)
            with calling_reference(case):
                results = evaluate(blueprint, lambda slot: arrays[slot.position], tape)
            return [each.observed() for each in results]

        flow = Flow(case.arrays)
        operands = [*flow.inputs, *flow.add(_ONES, [], [precision.dtype])]
        stage = BoundReference(
            forward, None, (), precision, exact=outline.exact, authoritative=True
        )
        return flow.reference(flow.add(stage, operands, outline.dtypes), differentiable=())


class UniqueReference(NetworkReference):
    """The reference of programs that call Unique, whose first output has no static length.

    Each call gives three results: the distinct values, their indices, and the shape of the first.
    """

    def inferred_shapes(self, shapes: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        return [shape if at % 3 else (-1,) for at, shape in enumerate(shapes)]
