"""Pooling, and Unfold, which slides the same window."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT, NUM, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import in_any_letter_case, list_or_tuple
from fuzzops.strategies.ops.constant_rules import (
    NOT_POSITIVE,
    has_length,
    holds_ints,
    is_pair,
    one_of,
    required,
)
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.slots import Attribute, X, value_rule, with_element
from fuzzops.strategies.ops.tensor_rules import has_rank, not_empty, typed
from fuzzops.strategies.ops.windows import Window, int_or_tuple, overhanging, window
from fuzzops.strategies.sizes import Draw, pick, sizes

_MODES = ("valid", "same")
_OTHER_MODES = ("pad", "full")
_UNFOLD_FIELDS = {"ksizes": "kernel", "strides": "stride", "rates": "dilation"}


def _sliding(
    dtypes: Sequence[DType],
    spell: Callable[[Draw, DType, Window], Call],
    rules: Sequence[Rule],
    defaults: Mapping[str, Any],
    *,
    dilated: bool,
) -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        return spell(draw, dtype, window(draw, pick(draw, (*_MODES, "same")), dilated=dilated))

    def overhangs(draw: Draw, call: Call) -> Call:
        slid = overhanging(draw, window(draw, "valid", dilated=dilated))
        return spell(draw, X.get(call).dtype, slid)

    image_rules = [
        *typed(dtypes, X),
        has_rank(4, X),
        not_empty(X, axes=[0, 1]),
        Rule("the window fits", ValueError, "call", overhangs),
    ]
    return define("x: n c h w", dtypes, build, [*rules, *image_rules], defaults)


def _pool_call(draw: Draw, dtype: DType, slid: Window) -> Call:
    return Call(
        Tensor((*sizes(draw, 2, slid.planes), *slid.both("size")), dtype),
        kernel_size=int_or_tuple(draw, slid.both("kernel")),
        strides=int_or_tuple(draw, slid.both("stride")),
        pad_mode=in_any_letter_case(draw, slid.mode),
    )


def _older_keyword(draw: Draw, call: Call) -> Call:
    old, new = pick(draw, [("ksize", "kernel_size"), ("padding", "pad_mode")])
    call.attrs[old] = call.attrs.pop(new)
    return call


def _pool() -> Operator:
    rules = [
        *is_pair("kernel_size"),
        *is_pair("strides"),
        *one_of("pad_mode", _MODES, _OTHER_MODES),
        Rule("older keywords are refused", TypeError, "constructor", _older_keyword),
    ]
    defaults = {"kernel_size": 1, "strides": 1, "pad_mode": "valid"}
    return _sliding(FLOAT, _pool_call, rules, defaults, dilated=False)


def _unfold_call(draw: Draw, dtype: DType, slid: Window) -> Call:
    cells = math.prod(slid.both("kernel")) * math.prod(slid.output)
    planes = sizes(draw, 2, min(slid.planes, max(slid.room // cells, 6)))
    attrs = {
        name: list_or_tuple(draw, (1, *slid.both(field), 1))
        for name, field in _UNFOLD_FIELDS.items()
    }
    x = Tensor((*planes, *slid.both("size")), dtype)
    return Call(x, **attrs, padding=in_any_letter_case(draw, slid.mode))


def _unfold() -> Operator:
    ones = [1, 1, 1, 1]
    rules = [*required(*_UNFOLD_FIELDS), *one_of("padding", _MODES, _OTHER_MODES)]
    for slot in map(Attribute, _UNFOLD_FIELDS):
        not_positive = [with_element(ones, at, each) for each in NOT_POSITIVE for at in (1, 2)]
        rules += [
            *holds_ints(slot, ones, or_list=True),
            has_length(slot, ones),
            value_rule(slot, "is positive", not_positive),
            value_rule(slot, "starts and ends with 1", [[2, 1, 1, 1], [1, 1, 1, 2], (1, 1, 2, 2)]),
        ]
    return _sliding(NUM, _unfold_call, rules, {"padding": "valid"}, dilated=True)


OPERATORS = {
    "MaxPool": _pool(),
    "AvgPool": _pool(),
    "MaxPoolWithArgmax": _pool(),
    "Unfold": _unfold(),
}
