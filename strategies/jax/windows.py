"""Calls of XLA's padding, convolutions and windowed reductions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import (
    BFLOAT16,
    COMPLEX,
    FLOAT,
    FLOAT32,
    FLOAT64,
    INTEGER,
    DType,
    is_inexact,
)
from fuzzops.core.trees import Tensor
from fuzzops.reference.sliding import UFUNCS, Sliding, channels_last, dilated, identity
from fuzzops.strategies.calls import DEFAULT, chosen, flag
from fuzzops.strategies.domain import EVERYTHING, MODERATE, Domain
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled, sizes

_NAMED = ("SAME", "VALID", "SAME_LOWER")
_SIDES = (0, 0, 1, 1, 2, 3, 5, -1, -1, -2, -4)
_STEPS = (1, 1, 2, 2, 3)
_TERMS = Domain(-100, 100, EVERYTHING.special)
_PRECISE = {"precision": "highest"}


def _sides(draw: Draw, size: int, least: int) -> tuple[int, int]:
    """Draw low and high padding, possibly negative, that leaves at least `least` elements."""
    low, high = pick(draw, _SIDES), pick(draw, _SIDES)
    lacking = max(least - size - low - high, 0)
    return (low + lacking, high) if flag(draw) else (low, high + lacking)


def _busy(draw: Draw, rank: int) -> list[int]:
    """Pick only a few axes to work on, since each one multiplies the size."""
    return shuffled(draw, range(rank))[: pick(draw, (1, 2, 2, 3))]


def pad(draw: Draw, x: Tensor) -> Call:
    config = [(0, 0, 0)] * x.ndim
    for axis in _busy(draw, x.ndim):
        step = pick(draw, _STEPS)
        config[axis] = (*_sides(draw, dilated(x.shape[axis], step), not one_in(draw, 8)), step - 1)
    return Call(x, Tensor((), x.dtype), tuple(config))


def _sliding(draw: Draw, shape: Sequence[int], named: bool, dilates: bool = True) -> Sliding:
    widths = (1, 2, 3, 3, 4, 5, 8, 17, 33)[: (9, 9, 6, 4)[len(shape)]]
    window = tuple(min(pick(draw, widths), size + 1) for size in shape)
    strides, base, spread = (tuple(pick(draw, _STEPS) for _ in shape) for _ in range(3))
    strides = window if one_in(draw, 4) else strides
    sliding = Sliding(window, strides, (), None, spread if dilates and flag(draw) else None)
    if named:
        fits = all(a <= b for a, b in zip(sliding.extents, shape)) or one_in(draw, 6)
        return replace(sliding, padding=pick(draw, _NAMED if fits else _NAMED[::2]))
    steps = base if dilates and flag(draw) else None
    spans = map(dilated, shape, steps or [1] * len(shape))
    least = [0 if one_in(draw, 30) else each for each in sliding.extents]
    padding = tuple(_sides(draw, *each) for each in zip(spans, least))
    return replace(sliding, padding=padding, base_dilation=steps)


def reduce_window(draw: Draw, x: Tensor) -> Call:
    names = {"b": [*UFUNCS][1:3] + [*UFUNCS][4:], "c": ["add", "mul"]}.get(x.dtype.kind)
    name = pick(draw, names or ["add", "max", "min", *UFUNCS][: 7 if is_inexact(x.dtype) else None])
    busy = _busy(draw, x.ndim)
    sliding = _sliding(draw, [x.shape[axis] for axis in busy], one_in(draw, 3))

    def everywhere(given: Any, idle: Any = 1) -> Any:
        if given is None or isinstance(given, str):
            return given
        return tuple(dict(zip(busy, given)).get(axis, idle) for axis in range(x.ndim))

    options = {
        "window_strides": None if one_in(draw, 8) else everywhere(sliding.strides),
        "padding": everywhere(sliding.padding, (0, 0)),
        "base_dilation": everywhere(sliding.base_dilation),
        "window_dilation": everywhere(sliding.window_dilation),
        "opaque": one_in(draw, 5) or None,
    }
    given = {key: each for key, each in options.items() if each is not None}
    return Call(x, identity(UFUNCS[name], x.dtype), name, everywhere(sliding.sizes), **given)


def reduced(case: Case) -> list[Domain]:
    multiplies = case.args[2] == "mul" and is_inexact(case.arrays[0].dtype)
    return [Domain(-4, 4, EVERYTHING.special) if multiplies else EVERYTHING]


def terms(case: Case) -> list[Domain]:
    inputs = case.arrays[0].dtype
    if is_inexact(inputs):
        return [_TERMS]
    return [
        MODERATE if is_inexact(case.attrs.get("preferred_element_type", inputs)) else EVERYTHING
    ]


def _accumulator(draw: Draw, x: Tensor) -> Any:
    if not one_in(draw, 3):
        return DEFAULT
    among: Sequence[DType]
    if x.dtype.kind in "iu":
        among = (*INTEGER, FLOAT32, FLOAT64)
    else:
        among = COMPLEX if x.dtype in COMPLEX else FLOAT
    wider = (each for each in among if each.itemsize > x.dtype.itemsize and each != BFLOAT16)
    return pick(draw, [*(each for each in wider if np.can_cast(x.dtype, each)), x.dtype])


@dataclass(frozen=True)
class _Images:
    """A convolution's input, before its axes are put in an order."""

    batch: int
    features: int
    spatial: tuple[int, ...]
    numbers: tuple[str, ...]
    like: Tensor

    def arranged(self, side: int, first: int, second: int, spatial: Sequence[int]) -> Tensor:
        """Return an operand with its axes in layout order. `side` is 0 for lhs, and 1 for rhs."""
        letters = ("NC", "OI")[side] + self.numbers[1].replace("O", "").replace("I", "")
        named = dict(zip(letters, (first, second, *spatial)))
        return replace(self.like, shape=tuple(named[each] for each in self.numbers[side]))

    def lhs(self, batch_groups: int = 1, feature_groups: int = 1) -> Tensor:
        return self.arranged(
            0, self.batch * batch_groups, self.features * feature_groups, self.spatial
        )


def _images(draw: Draw, x: Tensor, any_order: bool = True, budget: int = 1200) -> _Images:
    count = pick(draw, (1, 1, 1, 2, 2, 2, 2, 3, 3, 0))
    batch = pick(draw, (1, 2, 3))
    features = pick(draw, [each for each in (1, 1, 2, 3, 4, 8, 17) if 10 * batch * each <= budget])
    shape = [batch, features, *sizes(draw, count, budget // (batch * features))]
    if not x.size:
        shape[pick(draw, range(len(shape)))] = 0
    letters = "HWD"[:count]
    numbers: tuple[str, ...] = (f"NC{letters}", f"OI{letters}", f"NC{letters}")
    if any_order and not one_in(draw, 3):
        numbers = tuple("".join(shuffled(draw, each)) for each in numbers)
    elif any_order and flag(draw):
        numbers = channels_last(count)
    return _Images(shape[0], shape[1], tuple(shape[2:]), numbers, x)


def _outputs(draw: Draw) -> int:
    return pick(draw, (1, 1, 2, 3, 5, 9))


def _options(images: _Images, sliding: Sliding) -> dict[str, Any]:
    dilations = {"lhs_dilation": sliding.base_dilation, "rhs_dilation": sliding.window_dilation}
    given = {name: each for name, each in dilations.items() if each is not None}
    return {**given, "dimension_numbers": images.numbers, **_PRECISE}


def _accumulating(draw: Draw, x: Tensor) -> dict[str, Any]:
    return chosen(draw, x, preferred_element_type=_accumulator) | _PRECISE


def conv_general_dilated(draw: Draw, x: Tensor) -> Call:
    kind = pick(draw, (None, "feature_group_count", "batch_group_count"))
    groups = pick(draw, (2, 2, 3, 4, 8)) if kind else 1
    images = _images(draw, x, budget=1200 // groups)
    sliding = _sliding(draw, images.spatial, one_in(draw, 4))
    lhs = images.lhs(groups, 1) if kind == "batch_group_count" else images.lhs(1, groups)
    rhs = images.arranged(1, _outputs(draw) * groups, images.features, sliding.sizes)
    options = _options(images, sliding) | _accumulating(draw, x) | ({kind: groups} if kind else {})
    return Call(lhs, rhs, sliding.strides, sliding.padding, **options)


def conv(draw: Draw, x: Tensor, general: bool = False) -> Call:
    images = _images(draw, x, any_order=False)
    sliding = _sliding(draw, images.spatial, not general or one_in(draw, 5), dilates=general)
    rhs = images.arranged(1, _outputs(draw), images.features, sliding.sizes)
    dilations = (sliding.base_dilation, sliding.window_dilation) if general else ()
    moves = (sliding.strides, sliding.padding, *dilations)
    return Call(images.lhs(), rhs, *moves, **_accumulating(draw, x))


def conv_with_general_padding(draw: Draw, x: Tensor) -> Call:
    return conv(draw, x, general=True)


def conv_transpose(draw: Draw, x: Tensor) -> Call:
    images = _images(draw, x, budget=300)
    sliding, consistent = _sliding(draw, images.spatial, named=True), flag(draw)
    strides = tuple(pick(draw, _STEPS) for _ in images.spatial)
    padding: Any = pick(draw, _NAMED[:2])
    if flag(draw):
        spans = map(dilated, images.spatial, strides)
        padding = tuple(_sides(draw, *each) for each in zip(spans, sliding.extents))
        if consistent:
            padding = tuple((n - 1 - a, n - 1 - b) for n, (a, b) in zip(sliding.extents, padding))
    options = _options(images, sliding) | _accumulating(draw, x)
    options |= {"transpose_kernel": flag(draw), "use_consistent_padding": consistent}
    if images.numbers == channels_last(len(images.spatial)):
        del options["dimension_numbers"]
    features = [_outputs(draw), images.features][:: -1 if options["transpose_kernel"] else 1]
    rhs = images.arranged(1, features[0], features[1], sliding.sizes)
    return Call(images.lhs(), rhs, strides, padding, **options)


def patches(draw: Draw, x: Tensor) -> Call:
    images = _images(draw, x, budget=300)
    sliding = _sliding(draw, images.spatial, one_in(draw, 3))
    options = _options(images, sliding) | _accumulating(draw, x)
    return Call(images.lhs(), sliding.sizes, sliding.strides, sliding.padding, **options)


def conv_local(draw: Draw, x: Tensor) -> Call:
    images = _images(draw, x, budget=100)
    sliding = _sliding(draw, images.spatial, one_in(draw, 3))
    positions = sliding.windows(np.zeros(images.spatial, bool)).shape[:-1]
    depth = images.features * math.prod(sliding.sizes)
    rhs = images.arranged(1, pick(draw, (1, 2, 3)), depth, positions)
    moves = (sliding.strides, sliding.padding, sliding.sizes)
    return Call(images.lhs(), rhs, *moves, **_options(images, sliding))
