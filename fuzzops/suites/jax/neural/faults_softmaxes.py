"""Faults of softmax and its relatives, standardize, one_hot and attention."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, FLOAT, FLOAT16, FLOAT64, INTEGER, DType, finfo
from fuzzops.oracle.extent import FINITE, NONFINITE, OUT_OF_RANGE, ZERO, Extent
from fuzzops.suites.jax.fault import Fault, Seen, bf16, f16, f32, f64, i8, u8
from fuzzops.suites.jax.neural.references_softmaxes import exponentials
from fuzzops.suites.jax.regions import eps, top

_LOGSUMEXP = "jax.nn.logsumexp jax.scipy.special.logsumexp"
_ATTENTION = "jax.nn.dot_product_attention"


def _shift_wraps(x: Any, where: Any = None) -> bool:
    return where is None and x.size > 0 and int(x.min()) - int(x.max()) < np.iinfo(x.dtype).min


def _sum_overflows(a: Any, axis: Any = None, b: Any = 1, where: Any = True) -> Any:
    terms, peak = exponentials(a, axis, b, where)
    return (np.isfinite(peak) & (np.abs(terms).sum(axis, keepdims=True) > 65000)).any()


def _masked_term_overflows(
    a: Any, dtype: DType, axis: Any = None, b: Any = None, where: Any = True
) -> bool:
    if b is None:
        return False
    peak = exponentials(a, axis, b, where)[1]
    beyond = np.isfinite(peak) & (-peak > np.log(top(dtype)) - 0.1)
    return bool(np.any(beyond & np.logical_not(where)))


def _within_rounding_of_log(x: Any, dtype: DType, got: Any, expected: Any) -> Any:
    return np.abs(got - expected) < 2 * float(finfo(dtype).eps) * np.log(x.size)


def _counts_many(x: Any, dtype: DType, where: Any = None) -> Any:
    count = 0 if where is None else np.count_nonzero(np.broadcast_to(where, x.shape))
    return count > 2 / float(finfo(dtype).eps)


def _squares_integers(x: Any, algorithm: str = "fast") -> bool:
    return algorithm == "fast" and (x.astype(float) ** 2 > np.iinfo(x.dtype).max).any()


def _of_wrapped_shift(x: Any, axis: Any = -1) -> Call:
    return Call(1.0 * (x - x.max(axis, keepdims=True)))


def _moments(x: Any, axis: Any, mean: Any, where: Any) -> tuple[Any, Any]:
    """Return the mean square and the squared mean. Integers are squared in their own dtype."""
    centre = np.mean(1.0 * x, axis, keepdims=True, where=where) if mean is None else mean
    return np.mean(1.0 * (x * x), axis, keepdims=True, where=where), centre**2


def _with_fast_variance(x: Any, axis: Any = -1, mean: Any = None, where: Any = True) -> Call:
    return Call(x, variance=np.maximum(np.subtract(*_moments(x, axis, mean, where)), 0))


def _fast_variance_cancels(
    x: Any, dtype: DType, axis: Any = -1, mean: Any = None, where: Any = True
) -> Any:
    first, second = _moments(x, axis, mean, where)
    return np.abs(first - second) < np.sqrt(eps(dtype)) * second


FAULTS = [
    Fault(
        "softmax and log_softmax subtract the maximum in an integer's own dtype, where it wraps",
        Seen(
            "jax.nn.softmax jax.nn.log_softmax"
            " jax.scipy.special.softmax jax.scipy.special.log_softmax",
            "output",
            Call(u8([0, 1])),
            _shift_wraps,
            extent=OUT_OF_RANGE,
            gives=_of_wrapped_shift,
            dtypes=INTEGER,
        ),
    ),
    Fault(
        "logsumexp drops a term whose weight is 0, so the gradient of that weight is 0",
        Seen(
            _LOGSUMEXP,
            "grad",
            Call(f32([0, 0]), {"b": f32([0, 1])}),
            lambda a, b=1: np.any(b == 0),
            extent=ZERO,
        ),
    ),
    Fault(
        "logsumexp puts 0 for a masked term, which overflows, so its weight's gradient is NaN",
        Seen(
            _LOGSUMEXP,
            "grad",
            Call(f32([-100, 0]), {"b": f32([1, 1]), "where": np.array([True, False])}),
            _masked_term_overflows,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "Beside +inf, logsumexp does not shift its finite terms, which overflow and give NaN",
        Seen(
            _LOGSUMEXP,
            "output",
            Call(f32([np.inf, 100]), {"b": f32([1, -1])}),
            lambda a, b=1: (a == np.inf).any() and np.any(b < 0),
            extent=NONFINITE,
            dtypes=FLOAT,
        ),
    ),
    Fault(
        "logsumexp rounds its weighted sum to float16, where it overflows though its log is small",
        Seen(
            _LOGSUMEXP,
            "output",
            Call(f16([0, 0]), {"b": f16([40_000, 40_000])}),
            _sum_overflows,
            extent=NONFINITE,
            dtypes=[FLOAT16],
        ),
    ),
    Fault(
        "logmeanexp rounds logsumexp and log n to 16 bits, and their difference cancels",
        Seen(
            "jax.nn.logmeanexp",
            "output",
            Call(bf16([-1 / 16, *[0] * 2] * 1000)),
            _within_rounding_of_log,
            extent=FINITE,
            dtypes=[FLOAT16, BFLOAT16],
        ),
    ),
    Fault(
        "logmeanexp counts the elements under `where` in 16 bits, and the count stalls",
        Seen(
            "jax.nn.logmeanexp",
            "output",
            Call(bf16(np.zeros((30, 30))), {"where": np.array(True)}),
            _counts_many,
            extent=FINITE,
            dtypes=[FLOAT16, BFLOAT16],
        ),
    ),
    Fault(
        "standardize squares an integer in its own dtype, where it wraps",
        Seen(
            "jax.nn.standardize",
            "output",
            Call(u8([0, 16])),
            _squares_integers,
            gives=_with_fast_variance,
            error=_fast_variance_cancels,
            dtypes=INTEGER,
        ),
    ),
    Fault(
        "Given a mean, standardize takes mean(x²) minus its square, which is no variance",
        Seen(
            "jax.nn.standardize",
            "output",
            Call(f32([-1, 1]), {"mean": f32([1])}),
            lambda x, mean=None, variance=None, algorithm="fast": (
                mean is not None and variance is None and algorithm == "fast"
            ),
            gives=_with_fast_variance,
            error=_fast_variance_cancels,
        ),
    ),
    Fault(
        "one_hot numbers its classes in the dtype of the indices, where they wrap",
        Seen(
            "jax.nn.one_hot",
            "output",
            Call(i8(-128), 129),
            lambda x, num_classes: num_classes - 1 > np.iinfo(x.dtype).max,
            gives=lambda *_: 1,
            jax="<0.12.2",
        ),
    ),
    Fault(
        "dot_product_attention under jit asks for a float16 algorithm that the CPU lacks",
        Seen(
            _ATTENTION,
            "crash",
            Call(*[f16(np.ones((2, 1, 2)))] * 3),
            lambda query, key, value: True,
            dtypes=[FLOAT16],
            saying="F16_F16_F32",
            jax="<0.12.1",
            devices=("cpu",),
        ),
    ),
    Fault(
        "dot_product_attention takes its softmax in float32, also for operands of float64",
        Seen(
            _ATTENTION,
            "output",
            Call(f64([[[1]]]), f64([[[0]], [[1]]]), f64([[[0]], [[1]]])),
            lambda query, key, value: True,
            extent=Extent(1e-4),
            dtypes=[FLOAT64],
        ),
    ),
]
