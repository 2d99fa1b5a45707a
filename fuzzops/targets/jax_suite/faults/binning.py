"""Faults of counts, histograms and interpolation."""

from typing import Any

import numpy as np

from fuzzops import trees
from fuzzops.case import Call
from fuzzops.dtypes import BFLOAT16, FLOAT16, FLOAT32, DType, finfo, is_inexact
from fuzzops.harm import Harm
from fuzzops.reference.library.binning import around_circle, segments
from fuzzops.targets.jax_suite.fault import Fault, Seen, bf16, f16, f32, i32
from fuzzops.targets.jax_suite.regions import tiny


def _segments(x: Any, xp: Any, fp: Any, period: Any) -> tuple[Any, Any]:
    """The width and the rise of the segment that each point uses."""
    x, xp = x.astype(float), xp.astype(float)
    if period is not None:
        x, xp, fp = around_circle(x, xp, fp, period)
    lower, upper = segments(x, xp)
    return xp[upper] - xp[lower], fp[upper] - fp[lower]


def _is_narrow(x: Any, xp: Any, fp: Any, dtype: DType, period: Any = None) -> Any:
    eps = float(finfo(dtype if is_inexact(dtype) else FLOAT32).eps)
    return _segments(x, xp, fp, period)[0] <= 1.01 * eps**2


def _is_unbounded(x: Any, xp: Any, fp: Any, period: Any = None) -> Any:
    return ~np.isfinite(_segments(x, xp, fp, period)[1])


def _is_empty(sample: Any, *_: Any) -> bool:
    return not sample.size


def _is_lost(sample: Any, bins: Any, got: Any, dtype: DType, density: bool = False) -> Any:
    """Beyond float16, it takes a bin so narrow that its edges lie next to 0."""
    sizes = (np.abs(each) for each in trees.tensors([sample, bins]))
    exposed = dtype == FLOAT16 or any(((x > 0) & (x < tiny(dtype) ** (1 / 3))).any() for x in sizes)
    return (density and exposed) & ((got == 0) | ~np.isfinite(got))


_WIDE = f16([0, 100] * 500)
_NO_RANGE: dict[str, Any] = {"saying": "zero-size array", "jax": "<0.12.1"}

FAULTS = [
    Fault(
        "bincount adds boolean weights in their own dtype, which has no addition, and raises",
        Seen(
            "jax.numpy.bincount",
            "crash",
            Call(i32([0, 0]), np.array([True, True]), length=1),
            lambda x, weights=None: weights is not None and weights.dtype == bool,
            saying="add does not accept",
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
            dtypes=[FLOAT16, BFLOAT16],
        ),
    ),
    Fault(
        "A density is 0 or not finite where a partial product or quotient leaves the range",
        Seen(
            "jax.numpy.histogram",
            "output",
            Call(_WIDE, 1, density=True),
            _is_lost,
        ),
        Seen(
            "jax.numpy.histogram2d",
            "output",
            Call(_WIDE, _WIDE, 1, density=True),
            lambda x, y, bins, got, dtype, density=False: _is_lost(
                [x, y], bins, got, dtype, density
            ),
        ),
        Seen(
            "jax.numpy.histogramdd",
            "output",
            Call(np.stack([_WIDE, _WIDE], 1), 1, density=True),
            _is_lost,
        ),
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
            jax="<0.12.1",
        ),
    ),
    Fault(
        "interp gives NaN at a knot, or after an infinite one, if its segment has a nonfinite end",
        Seen(
            "jax.numpy.interp",
            "output",
            Call(f32(0), f32([0, 1]), f32([1, np.inf])),
            _is_unbounded,
            harms=[Harm.NONFINITE],
            jax="<0.12.1",
        ),
    ),
]
