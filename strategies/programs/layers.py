"""Valid and invalid calls of the layers, adapted from those of their primitives where they fit."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT, FLOAT32, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import flag
from fuzzops.strategies.ops import OPERATORS as PRIMITIVES
from fuzzops.strategies.ops.constant_rules import (
    NOT_POSITIVE_FLOATS,
    int_from,
    is_bool,
    is_float,
    required,
)
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.slots import Attribute, X, kind_rule, starting_from, value_rule
from fuzzops.strategies.ops.tensor_rules import has_rank, not_empty, other_shapes, size_fits, typed
from fuzzops.strategies.sizes import Draw, one_in, pick, sizes

_NAMED = ("zeros", "ones", "normal")
_STATISTICS = {
    "gamma_init": "ones",
    "beta_init": "zeros",
    "moving_mean_init": "zeros",
    "moving_var_init": "ones",
}
_CONV_DEFAULTS = {"stride": 1, "pad_mode": "same", "padding": 0, "dilation": 1, "group": 1}


def _renamed(call: Call, names: Mapping[str, str]) -> Call:
    return Call(*call.args, **{names.get(name, name): x for name, x in call.attrs.items()})


def _initialiser(draw: Draw, shape: tuple[int, ...]) -> Any:
    return pick(draw, _NAMED) if one_in(draw, 3) else Tensor(shape, FLOAT32)


def _initialiser_rules(name: str, shape: Callable[[Call], tuple[int, ...]]) -> list[Rule]:
    slot = Attribute(name)
    return [
        kind_rule(slot, "is a string or a tensor", (0, 1.0, None, ("ones",), [1.0])),
        value_rule(slot, "is a known initialiser", ("", "one", "uniform")),
        value_rule(
            slot,
            "has the Parameter's shape",
            lambda call: [Tensor(each, FLOAT32) for each in other_shapes(shape(call))],
        ),
    ]


def _as_conv2d(call: Call) -> Call:
    """Convert a call of the primitive Conv2D to one of the layer nn.Conv2d."""
    x = call.args[0]
    attrs = _renamed(call, {"out_channel": "out_channels", "pad": "padding"}).attrs
    attrs.pop("mode", None)
    return Call(x, **_CONV_DEFAULTS | {"in_channels": x.shape[1], "pad_mode": "valid"} | attrs)


def _conv2d_call(draw: Draw, dtype: DType) -> Call:
    primitive = PRIMITIVES["Conv2D"].call(draw, dtype)
    weight, call = primitive.args[1].shape, _as_conv2d(primitive)
    bias = {"has_bias": flag(draw), "bias_init": _initialiser(draw, weight[:1])}
    return Call(*call.args, **call.attrs, **bias, weight_init=_initialiser(draw, weight))


def _weight_shape(call: Call) -> tuple[int, ...]:
    attrs, kernel = call.attrs, call.attrs["kernel_size"]
    window = kernel if isinstance(kernel, tuple) else (kernel, kernel)
    return (attrs["out_channels"], attrs["in_channels"] // attrs["group"], *window)


def _from_conv2d_primitive(rule: Rule) -> Rule:
    def breaks(draw: Draw, call: Call) -> Call:
        return _as_conv2d(rule.breaks(draw, PRIMITIVES["Conv2D"].call(draw, FLOAT32)))

    words = [{"out_channel": "out_channels", "pad": "padding"}.get(x, x) for x in rule.name.split()]
    # The layer checks `group` in its constructor, which needs the weight's shape.
    stage = "constructor" if words[:2] == ["group", "divides"] else rule.stage
    return Rule(" ".join(words), rule.error, stage, breaks)


def _conv2d() -> Operator:
    subjects = ("out_channel", "kernel_size", "stride", "pad_mode", "pad", "dilation", "group")
    inherited = [
        _from_conv2d_primitive(rule)
        for rule in PRIMITIVES["Conv2D"].rules
        if rule.name.split()[0] in subjects or rule.name == "the window fits"
    ]
    rules = [
        *inherited,
        *required("in_channels"),
        *int_from("in_channels", 1),
        is_bool("has_bias"),
        *_initialiser_rules("weight_init", _weight_shape),
        *starting_from(
            lambda draw, call: Attribute("has_bias").put(call, True),
            *_initialiser_rules("bias_init", lambda call: _weight_shape(call)[:1]),
        ),
        *typed([FLOAT32], X),
        has_rank(4, X),
        size_fits(X, "has in_channels channels", [1]),
        not_empty(X, axes=[0]),
    ]
    defaults = _CONV_DEFAULTS | {"has_bias": False, "weight_init": "normal", "bias_init": "zeros"}
    return define("x: n c h w", [FLOAT32], _conv2d_call, rules, defaults)


def _batch_norm_call(draw: Draw, dtype: DType) -> Call:
    x = Tensor(sizes(draw, 4, pick(draw, (24, 600, 4200))), dtype)
    return Call(
        x,
        num_features=x.shape[1],
        eps=pick(draw, (1e-5, 1e-3, 0.1, 1.0)),
        momentum=pick(draw, (0.9, 0.1, 0.5, 0.997, 0.0, 1.0)),
        affine=not one_in(draw, 3),
        **{name: _initialiser(draw, x.shape[1:2]) for name in _STATISTICS},
    )


def _batch_norm() -> Operator:
    rules = [
        *required("num_features"),
        *int_from("num_features", 1),
        *map(is_float, ("eps", "momentum")),
        value_rule(Attribute("eps"), "is in (0, 1]", (*NOT_POSITIVE_FLOATS, 1.0000001, math.inf)),
        value_rule(Attribute("momentum"), "is in [0, 1]", (-1e-6, 1.0000001, 2.0, math.nan)),
        is_bool("affine"),
        *typed(FLOAT, X),
        has_rank(4, X),
        size_fits(X, "has num_features channels", [1]),
        not_empty(X, axes=[0, 2, 3]),
    ]
    for name in _STATISTICS:
        rules += _initialiser_rules(name, lambda call: (call.attrs["num_features"],))
    defaults = {"eps": 1e-5, "momentum": 0.9, "affine": True, **_STATISTICS}
    return define("x: n c h w", FLOAT, _batch_norm_call, rules, defaults)


def _max_pool() -> Operator:
    pool, names = PRIMITIVES["MaxPool"], {"strides": "stride"}

    def respelled(rule: Rule) -> Rule:
        def breaks(draw: Draw, call: Call) -> Call:
            return _renamed(rule.breaks(draw, _renamed(call, {"stride": "strides"})), names)

        return replace(rule, name=rule.name.replace("strides", "stride"), breaks=breaks)

    primitives_keyword = Rule(
        "strides is refused",
        TypeError,
        "constructor",
        lambda draw, call: Call(*call.args, strides=1),
    )
    return replace(
        pool,
        call=lambda draw, dtype: _renamed(pool.call(draw, dtype), names),
        rules=[*map(respelled, pool.rules), primitives_keyword],
    )


OPERATORS = {
    "nn.Conv2d": _conv2d(),
    "nn.BatchNorm2d": _batch_norm(),
    "nn.MaxPool2d": _max_pool(),
    "nn.ReLU": PRIMITIVES["ReLU"],
    "nn.Flatten": PRIMITIVES["Flatten"],
    "nn.SoftmaxCrossEntropyWithLogits": PRIMITIVES["SoftmaxCrossEntropyWithLogits"],
}
