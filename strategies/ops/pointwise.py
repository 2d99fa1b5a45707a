"""Ready-made `Operator` records for elementwise primitives that convert no dtype."""

from collections.abc import Sequence

from fuzzops.core.dtypes import FLOAT, DType
from fuzzops.strategies.calls import any_pair, on_any_shape, one
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator
from fuzzops.strategies.ops.slots import X, inputs
from fuzzops.strategies.ops.tensor_rules import broadcasts, not_empty, typed


def unary(dtypes: Sequence[DType]) -> Operator:
    return define("x", dtypes, on_any_shape(one()), [*typed(dtypes, X), not_empty(X)])


def float_binary(*names: str) -> Operator:
    left, right = inputs(*names)
    rules = [*typed(FLOAT, left, right), *broadcasts(left, right)]
    return define(", ".join(names), FLOAT, any_pair, rules)
