"""Sums, Argmin and TopK."""

from typing import Any

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT, INT32, INT64, NUM, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import (
    an_axis,
    axis,
    flag,
    list_or_tuple,
    on_any_shape,
    one,
    some_axes,
)
from fuzzops.strategies.ops.constant_rules import (
    axes_differ,
    axis_in_range,
    holds_ints,
    is_bool,
    is_int,
    required,
)
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Rule
from fuzzops.strategies.ops.slots import Attribute, Input, Slot, X, kind_rule, value_rule
from fuzzops.strategies.ops.tensor_rules import (
    has_rank_from,
    illegal_dtypes,
    not_empty,
    reshaping,
    typed,
)
from fuzzops.strategies.sizes import Draw, one_in, pick, shape, size

_AXIS = Attribute("axis")
_K = Input("k", 1)
_INDEX_DTYPES = (INT32, INT64)
_TOP_K_DTYPES = (*FLOAT, INT32)


def _reduced_axes(draw: Draw, rank: int) -> Any:
    form = pick(draw, ["all", "one", "one", "some", "some", "some"]) if rank else "all"
    if form == "one":
        return axis(draw, rank)
    return list_or_tuple(draw, some_axes(draw, range(rank), rank) if form == "some" else ())


def _reduce_sum(draw: Draw, dtype: DType) -> Call:
    x = Tensor(shape(draw), dtype)
    axes = _reduced_axes(draw, x.ndim)
    omitted = axes == () and flag(draw)
    return Call(*([x] if omitted else [x, axes]), keep_dims=flag(draw))


def _reduce_log_sum_exp(draw: Draw, dtype: DType) -> Call:
    x = Tensor(shape(draw), dtype)
    return Call(x, axis=_reduced_axes(draw, x.ndim), keep_dims=flag(draw))


def _reduction_rules(slot: Slot) -> list[Rule]:
    return [
        is_bool("keep_dims"),
        *holds_ints(slot, (0,), or_int=True, or_list=True),
        axis_in_range(slot, tuples=True),
        axes_differ(slot),
        not_empty(X),
    ]


def _top_k(draw: Draw, dtype: DType) -> Call:
    *batch, last = shape(draw, 1)
    if batch and not one_in(draw, 3):
        # The longest axis gives the most to choose from.
        *batch, last = sorted((*batch, last))
    k = pick(draw, [1, last, max(last - 1, 1)]) if one_in(draw, 2) else size(draw, last)
    return Call(Tensor((*batch, last), dtype), k, sorted=not flag(draw))


OPERATORS = {
    "ReduceSum": define(
        "x, axis",
        NUM,
        _reduce_sum,
        [*typed(NUM, X), *_reduction_rules(Input("axis", 1))],
        {"keep_dims": False},
        optional_inputs=[()],
    ),
    "ReduceLogSumExp": define(
        "x",
        FLOAT,
        _reduce_log_sum_exp,
        [*required("axis"), *typed(FLOAT, X), *_reduction_rules(_AXIS)],
        {"keep_dims": False},
    ),
    "Argmin": define(
        "x",
        NUM,
        on_any_shape(one(output_type=_INDEX_DTYPES, axis=an_axis), 1),
        [
            is_int(_AXIS),
            kind_rule(
                Attribute("output_type"),
                "is int32 or int64",
                (*illegal_dtypes(_INDEX_DTYPES), None, 32),
            ),
            *typed(NUM, X),
            has_rank_from(1, X),
            axis_in_range(_AXIS),
            not_empty(X),
        ],
        {"axis": -1, "output_type": INT32},
    ),
    "TopK": define(
        "x: ... n, k",
        _TOP_K_DTYPES,
        _top_k,
        [
            is_bool("sorted"),
            *typed(_TOP_K_DTYPES, X),
            has_rank_from(1, X),
            reshaping("no dimension of x is 0", lambda old: [(0, *old)], X),
            is_int(_K),
            value_rule(_K, "is positive", (0, -1)),
            value_rule(_K, "is at most the last size", lambda call: [X.get(call).shape[-1] + 1]),
        ],
        {"sorted": True},
    ),
}
