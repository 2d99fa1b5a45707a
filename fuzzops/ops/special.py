"""The gamma function's relatives."""

import jax.numpy as jnp
from jax import Array

from fuzzops.dtypes import FLOAT
from fuzzops.ops.base import Primitive
from fuzzops.ops.elementwise import Broadcasting
from fuzzops.ops.gamma import digamma, lbeta, lgamma
from fuzzops.ops.incomplete_gamma import igamma
from fuzzops.ops.inputs import tensors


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
        return igamma(*jnp.broadcast_arrays(a, x))


class LBeta(Broadcasting):
    """lgamma(x) + lgamma(y) - lgamma(x + y), for positive x and y."""

    inputs = tensors("x y", FLOAT)

    def compute(self, x: Array, y: Array) -> Array:
        return lbeta(*jnp.broadcast_arrays(x, y))
