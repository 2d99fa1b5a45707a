"""Faults of medians and quantiles."""

from functools import partial
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, finfo
from fuzzops.oracle.extent import ANY, NONFINITE, ZERO
from fuzzops.suites.jax.fault import Fault, Seen, f16, f32
from fuzzops.suites.jax.regions import eps, jnp, tiny

_QUANTILES = jnp("quantile nanquantile percentile nanpercentile")
_MEDIANS = jnp("median nanmedian")


def _doubling_overflows(x: Any, expected: Any, dtype: Any) -> Any:
    return dtype.kind not in "iu" and np.abs(expected) > 0.49 * float(finfo(dtype).max)


def _too_many_to_count(x: Any, q: Any, dtype: Any, axis: Any = None) -> bool:
    narrow = isinstance(q, np.ndarray) and np.all(q.astype(dtype) == q)
    count = x.size if axis is None else np.take(x.shape, axis).prod()
    return bool(narrow and count * float(finfo(dtype).eps) > 1)


def _sought_weight_vanishes(x: Any, q: Any, dtype: Any, weights: Any = 1.0) -> bool:
    """Whether some weight is 0, and `q` times the total weight may be 0 or underflow.

    A percentile is divided by 100 first.
    """
    lightest = np.min(np.where(weights > 0, weights, 1), initial=1)
    return bool(np.any(weights == 0) and np.any(q * lightest < 100 * tiny(dtype)))


def _on_an_element(
    x: Any, q: Any, dtype: Any, axis: Any = None, method: str = "linear", *, whole: int
) -> bool:
    """Whether a linear quantile falls on an element, to the precision of the dtype of `q`.

    That is the dtype of `x`, or else float32.
    """
    if method != "linear" or not isinstance(q, np.ndarray):
        return False
    own = dtype if dtype != FLOAT64 and np.all(q.astype(dtype) == q) else FLOAT32
    places = np.multiply.outer(q / whole, np.sum(~np.isnan(x), axis) - 1)
    return bool(np.any(np.abs(places - np.rint(places)) <= 2 * eps(own) * places))


def _flat_in_q(targets: str, whole: int) -> Seen:
    pinned = Call(f32([0, 1, 2]), f32(whole / 2))
    return Seen(jnp(targets), "grad", pinned, partial(_on_an_element, whole=whole), extent=ZERO)


FAULTS = [
    Fault(
        "median refuses an empty axis, for which NumPy gives NaN",
        Seen(
            "jax.numpy.median",
            "crash",
            Call(f32([])),
            lambda x: x.size == 0,
            saying="must be non-empty",
            jax=">=0.12.1",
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
            extent=NONFINITE,
        ),
    ),
    Fault(
        "A median or midpoint adds its two neighbours before halving them, and overflows",
        Seen(_MEDIANS, "output", Call(f16([33000])), _doubling_overflows, extent=NONFINITE),
        Seen(
            _QUANTILES,
            "output",
            Call(f16([33000]), 0.0, method="midpoint"),
            lambda x, q, expected, dtype, method="linear": (
                method == "midpoint" and _doubling_overflows(x, expected, dtype)
            ),
            extent=NONFINITE,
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
            extent=ANY,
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
            misplaces=True,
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
            jax="<0.12.2",
        ),
        Seen(
            _QUANTILES,
            "output",
            Call(f32(1), 0.5, keepdims=True),
            lambda x, q, keepdims=False: keepdims and not x.ndim,
            saying="expected",
            jax="<0.12.2",
        ),
    ),
    Fault(
        "Medians and quantiles index into an empty axis, where the result is NaN",
        Seen(
            jnp("nanquantile nanpercentile"),
            "crash",
            Call(f32([]), 0.5),
            lambda x, q: not x.size,
            saying="out of",
            jax="<0.12.1",
        ),
        Seen(
            jnp("nanmedian median"),
            "crash",
            Call(f32([])),
            lambda x: not x.size,
            saying="out of",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "A linear quantile that falls on an element has it as both neighbours, and no slope in `q`",
        _flat_in_q("quantile nanquantile", 1),
        _flat_in_q("percentile nanpercentile", 100),
    ),
]
