"""Faults of patterns and windows."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, BOOL, FLOAT32, INEXACT, INTEGER, finfo, is_inexact
from fuzzops.oracle.extent import FINITE, NONFINITE, OUT_OF_RANGE, ZERO
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.creation import references as creation
from fuzzops.suites.jax.fault import Fault, Seen, bf16, f32, i8, i32, u8
from fuzzops.suites.jax.regions import tiny


def _aliased(rows: int, columns: int | None = None, k: Any = 0) -> Any:
    """Mark the other diagonals whose offset wraps to `k` in the dtype of `k`."""
    offsets = creation.diagonals(rows, columns)
    return isinstance(k, np.ndarray) and (offsets.astype(k.dtype) == k) & (offsets != int(k))


def _columns(x: Any, stated: int | None) -> int:
    return len(x) if stated is None else stated


def _exponents(x: Any, N: int | None, increasing: bool) -> Any:
    return np.arange(_columns(x, N))[:: 1 if increasing else -1]


def _high_powers(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    return _exponents(x, N, increasing) >= 64


def _exponent_out_of_range(x: Any, N: int | None = None) -> bool:
    """Whether the dtype of `x` cannot hold the highest exponent, which is -1 without columns."""
    return not np.iinfo(x.dtype).min <= _columns(x, N) - 1 <= np.iinfo(x.dtype).max


def _bessel_overflows(size: int, beta: Any, dtype: Any) -> Any:
    return np.abs(beta * 1.0) > np.log(float(finfo(dtype if is_inexact(dtype) else FLOAT32).max))


def _flushed_power(check: str, beta: float, power: float, jax: str) -> Seen:
    def vanishes(size: int, beta: Any, dtype: Any) -> Any:
        """Whether the power of i0(beta) underflows. It is computed in float32 at least."""
        return power * np.abs(beta) > -np.log(min(tiny(dtype), tiny(FLOAT32)))

    return Seen("jax.numpy.kaiser", check, Call(9, f32(beta)), vanishes, extent=FINITE, jax=jax)


FAULTS = [
    Fault(
        "eye numbers its rows and columns in the dtype of k, where they wrap",
        Seen("jax.numpy.eye", "output", Call(257, 1, u8(0)), _aliased, gives=lambda *_: 1),
    ),
    Fault(
        "tri adds k to the number of a row, which wraps if k is near the largest integer",
        Seen(
            "jax.numpy.tri",
            "output",
            Call(2, 2, i32(2**31 - 1)),
            lambda rows, columns=None, k=0: np.arange(rows)[:, None] >= 2**31 - min(int(k), 2**31),
            extent=ZERO,
        ),
    ),
    Fault(
        shared_causes.SIX_BIT_EXPONENT,
        Seen(
            "jax.numpy.vander",
            "output",
            Call(i32([2]), N=65),
            _high_powers,
            gives=lambda x, N=None, increasing=False: (
                x[:, None] ** (_exponents(x, N, increasing) % 64).astype(x.dtype)
            ),
            dtypes=INTEGER,
        ),
    ),
    Fault(
        "vander keeps its exponents in the dtype of x, which may not hold them",
        Seen(
            "jax.numpy.vander",
            "output",
            Call(bf16([0.5]), N=260),
            lambda x, N=None: _columns(x, N) > 257,
            gives=lambda x, N=None, increasing=False: (
                x[:, None] ** bf16(_exponents(x, N, increasing)).astype(float)
            ),
            dtypes=[BFLOAT16],
        ),
        Seen(
            "jax.numpy.vander",
            "crash",
            Call(i8([1]), N=129),
            _exponent_out_of_range,
            dtypes=INTEGER,
            saying="out of bounds for",
        ),
        Seen(
            "jax.numpy.vander",
            "crash",
            Call(np.array([True])),
            lambda x: x.dtype == BOOL,
            saying="does not accept dtype bool",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "vander differentiates its column of ones as 0 / x, which is NaN where 1 / x overflows",
        Seen(
            "jax.numpy.vander",
            "grad",
            Call(f32([0]), N=2),
            # A second derivative divides twice.
            lambda x, dtype: np.abs(x) ** 2 * float(finfo(dtype).max) < 1,
            extent=NONFINITE,
            dtypes=INEXACT,
        ),
    ),
    Fault(
        "kaiser divides two values of i0 that overflow although their ratio is at most 1",
        Seen(
            "jax.numpy.kaiser", "output", Call(3, f32(100)), _bessel_overflows, extent=OUT_OF_RANGE
        ),
    ),
    Fault(
        "The slope of kaiser has a negative power of i0(beta), which is flushed to zero",
        _flushed_power("grad", 80, 2, "<0.12.1"),
        _flushed_power("grad2", 40, 3, "<0.12.1"),
        _flushed_power("grad", 88, 1.1, ">0.10.2"),  # 1.1, not 1, allows for a small cotangent.
    ),
]
