"""Operators built on the gamma function."""

from functools import partial

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.reference import gamma
from fuzzops.reference.builders import Function, define, unary
from fuzzops.reference.masks import mask_nan, masked
from fuzzops.reference.precision import sum_gradient


def _evaluate(function: Function, *inputs: Array) -> Array:
    """Calls a function of float64 vectors on tensors that broadcast."""
    tensors = np.broadcast_arrays(*inputs)
    values = function(*(tensor.astype(FLOAT64).ravel() for tensor in tensors))
    return np.asarray(values, inputs[0].dtype).reshape(tensors[0].shape)


def _lgamma_slope(x: Array) -> Array:
    return np.where(np.isinf(x), np.nan, _evaluate(gamma.digamma, x))


def _digamma(x: Array) -> Array:
    return masked(_evaluate(gamma.digamma, x), (x == 0) | np.isneginf(x))


def _igamma(a: Array, x: Array) -> Array:
    return masked(_evaluate(gamma.igamma, a, x), (a == 0) | np.isposinf(a) & np.isposinf(x))


def _igamma_vjp(dout: Array, a: Array, x: Array) -> tuple[None, Array]:
    return None, sum_gradient(mask_nan(dout * _evaluate(gamma.gamma_density, a, x)), x)


def _lbeta(x: Array, y: Array) -> Array:
    outside = (x <= 0) | (y <= 0) | np.isinf(np.maximum(x, y))
    return masked(_evaluate(gamma.lbeta, x, y), outside)


def _lbeta_vjp(dout: Array, x: Array, y: Array) -> tuple[Array, ...]:
    return tuple(
        sum_gradient(mask_nan(dout * _evaluate(gamma.lbeta_slope, own, other)), own)
        for own, other in ((x, y), (y, x))
    )


REFERENCES = {
    "LGamma": unary(partial(_evaluate, gamma.lgamma), _lgamma_slope),
    "DiGamma": unary(_digamma, partial(_evaluate, gamma.trigamma)),
    "IGamma": define(_igamma, _igamma_vjp, elementwise=True, optional_gradients=("a",)),
    "LBeta": define(_lbeta, _lbeta_vjp, elementwise=True),
}
