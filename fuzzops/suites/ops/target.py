"""A built-in primitive as a target."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fuzzops import ops
from fuzzops.core import trees
from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import FLOAT64, INT64, is_float
from fuzzops.core.errors import SetupError
from fuzzops.core.source import Source
from fuzzops.core.trees import Tensor
from fuzzops.engine.space import CaseSpace
from fuzzops.engine.target import Target
from fuzzops.execution.subject import Subject
from fuzzops.reference import REFERENCES
from fuzzops.strategies.ops import OPERATORS, strategy_of
from fuzzops.strategies.shape_string import axis_names
from fuzzops.suites.constants import simpler_calls
from fuzzops.suites.ops.budget import BUDGET
from fuzzops.suites.ops.reference import PrimitiveReference


def primitive_target(name: str) -> Target:
    reference = PrimitiveReference(REFERENCES[name])
    subject = PrimitiveSubject(name, reference)
    space = PrimitiveSpace(subject, reference)
    # A default run reaches every dtype as well as every check.
    signatures = max(BUDGET.signatures, len(space.strategy.dtypes))
    return Target(name, space, subject, reference, replace(BUDGET, signatures=signatures))


class PrimitiveSubject(Subject):
    """Constructs and calls one primitive of `fuzzops.ops`."""

    validates = has_every_rule = True

    def __init__(self, name: str, contract: PrimitiveReference) -> None:
        self.name, self._contract = name, contract

    def construct(self, case: Case) -> Any:
        return getattr(ops, self.name)(**case.attrs)

    def function(self, case: Case) -> Callable[..., Any]:
        function = super().function(case)
        return lambda *arrays: _as_arrays(function(*arrays))

    def ship(self, case: Case) -> Callable[..., Any]:
        return self.function(case)  # A primitive jits itself.

    def infer(self, case: Case) -> list[Tensor]:
        structs = (jax.ShapeDtypeStruct(each.shape, each.dtype) for each in case.arrays)
        inferred = self.construct(case).infer(*trees.with_tensors(case.args, structs))
        return [Tensor(each.shape, each.dtype) for each in jax.tree.leaves(inferred)]

    def traceable(self, case: Case) -> bool:
        return not self._contract.unknown_length

    def needs_x64(self, case: Case) -> bool:
        return super().needs_x64(case) or self._contract.needs_x64(case)

    def source(self) -> Source:
        return Source("fuzzops.ops", attribute=self.name, constructed=True)


class PrimitiveSpace(CaseSpace):
    """The legal calls of one built-in primitive."""

    def __init__(self, subject: Subject, reference: PrimitiveReference) -> None:
        self.name, self.strategy = subject.name, strategy_of(subject.name)
        self._subject, self._reference = subject, reference

    def layout(self, case: Case) -> Layout:
        inputs = [each.partition(":") for each in OPERATORS[self.name].inputs.split(",")]
        layout = Layout([], [])
        for (position, *rest), leaf in trees.walk(case.args):
            if trees.is_tensor(leaf):
                name, _, axes = (
                    inputs[int(position)] if int(position) < len(inputs) else ("extra", "", "")
                )
                layout.tensors.append(".".join([name.strip(), *map(str, rest)]))
                layout.axes.append(axis_names(tuple(axes.split()), leaf.ndim))
        return layout

    def admit(self, case: Case) -> Case | None:
        if not all(each.size for each in case.arrays):
            return None
        try:
            self._subject.construct(case)
            with np.errstate(all="ignore"):
                self._reference.bind(case).forward(
                    [x.astype(FLOAT64) if is_float(x.dtype) else x for x in case.arrays]
                )
        except (SetupError, TypeError, ValueError):
            return None
        return case

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        return simpler_calls(case)


def _as_arrays(result: Any) -> Any:
    """Convert a tuple of Python ints to one int64 vector, and leave other results as they are."""
    constant = isinstance(result, tuple) and all(isinstance(each, int) for each in result)
    return np.array(result, INT64) if constant else result
