"""Operators with one weight per channel."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.reference.builders import define
from fuzzops.reference.masks import masked
from fuzzops.reference.precision import accumulates, sum_to, total
from fuzzops.reference.shapes import non_channel_axes, per_channel, require_shape


def _slopes(x: Array, w: Array) -> Array:
    return np.expand_dims(w, non_channel_axes(x)) if w.shape == (1,) else per_channel(w, x)


def _prelu(x: Array, w: Array) -> Array:
    return np.where(x > 0, x, _slopes(x, w) * x)


def _prelu_grad(dout: Array, x: Array, w: Array) -> tuple[Array, Array]:
    require_shape(dout, x.shape)
    slopes = _slopes(x, w)
    return np.where(x > 0, dout, slopes * dout), _sum_of_products(dout, np.minimum(x, 0), slopes)


@accumulates
def _sum_of_products(dout: Array, negative: Array, slopes: Array) -> Array:
    return sum_to(dout * negative, slopes).ravel()


def _prelu_vjp(dout: Array, x: Array, w: Array) -> tuple[Array, Array]:
    dx, dw = _prelu_grad(dout, x, w)
    return masked(dx, np.isnan(x)), masked(dw, np.isnan(np.asarray(dw)))


def _bias_add(x: Array, b: Array) -> Any:
    return x + per_channel(b, x)


@accumulates
def _bias_add_grad(dout: Array) -> Array:
    return total(dout, non_channel_axes(dout), keepdims=False)


REFERENCES = {
    "PReLU": define(_prelu, _prelu_vjp),
    "PReLUGrad": define(_prelu_grad),
    "BiasAdd": define(_bias_add, lambda dout, x, b: (dout, _bias_add_grad(dout))),
    "BiasAddGrad": define(_bias_add_grad),
}
