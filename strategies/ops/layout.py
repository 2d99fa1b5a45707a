"""Array operators that keep a tensor's elements and change its axes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fuzzops.core.case import Call
from fuzzops.core.dtypes import ANY, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import (
    CallDrawer,
    axis,
    flag,
    list_or_tuple,
    on_any_shape,
    one,
    some_axes,
)
from fuzzops.strategies.ops.constant_rules import axes_differ, axis_in_range, holds_ints, is_int
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.slots import (
    Attribute,
    Input,
    X,
    kind_rule,
    starting_from,
    value_rule,
    with_any_element,
    with_element,
)
from fuzzops.strategies.ops.tensor_rules import (
    FOREIGN_DTYPES,
    has_rank_from,
    not_empty,
    other_shapes,
    typed,
)
from fuzzops.strategies.sizes import (
    Draw,
    element_budget,
    one_in,
    pick,
    rank,
    shape,
    shuffled,
    sizes,
)

_AXIS = Attribute("axis")
_MEMBER_COUNTS = (1, 2, 2, 3, 3, 4, 5, 9)


def _on_any_tensor(
    inputs: str, build: CallDrawer, rules: Sequence[Rule], defaults: Mapping[str, Any] | None = None
) -> Operator:
    return define(inputs, ANY, build, [*typed(ANY, X), *rules], defaults)


def flatten() -> Operator:
    return _on_any_tensor("x", on_any_shape(one(), 1), [has_rank_from(1, X), not_empty(X)])


def expand_dims() -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        x = Tensor(shape(draw), dtype)
        return Call(x, axis(draw, x.ndim + 1))

    slot = Input("axis", 1)
    in_range = axis_in_range(slot, rank=lambda call: X.get(call).ndim + 1)
    return _on_any_tensor("x, axis", build, [is_int(slot), in_range, not_empty(X)])


def squeeze() -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        dims = [size if one_in(draw, 2) else 1 for size in shape(draw)]
        ones = [at for at, size in enumerate(dims) if size == 1]
        axes = some_axes(draw, ones, len(dims)) if ones and not one_in(draw, 5) else ()
        return Call(Tensor(tuple(dims), dtype), axis=axes[0] if axes and flag(draw) else axes)

    def names_a_long_axis(draw: Draw, call: Call) -> Call:
        x = X.get(call)
        dims = x.shape or (1,)
        at = axis(draw, len(dims))
        longer = Tensor(with_element(dims, at, max(dims[at], 2)), x.dtype)
        return Call(longer, axis=pick(draw, [at, (at,)]))

    rules = [
        *holds_ints(_AXIS, (0,), or_int=True),
        axis_in_range(_AXIS, tuples=True),
        axes_differ(_AXIS),
        Rule("axis has size 1", ValueError, "call", names_a_long_axis),
        *starting_from(lambda draw, call: _AXIS.put(call, ()), not_empty(X)),
    ]
    return _on_any_tensor("x", build, rules, {"axis": ()})


def _prime_factors(number: int) -> list[int]:
    for factor in range(2, math.isqrt(number) + 1):
        if number % factor == 0:
            return [factor, *_prime_factors(number // factor)]
    return [number] if number > 1 else []


def reshape() -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        x = Tensor(shape(draw), dtype)
        factors = _prime_factors(math.prod(x.shape))
        dims = [1] * rank(draw, least=1 if factors else 0)
        for factor in factors:
            dims[pick(draw, range(len(dims)))] *= factor
        if dims and flag(draw):
            dims[pick(draw, range(len(dims)))] = -1
        return Call(x, tuple(dims))

    def count(call: Call) -> int:
        return math.prod(X.get(call).shape)

    def with_even_count(draw: Draw, call: Call) -> Call:
        x = X.get(call)
        return Call(Tensor((*x.shape, 4), x.dtype), (-1,))

    slot = Input("shape", 1)
    rules = [
        *holds_ints(slot, slot.get),
        value_rule(slot, "is positive but for -1", lambda call: [(-2,), (0, -1), (count(call), 0)]),
        value_rule(slot, "has at most one -1", lambda call: [(-1, -1), (-1, count(call), -1)]),
        value_rule(slot, "keeps the count", lambda call: [(count(call) + 1,), (count(call), 2)]),
        value_rule(slot, "leaves a whole size for -1", lambda call: [(-1, count(call) + 1)]),
        *starting_from(
            with_even_count,
            value_rule(slot, "has no signs that cancel", lambda call: [(-2, -count(call) // 2)]),
            not_empty(X),
        ),
    ]
    return _on_any_tensor("x, shape", build, rules)


def permutation_rules(slot: Input) -> list[Rule]:
    """Return the rules on the entries of a permutation, which must have at least two."""

    def shifted(call: Call, sign: int) -> list[Any]:
        perm = slot.get(call)
        return [with_element(perm, at, each + sign * len(perm)) for at, each in enumerate(perm)]

    def repeated(call: Call) -> list[Any]:
        perm = slot.get(call)
        return [with_element(perm, at, perm[at - 1]) for at in range(len(perm))]

    return [
        value_rule(slot, "is not negative", lambda call: shifted(call, -1)),
        value_rule(slot, "is in range", lambda call: shifted(call, 1)),
        value_rule(slot, "has no repeats", repeated),
    ]


def transpose() -> Operator:
    def build(draw: Draw, dtype: DType, min_rank: int = 0) -> Call:
        x = Tensor(shape(draw, min_rank if one_in(draw, 4) else 2), dtype)
        return Call(x, tuple(shuffled(draw, range(x.ndim))))

    def other_lengths(call: Call) -> list[Any]:
        perm = slot.get(call)
        return [(*perm, len(perm)), tuple(each for each in perm if each < len(perm) - 1), ()]

    slot = Input("perm", 1)
    rules = starting_from(
        lambda draw, call: build(draw, X.get(call).dtype, min_rank=2),
        *holds_ints(slot, slot.get),
        *permutation_rules(slot),
        value_rule(slot, "has one entry per axis", other_lengths),
        not_empty(X),
    )
    return _on_any_tensor("x, perm", build, rules)


def _members(draw: Draw, max_rank: int) -> tuple[int, tuple[int, ...]]:
    count = pick(draw, _MEMBER_COUNTS)
    return count, sizes(draw, rank(draw, 0, max_rank), element_budget(draw) // count)


def stack() -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        count, dims = _members(draw, max_rank=8)
        members = list_or_tuple(draw, [Tensor(dims, dtype)] * count)
        return Call(members, axis=axis(draw, len(dims) + 1))

    def first(call: Call) -> Tensor:
        member: Tensor = call.args[0][0]
        return member

    def joined_by(call: Call, strangers: Sequence[Any]) -> list[Any]:
        return with_any_element((*call.args[0], first(call)), strangers)

    def recast(call: Call) -> list[Any]:
        dtypes = [each for each in ANY if each != first(call).dtype]
        return joined_by(call, [Tensor(first(call).shape, each) for each in dtypes])

    def reshaped(call: Call) -> list[Any]:
        shapes = other_shapes(first(call).shape)
        return joined_by(call, [Tensor(each, first(call).dtype) for each in shapes])

    def foreign(call: Call) -> list[Any]:
        return [[Tensor(first(call).shape, each)] * len(call.args[0]) for each in FOREIGN_DTYPES]

    def emptied(call: Call) -> list[Any]:
        return [[Tensor((0, *first(call).shape), first(call).dtype)] * len(call.args[0])]

    slot = Input("tensors", 0)
    rules = [
        is_int(_AXIS),
        axis_in_range(_AXIS, rank=lambda call: first(call).ndim + 1),
        kind_rule(slot, "is a tuple or a list", lambda call: [first(call), None, 1.0]),
        kind_rule(slot, "holds tensors", lambda call: joined_by(call, [1.0, None, (first(call),)])),
        kind_rule(slot, "have a legal dtype", foreign),
        kind_rule(slot, "share a dtype", recast),
        value_rule(slot, "is not empty", [(), []]),
        value_rule(slot, "share a shape", reshaped),
        value_rule(slot, "have no dimension of 0", emptied),
    ]
    return define("tensors", ANY, build, rules, {"axis": 0})


def unstack() -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        count, dims = _members(draw, max_rank=7)
        along = axis(draw, len(dims) + 1)
        at = along % (len(dims) + 1)
        return Call(Tensor((*dims[:at], count, *dims[at:]), dtype), axis=along)

    rules = [is_int(_AXIS), axis_in_range(_AXIS), has_rank_from(1, X), not_empty(X)]
    return _on_any_tensor("x", build, rules, {"axis": 0})
