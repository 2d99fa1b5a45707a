"""Whole operators that work element by element and convert nothing."""

from collections.abc import Sequence

from fuzzops.dtypes import FLOAT, DType
from fuzzops.strategies.operators.calls import alike, broadcasting
from fuzzops.strategies.operators.define import define
from fuzzops.strategies.operators.slots import X, inputs
from fuzzops.strategies.operators.tensor_rules import broadcasts, not_empty, typed
from fuzzops.strategies.primitive import Operator


def unary(dtypes: Sequence[DType]) -> Operator:
    return define("x", dtypes, alike(1), [*typed(dtypes, X), not_empty(X)])


def float_binary(*names: str) -> Operator:
    left, right = inputs(*names)
    rules = [*typed(FLOAT, left, right), *broadcasts(left, right)]
    return define(", ".join(names), FLOAT, broadcasting, rules)
