"""Faults of reductions, scans, and the methods of ufuncs."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, BOOL, COMPLEX, FLOAT16, FLOAT32, FLOAT64, INTEGER, UINT8
from fuzzops.oracle.extent import NONFINITE, OUT_OF_RANGE
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, bf16, c64, f16, f32, i8, i32
from fuzzops.suites.jax.regions import eps, jnp, top


def _imaginary(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return np.any((x.real == 0) & (x.imag != 0), axis, keepdims=keepdims)


def _only_infinite(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    gaps = np.isnan(x).any(axis, keepdims=keepdims)
    return gaps & ~np.isfinite(x).any(axis, keepdims=keepdims)


def _fusable(x: Any, dtype: Any, rank: int = 7, size: int = 4096) -> bool:
    """Whether XLA may crash on a fused reduction of `x`: large, of high rank, with a unit axis.

    XLA uses other code for float32 sums of this size, and that code fails on axes of size 1.
    """
    single = dtype not in (FLOAT64, *COMPLEX)
    return single and x.ndim >= rank and 1 in x.shape and x.size >= size


def _fusable_in_a_batch(x: Any, dtype: Any, weights: Any = None) -> bool:
    return weights is not None and (_fusable(x, dtype) or _fusable(x, dtype, 6, 2048))


def _overflows_outside(x: Any, dtype: Any, axis: Any = 0, where: Any = True) -> Any:
    peak = np.max(x, axis, keepdims=True, where=where, initial=-np.inf)
    return ~np.asarray(where) & ~(x - np.where(np.isfinite(peak), peak, 0) < np.log(top(dtype) / 2))


def _has_only_initial(x: Any, axis: Any = 0, where: Any = True, initial: Any = None) -> bool:
    return initial is not None and not np.broadcast_to(where, x.shape).any(axis).all()


def _too_long(x: Any, starts: Any, axis: int = 0) -> bool:
    return bool(x.shape[axis] > np.iinfo(starts.dtype).max)


_HIGH_RANK = np.ones((2, 1, 3, 2, 8, 8, 8), FLOAT32)
_LOG_SUMS = jnp("logaddexp.reduce logaddexp2.reduce")
_SEGMENTED = jnp("add.reduceat subtract.reduceat maximum.reduceat")
_RUNNING_EXTREMES = jnp("maximum.accumulate minimum.accumulate", lax="cummax cummin")
_SEGFAULT: dict[str, Any] = {"fatal": True, "jax": "<0.12.1", "devices": ("cpu",)}
_UNORDERED: dict[str, Any] = {
    "dtypes": COMPLEX,
    "saying": "does not accept dtype complex",
    "during": "grad",
    "jax": ">0.10.2",
}


def _with_wrapped_segments(x: Any, starts: Any, axis: int = 0) -> Call:
    """Return the call that reduceat in effect makes once positions wrap in the indices' dtype.

    The position of each element wraps, as does the end of the last segment.
    """
    *places, end = np.arange(x.shape[axis] + 1).astype(starts.dtype)
    members = [
        [start, *np.flatnonzero((places > start) & (places < stop))]
        for start, stop in zip(starts, [*starts[1:], end])
    ]
    firsts = np.cumsum([0, *map(len, members[:-1])])
    return Call(np.take(x, np.concatenate(members).astype(int), axis), firsts)


def _as_floats(a: Any, b: Any) -> Call:
    floats = FLOAT64 if np.result_type(a, b).itemsize == 8 else FLOAT32
    return Call(*(np.asarray(each, floats).astype(FLOAT64) for each in (a, b)))


def _steps(x: Any, axis: int) -> Any:
    """Return, for each element of a scan, how many elements it has taken in."""
    return np.ones(x.shape).cumsum(axis)


FAULTS = [
    Fault(
        shared_causes.REDUCTION_OF_HIGH_RANK,
        Seen(
            "jax.numpy.average",
            "crash",
            Call(_HIGH_RANK, {"weights": _HIGH_RANK}, axis=3),
            _fusable_in_a_batch,
            **_SEGFAULT,
        ),
        Seen(
            f"{jnp('var std nanvar nanstd')} {_LOG_SUMS}",
            "crash",
            Call(_HIGH_RANK, axis=3),
            lambda x, dtype: _fusable(x, dtype),
            during="jvp",
            **_SEGFAULT,
        ),
    ),
    Fault(
        "Logical reductions take the truth of a complex number from its real part alone",
        Seen(
            jnp("all any logical_and.reduce logical_or.reduce logical_xor.reduce"),
            "output",
            Call(c64([1j]), axis=0),
            _imaginary,
            gives=lambda x, *rest: Call(x.real, *rest),
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "Extremes of complex numbers that are taken in pairs raise a TypeError when differentiated",
        Seen(
            jnp("max min nanmax nanmin maximum.reduce"),
            "crash",
            Call(c64([1]), initial=0),
            lambda x, initial=None: initial is not None,
            **_UNORDERED,
        ),
        Seen(
            f"jax.numpy.minmax {_RUNNING_EXTREMES}",
            "crash",
            Call(c64([1, 2])),
            np.iscomplexobj,
            **_UNORDERED,
        ),
    ),
    Fault(
        "nanargmax and nanargmin put an infinity in the place of a NaN, and may then point at it",
        Seen(
            "jax.numpy.nanargmax",
            "output",
            Call(f32([np.nan, -np.inf])),
            _only_infinite,
            gives=lambda x: 0,
        ),
        Seen(
            "jax.numpy.nanargmin",
            "output",
            Call(f32([np.nan, np.inf])),
            _only_infinite,
            gives=lambda x: 0,
        ),
    ),
    Fault(
        shared_causes.CLOSE_INTEGERS,
        Seen(
            "jax.numpy.allclose",
            "output",
            Call(i32(2**24 + 1), i32(2**24), rtol=0),
            lambda a, b: np.any((a != b) & (np.fmax(np.abs(1.0 * a), np.abs(1.0 * b)) > 2**24)),
            gives=_as_floats,
            dtypes=INTEGER,
        ),
    ),
    Fault(
        "logaddexp.accumulate rounds its running value to 16 bits at each step, so that it stalls",
        Seen(
            "jax.numpy.logaddexp.accumulate",
            "output",
            Call(bf16([0] * 200)),
            lambda x, dtype, axis=0: _steps(x, axis) * eps(dtype) > eps(dtype) ** 0.5,
            error=lambda x, dtype, axis=0: _steps(x, axis) * eps(dtype),
            dtypes=(FLOAT16, BFLOAT16),
        ),
    ),
    Fault(
        "The reductions of logaddexp fail an assertion unless `initial` has the result's dtype",
        Seen(
            _LOG_SUMS,
            "crash",
            Call(f16([1]), initial=0.5),
            lambda x, dtype, initial=None: (
                isinstance(initial, int) or (initial is not None and dtype.itemsize == 2)
            ),
            saying="AssertionError",
        ),
    ),
    Fault(
        "The reductions of logaddexp exponentiate what `where` leaves out, so its gradient is NaN",
        Seen(
            _LOG_SUMS,
            "grad",
            Call(f32([0, 200]), {"where": np.array([True, False])}),
            _overflows_outside,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "The reductions of logaddexp take log 0 if only `initial` is left, so the tangent is NaN",
        Seen(
            _LOG_SUMS,
            "jvp",
            Call(f32([0]), {"where": np.array([False])}, initial=2.0),
            _has_only_initial,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "logaddexp2.reduce fuses x·ln 2 - max into one rounding, and exponentiates what is left",
        Seen(
            "jax.numpy.logaddexp2.reduce",
            "output",
            Call(f32([1e12, 0]), {"where": np.array([True, True])}),
            lambda x, axis=0, keepdims=False: np.any(np.abs(x) > 1e9, axis, keepdims=keepdims),
            extent=OUT_OF_RANGE,
            devices=("cpu",),
        ),
    ),
    Fault(
        "reduceat keeps its operand's dtype, where the ufunc's reduction has another",
        Seen(
            "jax.numpy.logical_or.reduceat",
            "output",
            Call(f32([2]), i32([0])),
            lambda x, starts: x.dtype != BOOL,
            saying="expected",
        ),
        Seen(
            "jax.numpy.add.reduceat",
            "output",
            Call(np.array([True, True]), i32([0])),
            lambda x, starts: x.dtype == BOOL,
            saying="expected",
        ),
    ),
    Fault(
        "reduceat ignores `dtype`",
        Seen(
            "jax.numpy.add.reduceat",
            "output",
            Call(i32([200, 100]), i32([0]), dtype=UINT8),
            lambda x, starts, dtype: dtype != x.dtype,
            gives=lambda x, starts: Call(x, starts, dtype=x.dtype),
            dtypes=INTEGER,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "reduceat holds the axis's length in the dtype of the indices, and loses the last segment",
        Seen(
            _SEGMENTED,
            "output",
            Call(i32(range(128)), i8([0])),
            _too_long,
            gives=_with_wrapped_segments,
        ),
        Seen(
            "jax.numpy.logical_or.reduceat",
            "output",
            Call(np.arange(128) > 0, i8([0])),
            _too_long,
            gives=_with_wrapped_segments,
        ),
    ),
    Fault(
        "associative_scan reverses its operands before it has counted a negative axis from the end",
        Seen(
            "jax.lax.associative_scan",
            "crash",
            Call(f32([1]), operation="add", axis=-1, reverse=True),
            lambda x, axis=0, reverse=False: reverse and axis < 0,
            saying="rev dimensions",
        ),
    ),
]
