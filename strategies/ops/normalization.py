"""Softmax and the other operators that rescale by a statistic."""

import math
from dataclasses import replace
from typing import Any

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import alike, an_axis, axis, flag, on_any_shape, one, some_axes
from fuzzops.strategies.ops.constant_rules import (
    NOT_POSITIVE_FLOATS,
    axes_differ,
    axis_in_range,
    holds_ints,
    int_from,
    is_bool,
    is_float,
    is_int,
    one_of,
)
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.slots import Attribute, X, inputs, kind_rule, starting_from, value_rule
from fuzzops.strategies.ops.tensor_rules import (
    has_rank,
    has_rank_from,
    not_empty,
    same_shape,
    size_fits,
    typed,
)
from fuzzops.strategies.sizes import Draw, pick, shape

_AXIS = Attribute("axis")
_EPSILON = Attribute("epsilon")
_X_RULES = [*typed(FLOAT, X), has_rank_from(1, X), not_empty(X)]
_INT_AXIS_RULES = [is_int(_AXIS), axis_in_range(_AXIS), *_X_RULES]

# Each attribute's default leads its options.
_LRN_OPTIONS: dict[str, Any] = {
    "depth_radius": (5, 0, 1, 1, 2, 2, 3, 40),
    "bias": (1.0, 2.0, 2.0, 0.5, 0.5, 1e-3, 1e-3, 10.0, 0.0, -1.5),
    "alpha": (1.0, 0.5, 0.5, 3.0, 3.0, 1e-4, 1e-4, 0.1, 0.0, -0.25),
    "beta": (0.5, 0.75, 0.75, 1.0, 2.0, 0.3, 1.5, 0.0, -0.5),
}
_LRN_DEFAULTS = {name: options[0] for name, options in _LRN_OPTIONS.items()}
_LRN_RULES = [*int_from("depth_radius", 0), *map(is_float, ("bias", "alpha", "beta"))]
_REGION = "ACROSS_CHANNELS"


def _softmax(draw: Draw, dtype: DType) -> Call:
    x = Tensor(shape(draw, 1), dtype)
    return Call(
        x, axis=some_axes(draw, range(x.ndim), x.ndim) if flag(draw) else axis(draw, x.ndim)
    )


def _lrn_grad_call(draw: Draw, dtype: DType) -> Call:
    call = on_any_shape(alike(3, **_LRN_OPTIONS), 4, 4)(draw, dtype)
    # With neither term, LRN divides by zero everywhere and has no gradient.
    is_void = call.attrs["bias"] == call.attrs["alpha"] == 0
    return Call(*call.args, **call.attrs | {"alpha": 1.0}) if is_void else call


def _lrn_grad() -> Operator:
    dout, x, y = inputs("dout", "x", "y")
    rules = [
        *_LRN_RULES,
        *typed(FLOAT, x, dout, y),
        has_rank(4, dout, x, y),
        same_shape(dout, x),
        same_shape(y, x),
        not_empty(dout, x, y),
    ]
    names = "dout: n c h w, x: n c h w, y: n c h w"
    return define(names, FLOAT, _lrn_grad_call, rules, _LRN_DEFAULTS)


def _batch_norm_call(draw: Draw, dtype: DType) -> Call:
    x = Tensor(shape(draw, 2), dtype)
    scale, mean = (Tensor(x.shape[1:2], pick(draw, (dtype, dtype, *FLOAT))) for _ in range(2))
    is_training = flag(draw)
    statistic = None if is_training and flag(draw) else mean
    epsilon = pick(draw, (1e-5, 1e-3, 0.1, 1.0, 1e-12))
    return Call(x, scale, scale, statistic, statistic, is_training=is_training, epsilon=epsilon)


def _with_statistics(draw: Draw, call: Call) -> Call:
    x, scale, bias, mean, variance = call.args
    return Call(x, scale, bias, mean or scale, variance or scale, **call.attrs)


def _no_statistics_in_inference(draw: Draw, call: Call) -> Call:
    return Call(*call.args[:3], None, None, **call.attrs | {"is_training": False})


def _no_channels(draw: Draw, call: Call) -> Call:
    x, *vectors = call.args
    empty = replace(x, shape=(x.shape[0], 0, *x.shape[2:]))
    return Call(empty, *(replace(each, shape=(0,)) for each in vectors), **call.attrs)


def _batch_norm() -> Operator:
    _, *vectors = inputs("x", "scale", "bias", "mean", "variance")
    rules = starting_from(
        _with_statistics,
        is_bool("is_training"),
        is_float("epsilon"),
        value_rule(_EPSILON, "is in (0, 1]", (*NOT_POSITIVE_FLOATS, 1.0000001, 2.0, math.inf)),
        *typed(FLOAT, X),
        *typed(FLOAT, *vectors[:2]),
        *typed(FLOAT, *vectors[2:]),
        Rule("inference has statistics", TypeError, "call", _no_statistics_in_inference),
        has_rank_from(2, X),
        *(has_rank(1, each) for each in vectors),
        *(size_fits(each, "has one value per channel", [0]) for each in vectors),
        size_fits(X, "has as many channels as the others", [1]),
        not_empty(X, axes=[0]),
        Rule("there is a channel", ValueError, "call", _no_channels),
    )
    names = "x, scale: c, bias: c, mean: c, variance: c"
    return define(names, FLOAT, _batch_norm_call, rules, {"is_training": False, "epsilon": 1e-5})


OPERATORS = {
    "Softmax": define(
        "x",
        FLOAT,
        _softmax,
        [
            *holds_ints(_AXIS, (0,), or_int=True),
            value_rule(_AXIS, "is not empty", [()], "call"),
            axis_in_range(_AXIS, tuples=True),
            axes_differ(_AXIS),
            *_X_RULES,
        ],
        {"axis": -1},
    ),
    "LogSoftmax": define(
        "x", FLOAT, on_any_shape(one(axis=an_axis), 1), _INT_AXIS_RULES, {"axis": -1}
    ),
    "L2Normalize": define(
        "x",
        FLOAT,
        on_any_shape(one(epsilon=(1e-4, 1e-12, 0.5, 30.0, 1, 4), axis=an_axis), 1),
        [
            kind_rule(_EPSILON, "is an int or a float", (True, "1.0", None, (1.0,))),
            value_rule(_EPSILON, "is positive", (0, -1, *NOT_POSITIVE_FLOATS)),
            *_INT_AXIS_RULES,
        ],
        {"axis": 0, "epsilon": 1e-4},
    ),
    "LRN": define(
        "x: n c h w",
        FLOAT,
        on_any_shape(one(**_LRN_OPTIONS, norm_region=[_REGION]), 4, 4),
        [
            *_LRN_RULES,
            *one_of("norm_region", [_REGION], ["WITHIN_CHANNEL"]),
            *typed(FLOAT, X),
            has_rank(4, X),
            not_empty(X),
        ],
        _LRN_DEFAULTS | {"norm_region": _REGION},
    ),
    "LRNGrad": _lrn_grad(),
    "BatchNorm": _batch_norm(),
}
