"""The reference of a network: its blueprint, evaluated in NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzops.core.blueprint import Blueprint
from fuzzops.core.caching import by_signature
from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT32, FLOAT64, Array, DType
from fuzzops.core.precision import Precision, precision_of
from fuzzops.oracle.reference import BoundReference, Reference, calling_reference
from fuzzops.reference.composition import Composition
from fuzzops.reference.network import evaluate, ones

SIGNATURES_KEPT = 32


@dataclass(frozen=True)
class Outline:
    """The properties of a network's results that depend on its signature alone."""

    dtypes: list[DType]
    exact: bool
    precision: Precision


def outline_of(blueprint: Blueprint) -> Outline:
    with np.errstate(all="ignore"):
        results = evaluate(blueprint, ones, composition := Composition())
    needs_x64 = next(blueprint.named_tensors())[1].dtype == FLOAT64
    precision = precision_of(FLOAT64 if needs_x64 else FLOAT32)
    return Outline([each.dtype for each in results], composition.exact, precision)


class NetworkReference(Reference):
    """Evaluates the blueprint of a case in NumPy."""

    def __init__(self, blueprint: Callable[[Case], Blueprint]) -> None:
        self._blueprint = blueprint
        self._outline = by_signature(lambda case: outline_of(blueprint(case)), SIGNATURES_KEPT)

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        with calling_reference(case):
            return self._outline(case).dtypes

    def bind(self, case: Case) -> BoundReference:
        blueprint = self._blueprint(case)
        with calling_reference(case):
            outline = self._outline(case)

        def forward(arrays: Sequence[Array]) -> list[Array]:
            with calling_reference(case):
                results = evaluate(blueprint, lambda slot: arrays[slot.position], Composition())
            return [each.data for each in results]

        return BoundReference(
            forward,
            None,
            (),
            outline.precision,
            prescribed=True,
            exact=outline.exact,
            authoritative=True,
        )


class UniqueReference(NetworkReference):
    """The reference of programs that call Unique, whose first output has no static length.

    Each call gives three results: the distinct values, their indices, and the shape of the first.
    """

    def inferred_shapes(self, shapes: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        return [shape if at % 3 else (-1,) for at, shape in enumerate(shapes)]
