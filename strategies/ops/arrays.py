"""Operators that build, cast, select and rearrange arrays."""

import math
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import ANY, BOOL, FLOAT32, INT, INT32, INT64, NUM, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import flag, list_or_tuple, on_any_shape, one
from fuzzops.strategies.ops import layout
from fuzzops.strategies.ops.constant_rules import (
    NOT_FLOATS,
    NOT_POSITIVE,
    holds_ints,
    is_float,
    required,
)
from fuzzops.strategies.ops.conversion import python_float, python_int
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.pointwise import unary
from fuzzops.strategies.ops.slots import (
    Attribute,
    Input,
    X,
    inputs,
    kind_rule,
    starting_from,
    value_rule,
    with_any_element,
)
from fuzzops.strategies.ops.tensor_rules import (
    FOREIGN_DTYPES,
    has_rank,
    is_tensor,
    legal_dtype,
    not_empty,
    same_shape,
    typed,
)
from fuzzops.strategies.sizes import Draw, one_in, pick, shape, shuffled, size

_DTYPE = Input("dtype", 1)
_DTYPE_RULES = [
    kind_rule(_DTYPE, "is a dtype", (None, 1, 1.0, (FLOAT32,), Tensor((), FLOAT32))),
    kind_rule(_DTYPE, "is legal", FOREIGN_DTYPES),
]
_RANGE_DTYPES = (FLOAT32, INT32)


def _castable_number(draw: Draw, target: DType) -> Any:
    """Draw a Python number whose cast to `target` the contract specifies."""
    kind = pick(draw, [float, int, bool])
    if kind is float and target in INT:
        return pick(draw, [1.0, 2.7, 0.5, -0.9, 127.5, *([-2.7] if np.iinfo(target).min else [])])
    return (
        flag(draw) if kind is bool else (python_int if kind is int else python_float)(draw, target)
    )


def _cast() -> Operator:
    def of_tensor(draw: Draw, dtype: DType) -> Call:
        return Call(Tensor(shape(draw), dtype), pick(draw, ANY))

    def build(draw: Draw, dtype: DType) -> Call:
        if one_in(draw, 6):
            return Call(_castable_number(draw, dtype), dtype)
        return of_tensor(draw, dtype)

    tensor_rules = starting_from(
        lambda draw, call: of_tensor(draw, _DTYPE.get(call)),
        is_tensor(X, or_number=True),
        legal_dtype(ANY, X),
        not_empty(X),
    )
    return define("x, dtype", ANY, build, [*tensor_rules, *_DTYPE_RULES])


def _filled() -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        return Call(size(draw, 5000) if one_in(draw, 4) else shape(draw), dtype)

    slot = Input("shape", 0)
    rules = [
        *holds_ints(slot, (2, 1), or_int=True),
        value_rule(slot, "is positive", (*NOT_POSITIVE, *with_any_element((2, 3), NOT_POSITIVE))),
        *_DTYPE_RULES,
    ]
    return define("shape, dtype", ANY, build, rules)


def _select() -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        dims = shape(draw)
        return Call(Tensor(dims, BOOL), Tensor(dims, dtype), Tensor(dims, dtype))

    cond, x, y = inputs("cond", "x", "y")
    rules = [
        *typed((BOOL,), cond),
        *typed(ANY, x, y),
        same_shape(cond, x),
        same_shape(x, y),
        same_shape(y, x),
        not_empty(cond, x, y),
    ]
    return define("cond: ..., x: ..., y: ...", ANY, build, rules)


def _invert_permutation() -> Operator:
    def permuting(draw: Draw, count: int) -> Call:
        return Call(list_or_tuple(draw, shuffled(draw, range(count))))

    slot = Input("perm", 0)
    rules = starting_from(
        lambda draw, call: permuting(draw, pick(draw, range(2, 7))),
        *holds_ints(slot, slot.get, or_list=True),
        *layout.permutation_rules(slot),
        value_rule(slot, "is not empty", [(), []]),
    )
    return define("perm", (INT64,), lambda draw, dtype: permuting(draw, size(draw, 33)), rules)


def _range_call(draw: Draw, dtype: DType) -> Call:
    x = Tensor(shape(draw, 1, 1), dtype)
    delta = pick(draw, (1.0, 2.0, 0.5, 0.1, 7.25, -1.0, -0.25, -3.0))
    span = math.copysign(pick(draw, (1.0, 0.125, 10.0, 1000.0)), delta)
    if one_in(draw, 4):
        return Call(x, start=span, limit=None, delta=delta)
    start = pick(draw, (0.0, 1.0, -2.0, 0.5, -7.75, 0.3, 1000.0))
    return Call(x, start=start, limit=start + span, delta=delta)


def _leads_nowhere(draw: Draw, call: Call) -> Call:
    start, limit, delta = (call.attrs[name] for name in ("start", "limit", "delta"))
    no_span = {"start": 0.0} if limit is None else {"limit": start}
    change = pick(draw, [{"delta": -delta}, {"delta": 0.0}, no_span, {"delta": math.nan}])
    return Call(*call.args, **call.attrs | change)


def _range() -> Operator:
    not_limits = [each for each in NOT_FLOATS if each is not None]
    rules = [
        *required("start"),
        is_float("start"),
        kind_rule(Attribute("limit"), "is a float or None", not_limits),
        is_float("delta"),
        Rule("delta leads from start to limit", ValueError, "constructor", _leads_nowhere),
        *typed(_RANGE_DTYPES, X),
        has_rank(1, X),
        not_empty(X),
    ]
    return define("x: n", _RANGE_DTYPES, _range_call, rules, {"limit": None, "delta": 1.0})


OPERATORS = {
    "Flatten": layout.flatten(),
    "ExpandDims": layout.expand_dims(),
    "Squeeze": layout.squeeze(),
    "Reshape": layout.reshape(),
    "Transpose": layout.transpose(),
    "Cast": _cast(),
    "Ones": _filled(),
    "Zeros": _filled(),
    "Select": _select(),
    "Stack": layout.stack(),
    "Unstack": layout.unstack(),
    "InvertPermutation": _invert_permutation(),
    "Range": _range(),
    "Unique": define(
        "x: n", NUM, on_any_shape(one(), 1, 1), [*typed(NUM, X), has_rank(1, X), not_empty(X)]
    ),
    "TensorShape": unary(ANY),
}
