"""Faults of counts, histograms and interpolation."""

from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, COMPLEX64, FLOAT16, FLOAT32, DType, finfo, is_inexact
from fuzzops.oracle.extent import NONFINITE, OUT_OF_RANGE
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, bf16, f16, f32, i32
from fuzzops.suites.jax.regions import eps, leaves_range, log_size, rounding, top
from fuzzops.suites.jax.statistics.references_binning import around_circle, histogramdd, segments


def spans(x: Any, xp: Any, fp: Any, period: Any) -> tuple[Any, Any]:
    """Return the width and the rise of the segment that each point is interpolated on."""
    x, xp = x.astype(float), xp.astype(float)
    if period is not None:
        x, xp, fp = around_circle(x, xp, fp, period)
    lower, upper = segments(x, xp)
    return xp[upper] - xp[lower], fp[upper] - fp[lower]


def _is_narrow(x: Any, xp: Any, fp: Any, dtype: DType, period: Any = None) -> Any:
    return spans(x, xp, fp, period)[0] <= 1.01 * eps(dtype) ** 2


def _is_unbounded(x: Any, xp: Any, fp: Any, period: Any = None) -> Any:
    return ~np.isfinite(spans(x, xp, fp, period)[1])


def _is_far(x: Any, xp: Any, fp: Any, dtype: DType) -> bool:
    """Whether a point's distance beyond an end, in widths of the end segment, nearly overflows."""
    widths, beyond = spans(x, xp, fp, None)[0], np.maximum(xp[0] - x, x - xp[-1])
    return bool(np.any(beyond / np.where(widths > 0, widths, 1) > top(dtype) / 2))


def _period_over_offset(x: Any, xp: Any, period: Any = None) -> float:
    """Return how many times the period exceeds the least offset that its reduction rounds.

    That is the offset of a point from a knot, where either lies outside the first period.
    """
    if period is None:
        return 0.0
    turn, points, knots = abs(period), np.ravel(x)[:, None].astype(float), xp.astype(float)
    offsets = np.abs((points - knots + turn / 2) % turn - turn / 2)
    reduced = (points % turn != points) | (knots % turn != knots)
    return float(turn / np.min(offsets, where=reduced & (offsets > 0), initial=np.inf))


def _reduced(check: str, pinned: Call) -> Seen:
    return Seen(
        "jax.numpy.interp",
        check,
        pinned,
        lambda x, xp, fp, period=None: _period_over_offset(x, xp, period) > 100,
        error=lambda x, xp, fp, dtype, period=None: rounding(
            _period_over_offset(x, xp, period), dtype
        ),
        dtypes=(FLOAT32, COMPLEX64),
    )


def _weighs_by_truth(x: Any, weights: Any = None) -> bool:
    return weights is not None and weights.dtype == bool


def _is_empty(sample: Any, *_: Any) -> bool:
    return not sample.size


def _quotient_leaves(sums: Any, divisors: list[Any], dtype: DType) -> Any:
    """Mark where a partial quotient of a density, or the total of the sums, leaves the range."""
    quotients = list(accumulate(divisors[:-1], np.divide, initial=sums))
    left = [(each != 0) & leaves_range(log_size(each), dtype, 2) for each in quotients]
    return reduce(np.logical_or, left) | (np.abs(sums).sum() > top(dtype) / 2)


def _product_leaves(sums: Any, divisors: list[Any], dtype: DType) -> Any:
    """Mark where a product of a density's divisors leaves the range, or a partial quotient does.

    The quotients count too, since without `jit` JAX divides by each divisor in turn.
    """
    runs = (accumulate(divisors[at:], np.multiply) for at in range(len(divisors)))
    left = (leaves_range(log_size(each), dtype, 4) for run in runs for each in run)
    return reduce(np.logical_or, left) | _quotient_leaves(sums, divisors, dtype)


def _densities(leaves: Callable[..., Any], line: Any, plane: Any, jax: str) -> list[Seen]:
    def lost(sample: Any, bins: Any, dtype: DType, total_at: int, **options: Any) -> Any:
        limits = finfo(dtype if is_inexact(dtype) else FLOAT32)
        sums, *edges = map(np.ma.getdata, histogramdd(sample, bins, limits=limits, **options))
        divisors = list(np.ix_(*map(np.diff, edges)))
        divisors.insert(total_at, sums.sum())
        return leaves(sums, divisors, dtype)

    def on_a_line(
        a: Any, bins: Any, dtype: DType, range: Any = None, weights: Any = None, density: Any = 0
    ) -> Any:
        flat = None if weights is None else weights.ravel()
        return density and lost(a.reshape(-1, 1), [bins], dtype, 1, range=[range], weights=flat)

    def in_a_space(
        x: Any, bins: Any, dtype: DType, range: Any = None, weights: Any = None, density: Any = 0
    ) -> Any:
        return density and lost(x, bins, dtype, 0, range=range, weights=weights)

    def on_a_plane(
        x: Any,
        y: Any,
        bins: Any,
        dtype: DType,
        range: Any = None,
        weights: Any = None,
        density: Any = 0,
    ) -> Any:
        both = [bins, bins] if isinstance(bins, np.ndarray) else bins
        return in_a_space(np.stack([x, y], 1), both, dtype, range, weights, density)

    calls: dict[str, tuple[Call, Any]] = {
        "histogram": (Call(line, 1, density=True), on_a_line),
        "histogram2d": (Call(*plane, 1, density=True), on_a_plane),
        "histogramdd": (Call(np.stack(plane, 1), 1, density=True), in_a_space),
    }
    return [
        Seen(f"jax.numpy.{name}", "output", *each, extent=OUT_OF_RANGE, jax=jax)
        for name, each in calls.items()
    ]


_WIDE = f16([0, 100] * 500)
_NO_RANGE: dict[str, Any] = {"saying": "zero-size array", "jax": "<0.12.1"}

FAULTS = [
    Fault(
        "bincount adds boolean weights in their own dtype, which has no addition or count",
        Seen(
            "jax.numpy.bincount",
            "crash",
            Call(i32([0, 0]), np.array([True, True]), length=1),
            _weighs_by_truth,
            saying="add does not accept",
        ),
        Seen(
            "jax.numpy.bincount",
            "output",
            Call(i32([]), np.array([], bool), length=1),
            _weighs_by_truth,
            saying="expected",
        ),
    ),
    Fault(
        "The gradient of a scatter into an empty array gathers from that array, and raises",
        Seen(
            "jax.numpy.bincount",
            "crash",
            Call(i32([0]), f32([1]), length=0),
            lambda x, weights=None, length=None: length == 0,
            saying="Slice size at index 0",
            during="grad",
        ),
    ),
    Fault(
        "histogram counts in the dtype of its samples, and stops at 256 or 2048 in 16 bits",
        Seen(
            "jax.numpy.histogram",
            "output",
            Call(bf16([0] * 600), 1),
            lambda a, bins, dtype, weights=None: (
                weights is None and a.size > 2 / float(finfo(dtype).eps)
            ),
            gives=lambda a, bins, dtype, expected: np.minimum(expected, 2 / eps(dtype)),
            error=lambda a, bins, density=False: density,
            dtypes=[FLOAT16, BFLOAT16],
        ),
    ),
    Fault(
        "A density is 0 or not finite where a partial quotient leaves the range",
        *_densities(
            _quotient_leaves, f16([0, 0.01] * 500), [f16([0, 1e-5]), f16([0, 100])], ">0.12.1"
        ),
    ),
    Fault(
        shared_causes.CHAINED_DIVISIONS,
        *_densities(_product_leaves, _WIDE, [_WIDE, _WIDE], "<0.12.2"),
    ),
    Fault(
        "A histogram of no samples seeks their minimum for its range, and raises",
        Seen(
            "jax.numpy.histogram jax.numpy.histogram_bin_edges",
            "crash",
            Call(f32([]), 1),
            _is_empty,
            **_NO_RANGE,
        ),
        Seen("jax.numpy.histogram2d", "crash", Call(f32([]), f32([]), 1), _is_empty, **_NO_RANGE),
        Seen(
            "jax.numpy.histogramdd", "crash", Call(f32(np.ones((0, 1))), 1), _is_empty, **_NO_RANGE
        ),
    ),
    Fault(
        "interp takes knots closer than eps² for equal, however small they are themselves",
        Seen(
            "jax.numpy.interp",
            "output",
            Call(f32(1e-15), f32([0, 2e-15]), f32([0, 1])),
            _is_narrow,
            misplaces=True,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "interp reduces x modulo the period first, which rounds away its offset from a near knot",
        _reduced("grad", Call(f32(-0.0003), f32([-1, 0]), f32([0, 1]), period=360)),
        _reduced("output", Call(f32(-0.24), f32([-0.25, -0.237]), f32([1, 0]), period=280)),
    ),
    Fault(
        "interp gives NaN at a knot, or after an infinite one, if its segment has a nonfinite end",
        Seen(
            "jax.numpy.interp",
            "output",
            Call(f32(0), f32([0, 1]), f32([1, np.inf])),
            _is_unbounded,
            extent=NONFINITE,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "interp draws a line even beyond an end or at a knot, whose infinity spoils the gradient",
        Seen(
            "jax.numpy.interp",
            "grad",
            Call(f32(-1), f32([0, 1]), f32([1, np.inf])),
            lambda x, xp, fp, period=None: _is_unbounded(x, xp, fp, period).any(),
            extent=NONFINITE,
        ),
        Seen(
            "jax.numpy.interp",
            "grad",
            Call(f32(np.inf), f32([0, 1]), f32([1, 2])),
            _is_far,
            extent=NONFINITE,
            jax="<0.12.1",
        ),
    ),
]
