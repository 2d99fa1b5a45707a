"""Operators with one weight per channel, and their gradients."""

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT, NUM, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import on_any_shape, one
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.slots import Input, X, inputs
from fuzzops.strategies.ops.tensor_rules import (
    has_rank,
    has_rank_from,
    not_empty,
    same_shape,
    size_fits,
    typed,
)
from fuzzops.strategies.sizes import Draw, one_in, shape

_DOUT = Input("dout", 0)
_B = Input("b", 1)


def _prelu(draw: Draw, dtype: DType) -> Call:
    x = Tensor(shape(draw, 2), dtype)
    return Call(x, Tensor((1,) if one_in(draw, 3) else x.shape[1:2], dtype))


def _prelu_rules(w: Input, x: Input, *like_x: Input) -> list[Rule]:
    def wrong_sizes(call: Call, size: int) -> list[int]:
        channels = x.get(call).shape[1]
        return [each for each in (channels + 1, channels - 1) if each > 1]

    return [
        *typed(FLOAT, x, w, *like_x),
        has_rank_from(2, x, *like_x),
        has_rank(1, w),
        size_fits(w, "has one value, or one per channel", [0], wrong_sizes),
        *(same_shape(each, x) for each in like_x),
        not_empty(x, *like_x, axes=[0]),
    ]


def _prelu_grad() -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        x, w = _prelu(draw, dtype).args
        return Call(x, x, w)

    dout, x, w = inputs("dout", "x", "w")
    return define("dout: ..., x: ..., w: c", FLOAT, build, _prelu_rules(w, x, dout))


def _bias_add(draw: Draw, dtype: DType) -> Call:
    x = Tensor(shape(draw, 2), dtype)
    return Call(x, Tensor(x.shape[1:2], dtype))


OPERATORS = {
    "PReLU": define("x, w: c", FLOAT, _prelu, _prelu_rules(Input("w", 1), X)),
    "PReLUGrad": _prelu_grad(),
    "BiasAdd": define(
        "x, b: c",
        NUM,
        _bias_add,
        [
            *typed(NUM, X, _B),
            has_rank_from(2, X),
            has_rank(1, _B),
            size_fits(_B, "has one value per channel", [0]),
            not_empty(X, axes=[0]),
        ],
    ),
    "BiasAddGrad": define(
        "dout",
        NUM,
        on_any_shape(one(), 2),
        [*typed(NUM, _DOUT), has_rank_from(2, _DOUT), not_empty(_DOUT)],
    ),
}
