"""The record that describes one primitive's valid and invalid calls, and its strategy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from hypothesis import strategies as st

from fuzzops.core import trees
from fuzzops.core.case import Call, Case, Rejection
from fuzzops.core.dtypes import DType
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.sizes import Draw, drawn_by, pick


@dataclass(frozen=True)
class Rule:
    """One rule of the contract, and how to break that rule alone."""

    name: str
    error: type[Exception]
    stage: str  # "constructor" or "call"
    breaks: Callable[[Draw, Call], Call]
    """Turns a valid call, which it may mutate, into an invalid one. It never rejects a draw."""


@dataclass(frozen=True)
class Operator:
    """The inputs, dtypes, valid calls and rules of one primitive."""

    inputs: str
    """The inputs' names, each with its axes' names if its rank is fixed: "x: n c h w, axis"."""

    dtypes: Sequence[DType]
    """The legal dtypes of the leading tensor."""

    call: Callable[[Draw, DType], Call]
    """Draws a valid call in one of those dtypes, with a `Tensor` for each array."""

    rules: Sequence[Rule]

    domains: Callable[[Case], Mapping[int, Domain]] = field(default=lambda case: {})
    """Returns the domain of each tensor whose values are restricted, keyed by its position."""


class OperatorStrategy(CaseStrategy):
    """Draws the valid and the invalid calls that an `Operator` describes."""

    def __init__(self, name: str, operator: Operator) -> None:
        self.name = name
        self.operator = operator
        self.dtypes = operator.dtypes

    def signatures(self, dtype: DType | None) -> st.SearchStrategy[Case]:
        return drawn_by(self._valid, dtype)

    def _valid(self, draw: Draw, dtype: DType | None) -> Case:
        call = self.operator.call(draw, pick(draw, self.dtypes) if dtype is None else dtype)
        return Case(self.name, call.args, call.attrs)

    def domains(self, case: Case) -> Sequence[Domain]:
        narrowed = self.operator.domains(case)
        return [narrowed.get(position, EVERYTHING) for position in range(len(case.arrays))]

    def invalid(self) -> Mapping[str, st.SearchStrategy[Case]]:
        return {rule.name: drawn_by(self._break, rule) for rule in self.operator.rules}

    def _break(self, draw: Draw, rule: Rule) -> Case:
        call = rule.breaks(draw, self.operator.call(draw, pick(draw, self.dtypes)))
        # No rule depends on a tensor's values.
        rejection = Rejection(rule.error.__name__, rule.stage, rule.name)
        attrs = {name: with_ones(value) for name, value in call.attrs.items()}
        return Case(self.name, with_ones(call.args), attrs, rejection)


def with_ones(tree: Any) -> Any:
    return trees.with_tensors(tree, (np.ones(x.shape, x.dtype) for x in trees.tensors(tree)))
