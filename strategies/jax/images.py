"""Calls that resample an image."""

import math
from collections.abc import Sequence

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import FLOAT32, INT32, DType, is_inexact, part_dtype
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import DEFAULT, Builder, chosen, list_or_tuple, some_axes
from fuzzops.strategies.domain import MODERATE, Domain
from fuzzops.strategies.sizes import Draw, one_in, pick, size, sizes

_BORDERS = (DEFAULT, "constant", "nearest", "mirror", "wrap", "reflect")
_FILLS = (DEFAULT, DEFAULT, 0, 1, 7)
_FLOAT_FILLS = (*_FILLS, -1.5, math.nan)
_POINTS = 60
_ROOM = 2000  # elements
_OPTIONS = {"antialias": (DEFAULT, True, False, False), "precision": (DEFAULT, DEFAULT, "highest")}
_SCALES = Domain(0.125, 8)


def _position_dtype(draw: Draw, x: Tensor) -> DType:
    own = is_inexact(x.dtype) and not one_in(draw, 4)
    return part_dtype(x.dtype) if own else FLOAT32


def coordinates(draw: Draw, x: Tensor) -> Call:
    """Draw points as one tensor for each axis, or as the rows of a single tensor."""
    shape = sizes(draw, pick(draw, (1, 1, 2, 0)), _POINTS)
    dtype = INT32 if one_in(draw, 8) else _position_dtype(draw, x)
    listed = list_or_tuple(draw, [Tensor(shape, dtype)] * x.ndim)
    points = Tensor((x.ndim, *shape), dtype) if one_in(draw, 3) else listed
    fills = _FLOAT_FILLS if is_inexact(x.dtype) else _FILLS
    return Call(x, points, **chosen(draw, x, order=(1, 1, 0), mode=_BORDERS, cval=fills))


def coordinate_domains(case: Case) -> list[Domain]:
    """Let the points lie in the image, and up to two of its lengths outside."""
    shape = case.arrays[0].shape
    lengths = shape if len(case.arrays) > len(shape) else [max(shape)]
    return [MODERATE, *(Domain(-2 * each, 3 * each) for each in lengths)]


def _new_shape(draw: Draw, x: Tensor, axes: Sequence[int]) -> Sequence[int]:
    shape = list(x.shape)
    for axis in (at for at in axes if shape[at]):
        own = shape[axis]
        most = max(_ROOM * own // (math.prod(shape) or own), own)
        near = (2 * own, own // 2, own + 1, own - 1, 3 * own, own // 3, own, 1, size(draw, most))
        shape[axis] = pick(draw, [n for n in near if 0 < n <= most])
    return list_or_tuple(draw, shape)


def resize(methods: Sequence[str]) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        shape = _new_shape(draw, x, some_axes(draw, range(x.ndim), x.ndim))
        return Call(x, shape, pick(draw, methods), **chosen(draw, x, **_OPTIONS))

    return build


def scale_and_translate(methods: Sequence[str]) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        axes = some_axes(draw, range(x.ndim), x.ndim)
        per_axis = Tensor((len(axes),), _position_dtype(draw, x))
        args = (x, _new_shape(draw, x, axes), axes, per_axis, per_axis, pick(draw, methods))
        return Call(*args, **chosen(draw, x, **_OPTIONS))

    return build


def warp_domains(case: Case) -> list[Domain]:
    """Keep the translations near the result's sizes, so that most results show some image."""
    reach = min(case.args[1][axis] for axis in case.args[2]) + 1
    return [MODERATE, _SCALES, Domain(-reach, reach)]
