"""Operators that rescale a tensor by statistics of its own."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops import compaction, floats, kinds
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.channels import along_channels, channel_shape, other_axes
from fuzzops.ops.dtypes import FLOAT, finfo
from fuzzops.ops.inputs import Tensor, tensors
from fuzzops.ops.local_response import Response, local_response
from fuzzops.ops.softmax import Distribution
from fuzzops.ops.validation import (
    Spec,
    WrongType,
    WrongValue,
    check_rank,
    check_shape,
    resolve_axes,
    resolve_axis,
)

__all__ = ["LRN", "BatchNorm", "L2Normalize", "LRNGrad", "LogSoftmax", "Softmax"]


class Softmax(Primitive):
    """exp(x), normalised to sum to 1 over the given axes jointly."""

    axis = Attribute(kinds.int_or_ints(tuple), -1)
    inputs = tensors("x", FLOAT)

    def infer_outputs(self, x: Spec) -> Spec:
        if not resolve_axes(self.axis, x.rank):
            raise WrongValue("axis", "non-empty", self.axis)
        return x

    def compute(self, x: Array) -> Array:
        return Distribution(*compaction.along(x, self.axis)).probabilities()


class _AlongAxis(Primitive):
    axis = Attribute(kinds.INT, -1)
    inputs = tensors("x", FLOAT)

    def infer_outputs(self, x: Spec) -> Spec:
        resolve_axis(self.axis, x.rank)
        return x


class LogSoftmax(_AlongAxis):
    """x - logsumexp(x) along an axis."""

    def compute(self, x: Array) -> Array:
        return Distribution(*compaction.along(x, (self.axis,))).log_probabilities()


def _root_in_range(epsilon: float, like: Array) -> float:
    info = finfo(like.dtype)
    return min(max(math.sqrt(epsilon), float(info.tiny)), float(info.max))


class L2Normalize(_AlongAxis):
    """x / sqrt(max(sum(x²), epsilon)) along an axis."""

    axis = Attribute(kinds.INT, 0)
    epsilon = Attribute(kinds.NUMBER.where("positive", lambda value: value > 0), 1e-4)

    def compute(self, x: Array) -> Array:
        x, axes = compaction.along(x, (self.axis,))
        total = partial(jnp.sum, axis=axes, keepdims=True)
        least_norm = _root_in_range(self.epsilon, x)
        scale = floats.unit_scale(jnp.maximum(floats.largest_magnitude(x, axes), least_norm))
        x, floor = x * scale, jnp.square(least_norm * scale)
        squared_norm = total(x * x)
        is_floored = squared_norm < floor

        # The derivative for an element that makes up most of the norm is a difference of nearly
        # equal terms. Dividing x by that element's magnitude makes it constant, so nothing cancels.
        dominant = (x * x > 0.75 * squared_norm) & ~is_floored
        unit = total(jnp.where(dominant, jnp.abs(x), 0))
        x = jnp.where(dominant, jnp.sign(x), x / jnp.where(unit > 0, unit, 1))
        return x * lax.rsqrt(jnp.where(is_floored, floor, total(x * x)))


class _LocalResponse(Primitive):
    depth_radius = Attribute(kinds.int_from(0), 5)
    bias = Attribute(kinds.FLOAT, 1.0)
    alpha = Attribute(kinds.FLOAT, 1.0)
    beta = Attribute(kinds.FLOAT, 0.5)

    def _normalize(self, x: Array) -> Array:
        return local_response(Response(self.depth_radius, self.bias, self.alpha, self.beta), x)


class LRN(_LocalResponse):
    """x / (bias + alpha * S)**beta, where S sums x² over the channels within depth_radius."""

    norm_region = Attribute(kinds.exactly(kinds.STRING, "ACROSS_CHANNELS"), "ACROSS_CHANNELS")
    inputs = tensors("x", FLOAT)

    def infer_outputs(self, x: Spec) -> Spec:
        check_rank("x", x, 4)
        return x

    def compute(self, x: Array) -> Array:
        return self._normalize(x)


class LRNGrad(_LocalResponse):
    """The gradient of LRN's input. The values of y are unused."""

    inputs = tensors("dout x y", FLOAT)

    def infer_outputs(self, dout: Spec, x: Spec, y: Spec) -> Spec:
        check_rank("dout", dout, 4)
        check_shape("x", x, dout.shape)
        check_shape("y", y, dout.shape)
        return dout

    def compute(self, dout: Array, x: Array, y: Array) -> Array:
        gradient: Array = jax.vjp(self._normalize, x)[1](dout)[0]
        return gradient


@jax.custom_jvp
def _standardize_pair(deviation: Array, epsilon: Array) -> Array:
    """Standardise a batch of two, whose deviations are ±d.

    It has a JVP of its own, because the general derivative would cancel down to epsilon.
    """
    return deviation * lax.rsqrt(deviation * deviation + epsilon)


_standardize_pair.defjvps(
    lambda tangent, _, deviation, epsilon: tangent * (epsilon * (deviation**2 + epsilon) ** -1.5),
    None,
)


def _standardize_batch(x: Array, epsilon: float) -> tuple[Array, Array, Array]:
    """The standardised batch, its mean and its biased variance."""
    axes, count = other_axes(x), x.size // x.shape[1]
    values = lax.stop_gradient(x)
    lowest, highest = values.min(axes, keepdims=True), values.max(axes, keepdims=True)
    # Clipping makes the mean of a constant channel exact.
    mean = jnp.clip(floats.mean(values, axes, count), lowest, highest)

    # Deviations are divided by a power of two near their spread, so that squares stay in range.
    least_spread = _root_in_range(epsilon, x)
    exponent = floats.exponent_of(jnp.maximum(highest - lowest, least_spread))
    scale, unit = floats.power_of_two(-exponent, x), floats.power_of_two(exponent, x)
    shrink = jnp.minimum(scale, 1)
    deviation = (x * shrink - mean * shrink) * jnp.maximum(scale, 1)
    deviation -= jnp.mean(deviation, axes, keepdims=True)
    variance = jnp.mean(deviation * deviation, axes, keepdims=True)

    floor = jnp.square(least_spread * scale)
    if count == 2:
        standardized = _standardize_pair(deviation, floor)
    else:
        standardized = deviation * lax.rsqrt(variance + floor)
    return standardized, mean.ravel(), (variance * unit * unit).ravel()


def _rescale(x: Array, scale: Array, mean: Array, inverse_spread: Array) -> Array:
    """(x - mean) * inverse_spread * scale, in an order that keeps each step in range."""
    halving = jnp.where(jnp.isinf(x - mean), 0.5, jnp.ones((), x.dtype))
    deviation = x * halving - mean * halving
    magnitude = jnp.abs(deviation * inverse_spread)
    in_range = (deviation == 0) | ((magnitude >= finfo(x.dtype).tiny) & (magnitude < jnp.inf))
    first, second = jnp.where(in_range, inverse_spread, 1), jnp.where(in_range, 1, inverse_spread)
    return (deviation * first) * (scale * second) / halving


# The statistics get no gradient. Unlike stop_gradient, this lets other gradients vary with them.
_frozen_rescale = jax.custom_jvp(_rescale)


@_frozen_rescale.defjvp
def _frozen_rescale_jvp(
    primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    varying = partial(_rescale, mean=primals[2], inverse_spread=primals[3])
    return _frozen_rescale(*primals), jax.jvp(varying, primals[:2], tangents[:2])[1]


class BatchNorm(Primitive):
    """Standardises each channel, then scales and shifts it.

    Returns (y, m, v, m, v), where m and v are the mean and variance that were used: the batch's
    own in training, else the inputs.
    """

    is_training = Attribute(kinds.BOOL, False)
    epsilon = Attribute(kinds.FLOAT.where("in (0, 1]", lambda value: 0 < value <= 1), 1e-5)
    inputs = (
        Tensor("x", FLOAT),
        *tensors("scale bias", FLOAT),
        Tensor("mean", FLOAT, accepts_none=True),
        Tensor("variance", FLOAT, like="mean", accepts_none=True),
    )

    def check_types(
        self, x: Spec, scale: Spec, bias: Spec, mean: Spec | None, variance: Spec | None
    ) -> None:
        if not self.is_training and None in (mean, variance):
            raise WrongType("mean and variance", "tensors outside training", None)
        if (mean is None) != (variance is None):
            raise WrongType("mean and variance", "both tensors or both None", "one of each")

    def infer_outputs(self, x: Spec, scale: Spec, *others: Spec | None) -> tuple[Spec, ...]:
        shape = channel_shape("x", x)
        for declared, tensor in zip(self.inputs[1:], (scale, *others)):
            if tensor is not None:
                check_shape(declared.name, tensor, shape)
        return x, scale, scale, scale, scale

    def compute(
        self, x: Array, scale: Array, bias: Array, mean: Array, variance: Array
    ) -> tuple[Array, ...]:
        x = compaction.by_channel(x)
        scale, bias = along_channels(scale, x), along_channels(bias, x)
        if self.is_training:
            standardized, mean, variance = _standardize_batch(x, self.epsilon)
            scaled = standardized * scale
        else:
            inverse_spread = along_channels(lax.rsqrt(variance + self.epsilon), x)
            scaled = _frozen_rescale(x, scale, along_channels(mean, x), inverse_spread)
        return scaled + bias, *lax.stop_gradient((mean, variance, mean, variance))
