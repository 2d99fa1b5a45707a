"""Calls that make ranges, patterns and windows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import (
    COMPLEX,
    FLOAT32,
    INEXACT,
    INT32,
    INTEGER,
    Array,
    is_complex,
    is_inexact,
)
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import (
    DEFAULT,
    FLAG,
    Builder,
    around,
    axis,
    chosen,
    flag,
    index_dtype,
    stretched,
)
from fuzzops.strategies.domain import MODERATE, Domain
from fuzzops.strategies.jax.moves import offset, room
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled, size, sizes


def a_count(draw: Draw, x: Tensor, most: int = 5000) -> int:
    return pick(draw, range(3)) if one_in(draw, 6) else size(draw, most)


def _float_range(draw: Draw, count: int) -> tuple[float, float, float]:
    start = pick(draw, (0.0, 0.0, 1.0, -3.0, 0.5, -0.3, 100.0, -256.0))
    step = pick(draw, (1.0, 1.0, 2.0, 0.25, 0.1, 1 / 3, -1.0, -0.7, 1e-3))
    return start, start + step * (count - pick(draw, (0, 0.5))), step


def _integer_range(draw: Draw, count: int, low: int, high: int) -> tuple[int, int, int]:
    start = min(max(pick(draw, (0, 0, 1, 100, -7, low, high, high - count)), low), high)
    step = pick(draw, (1, 1, 2, 7, -1, -3, high // 5))
    return start, min(max(start + step * count - flag(draw), low), high), step


def arange(draw: Draw, x: Tensor) -> Call:
    count = a_count(draw, x)
    start, stop, step = (
        _float_range(draw, count)
        if is_inexact(x.dtype)
        else _integer_range(draw, count, int(np.iinfo(x.dtype).min), int(np.iinfo(x.dtype).max))
    )
    attrs: dict[str, Any] = {} if step == 1 else {"step": step}
    if x.dtype not in (FLOAT32, INT32) or flag(draw):
        attrs["dtype"] = x.dtype
    return Call(*((stop,) if start == 0 and flag(draw) else (start, stop)), **attrs)


def _spacing(**options: Any) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        ends = shuffled(draw, (x, stretched(draw, x)))
        attrs = chosen(draw, x, endpoint=(DEFAULT, False), **options)
        if one_in(draw, 4) or (not is_inexact(x.dtype) and flag(draw)):
            attrs["dtype"] = pick(draw, COMPLEX if is_complex(x.dtype) else INEXACT + INTEGER)
        return Call(*ends, a_count(draw, x, room(x)), axis=axis(draw, x.ndim + 1), **attrs)

    return build


linspace = _spacing(retstep=FLAG)
geomspace = _spacing()


def logspace(draw: Draw, x: Tensor) -> Call:
    call = _spacing(base=(DEFAULT, 2, 2.0, 0.5, 1.5))(draw, x)
    if "base" in call.attrs or flag(draw):
        return call
    return Call(*call.args, {"base": stretched(draw, x)}, **call.attrs)


def ends_of_lines(case: Case) -> list[Domain]:
    """Return the endpoints' domain: any finite number, unless they are cast or subtracted."""
    free = is_inexact(case.arrays[0].dtype) and {"dtype", "retstep"}.isdisjoint(case.attrs)
    return [Domain(-math.inf, math.inf) if free else MODERATE]


def of_one_sign(rng: np.random.Generator, case: Case) -> Sequence[Array]:
    ends = [np.where(each == 0, np.ones_like(each), each) for each in case.arrays]
    if is_complex(ends[0].dtype):
        return ends
    negative = ends[0].dtype.kind != "u" and rng.random() < 0.3
    return [-np.abs(each) if negative else np.abs(each) for each in ends]


def _rectangle(draw: Draw) -> tuple[int, int | None, int]:
    """Draw a number of rows, a number of columns or None, and the offset of a diagonal."""
    rows, columns = (0 if one_in(draw, 16) else each for each in sizes(draw, 2, 4200))
    if rows < 140 and one_in(draw, 4):
        return rows, None, offset(draw, rows, rows)
    return rows, columns, offset(draw, rows, columns)


def pattern(draw: Draw, x: Tensor) -> Call:
    rows, columns, k = _rectangle(draw)
    stated = Tensor((), index_dtype(draw)) if flag(draw) else k
    return Call(rows, columns, stated, **({} if x.dtype == FLOAT32 else {"dtype": x.dtype}))


def offsets(case: Case) -> list[Domain]:
    longest = max(case.args[0], case.args[1] or 0)
    return [around(longest, each.dtype) for each in case.arrays]


def triangle(draw: Draw, x: Tensor) -> Call:
    rows, columns, k = _rectangle(draw)
    return Call(rows, k=k, m=columns)


def vander(draw: Draw, x: Tensor) -> Call:
    columns = DEFAULT if x.shape[0] < 70 and flag(draw) else a_count(draw, x, min(room(x), 300))
    return Call(x, **chosen(draw, x, N=[columns], increasing=FLAG))


def window(draw: Draw, x: Tensor) -> Call:
    return Call(a_count(draw, x))


def kaiser(draw: Draw, x: Tensor) -> Call:
    return Call(a_count(draw, x), x)
