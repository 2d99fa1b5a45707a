"""Activations, rounding, arithmetic, comparisons and logic."""

import math

from fuzzops.core.dtypes import FLOAT, NUM
from fuzzops.strategies.calls import on_any_shape, one
from fuzzops.strategies.ops.constant_rules import is_float
from fuzzops.strategies.ops.conversion import logical_binary, numeric_binary
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.pointwise import float_binary, unary
from fuzzops.strategies.ops.slots import Attribute, X, value_rule
from fuzzops.strategies.ops.tensor_rules import not_empty, typed

_ELU_RULES = [
    is_float("alpha"),
    value_rule(Attribute("alpha"), "is 1.0", (0.5, 0.0, -1.0, 1.0000001, math.nan)),
    *typed(FLOAT, X),
    not_empty(X),
]

OPERATORS = {
    "ReLU": unary(NUM),
    "ReLU6": unary(FLOAT),
    "Elu": define("x", FLOAT, on_any_shape(one(alpha=[1.0])), _ELU_RULES, {"alpha": 1.0}),
    "Sigmoid": unary(FLOAT),
    "Tanh": unary(FLOAT),
    "LogSigmoid": unary(FLOAT),
    "Gelu": unary(FLOAT),
    "Sign": unary(NUM),
    "Round": unary(NUM),
    "Add": numeric_binary(),
    "Sub": numeric_binary(),
    "Mul": numeric_binary(),
    "Maximum": numeric_binary(),
    "LessEqual": numeric_binary(),
    "Greater": numeric_binary(),
    "LogicalAnd": logical_binary(),
    "LogicalOr": logical_binary(),
    "Atan2": float_binary("y", "x"),
}
