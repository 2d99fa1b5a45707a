"""Binary operators that convert their inputs: mixed dtypes, and a Python scalar on one side."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Call
from fuzzops.core.dtypes import ANY, BOOL, INT, INT64, NUM, DType, finfo, is_float
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import any_pair, flag
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.slots import inputs, starting_from
from fuzzops.strategies.ops.tensor_rules import broadcasts, is_tensor, legal_dtype
from fuzzops.strategies.sizes import Draw, one_in, pick, shape

_X, _Y = inputs("x", "y")
_FLOATS = (1.0, 0.0, -0.0, 0.5, -2.5, 0.1, 1e-3, 65520.0, 1e30, -1e300)
_NOT_FINITE = (math.inf, -math.inf, math.nan)


def python_int(draw: Draw, dtype: DType) -> int:
    """Draw a Python int that fits `dtype`, or int64 if `dtype` is not an integer one."""
    limits = np.iinfo(dtype if dtype in INT else INT64)
    # Past 2**8, 2**11 and 2**24, the float dtypes in turn stop holding every int.
    awkward = (1, 0, -1, 2, 3, -7, 100, 257, 2049, 2**24 + 1, 2**31)
    fitting = [each for each in awkward if limits.min <= each <= limits.max]
    return pick(draw, [int(limits.max), int(limits.min)] if one_in(draw, 3) else fitting)


def python_float(draw: Draw, dtype: DType) -> float:
    limits = [float(finfo(dtype).max), float(finfo(dtype).tiny)] if is_float(dtype) else []
    return pick(draw, [*_FLOATS, *limits, *_NOT_FINITE])


def _either_side(draw: Draw, tensor: Tensor, other: Any) -> Call:
    return Call(other, tensor) if flag(draw) else Call(tensor, other)


def _numeric(draw: Draw, dtype: DType) -> Call:
    # Two bools would convert to bool, which is not a number.
    needs_number = dtype == BOOL
    form = pick(draw, ["same", "same", "mixed", "mixed", "scalar", "scalar"])
    if form == "scalar":
        kind = pick(draw, [float, int] if needs_number else [float, float, int, int, bool])
        scalar = (python_float if kind is float else python_int)(draw, dtype)
        return _either_side(
            draw, Tensor(shape(draw), dtype), flag(draw) if kind is bool else scalar
        )
    call = any_pair(draw, dtype)
    if form == "same" and not needs_number:
        return call
    other = pick(draw, [each for each in ANY if each != dtype])
    return _Y.put(call, replace(_Y.get(call), dtype=other))


def _logical(draw: Draw, dtype: DType) -> Call:
    if one_in(draw, 3):
        return _either_side(draw, Tensor(shape(draw), dtype), flag(draw))
    return any_pair(draw, dtype)


def _first_shape(call: Call) -> tuple[int, ...]:
    first: Tensor = trees.tensors(call.args)[0]
    return first.shape


def _int_too_wide(draw: Draw, call: Call) -> Call:
    dtype = pick(draw, (*INT, BOOL))
    limits = np.iinfo(INT64 if dtype == BOOL else dtype)
    scalar = pick(draw, [int(limits.max) + 1, int(limits.min) - 1, 2**64])
    return _either_side(draw, Tensor(_first_shape(call), dtype), scalar)


def _converts_to_bool(draw: Draw, call: Call) -> Call:
    tensor = Tensor(_first_shape(call), BOOL)
    return _either_side(draw, tensor, pick(draw, [tensor, True, False]))


def _converts_to_number(draw: Draw, call: Call) -> Call:
    tensor = Tensor(_first_shape(call), BOOL)
    numbers = [1, 0, 1.0, *(replace(tensor, dtype=each) for each in NUM)]
    return _either_side(draw, tensor, pick(draw, numbers))


def _shared_rules(legal: Sequence[DType], scalars: Sequence[Any]) -> list[Rule]:
    def two_scalars(draw: Draw, call: Call) -> Call:
        return Call(pick(draw, scalars), pick(draw, scalars))

    return [
        Rule("one input is a tensor", TypeError, "call", two_scalars),
        *starting_from(
            lambda draw, call: any_pair(draw, pick(draw, legal)),
            is_tensor(_X, or_number=True),
            is_tensor(_Y, or_number=True),
            legal_dtype(legal, _X, _Y),
            *broadcasts(_X, _Y),
        ),
    ]


def numeric_binary() -> Operator:
    rules = [
        *_shared_rules(NUM, (1.0, 2, -0.5)),
        Rule("converted dtype is a number", TypeError, "call", _converts_to_bool),
        Rule("an int fits the converted dtype", ValueError, "call", _int_too_wide),
    ]
    return define("x, y", ANY, _numeric, rules)


def logical_binary() -> Operator:
    rules = [
        *_shared_rules((BOOL,), (True, False)),
        Rule("converted dtype is bool", TypeError, "call", _converts_to_number),
    ]
    return define("x, y", (BOOL,), _logical, rules)
