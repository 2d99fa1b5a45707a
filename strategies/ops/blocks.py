"""Operators that move blocks of an image to the channels or the batch, and back."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from fuzzops.core.case import Call
from fuzzops.core.dtypes import ANY, NUM, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import CallDrawer, flag
from fuzzops.strategies.kinds import Shape
from fuzzops.strategies.ops.constant_rules import (
    NOT_INTS,
    NOT_POSITIVE,
    has_length,
    holds_ints,
    int_from,
    required,
)
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.slots import (
    Attribute,
    X,
    kind_rule,
    starting_from,
    value_rule,
    with_any_element,
    with_element,
)
from fuzzops.strategies.ops.tensor_rules import has_rank, not_empty, size_fits, typed
from fuzzops.strategies.sizes import Draw, element_budget, pick, sizes

_Margins: TypeAlias = list[tuple[int, int]]

_BLOCK_SIZES = (2, 2, 3, 3, 4, 5)
_BLOCK_SIDES = (1, 2, 2, 3, 3, 4, 5)
_MARGINS = (0, 1, 1, 2, 3, 6)
_BLOCK_SHAPE = Attribute("block_shape")
_BLOCK_SIZE_RULES = [*required("block_size"), *int_from("block_size", 2)]
_BLOCK_SHAPE_RULES = [
    *required("block_shape"),
    *holds_ints(_BLOCK_SHAPE, (1, 1), or_list=True),
    has_length(_BLOCK_SHAPE, (2, 2)),
    value_rule(_BLOCK_SHAPE, "is positive", with_any_element([2, 2], NOT_POSITIVE)),
]


def _on_image(dtypes: Sequence[DType], build: CallDrawer, rules: Sequence[Rule]) -> Operator:
    return define("x: n c h w", dtypes, build, [*rules, *typed(dtypes, X), has_rank(4, X)])


def _grid(draw: Draw, block: Shape) -> Shape:
    """Draw the batch size, the channels, and the number of blocks down and across."""
    return sizes(draw, 4, max(element_budget(draw) // math.prod(block), 120))


def _one_more(call: Call, size: int) -> list[int]:
    return [size + 1]


def _space_to_depth() -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        side = pick(draw, _BLOCK_SIZES)
        n, c, h, w = _grid(draw, (side, side))
        return Call(Tensor((n, c, h * side, w * side), dtype), block_size=side)

    divides = size_fits(X, "divides into blocks", [2, 3], _one_more)
    return _on_image(ANY, build, [*_BLOCK_SIZE_RULES, divides, not_empty(X)])


def _depth_to_space() -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        side = pick(draw, _BLOCK_SIZES)
        n, c, h, w = _grid(draw, (side, side))
        return Call(Tensor((n, c * side**2, h, w), dtype), block_size=side)

    def inexact(call: Call, channels: int) -> list[int]:
        return [channels + 1, channels + call.attrs["block_size"]]

    divides = size_fits(X, "divides into blocks", [1], inexact)
    return _on_image(ANY, build, [*_BLOCK_SIZE_RULES, divides, not_empty(X)])


def _margins(draw: Draw, lengths: Shape) -> _Margins:
    """Draw paddings or crops that leave at least one cell of each length."""
    if pick(draw, range(8)) == 0:
        return [(0, 0)] * len(lengths)
    drawn = []
    for length in lengths:
        first = min(pick(draw, _MARGINS), length - 1)
        second = min(pick(draw, _MARGINS), length - 1 - first)
        drawn.append((second, first) if flag(draw) else (first, second))
    return drawn


def _margin_rules(slot: Attribute) -> list[Rule]:
    def with_row(rows: Sequence[Any]) -> list[Any]:
        return with_any_element([[0, 0], [0, 0]], rows)

    return [
        *required(slot.name),
        kind_rule(slot, "is a tuple or a list", (0, None, "00", 0.0)),
        kind_rule(slot, "holds tuples or lists", [[0, 0], *with_row([0, None, "00"])]),
        kind_rule(slot, "holds ints", with_row(with_any_element([0, 0], NOT_INTS))),
        has_length(slot, [[0, 0], [0, 0]]),
        value_rule(slot, "has rows of length 2", with_row([[0], [0, 0, 0], []])),
        value_rule(slot, "is not negative", with_row([[-1, 0], [0, -1], [-1, 1]])),
    ]


def _batch_call(
    margin_name: str, image: Callable[[Shape, Shape, _Margins], Shape], *, square: bool
) -> Callable[..., Call]:
    def build(draw: Draw, dtype: DType, sides: Shape = _BLOCK_SIDES) -> Call:
        block = (
            (pick(draw, _BLOCK_SIZES),) * 2 if square else (pick(draw, sides), pick(draw, sides))
        )
        grid = _grid(draw, block)
        margins = _margins(draw, (grid[2] * block[0], grid[3] * block[1]))
        outer, inner = (list if flag(draw) else tuple for _ in range(2))
        attrs: dict[str, Any] = (
            {"block_size": block[0]} if square else {"block_shape": outer(block)}
        )
        attrs[margin_name] = outer(map(inner, margins))
        return Call(Tensor(image(grid, block, margins), dtype), **attrs)

    return build


def _batch_rules(
    build: Callable[..., Call], margin_name: str, divided: Sequence[int], *, square: bool
) -> list[Rule]:
    return [
        *(_BLOCK_SIZE_RULES if square else _BLOCK_SHAPE_RULES),
        *_margin_rules(Attribute(margin_name)),
        not_empty(X, axes=[0, 1]),
        *starting_from(
            # A side of 1 would divide everything.
            lambda draw, call: build(draw, X.get(call).dtype, sides=_BLOCK_SIZES),
            size_fits(X, "divides into blocks", divided, _one_more),
        ),
    ]


def _space_to_batch(*, square: bool) -> Operator:
    def image(grid: Shape, block: Shape, paddings: _Margins) -> Shape:
        spatial = (count * side - sum(pads) for count, side, pads in zip(grid[2:], block, paddings))
        return (*grid[:2], *spatial)

    build = _batch_call("paddings", image, square=square)
    return _on_image(NUM, build, _batch_rules(build, "paddings", [2, 3], square=square))


def _batch_to_space(*, square: bool) -> Operator:
    def image(grid: Shape, block: Shape, crops: _Margins) -> Shape:
        return (grid[0] * math.prod(block), *grid[1:])

    def crops_everything(draw: Draw, call: Call) -> Call:
        at = pick(draw, range(2))
        side = call.attrs["block_size"] if square else call.attrs["block_shape"][at]
        total = X.get(call).shape[2 + at] * side + pick(draw, (0, 0, 1))
        first = pick(draw, (0, total // 2, total))
        call.attrs["crops"] = with_element(call.attrs["crops"], at, (first, total - first))
        return call

    build = _batch_call("crops", image, square=square)
    leaves_a_cell = Rule("crops leave a cell", ValueError, "call", crops_everything)
    return _on_image(NUM, build, [*_batch_rules(build, "crops", [0], square=square), leaves_a_cell])


OPERATORS = {
    "SpaceToDepth": _space_to_depth(),
    "DepthToSpace": _depth_to_space(),
    "SpaceToBatchND": _space_to_batch(square=False),
    "BatchToSpaceND": _batch_to_space(square=False),
    "SpaceToBatch": _space_to_batch(square=True),
    "BatchToSpace": _batch_to_space(square=True),
}
