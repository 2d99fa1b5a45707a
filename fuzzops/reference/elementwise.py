"""Activations, rounding, arithmetic, comparisons and logic."""

import math
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from fuzzops.core.dtypes import BOOL, Array, is_float
from fuzzops.reference.base import OperatorReference
from fuzzops.reference.builders import Function, define, unary, zero_gradient
from fuzzops.reference.conversion import convert
from fuzzops.reference.masks import masked
from fuzzops.reference.precision import sum_gradient
from fuzzops.reference.shapes import require

_GELU_SCALE = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715
_GELU_SATURATED = 50


def _elu(x: Array, alpha: float = 1.0) -> Array:
    require(alpha == 1, "alpha must be 1")
    return np.where(x > 0, x, np.expm1(x))


def _sigmoid_slope(x: Array) -> Any:
    return expit(x) * expit(-x)


def _gelu_logit(x: Array) -> Any:
    """Return 2u, since Gelu's gate (1 + tanh u) / 2 is sigmoid(2u), which does not cancel."""
    return _GELU_SCALE * x * (1 + _GELU_CUBIC * x * x)


def _gelu(x: Array) -> Array:
    # At -inf the limit is 0 and the formula is NaN.
    return masked(x * expit(_gelu_logit(x)), np.isneginf(x))


def _gelu_slope(x: Array) -> Any:
    x = np.where(np.isinf(x), np.nan, np.clip(x, -_GELU_SATURATED, _GELU_SATURATED))
    logit = _gelu_logit(x)
    return expit(logit) + x * _sigmoid_slope(logit) * _GELU_SCALE * (1 + 3 * _GELU_CUBIC * x * x)


def _round(x: Array) -> Array:
    return np.rint(x) if is_float(x.dtype) else x


def _binary(function: Function, terms: Function, **fields: Any) -> OperatorReference:
    """Build a binary reference. `terms(dout, x, y)` gives both gradients in the output's shape."""

    def vjp(dout: Array, x: Array, y: Array) -> tuple[Array, Array]:
        dx, dy = terms(dout, x, y)
        return sum_gradient(dx, x), sum_gradient(dy, y)

    return define(function, vjp, elementwise=True, **fields)


def _predicate(function: Function) -> OperatorReference:
    return define(function, dtypes=lambda x, y: BOOL, convert=convert, exact=True, elementwise=True)


def _maximum_terms(dout: Array, x: Array, y: Array) -> tuple[Array, Array]:
    tied = np.where(x == y, dout / 2, 0)
    unordered = np.isnan(x) | np.isnan(y)
    dx, dy = np.where(x > y, dout, tied), np.where(y > x, dout, tied)
    return masked(dx, unordered), masked(dy, unordered)


def _atan2_terms(dout: Array, y: Array, x: Array) -> tuple[Array, Array]:
    radius = np.hypot(x, y)
    undefined = (radius == 0) | ~np.isfinite(x) | ~np.isfinite(y)
    dy, dx = dout * (x / radius) / radius, -dout * (y / radius) / radius
    return masked(dy, undefined), masked(dx, undefined)


REFERENCES = {
    "ReLU": unary(lambda x: np.maximum(x, 0), lambda x: x > 0, exact=True),
    "ReLU6": unary(lambda x: np.clip(x, 0, 6), lambda x: (x > 0) & (x <= 6), exact=True),
    "Elu": unary(_elu, lambda x: np.exp(np.minimum(x, 0))),
    "Sigmoid": unary(expit, _sigmoid_slope),
    "Tanh": unary(np.tanh, lambda x: 4 * _sigmoid_slope(2 * x)),
    "LogSigmoid": unary(log_expit, lambda x: expit(-x)),
    "Gelu": unary(_gelu, _gelu_slope),
    "Sign": define(np.sign, zero_gradient, exact=True, elementwise=True),
    "Round": define(_round, zero_gradient, exact=True, elementwise=True),
    "Add": _binary(np.add, lambda dout, x, y: (dout, dout), convert=convert),
    "Sub": _binary(np.subtract, lambda dout, x, y: (dout, -dout), convert=convert),
    "Mul": _binary(np.multiply, lambda dout, x, y: (dout * y, dout * x), convert=convert),
    "Maximum": _binary(np.maximum, _maximum_terms, convert=convert, exact=True),
    "LessEqual": _predicate(np.less_equal),
    "Greater": _predicate(np.greater),
    "LogicalAnd": _predicate(np.logical_and),
    "LogicalOr": _predicate(np.logical_or),
    "Atan2": _binary(np.arctan2, _atan2_terms),
}
