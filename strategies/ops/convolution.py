"""Convolutions."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT, INT8, INT32, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import in_any_letter_case
from fuzzops.strategies.kinds import Shape
from fuzzops.strategies.ops.constant_rules import (
    NOT_POSITIVE,
    has_length,
    holds_ints,
    int_from,
    is_int,
    is_pair,
    one_of,
    required,
)
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.slots import (
    Attribute,
    Input,
    X,
    starting_from,
    value_rule,
    with_any_element,
)
from fuzzops.strategies.ops.tensor_rules import has_rank, not_empty, size_fits, typed
from fuzzops.strategies.ops.windows import Window, int_or_tuple, overhanging, window
from fuzzops.strategies.sizes import Draw, one_in, pick, size, sizes

_DTYPES = (*FLOAT, INT32, INT8)
_MODES = ("valid", "same", "pad")
_DEFAULTS = {"pad_mode": "valid", "pad": 0, "stride": 1, "dilation": 1, "group": 1}
_MOST_PRODUCTS = 3_000_000
_NO_PADS = (0, 0, 0, 0)

_W = Input("w", 1)
_PAD = Attribute("pad")
_PAD_MODE = Attribute("pad_mode")


@dataclass(frozen=True)
class _Convolution:
    window: Window
    batch: int
    in_channels: int
    out_channels: int
    group: int

    @property
    def image(self) -> Shape:
        return (self.batch, self.in_channels, *self.window.both("size"))

    @property
    def weight(self) -> Shape:
        return (self.out_channels, self.in_channels // self.group, *self.window.both("kernel"))

    @property
    def output(self) -> Shape:
        return (self.batch, self.out_channels, *self.window.output)


_Spelling: TypeAlias = Callable[[Draw, DType, _Convolution], Call]


def _window(draw: Draw, *, square_steps: bool = False) -> Window:
    return window(draw, pick(draw, (*_MODES, "same", "pad")), square_steps=square_steps)


def _convolution(draw: Draw, groups: tuple[int, ...] = (1, 1, 1, 2, 2, 3, 4)) -> _Convolution:
    slid = _window(draw)
    group = pick(draw, groups)
    planes = max(slid.planes // group, 6)
    batch, reads = sizes(draw, 2, planes)
    filters = group * reads * math.prod(slid.both("kernel"))
    products = filters * batch * math.prod(slid.output)
    most = min(planes // batch, slid.room // filters, _MOST_PRODUCTS // products)
    return _Convolution(slid, batch, group * reads, group * size(draw, max(most, 3)), group)


def _window_attrs(draw: Draw, slid: Window) -> dict[str, Any]:
    return {
        "kernel_size": int_or_tuple(draw, slid.both("kernel")),
        "pad_mode": in_any_letter_case(draw, slid.mode),
        "pad": int_or_tuple(draw, slid.pads),
        "stride": int_or_tuple(draw, slid.both("stride")),
        "dilation": int_or_tuple(draw, slid.both("dilation")),
    }


def _forward(draw: Draw, dtype: DType, conv: _Convolution) -> Call:
    x, w = Tensor(conv.image, dtype), Tensor(conv.weight, dtype)
    attrs = _window_attrs(draw, conv.window)
    return Call(x, w, out_channel=conv.out_channels, **attrs, mode=1, group=conv.group)


def _backward(draw: Draw, dtype: DType, conv: _Convolution) -> Call:
    attrs = _forward(draw, dtype, conv).attrs | {"pad_list": None}
    if conv.window.mode != "same" and one_in(draw, 3):
        # `pad_list` overrides `pad_mode` and `pad`, so those get unrelated values.
        mode = pick(draw, _MODES)
        pad = pick(draw, (0, 1, (2, 0, 1, 3))) if mode == "pad" else 0
        attrs |= {
            "pad_list": conv.window.pads,
            "pad_mode": in_any_letter_case(draw, mode),
            "pad": pad,
        }
    return Call(Tensor(conv.output, dtype), Tensor(conv.weight, dtype), conv.image, **attrs)


def _depthwise(draw: Draw, dtype: DType, slid: Window) -> Call:
    multiplier = pick(draw, (1, 2, 2, 3, 3, 5))
    batch, channels = sizes(draw, 2, max(slid.planes // multiplier, 6))
    filters = 1 if one_in(draw, 3) else multiplier
    return Call(
        Tensor((batch, channels, *slid.both("size")), dtype),
        Tensor((filters, channels, *slid.both("kernel")), dtype),
        channel_multiplier=multiplier,
        **_window_attrs(draw, slid),
        mode=3,
        group=pick(draw, (1, 1, 2, 7, channels)),
    )


def _pad_rules(slot: Attribute, **kinds: bool) -> list[Rule]:
    negative = [*([-1] if kinds.get("or_int") else []), *with_any_element(_NO_PADS, [-1])]
    return [
        *holds_ints(slot, _NO_PADS, **kinds),
        has_length(slot, _NO_PADS),
        value_rule(slot, "is not negative", negative),
    ]


def _shared_rules(image: Input, count: str, mode: int) -> list[Rule]:
    other_modes = [each for each in (0, 1, 2, 3, 4, -mode) if each != mode]
    return [
        *required(count, "kernel_size"),
        *int_from(count, 1),
        *int_from("group", 1),
        *is_pair("kernel_size"),
        *is_pair("stride"),
        *is_pair("dilation"),
        is_int(Attribute("mode")),
        value_rule(Attribute("mode"), f"is {mode}", other_modes),
        *starting_from(
            lambda draw, call: _PAD.put(call, 0), *one_of("pad_mode", _MODES, ["full", "padded"])
        ),
        *starting_from(
            lambda draw, call: _PAD_MODE.put(call, "pad"), *_pad_rules(_PAD, or_int=True)
        ),
        *starting_from(
            lambda draw, call: _PAD_MODE.put(
                call, in_any_letter_case(draw, pick(draw, _MODES[:2]))
            ),
            value_rule(_PAD, "is 0 in other modes", [1, *with_any_element(_NO_PADS, [1])]),
        ),
        *typed(_DTYPES, image, _W),
        has_rank(4, image),
        has_rank(4, _W),
        size_fits(_W, "matches the input channels", [1]),
        size_fits(_W, "matches kernel_size", [2, 3]),
    ]


def _grouped_rules(image: Input, spell: _Spelling) -> list[Rule]:
    def rule(name: str, change: Callable[[Draw, _Convolution], dict[str, Any]]) -> Rule:
        def breaks(draw: Draw, call: Call) -> Call:
            conv = _convolution(draw, groups=(2, 3))
            return spell(draw, image.get(call).dtype, replace(conv, **change(draw, conv)))

        return Rule(name, ValueError, "call", breaks)

    return [
        *_shared_rules(image, "out_channel", mode=1),
        size_fits(_W, "matches out_channel", [0]),
        rule("group divides the channels", lambda _, it: {"in_channels": it.in_channels + 1}),
        rule("group divides out_channel", lambda _, it: {"out_channels": it.out_channels + 1}),
        rule("the window fits", lambda draw, it: {"window": overhanging(draw, it.window)}),
        rule("no dimension is 0", lambda _, it: {"batch": 0}),
    ]


def _conv2d() -> Operator:
    return define(
        "x: n c h w, w: o i kh kw",
        _DTYPES,
        lambda draw, dtype: _forward(draw, dtype, _convolution(draw)),
        _grouped_rules(X, _forward),
        _DEFAULTS | {"mode": 1},
    )


def _conv2d_backprop_input() -> Operator:
    dout, x_size = Input("dout", 0), Input("x_size", 2)
    rules = [
        *_grouped_rules(dout, _backward),
        *_pad_rules(Attribute("pad_list"), or_none=True),
        *holds_ints(x_size, x_size.get),
        value_rule(
            x_size, "has length 4", lambda call: [x_size.get(call)[1:], (*x_size.get(call), 1), ()]
        ),
        value_rule(
            x_size, "is positive", lambda call: with_any_element(x_size.get(call), NOT_POSITIVE)
        ),
        size_fits(dout, "matches the batch", [0]),
        size_fits(dout, "matches out_channel", [1]),
        size_fits(dout, "matches the output size", [2, 3]),
    ]
    return define(
        "dout: n o oh ow, w: o i kh kw, x_size",
        _DTYPES,
        lambda draw, dtype: _backward(draw, dtype, _convolution(draw)),
        rules,
        _DEFAULTS | {"mode": 1, "pad_list": None},
    )


def _depthwise_conv2d() -> Operator:
    def wrong_filter_counts(call: Call, filters: int) -> list[int]:
        multiplier = call.attrs["channel_multiplier"]
        return [each for each in (multiplier + 1, multiplier - 1) if each > 1]

    def overhangs(draw: Draw, call: Call) -> Call:
        slid = overhanging(draw, _window(draw, square_steps=True))
        return _depthwise(draw, X.get(call).dtype, slid)

    rules = [
        *_shared_rules(X, "channel_multiplier", mode=3),
        value_rule(Attribute("stride"), "is square", [(1, 2), (2, 1)]),
        value_rule(Attribute("dilation"), "is square", [(1, 2), (2, 1)]),
        size_fits(_W, "has 1 or channel_multiplier filters", [0], wrong_filter_counts),
        Rule("the window fits", ValueError, "call", overhangs),
        not_empty(X, axes=[0]),
        not_empty(X, _W, axes=[1]),
    ]
    return define(
        "x: n c h w, w: k c kh kw",
        _DTYPES,
        lambda draw, dtype: _depthwise(draw, dtype, _window(draw, square_steps=True)),
        rules,
        _DEFAULTS | {"mode": 3},
    )


OPERATORS = {
    "Conv2D": _conv2d(),
    "DepthwiseConv2dNative": _depthwise_conv2d(),
    "Conv2DBackpropInput": _conv2d_backprop_input(),
}
