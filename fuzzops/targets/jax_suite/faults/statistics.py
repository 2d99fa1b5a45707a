"""Faults of means, spreads and quantiles, and of calculus on samples."""

from typing import Any

import numpy as np

from fuzzops.case import Call
from fuzzops.dtypes import BFLOAT16, FLOAT16, FLOAT64, INTEGER, finfo
from fuzzops.harm import Harm
from fuzzops.reference.library.statistics import cov_weights, variables
from fuzzops.targets.jax_suite.fault import Fault, Seen, f16, f32, i32
from fuzzops.targets.jax_suite.faults.reductions import in_numpy
from fuzzops.targets.jax_suite.regions import tiny

_QUANTILES = in_numpy("quantile nanquantile percentile nanpercentile")
_MEDIANS = in_numpy("median nanmedian")
_SPREADS = in_numpy("var std nanvar nanstd")
_HALF_TOP, _HALF_TINY = 65000, 2.0**-14
_HALF: dict[str, Any] = {"dtypes": [FLOAT16]}


def _sum_overflows(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """That of the elements, or their count."""
    return np.fmax(np.abs(x), 1).sum(axis, keepdims=keepdims) > _HALF_TOP


def _weighted_sum_leaves(x: Any, axis: Any = None, weights: Any = None) -> bool:
    if weights is None:
        return False
    overflows = _sum_overflows(np.fmax(np.abs(x), 1) * weights.max(initial=0), axis).any()
    return bool(overflows or np.any((weights > 0) & (weights < 2**-4)))


def _squares_leave(
    x: Any, y: Any = None, rowvar: bool = True, fweights: Any = 1, aweights: Any = 1
) -> Any:
    table, weights = variables(x, y, rowvar), fweights * np.asarray(aweights, FLOAT64)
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
    return bool(cov_weights(variables(x, y, rowvar).shape[1], **given)[1] < 0)


def _doubling_overflows(x: Any, expected: Any, dtype: Any) -> Any:
    return dtype.kind not in "iu" and np.abs(expected) > 0.49 * float(finfo(dtype).max)


def _too_many_to_count(x: Any, q: Any, dtype: Any, axis: Any = None) -> bool:
    narrow = isinstance(q, np.ndarray) and np.all(q.astype(dtype) == q)
    count = x.size if axis is None else np.take(x.shape, axis).prod()
    return bool(narrow and count * float(finfo(dtype).eps) > 1)


def _sought_weight_vanishes(x: Any, q: Any, dtype: Any, weights: Any = 1.0) -> bool:
    """`q` times the total weight is 0 or underflows. A percentile is divided by 100 first."""
    lightest = np.min(np.where(weights > 0, weights, 1), initial=1)
    return bool(np.any(weights == 0) and np.any(q * lightest < 100 * tiny(dtype)))


def _ends_not_finite(y: Any, x: Any = None, axis: int = -1) -> Any:
    shortcut = y.shape[axis] == 2 or (x is None and y.shape[axis] > 0)
    return shortcut and ~np.isfinite(np.take(y, [0, -1], axis)).all(axis)


FAULTS = [
    Fault(
        "Some statistics keep a sum or a square in float16, whose range only the result fits",
        Seen("jax.numpy.nanmean", "output", Call(f16([300] * 300)), _sum_overflows, **_HALF),
        Seen(
            "jax.numpy.average",
            "output",
            Call(f16([10000]), {"weights": f16([10])}),
            _weighted_sum_leaves,
            **_HALF,
        ),
        Seen(
            in_numpy("std nanstd"),
            "output",
            Call(f16([-300, 300])),
            lambda x, expected: (expected**2 > _HALF_TOP) | (expected**2 < _HALF_TINY),
            **_HALF,
        ),
        Seen(in_numpy("cov corrcoef"), "output", Call(f16([-90, 90] * 5)), _squares_leave, **_HALF),
        Seen(
            "jax.numpy.trapezoid",
            "output",
            Call(f16([100] * 700), dx=2**-6),
            lambda y, x=None, axis=-1: _sum_overflows(y * (2 if x is None else 400), axis),
            harms=[Harm.NONFINITE],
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
        Seen(
            _SPREADS,
            "grad",
            Call(f32([1, 2, np.inf]), {"where": np.array([True, True, False])}),
            lambda x, where=True: np.any(~np.isfinite(x) & ~np.asarray(where)),
            harms=[Harm.NONFINITE],
        ),
    ),
    Fault(
        "A linear quantile that falls on an infinity multiplies it by a weight of zero",
        Seen(
            _QUANTILES,
            "output",
            Call(f32([np.inf]), 0.0),
            lambda x, q, got, expected, method="linear": (
                np.isnan(got) & np.isinf(expected) & (method == "linear")
            ),
        ),
    ),
    Fault(
        "A median or midpoint adds its two neighbours before halving them, and overflows",
        Seen(_MEDIANS, "output", Call(f16([33000])), _doubling_overflows, harms=[Harm.NONFINITE]),
        Seen(
            _QUANTILES,
            "output",
            Call(f16([33000]), 0.0, method="midpoint"),
            lambda x, q, expected, dtype, method="linear": (
                method == "midpoint" and _doubling_overflows(x, expected, dtype)
            ),
            harms=[Harm.NONFINITE],
        ),
    ),
    Fault(
        "A quantile by inverted_cdf multiplies `q` by the total weight without promoting either",
        Seen(
            _QUANTILES,
            "crash",
            Call(f16([1]), 0.5, method="inverted_cdf"),
            lambda x, q, method="linear": method == "inverted_cdf",
            dtypes=[FLOAT16, BFLOAT16, FLOAT64],
            saying="lax.mul requires arguments to have the same dtypes",
        ),
    ),
    Fault(
        "A quantile counts its elements in the dtype of `q`, where 16 bits cannot hold the count",
        Seen(
            _QUANTILES,
            "output",
            Call(np.zeros(2**16, FLOAT16), f16(0.5)),
            _too_many_to_count,
            dtypes=[FLOAT16, BFLOAT16],
        ),
    ),
    Fault(
        "A weighted quantile at 0 is the least element, even if that has no weight",
        Seen(
            _QUANTILES,
            "output",
            Call(f32([1, 2]), 0.0, {"weights": f32([0, 1])}, method="inverted_cdf"),
            _sought_weight_vanishes,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "With `keepdims`, a quantile of a scalar keeps the axis that it was flattened to",
        Seen(
            _MEDIANS,
            "output",
            Call(f32(1), keepdims=True),
            lambda x, keepdims=False: keepdims and not x.ndim,
            saying="expected",
        ),
        Seen(
            _QUANTILES,
            "output",
            Call(f32(1), 0.5, keepdims=True),
            lambda x, q, keepdims=False: keepdims and not x.ndim,
            saying="expected",
        ),
    ),
    Fault(
        "nanmedian indexes into an empty axis, where the result is NaN",
        Seen(
            "jax.numpy.nanmedian",
            "crash",
            Call(f32([])),
            lambda x: not x.size,
            saying="out of",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "cov broadcasts two tables of different rank against each other before it transposes them",
        Seen(
            in_numpy("cov corrcoef"),
            "crash",
            Call(f32([[1, 2], [3, 5], [4, 9]]), f32([1, 2, 4]), rowvar=False),
            lambda x, y=None, rowvar=True: not rowvar and y is not None and x.ndim != y.ndim,
            saying="shapes",
        ),
    ),
    Fault(
        "cov divides by negative degrees of freedom, and gives a variance below zero",
        Seen("jax.numpy.cov", "output", Call(f32([-1, 1]), ddof=3), _without_freedom),
    ),
    Fault(
        "With even steps, trapezoid sums every sample and then takes half of each end away again",
        Seen(
            "jax.numpy.trapezoid",
            "output",
            Call(f32([np.inf, 1])),
            _ends_not_finite,
            harms=[Harm.NONFINITE],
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
            dtypes=INTEGER,
        ),
    ),
]
