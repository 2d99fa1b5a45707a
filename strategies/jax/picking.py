"""Calls of NumPy's functions that take or put elements by index or by condition."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BOOL, INT8, INT32, INTEGER, UINT16
from fuzzops.core.trees import Tensor
from fuzzops.reference.selection import PROMISED
from fuzzops.reference.shapes import ints
from fuzzops.strategies.calls import (
    DEFAULT,
    an_axis_or_none,
    chosen,
    flag,
    list_or_tuple,
    stretched,
)
from fuzzops.strategies.jax.indexing import index_shape
from fuzzops.strategies.jax.indices import (
    MODES,
    Slot,
    constant_index,
    fill_value,
    indices_of,
    promises,
    reachable,
    scalar,
    values_for,
)
from fuzzops.strategies.sizes import Draw, one_in, pick, size, sizes

_MOST_CHOICES = 260


def _length(x: Any, axis: int | None) -> int:
    return int(x.size if axis is None else x.shape[axis])


def _condition(draw: Draw, shape: tuple[int, ...]) -> Tensor:
    return Tensor(shape, pick(draw, (BOOL, BOOL, BOOL, INT32, INT8, UINT16)))


def _some_values(draw: Draw, x: Tensor, needed: int) -> Any:
    """Draw values to insert, which may be fewer or more than `needed`."""
    return values_for(draw, Tensor(sizes(draw, pick(draw, (1, 1, 2)), 2 * needed + 2), x.dtype))


def take(draw: Draw, x: Tensor) -> Call:
    modes = (DEFAULT, "fill", "clip", "wrap")
    options = chosen(draw, x, axis=an_axis_or_none, mode=modes, fill_value=fill_value)
    length = _length(x, options["axis"])
    if length and one_in(draw, 12):
        return Call(x, constant_index(draw, length, -length, strays=True), **options)
    indices = indices_of(draw, index_shape(draw, length, x.size // max(length, 1)))
    if one_in(draw, 4):
        options |= promises(draw, indices.size <= len(reachable(length, indices.dtype, False)))
    return Call(x, indices, **options)


def take_slots(
    a: Any, indices: Any, axis: int | None = None, mode: str | None = None, **_: Any
) -> list[Slot]:
    return [Slot(indices, _length(a, axis), mode != "clip")]


def _along(draw: Draw, x: Tensor, axis: int | None, repeats: bool) -> Tensor:
    """Draw the indices of `take_along_axis` or `put_along_axis`.

    With `repeats`, an axis of size 1 broadcasts, and the indices may outnumber the positions.
    """
    length = _length(x, axis)
    count = length and size(draw, min(length + 2 * repeats, 300))
    if axis is None:
        return indices_of(draw, [count])
    shape = [1 if one_in(draw, 5) else 3 if each == 1 and repeats else each for each in x.shape]
    shape[axis] = count
    return indices_of(draw, shape)


def take_along_axis(draw: Draw, x: Tensor) -> Call:
    wraps = (DEFAULT, DEFAULT, True, False)
    options = chosen(draw, x, mode=MODES, fill_value=fill_value, wrap_negative_indices=wraps)
    axis = an_axis_or_none(draw, x)
    return Call(x, _along(draw, x, axis, flag(draw)), axis=axis, **options)


def take_along_slots(arr: Any, indices: Any, axis: int | None = -1, **options: Any) -> list[Slot]:
    wraps = options.get("wrap_negative_indices", options.get("mode") != PROMISED)
    return [Slot(indices, _length(arr, axis), wraps)]


def put_along_axis(draw: Draw, x: Tensor) -> Call:
    axis = an_axis_or_none(draw, x)
    indices = _along(draw, x, axis, one_in(draw, 8))
    values = values_for(draw, Tensor(indices.shape, x.dtype))
    return Call(x, indices, values, axis, inplace=False, **chosen(draw, x, mode=MODES))


def put_along_slots(arr: Any, indices: Any, values: Any, axis: int | None, **_: Any) -> list[Slot]:
    return [Slot(indices, _length(arr, axis))]


def put(draw: Draw, x: Tensor) -> Call:
    indices = indices_of(draw, index_shape(draw, x.size, 1))
    options = chosen(draw, x, mode=(DEFAULT, "clip", "wrap"))
    return Call(x, indices, _some_values(draw, x, indices.size), inplace=False, **options)


def put_slots(a: Any, ind: Any, v: Any, mode: str | None = None, **_: Any) -> list[Slot]:
    return [Slot(ind, a.size, mode != "clip")]


def place(draw: Draw, x: Tensor) -> Call:
    mask = _condition(draw, (x.size,) if one_in(draw, 6) else x.shape)
    return Call(x, mask, _some_values(draw, x, x.size // 2), inplace=False)


def fill_diagonal(draw: Draw, x: Tensor) -> Call:
    if x.ndim > 2:
        x = Tensor((math.ceil(x.size ** (1 / x.ndim)),) * x.ndim, x.dtype)
    return Call(x, _some_values(draw, x, min(x.shape)), inplace=False)


def choose(draw: Draw, x: Tensor) -> Call:
    mode = pick(draw, ("clip", "wrap"))
    if x.ndim and 0 < x.shape[0] <= _MOST_CHOICES and flag(draw):
        return Call(stretched(draw, indices_of(draw, x.shape[1:])), x, mode=mode)
    choices = [x, *(values_for(draw, x) for _ in range(pick(draw, range(5))))]
    return Call(stretched(draw, indices_of(draw, x.shape)), choices, mode=mode)


def choose_slots(a: Any, choices: Any, mode: str) -> list[Slot]:
    return [Slot(a, len(choices), mode == "wrap")]


def _kept(draw: Draw, x: Tensor, count: int) -> dict[str, Any]:
    lengths = (count, count // 2, pick(draw, range(count + 1)))
    return chosen(draw, x, size=lengths, fill_value=fill_value)


def compress(draw: Draw, x: Tensor) -> Call:
    axis = an_axis_or_none(draw, x)
    count = _length(x, axis)
    count = pick(draw, (count, count, pick(draw, range(count + 1))))
    return Call(_condition(draw, (count,)), x, axis=axis, **_kept(draw, x, count))


def extract(draw: Draw, x: Tensor) -> Call:
    condition = _condition(draw, pick(draw, (x.shape, x.shape, x.shape[::-1], (x.size // 2,))))
    return Call(condition, x, **_kept(draw, x, condition.size))


def select(draw: Draw, x: Tensor) -> Call:
    others = [stretched(draw, x) for _ in range(pick(draw, range(5)))]
    conditions = [stretched(draw, x, BOOL) for _ in (x, *others)]
    default = pick(draw, ([scalar(draw, x)], [stretched(draw, x)], []))
    return Call(conditions, [x, *others], *default)


def piecewise(draw: Draw, x: Tensor) -> Call:
    count = pick(draw, range(1, 5))
    pieces = [
        pick(draw, ("negative", "positive", "conjugate", scalar(draw, x)))
        for _ in range(count + flag(draw))
    ]
    return Call(x, [Tensor(x.shape, BOOL)] * count, pieces)


def _dims(draw: Draw) -> tuple[int, ...]:
    return sizes(draw, pick(draw, (1, 2, 2, 3, 4)), pick(draw, (120, 4000, 70_000, 2**31 - 1)))


def ravel_multi_index(draw: Draw, x: Tensor) -> Call:
    dims = _dims(draw)
    fitting = [each for each in INTEGER if math.prod(dims) - 1 <= np.iinfo(each).max]
    dtypes = [DEFAULT] * len(fitting) + fitting if x.dtype in fitting else fitting
    options = chosen(draw, x, mode=("clip", "wrap", "ignore"), order=(DEFAULT, "F"), dtype=dtypes)
    return Call(list_or_tuple(draw, [x, *(stretched(draw, x) for _ in dims[1:])]), dims, **options)


def ravel_slots(multi_index: Sequence[Any], dims: Sequence[int], mode: str, **_: Any) -> list[Slot]:
    return [Slot(each, size, mode == "wrap") for each, size in zip(multi_index, dims)]


def unravel_index(draw: Draw, x: Tensor) -> Call:
    dims = sizes(draw, pick(draw, (1, 2, 2, 3, 4)))
    return Call(x, dims[0] if len(dims) == 1 and flag(draw) else dims)


def unravel_slots(indices: Any, shape: Any) -> list[Slot]:
    return [Slot(indices, math.prod(ints(shape)))]
