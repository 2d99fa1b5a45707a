"""Calls of the products and diagonals in jax.numpy.linalg."""

import math
from itertools import pairwise
from typing import Any

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT32, FLOAT64, INT32, is_complex, is_float
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import DEFAULT, chosen, either_sign, stretched
from fuzzops.strategies.jax.matrices import side
from fuzzops.strategies.kinds import Shape
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled, size, sizes


def _accumulation(draw: Draw, x: Tensor) -> dict[str, Any]:
    narrow = x.dtype.itemsize < 4 and x.dtype.kind != "b"
    wider = [FLOAT32 if is_float(x.dtype) else INT32] * narrow
    return chosen(draw, x, precision=(DEFAULT, "highest"), preferred_element_type=(DEFAULT, *wider))


def matmul(draw: Draw, x: Tensor) -> Call:
    batch = stretched(draw, Tensor(x.shape[:-2], x.dtype)).shape
    columns = size(draw, 6000 // max(math.prod(x.shape), 1) + 2)
    shape = x.shape[-1:] if one_in(draw, 5) else (*batch, x.shape[-1], columns)
    return Call(x, Tensor(shape, x.dtype), **_accumulation(draw, x))


def vecdot(draw: Draw, x: Tensor) -> Call:
    summed = pick(draw, range(-x.ndim, 0))
    shape = [1 if at != summed and one_in(draw, 4) else x.shape[at] for at in range(-x.ndim, 0)]
    along = either_sign(draw, summed + x.ndim, x.ndim)
    return Call(x, Tensor(tuple(shape), x.dtype), axis=along, **_accumulation(draw, x))


def tensordot(draw: Draw, x: Tensor) -> Call:
    count, free = pick(draw, range(x.ndim + 1)), sizes(draw, pick(draw, range(3)), 6)
    if one_in(draw, 3):
        y = Tensor(x.shape[x.ndim - count :] + free, x.dtype)
        return Call(x, y, axes=count, **_accumulation(draw, x))
    own = shuffled(draw, range(x.ndim))[:count]
    shape = (*(x.shape[at] for at in own), *free)
    order = shuffled(draw, range(len(shape)))
    axes = (
        tuple(either_sign(draw, at, x.ndim) for at in own),
        tuple(either_sign(draw, order.index(at), len(shape)) for at in range(count)),
    )
    y = Tensor(tuple(shape[at] for at in order), x.dtype)
    return Call(x, y, axes=axes, **_accumulation(draw, x))


def outer(draw: Draw, x: Tensor) -> Call:
    other = Tensor((size(draw, 6000 // max(x.shape[0], 1)),), x.dtype)
    return Call(*shuffled(draw, [x, other]))


def cross(draw: Draw, x: Tensor) -> Call:
    at = pick(draw, range(x.ndim + 1))
    shapes = (x.shape, tuple(1 if one_in(draw, 4) else each for each in x.shape))
    operands = [Tensor((*shape[:at], 3, *shape[at:]), x.dtype) for shape in shapes]
    return Call(*shuffled(draw, operands), axis=either_sign(draw, at, x.ndim + 1))


def chain(draw: Draw, x: Tensor) -> Call:
    sides = [side(draw) for _ in range(pick(draw, (3, 4, 4, 5, 6)))]
    shapes: list[Shape] = list(pairwise(sides))
    shapes[0], shapes[-1] = shapes[0][one_in(draw, 3) :], shapes[-1][: 2 - one_in(draw, 3)]
    return Call([Tensor(shape, x.dtype) for shape in shapes])


def diagonal_offset(draw: Draw, x: Tensor) -> int:
    rows, columns = x.shape[-2:]
    return pick(draw, (0, 1, -1, 2, -2, columns - 1, columns, 1 - rows, -rows - 1))


def summing_dtype(draw: Draw, x: Tensor) -> Any:
    wider = x.dtype if is_complex(x.dtype) else FLOAT64 if is_float(x.dtype) else INT32
    return pick(draw, (DEFAULT, DEFAULT, wider))
