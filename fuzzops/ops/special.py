"""Operators built on the gamma function."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from fuzzops.ops.base import Primitive
from fuzzops.ops.dtypes import FLOAT
from fuzzops.ops.elementwise import Broadcasting
from fuzzops.ops.gamma import digamma, lbeta, lgamma
from fuzzops.ops.incomplete_gamma import igamma
from fuzzops.ops.inputs import tensors

__all__ = ["DiGamma", "IGamma", "LBeta", "LGamma"]


def _on_vectors(function: Callable[[Array, Array], Array], x: Array, y: Array) -> Array:
    """Apply an elementwise function to x and y, broadcast and flattened first.

    XLA compiles a separate kernel for each costly step that it can move before a broadcast.
    """
    x, y = jnp.broadcast_arrays(x, y)
    return function(x.ravel(), y.ravel()).reshape(x.shape)


class LGamma(Primitive):
    """log |gamma(x)|, which is +inf at the poles and at both infinities."""

    inputs = tensors("x", FLOAT)
    compute = staticmethod(lgamma)


class DiGamma(Primitive):
    """The derivative of LGamma, NaN at the negative integers."""

    inputs = tensors("x", FLOAT)
    compute = staticmethod(digamma)


class IGamma(Broadcasting):
    """The regularised lower incomplete gamma function P(a, x). The gradient of a is zero."""

    inputs = tensors("a x", FLOAT)

    def compute(self, a: Array, x: Array) -> Array:
        return _on_vectors(igamma, a, x)


class LBeta(Broadcasting):
    """lgamma(x) + lgamma(y) - lgamma(x + y), for positive x and y."""

    inputs = tensors("x y", FLOAT)

    def compute(self, x: Array, y: Array) -> Array:
        return _on_vectors(lbeta, x, y)
