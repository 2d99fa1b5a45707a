"""Counts in bins, and interpolation between knots."""

import functools
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.reference.masks import flushing_below, masked


def bincount(x: Array, weights: Any = None, minlength: int = 0, *, length: int) -> Array:
    terms = np.ones(len(x), int) if weights is None else weights
    if x.shape != terms.shape:
        raise ValueError("there is one weight for each element")
    sums = np.zeros(length, int if terms.dtype == bool else terms.dtype)
    kept = np.maximum(x, 0) < length
    np.add.at(sums, np.maximum(x[kept], 0).astype(int), terms[kept])
    return sums


def histogram_bin_edges(a: Array, bins: Any = 10, range: Any = None) -> Array:
    if np.ndim(bins) > 1 or (np.size(bins) < 2 if np.ndim(bins) else bins < 1):
        raise ValueError("there is at least one bin")
    if np.ndim(bins):
        return masked(bins, (bins[1:] < bins[:-1]).any() or not np.isfinite(bins).all())
    low, high = range or ((a.min(), a.max()) if a.size else (0, 1))
    if low > high:
        raise ValueError("the range falls")
    margin = 0.5 * (low == high)
    edges = np.linspace(float(low) - margin, float(high) + margin, bins + 1)
    return masked(edges, not np.isfinite(edges).all())


class _Axis:
    """The bins along one axis, and those of them that the rounding of an edge can change."""

    def __init__(self, samples: Array, bins: Any, bounds: Any, limits: Any) -> None:
        self.edges = histogram_bin_edges(samples, bins, bounds)
        edges, samples = np.ma.getdata(self.edges).astype(FLOAT64), samples.astype(FLOAT64)
        self.widths = np.diff(edges)
        self.places = np.searchsorted(edges, samples, "right") - 1 - (samples == edges[-1])
        self.inside = (samples >= edges[0]) & (samples <= edges[-1])
        slack = 0 if np.ndim(bins) else 3 * float(limits.eps) * np.abs(edges).max()
        ordered = np.sort(samples)
        near = np.searchsorted(ordered, edges - slack) < np.searchsorted(ordered, edges + slack)
        near[[0, -1]] = False
        self.doubtful = near[:-1] | near[1:] | np.ma.is_masked(self.edges)
        flushed = self.widths < flushing_below(limits) * float(limits.eps)
        self.thin = (self.widths <= 2 * slack) | flushed
        if not np.ndim(bins):
            # An inner edge is rounded on the scale of the outer ones. The counts test it.
            self.edges = masked(self.edges, np.arange(bins + 1) % bins > 0)


def histogramdd(
    sample: Array,
    bins: Any,
    range: Any = None,
    weights: Any = None,
    density: bool = False,
    *,
    limits: Any,
) -> list[Array]:
    """Compute histogramdd. With `density`, give each bin's density times its volume."""
    count, rank = sample.shape
    if weights is not None and weights.shape != (count,):
        raise ValueError("there is one weight for each sample")
    stated = ([bins] * rank if isinstance(bins, int) else bins, range or [None] * rank)
    axes = [_Axis(*each, limits) for each in zip(sample.T, *stated, strict=True)]
    inside = np.all([each.inside for each in axes], 0)
    terms = np.ones(count, int) if weights is None else weights
    sums = np.zeros([len(each.widths) for each in axes], terms.dtype)
    np.add.at(sums, tuple(each.places[inside] for each in axes), terms[inside])
    doubtful = [each.doubtful | (each.thin & density) for each in axes]
    unspecified = functools.reduce(np.logical_or.outer, doubtful)
    if density:
        unspecified |= abs(sums.sum()) < flushing_below(limits)
        sums = sums / sums.sum()
        heights = np.abs(sums) / functools.reduce(np.multiply.outer, [x.widths for x in axes])
        unspecified |= ~(heights < float(limits.max)) | (
            (heights < float(limits.tiny)) & (sums != 0)
        )
    return [masked(sums, unspecified), *(each.edges for each in axes)]


def histogram2d(x: Array, y: Array, bins: Any, **options: Any) -> list[Array]:
    if isinstance(bins, np.ndarray) and bins.size < 3:
        raise ValueError("two numbers are counts of bins")
    both = [bins, bins] if isinstance(bins, np.ndarray) else bins
    return histogramdd(np.stack([x, y], 1), both, **options)


def histogram(
    a: Array, bins: Any, range: Any = None, weights: Any = None, **options: Any
) -> list[Array]:
    if weights is not None and weights.shape != a.shape:
        raise ValueError("there is one weight for each sample")
    terms = np.ones(a.size) if weights is None else weights.ravel()
    return histogramdd(a.reshape(-1, 1), [bins], [range], terms, **options)


def around_circle(x: Array, xp: Array, fp: Array, period: float) -> tuple[Array, Array, Array]:
    """Reduce the points and the knots modulo the period, and add a wrapped knot at each end."""
    turn = np.array(abs(period), x.dtype)
    order = np.argsort((xp % turn).astype(FLOAT64), stable=True)
    knots = xp[order] % turn
    knots = np.concatenate([knots[-1:] - turn, knots, knots[:1] + turn])
    return x % turn, knots, fp[[order[-1], *order, order[0]]]


def segments(x: Array, xp: Array) -> tuple[Array, Array]:
    """Return the indices of the two knots around each point, or of the two at the nearer end."""
    after = np.searchsorted(xp.astype(FLOAT64), np.asarray(x, FLOAT64), "right")
    upper = np.minimum(np.maximum(after, 1), len(xp) - 1)
    return np.maximum(upper - 1, 0), upper


def interp(
    x: Array,
    xp: Array,
    fp: Array,
    left: Any = None,
    right: Any = None,
    period: Any = None,
    *,
    limits: Any,
) -> Array:
    if xp.ndim != 1 or xp.shape != fp.shape or period == 0:
        raise ValueError("there is one value for each knot, and a period is not zero")
    blur = 0.0
    if period is not None:
        x, xp, fp = around_circle(x, xp, fp, period)
        left, right, blur = None, None, 2 * float(limits.eps) * abs(period)
    lower, upper = segments(x, xp)
    start, end, width, offset = fp[lower], fp[upper], xp[upper] - xp[lower], x - xp[lower]
    share = offset / width
    finite = np.isfinite(start + end)
    rest = (xp[upper] - x) / width  # 1 - share would round to 0 just before a knot.
    line = np.where(finite, start + share * (end - start), rest * start + share * end)
    result = np.where(x == xp[lower], start, np.where(x == xp[upper], end, line))
    # A knot that is repeated has two values. A period merges those that rounding cannot part.
    close = np.diff(xp) <= blur
    repeated = np.append(close, False) | np.append(False, close)
    vague = (x == xp[lower]) | (x == xp[upper]) | (blur > 0)
    unspecified = vague & (repeated[lower] | repeated[upper])
    if blur:  # Rounding may also move a point onto or across a knot of an infinite segment.
        unspecified |= ~finite & (np.fmin(np.abs(offset), np.abs(width - offset)) <= blur)
        for moved in (x - blur, x + blur):
            left_end, right_end = segments(moved, xp)
            unspecified |= (left_end != lower) & ~(
                finite & np.isfinite(fp[left_end] + fp[right_end])
            )
    # Differences of coordinates leave the range, or are flushed.
    sizes = np.abs([width, offset, share]).astype(FLOAT64)
    unspecified |= (sizes > float(limits.max)).any(0) | (
        (width > 0) & (width < flushing_below(limits))
    )
    unspecified |= (width == 0) & (x != xp[lower])
    for beyond, stated, last in ((x < xp[0], left, fp[0]), (x > xp[-1], right, fp[-1])):
        if stated == "extrapolate":
            unspecified |= beyond & ~finite
        else:
            result = np.where(beyond, last if stated is None else stated, result)
            unspecified &= ~beyond
    return masked(result, unspecified | (np.diff(xp) < 0).any() | ~np.isfinite(xp).all())
