"""Means, spreads and quantiles, from their definitions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from fuzzops.core.dtypes import Array, DType, finfo
from fuzzops.reference.masks import flushing_below, masked
from fuzzops.reference.shapes import require
from fuzzops.suites.jax.reductions.references import of_kind

# A sum below this fraction of its terms may be just the rounding error of a zero.
_NEGLIGIBLE = 1e-12
_FLUSHED = 2.0**-126


def _axes(x: Array, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def counted(x: Array, where: Any = True, skip_nan: bool = False) -> Array:
    chosen = np.broadcast_to(np.asarray(where, bool), x.shape)
    return chosen & ~np.isnan(x) if skip_nan else chosen


def mean(
    x: Array,
    axis: Any = None,
    dtype: DType | None = None,
    keepdims: Any = False,
    where: Any = True,
    skip_nan: bool = False,
) -> Any:
    chosen = counted(x, where, skip_nan)
    total = np.where(chosen, of_kind(x, dtype), 0).sum(axis, keepdims=keepdims)
    return total / chosen.sum(axis, keepdims=keepdims)


def var(x: Array, axis: Any = None, keepdims: Any = False, **options: Any) -> Array:
    x = of_kind(x, None)
    chosen = counted(x, options.get("where", True), options.get("skip_nan", False))
    centre = options["mean"] if "mean" in options else mean(x, axis, None, True, chosen)
    squares = np.abs(x - np.broadcast_to(centre, x.shape)) ** 2
    lost = options.get("ddof", options.get("correction", 0))
    freedom = chosen.sum(axis, keepdims=keepdims) - lost
    total = np.where(chosen, squares, 0).sum(axis, keepdims=keepdims)
    return of_kind(np.where(freedom > 0, total / freedom, np.nan), options.get("dtype"))


def std(x: Array, **options: Any) -> Any:
    return np.sqrt(var(x, **options))


def has_no_spread(x: Array, **options: Any) -> Any:
    """Whether some standard deviation is so small beside the values that float32 may lose it."""
    size = np.abs(x).max(where=np.isfinite(x), initial=0)
    return np.any(np.abs(std(x, **options)) <= 1e-6 * size)


def _spread_weights(weights: Array, x: Array, axis: Any) -> Array:
    if weights.shape == x.shape:
        return weights
    axes = _axes(x, axis)
    require(axis is not None and weights.shape == tuple(x.shape[each] for each in axes), "shape")
    padded = weights.reshape(weights.shape + (1,) * (x.ndim - len(axes)))
    return np.broadcast_to(np.moveaxis(padded, range(len(axes)), axes), x.shape)


def average(
    x: Array,
    axis: Any = None,
    weights: Any = None,
    returned: bool = False,
    keepdims: Any = False,
    *,
    limits: Any,
) -> Any:
    shares = np.ones(x.shape) if weights is None else _spread_weights(weights, x, axis)
    total = of_kind(shares.astype(np.result_type(shares, x)), None).sum(axis, keepdims=keepdims)
    terms, least = x * shares, flushing_below(limits)
    size = np.abs(terms).sum(axis, keepdims=keepdims)
    flushed = (np.abs(total) < least) | ((size > 0) & (size < least))
    # Without weights, the average of nothing is a mean, and so is NaN.
    unspecified = ((total == 0) | flushed) & (weights is not None or x.size > 0)
    result = masked(terms.sum(axis, keepdims=keepdims) / total, unspecified)
    return (result, total) if returned else result


def _rows(x: Array, axes: tuple[int, ...]) -> Array:
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    return moved.reshape(*moved.shape[: x.ndim - len(axes)], math.prod(x.shape[i] for i in axes))


def _at(rows: Array, places: Array) -> Array:
    indices = np.clip(places, 0, rows.shape[-1] - 1).astype(int)
    return np.take_along_axis(rows, indices, -1)


def _between(rows: Array, method: str, levels: Array) -> Array:
    places = levels * (np.count_nonzero(~np.isnan(rows), -1, keepdims=True) - 1)
    low, high, share = _at(rows, np.floor(places)), _at(rows, np.ceil(places)), places % 1
    if method in ("linear", "midpoint"):
        share = share if method == "linear" else np.full(share.shape, 0.5)
        return np.where(low == high, low, low * (1 - share) + high * share)
    nearest = masked(np.where(share < 0.5, low, high), (share == 0.5) & (low != high))
    return {"lower": low, "higher": high, "nearest": nearest}[method]


def _reaching(rows: Array, weights: Array, levels: Array) -> Array:
    """Return the first weighted element at which the cumulative weight reaches each level."""
    running = np.cumsum(np.where(np.isnan(rows), 0, weights), -1)[..., None, :]
    short = (running < levels[:, None] * running[..., -1:]) | (running == 0)
    weightless = (running[..., -1] == 0) & ~np.isnan(rows[..., :1])
    return masked(_at(rows, short.sum(-1)), weightless)


def _unless_beside_infinity(at: Callable[[Array], Array], levels: Array, blur: float) -> Array:
    """Evaluate `at(levels)`, and mask a non-finite result that rounding the level would change.

    Rounding may select a neighbouring element, and no allowance reaches that from an infinity.
    """
    result = at(levels)
    exact = np.ma.getdata(result)
    if not blur or np.isfinite(exact).all():
        return result
    for factor in (1 - blur, 1 + blur):
        other = np.ma.getdata(at(np.minimum(levels * factor, 1)))
        same = np.isclose(other, exact, equal_nan=True)
        result = masked(result, ~np.isfinite(exact) & ~same)
    return result


def quantile(
    x: Array,
    q: Any = 0.5,
    axis: Any = None,
    method: str = "linear",
    keepdims: Any = False,
    weights: Any = None,
    skip_nan: bool = False,
    whole: int = 1,
    limits: Any = None,
) -> Array:
    # Computing the allowance perturbs q, which may take it a little past its upper end.
    require(np.ndim(q) <= 1 and np.all((q >= 0) & (q <= 1.1 * whole)), "q is out of range")
    require(weights is None or (method == "inverted_cdf" and np.all(weights >= 0)), "weights")
    axes, levels = _axes(x, axis), np.minimum(np.ravel(q) / whole, 1)
    rows = _rows(of_kind(x, None), axes)
    if not rows.shape[-1]:
        rows = np.full((*rows.shape[:-1], 1), np.nan)
        method = "linear"  # Nothing has a weight either.
    if not skip_nan:
        rows = np.where(np.isnan(rows).any(-1, keepdims=True), np.nan, rows)
    if method == "inverted_cdf":
        shares = np.ones(x.shape) if weights is None else _spread_weights(weights, x, axis)
        order = np.argsort(rows, -1)
        at = partial(_reaching, _at(rows, order), _at(_rows(of_kind(shares, None), axes), order))
    else:
        at = partial(_between, np.sort(rows, -1), method)
    rounds = isinstance(q, np.ndarray) or weights is not None
    result = _unless_beside_infinity(at, levels, 3 * float(limits.eps) if rounds else 0)
    if whole > 1:
        result = masked(result, (levels > 0) & (levels < _FLUSHED))
    kept = [
        1 if at in axes else size for at, size in enumerate(x.shape) if keepdims or at not in axes
    ]
    return np.moveaxis(result, -1, 0).reshape((*np.shape(q), *kept))


def variables(x: Array, y: Array | None = None, rowvar: bool = True) -> Array:
    """Stack `x` and `y` into one table with a variable in each row."""
    tables = [each if rowvar else each.T for each in (x, y) if each is not None]
    require(all(each.ndim in (1, 2) for each in tables), "a table has one or two axes")
    require(rowvar or y is None or y.ndim == 1 or len(y) != 1 or y.size == 1, "y is ambiguous")
    return of_kind(np.vstack(tables), None)


def cov_weights(count: int, **options: Any) -> tuple[Array, Any]:
    """Return the observations' weights, and the degrees of freedom that they leave."""
    often, trusted = (options.get(name, np.ones(count)) for name in ("fweights", "aweights"))
    require(often.shape == trusted.shape == (count,), "each observation has one weight")
    require(np.all(often >= 0) and np.all(trusted >= 0), "weights must not be negative")
    weights = of_kind(often, None) * trusted
    lost = options.get("ddof", 0 if options.get("bias") else 1)
    return weights, weights.sum() - lost * (weights * trusted).sum() / weights.sum()


def cov(x: Array, y: Array | None = None, rowvar: bool = True, **options: Any) -> Array:
    table = of_kind(variables(x, y, rowvar), options.get("dtype"))
    weights, freedom = cov_weights(table.shape[1], **options)
    centre = (table * weights).sum(1, keepdims=True) / weights.sum()
    centred = table - centre
    result = (centred * weights) @ centred.conj().T / np.maximum(freedom, 0)
    # Where one observation has nearly all the weight, the result is only rounding error.
    deviation = np.abs(centred) @ weights[:, None] / weights.sum()
    drowned = (deviation < float(options["limits"].eps) * np.abs(centre)) & (weights != 1).any()
    cancelled = not abs(freedom) > weights.sum() * (0.125 if "aweights" in options else 0)
    least, size = flushing_below(options["limits"]), (np.abs(centred) * weights) @ np.abs(centred).T
    flushed = ((size > 0) & (size < least)) | (weights.sum() ** 2 < least)
    is_weighted = "fweights" in options or "aweights" in options
    unspecified = (drowned | drowned.T | flushed).squeeze() | cancelled
    return masked(result.squeeze(), unspecified & (is_weighted or table.size > 0))


def corrcoef(x: Array, y: Array | None = None, rowvar: bool = True, dtype: Any = None) -> Array:
    table = of_kind(variables(x, y, rowvar), dtype)
    if not table.size:
        return np.full((len(table),) * 2, np.nan, table.dtype).squeeze()
    centred = table - table.mean(1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    # A cast to `dtype` may leave a variable constant.
    resolution = max(_NEGLIGIBLE, 0 if dtype is None else float(finfo(np.dtype(dtype)).eps))
    constant = lengths <= resolution * np.linalg.norm(table, axis=1, keepdims=True)
    directions = centred / lengths
    return masked((directions @ directions.conj().T).squeeze(), (constant | constant.T).squeeze())


def doubles_back(y: Array, x: Array | None = None, axis: int = -1, **_: Any) -> Any:
    """Mark where `x` reverses direction so much that the trapezoids mostly cancel.

    They are then far larger than the samples' net contributions to the sum.
    """
    if x is None:
        return False
    heights = np.moveaxis(of_kind(y, None), axis, -1)
    points = of_kind(x if x.ndim == 1 else np.moveaxis(x, axis, -1), None)
    steps = np.pad(np.diff(points), [(0, 0)] * (points.ndim - 1) + [(1, 1)])
    before, after = heights * steps[..., :-1], heights * steps[..., 1:]
    return (np.abs(before) + np.abs(after)).sum(-1) > 8 * np.abs(before + after).sum(-1)


def gradient(x: Array, *steps: Any, axis: Any = None) -> list[Array]:
    """Compute np.gradient, masked where it is not finite, as where two coordinates coincide."""
    slopes = np.gradient(of_kind(x, None), *steps, axis=axis)
    listed = slopes if isinstance(slopes, tuple) else [slopes]
    return [masked(each, ~np.isfinite(each)) for each in listed]
