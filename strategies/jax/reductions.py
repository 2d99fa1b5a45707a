"""Calls of reductions, scans, and the methods of ufuncs."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import (
    BOOL,
    COMPLEX,
    COMPLEX64,
    FLOAT32,
    FLOAT64,
    INTEGER,
    Array,
    DType,
    finfo,
    is_complex,
    is_float,
    is_inexact,
    part_dtype,
)
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import (
    DEFAULT,
    FLAG,
    Builder,
    Option,
    an_axis,
    axes_or_none,
    chosen,
    flag,
    index_dtype,
    one,
    some_axes,
    stretched,
)
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.jax.function import Domains
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled, sizes

NONFINITE = (math.inf, -math.inf, math.nan)


def with_tensors(call: Call, **tensors: Tensor | None) -> Call:
    """Add to a call, by keyword, the `tensors` that are not None."""
    given = {name: each for name, each in tensors.items() if each is not None}
    return Call(*call.args, given, **call.attrs) if given else call


def any_axes(draw: Draw, x: Tensor) -> Any:
    return () if one_in(draw, 20) else axes_or_none(draw, x)


def plain_axis(draw: Draw, x: Tensor) -> int:
    return pick(draw, range(x.ndim))


def plain_axes(draw: Draw, x: Tensor) -> tuple[int, ...]:
    if not x.ndim or one_in(draw, 12):
        return ()
    return tuple(each % x.ndim for each in some_axes(draw, range(x.ndim), x.ndim))


def reduced_axes(x: Any, axis: Any) -> list[int]:
    stated = range(x.ndim) if axis is None else np.ravel(axis)
    return [int(each) % x.ndim for each in stated]


def at_least(x: Tensor, axes: Sequence[int], least: int) -> Tensor:
    shape = (max(size, least) if axis in axes else size for axis, size in enumerate(x.shape))
    return Tensor(tuple(shape), x.dtype)


def of_something(build: Builder) -> Builder:
    """Wrap the builder of a reduction that has no value for an empty axis. Others may be empty."""

    def filled(draw: Draw, x: Tensor) -> Call:
        call = build(draw, x)
        return Call(at_least(x, reduced_axes(x, call.attrs["axis"]), 1), **call.attrs)

    return filled


def mask_or_none(draw: Draw, x: Tensor) -> Tensor | None:
    return stretched(draw, x, BOOL) if one_in(draw, 3) else None


def accumulator(draw: Draw, x: Tensor) -> Any:
    """Draw a reduction's `dtype`: of the elements' kind, of a higher kind, or bool."""
    if not one_in(draw, 3):
        return DEFAULT
    if is_complex(x.dtype):
        return pick(draw, COMPLEX)
    if is_float(x.dtype):
        return pick(draw, (FLOAT32, x.dtype, x.dtype, FLOAT64, COMPLEX64, BOOL))
    return pick(draw, (*INTEGER, FLOAT32, BOOL))


def same_kind(draw: Draw, x: Tensor) -> Any:
    """Draw a `dtype` of the same kind as `x`, for operations not defined on every kind."""
    if x.dtype == BOOL or not one_in(draw, 4):
        return DEFAULT
    if is_inexact(x.dtype):
        return pick(draw, COMPLEX if is_complex(x.dtype) else (FLOAT32, FLOAT64))
    return pick(draw, INTEGER)


def start(draw: Draw, x: Tensor) -> Any:
    if x.dtype == BOOL:
        return flag(draw)
    return pick(draw, (2, 0, 1, 7, *((-1, 0.5, -1.5, 2.0) if is_inexact(x.dtype) else ())))


def two_starts(draw: Draw, x: Tensor) -> Any:
    return (start(draw, x), start(draw, x)) if flag(draw) else start(draw, x)


def reducing(
    initial: Callable[[Draw, Tensor], Any] | None = start, identity: bool = True, **options: Option
) -> Builder:
    """Return a builder of reductions, sometimes with `where` and sometimes with `initial`.

    Without an `identity`, a masked or empty reduction always gets `initial`.
    """
    usual: dict[str, Option] = {"axis": any_axes, "keepdims": FLAG}
    plain = one(**(usual | options))

    def build(draw: Draw, x: Tensor) -> Call:
        call, where = plain(draw, x), mask_or_none(draw, x)
        is_empty = not all(x.shape[each] for each in reduced_axes(x, call.attrs["axis"]))
        needed = not identity and (where is not None or is_empty)
        if initial is not None and (needed or one_in(draw, 3)):
            call = Call(x, **call.attrs, initial=initial(draw, x))
        return with_tensors(call, where=where)

    return build


def locating(draw: Draw, x: Tensor) -> Call:
    axis = plain_axis(draw, x)
    roomy = [each for each in INTEGER if np.iinfo(each).max >= x.shape[axis] - 1]
    return Call(x, axis=axis, index_dtype=pick(draw, roomy))


def segments(**options: Option) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        starts = Tensor((pick(draw, range(1, 9)),), index_dtype(draw))
        attrs = chosen(draw, x, axis=an_axis, **options)
        return Call(at_least(x, reduced_axes(x, attrs["axis"]), 1), starts, **attrs)

    return build


def segment_domains(values: Domain = EVERYTHING) -> Domains:
    return lambda case: (values, Domain(0, case.arrays[0].shape[case.attrs.get("axis", 0)] - 1))


def rising_starts(rng: np.random.Generator, case: Case) -> Sequence[Array]:
    return case.arrays[0], np.sort(case.arrays[1])


def outer_pair(draw: Draw, x: Tensor) -> Call:
    other = Tensor(sizes(draw, pick(draw, (1, 0, 2)), max(5000 // max(x.size, 1), 2)), x.dtype)
    return Call(*shuffled(draw, (x, other)))


def bounded_products(rng: np.random.Generator, case: Case) -> Sequence[Array]:
    """Pull magnitudes towards 1, so that no order of multiplying leaves the dtype's range."""
    x, *others = case.arrays
    if not is_inexact(x.dtype):
        return case.arrays
    dtypes: list[DType] = [x.dtype, case.attrs.get("dtype", x.dtype)]
    room = min(-np.log(float(finfo(part_dtype(y)).tiny)) for y in dtypes if is_inexact(y)) / 2
    wide = x.astype(np.result_type(x.dtype, FLOAT64))
    logs = np.nan_to_num(np.log(np.abs(wide)), posinf=0, neginf=0)
    axes = tuple(reduced_axes(x, case.attrs.get("axis", case.attrs.get("axes"))))
    power = np.minimum(room / np.abs(logs).sum(axes, keepdims=True), 1)
    return wide * np.exp(logs * (power - 1)), *others


def differencing(draw: Draw, x: Tensor) -> Call:
    axis = an_axis(draw, x)

    def edge() -> Tensor | None:
        shape = list(x.shape)
        shape[axis] = pick(draw, (1, 2, 3, 0))
        return pick(draw, (None, Tensor((), x.dtype), Tensor(tuple(shape), x.dtype)))

    call = Call(x, n=pick(draw, (1, 1, 2, 2, 3, 5, 0)), axis=axis)
    return with_tensors(call, prepend=edge(), append=edge())


def flat_differencing(draw: Draw, x: Tensor) -> Call:
    edges = (None, *(Tensor(shape, x.dtype) for shape in ((), (3,), (2, 2), (0,))))
    return with_tensors(Call(x), to_end=pick(draw, edges), to_begin=pick(draw, edges))


def trace_call(draw: Draw, x: Tensor) -> Call:
    first, second = (each - x.ndim * flag(draw) for each in shuffled(draw, range(x.ndim))[:2])
    offset = pick(draw, (0, 1, -1, 2, -3, x.shape[second] - 1, -x.shape[first], 300))
    return Call(x, offset=offset, axis1=first, axis2=second, **chosen(draw, x, dtype=accumulator))


def nearly_equal(rng: np.random.Generator, case: Case) -> Sequence[Array]:
    """Make the operands differ in few elements, since a single one decides the answer."""
    x, y = case.arrays
    if x.size < y.size or not y.size or rng.random() < 0.1:
        return x, y
    twin = np.resize(x, y.shape)
    if x.size > y.size:
        x = np.broadcast_to(twin, x.shape)
    nudged = twin * (1 + 2.0 ** -rng.uniform(0, 20) * rng.choice([-1, 1]))
    changed = rng.random(y.shape) < rng.choice([0, 1, 1, 2]) / y.size
    return x, np.where(changed, y if rng.random() < 0.4 else nudged.astype(y.dtype), twin)
