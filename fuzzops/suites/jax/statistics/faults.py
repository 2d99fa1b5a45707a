"""Faults of means and spreads, and of calculus on samples."""

from functools import partial
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT, FLOAT16, FLOAT64, INTEGER
from fuzzops.oracle.extent import NONFINITE, OUT_OF_RANGE
from fuzzops.suites.jax.fault import Fault, Seen, bf16, f16, f32, i32
from fuzzops.suites.jax.regions import jnp, rounding
from fuzzops.suites.jax.statistics import references as reference

_SPREADS = jnp("var std nanvar nanstd")
_HALF_TOP, _HALF_TINY = 65000, 2.0**-14
_HALF: dict[str, Any] = {"dtypes": [FLOAT16]}


def _sum_overflows(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """Mark where the sum of the elements, or their count, may overflow float16."""
    return np.fmax(np.abs(x), 1).sum(axis, keepdims=keepdims) > _HALF_TOP


def _weighted_sum_leaves(x: Any, axis: Any = None, weights: Any = None) -> bool:
    if weights is None:
        return False
    overflows = _sum_overflows(np.fmax(np.abs(x), 1) * weights.max(initial=0), axis).any()
    return bool(overflows or np.any((weights > 0) & (weights < 2**-4)))


def _variance_leaves(
    x: Any,
    dtype: Any,
    axis: Any = None,
    keepdims: bool = False,
    where: Any = True,
    mean: Any = None,
    ddof: float = 0,
    correction: float = 0,
) -> Any:
    options = {"where": where, "ddof": ddof + correction} | ({} if mean is None else {"mean": mean})
    variance = reference.var(x, axis, keepdims, skip_nan=True, **options)
    return dtype == FLOAT16 and (variance > _HALF_TOP) | (variance < _HALF_TINY)


def _left_out_is_not_finite(
    x: Any, axis: Any = None, where: Any = True, mean: Any = None, *, skip_nan: bool
) -> bool:
    """Whether an element that `where` leaves out has a non-finite distance from the mean.

    The mean is NaN if all are left out.
    """
    centre = reference.mean(x, axis, None, True, where, skip_nan) if mean is None else mean
    return bool(
        np.any(~np.isfinite(1.0 * x - centre) & reference.counted(x, ~np.asarray(where), skip_nan))
    )


def _squaring_all(targets: str, skip_nan: bool) -> Seen:
    pinned = Call(f32([1, 2, np.inf]), {"where": np.array([True, True, False])})
    where = partial(_left_out_is_not_finite, skip_nan=skip_nan)
    return Seen(jnp(targets), "grad", pinned, where, extent=NONFINITE)


def _squares_leave(
    x: Any, y: Any = None, rowvar: bool = True, fweights: Any = 1, aweights: Any = 1
) -> Any:
    table, weights = reference.variables(x, y, rowvar), fweights * np.asarray(aweights, FLOAT64)
    squares = (table - table.mean(1, keepdims=True)) ** 2
    large = ~((np.fmax(squares + np.abs(table), aweights) * weights).sum(1) < _HALF_TOP / 4)
    small = (squares * weights).mean(1) < 4 * _HALF_TINY
    left = large | small | (np.mean(weights * aweights) < 2**-4)
    return (left | left[:, None]).squeeze()


def _without_freedom(
    x: Any,
    y: Any = None,
    rowvar: bool = True,
    ddof: Any = None,
    bias: bool = False,
    fweights: Any = None,
    aweights: Any = None,
) -> bool:
    stated = {"ddof": ddof, "bias": bias, "fweights": fweights, "aweights": aweights}
    given = {name: each for name, each in stated.items() if each is not None}
    return bool(reference.cov_weights(reference.variables(x, y, rowvar).shape[1], **given)[1] < 0)


def _ends_not_finite(y: Any, x: Any = None, axis: int = -1) -> Any:
    shortcut = y.shape[axis] == 2 or (x is None and y.shape[axis] > 0)
    return shortcut and ~np.isfinite(np.take(y, [0, -1], axis)).all(axis)


def _unwrapped_by_floor(x: Any, period: int, discont: Any = None, axis: int = -1) -> Any:
    """Return the wrong result of unwrap for an odd integer period, whose half JAX rounds down.

    A rising step that is congruent to minus that half is made plus that half.
    """
    half, steps = period // 2, np.diff(x, axis=axis, prepend=np.take(x, [0], axis))
    reduced = (steps + half) % period - half
    reduced = np.where((reduced == -half) & (steps > 0), half, reduced)
    small = np.abs(steps) < (period / 2 if discont is None else discont)
    return x + np.cumsum(np.where(small, 0, reduced - steps), axis)


FAULTS = [
    Fault(
        "Some statistics keep a sum or a square in float16, whose range only the result fits",
        Seen(
            "jax.numpy.nanmean",
            "output",
            Call(f16([300] * 300)),
            _sum_overflows,
            extent=OUT_OF_RANGE,
            **_HALF,
        ),
        Seen(
            "jax.numpy.average",
            "output",
            Call(f16([10000]), {"weights": f16([10])}),
            _weighted_sum_leaves,
            extent=OUT_OF_RANGE,
            **_HALF,
        ),
        Seen(
            jnp("std nanstd"),
            "output",
            Call(f16([-300, 300])),
            _variance_leaves,
            extent=OUT_OF_RANGE,
            **_HALF,
        ),
        Seen(
            jnp("cov corrcoef"),
            "output",
            Call(f16([-90, 90] * 5)),
            _squares_leave,
            extent=OUT_OF_RANGE,
            **_HALF,
        ),
        Seen(
            "jax.numpy.trapezoid",
            "output",
            Call(f16([100] * 700), dx=2**-6),
            lambda y, x=None, axis=-1: _sum_overflows(y * (2 if x is None else 400), axis),
            extent=NONFINITE,
            **_HALF,
        ),
    ),
    Fault(
        "Variances refuse a `mean` of lower rank, although it broadcasts",
        Seen(
            _SPREADS,
            "crash",
            Call(f32([[1]]), {"mean": f32([1])}),
            lambda x, mean=None: 0 < np.ndim(mean) < x.ndim,
            saying="same number of dimensions",
        ),
    ),
    Fault(
        "Variances square what `where` leaves out, so a NaN or infinity there spoils the gradient",
        _squaring_all("var std", False),
        _squaring_all("nanvar nanstd", True),
    ),
    Fault(
        "cov broadcasts two tables of different rank against each other before it transposes them",
        Seen(
            jnp("cov corrcoef"),
            "crash",
            Call(f32([[1, 2], [3, 5], [4, 9]]), f32([1, 2, 4]), rowvar=False),
            lambda x, y=None, rowvar=True: not rowvar and y is not None and x.ndim != y.ndim,
            saying="shapes",
        ),
    ),
    Fault(
        "cov divides by negative degrees of freedom, and gives a variance below zero",
        Seen(
            "jax.numpy.cov",
            "output",
            Call(f32([-1, 1]), ddof=3),
            _without_freedom,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "With even steps, trapezoid sums every sample and then takes half of each end away again",
        Seen(
            "jax.numpy.trapezoid",
            "output",
            Call(f32([np.inf, 1])),
            _ends_not_finite,
            extent=NONFINITE,
        ),
        Seen(
            "jax.numpy.trapezoid",
            "crash",
            Call(f32([])),
            lambda y, x=None, axis=-1: x is None and not y.shape[axis],
            saying="out of bounds",
        ),
    ),
    Fault(
        "unwrap treats an odd integer period as if half of it were whole, and shifts by one less",
        Seen(
            "jax.numpy.unwrap",
            "output",
            Call(i32([0, 3]), period=5),
            lambda x, period=0: isinstance(period, int) and period % 2 == 1,
            gives=_unwrapped_by_floor,
            dtypes=INTEGER,
        ),
    ),
    Fault(
        "unwrap adds half the period to each step, which rounds away the digits of small steps",
        Seen(
            "jax.numpy.unwrap",
            "output",
            Call(bf16([1.3, 0]), discont=1, period=360),
            lambda x, discont=None: discont is not None,
            error=lambda x, dtype, period=2 * np.pi: (
                rounding(period * max(x.shape), dtype) / np.abs(x).max()
            ),
            dtypes=FLOAT,
        ),
    ),
]
