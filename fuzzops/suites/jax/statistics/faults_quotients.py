"""Faults of the derivative of a division, in the functions that divide by an operand."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import DType
from fuzzops.oracle.extent import ANY, NONFINITE
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, f16
from fuzzops.suites.jax.indexing.faults import gathered_product
from fuzzops.suites.jax.regions import leaves_range, log_size, tiny
from fuzzops.suites.jax.statistics.faults_binning import spans
from fuzzops.suites.jax.statistics.references import variables

_DIVIDE = "jax.numpy.ndarray.at.divide"
_SAMPLES, _WEIGHTS = f16([1, 2] * 20), f16([8] * 40)


def _square_leaves(divisors: Any, dtype: DType, margin: float = 4) -> bool:
    logarithms = 2 * log_size(divisors)
    return bool(np.any(np.isfinite(logarithms) & leaves_range(logarithms, dtype, margin)))


def _of_average(x: Any, dtype: DType, axis: Any = None, weights: Any = None) -> bool:
    if weights is None:
        return False
    return _square_leaves(weights.sum(axis if weights.shape == x.shape else None), dtype)


def _of_cov(
    x: Any, y: Any = None, *, dtype: DType, fweights: Any = 1, aweights: Any = None
) -> bool:
    """Whether the square of the total weight, or of the degrees of freedom, leaves the range.

    The degrees of freedom may be as little as an eighth of the total weight.
    """
    return aweights is not None and _square_leaves(
        np.sum(fweights * aweights) / np.array([1, 8]), dtype
    )


def _of_corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: DType) -> bool:
    """Whether the square of a standard deviation leaves the range.

    For a single variable the divisor is the variance, which is divided by itself.
    """
    variances = variables(x, y, rowvar).var(1, ddof=1)
    return _square_leaves(np.sqrt(variances) if variances.size > 1 else variances, dtype)


def _of_interp(x: Any, xp: Any, fp: Any, dtype: DType, period: Any = None) -> bool:
    return _square_leaves(spans(x, xp, fp, period)[0], dtype)


def _of_update(
    x: Any, key: Any, values: Any, dtype: DType, mode: Any = None, wrap_negative_indices: Any = True
) -> bool:
    return _square_leaves(gathered_product(x, key, values, mode, wrap_negative_indices), dtype)


def _squared(target: str, pinned: Call, where: Any) -> Seen:
    return Seen(target, "grad", pinned, where, extent=ANY, jax="<0.12.1")


FAULTS = [
    Fault(
        shared_causes.QUOTIENT_RULE,
        _squared("jax.numpy.average", Call(_SAMPLES, {"weights": _WEIGHTS}), _of_average),
        _squared("jax.numpy.cov", Call(_SAMPLES * 4, {"aweights": _WEIGHTS}), _of_cov),
        _squared("jax.numpy.corrcoef", Call(f16([0, 30])), _of_corrcoef),
        _squared("jax.numpy.interp", Call(f16(100), f16([0, 300]), f16([1, 900])), _of_interp),
        _squared(_DIVIDE, Call(f16([0.01]), (0,), f16(0.002)), _of_update),
    ),
    Fault(
        shared_causes.DIVIDED_COTANGENT,
        Seen(
            _DIVIDE,
            "grad",
            Call(f16([0]), (0,), f16(1e-6)),
            lambda x, key, values, dtype: np.any(np.abs(values) < 16 * tiny(dtype)),
            extent=NONFINITE,
        ),
    ),
]
