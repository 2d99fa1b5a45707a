"""Operators with one coefficient per channel, which is axis 1."""

import jax.numpy as jnp
from jax import Array

from fuzzops.ops import compaction
from fuzzops.ops.base import Primitive
from fuzzops.ops.dtypes import FLOAT, NUM
from fuzzops.ops.inputs import tensors
from fuzzops.ops.validation import Shape, Spec, check_min_rank, check_shape

__all__ = ["BiasAdd", "BiasAddGrad", "PReLU", "PReLUGrad"]


def channel_shape(name: str, tensor: Spec) -> Shape:
    check_min_rank(name, tensor, 2)
    return tensor.shape[1:2]


def other_axes(x: Array) -> Shape:
    return (0, *range(2, x.ndim))


def along_channels(coefficients: Array, x: Array) -> Array:
    return jnp.expand_dims(coefficients, other_axes(x))


def _scale_unless_positive(values: Array, x: Array, w: Array) -> Array:
    # The inner selection keeps an infinity on the positive side out of w's gradient.
    return jnp.where(x > 0, values, along_channels(w, x) * jnp.where(x > 0, 0, values))


class PReLU(Primitive):
    """x where it is positive, else x times its channel's slope."""

    inputs = tensors("x w", FLOAT)

    def infer_outputs(self, x: Spec, w: Spec) -> Spec:
        check_shape("w", w, channel_shape("x", x), (1,))
        return x

    def compute(self, x: Array, w: Array) -> Array:
        x = compaction.by_channel(x)
        return _scale_unless_positive(x, x, w)


class PReLUGrad(Primitive):
    """The gradients of PReLU's two inputs."""

    inputs = tensors("dout x w", FLOAT)

    def infer_outputs(self, dout: Spec, x: Spec, w: Spec) -> tuple[Spec, Spec]:
        check_shape("w", w, channel_shape("x", x), (1,))
        check_shape("dout", dout, x.shape)
        return x, w

    def compute(self, dout: Array, x: Array, w: Array) -> tuple[Array, Array]:
        dout, x = compaction.by_channel(dout), compaction.by_channel(x)
        dw = jnp.sum(dout * jnp.where(x > 0, 0, x), None if w.size == 1 else other_axes(x))
        return _scale_unless_positive(dout, x, w), dw


class BiasAdd(Primitive):
    """x plus its channel's bias."""

    inputs = tensors("x b", NUM)

    def infer_outputs(self, x: Spec, b: Spec) -> Spec:
        check_shape("b", b, channel_shape("x", x))
        return x

    def compute(self, x: Array, b: Array) -> Array:
        return x + along_channels(b, x)


class BiasAddGrad(Primitive):
    """The gradient of BiasAdd's bias: the sum of each channel."""

    inputs = tensors("dout", NUM)

    def infer_outputs(self, dout: Spec) -> Spec:
        return dout.with_shape(*channel_shape("dout", dout))

    def compute(self, dout: Array) -> Array:
        return jnp.sum(dout, other_axes(dout), dout.dtype)
