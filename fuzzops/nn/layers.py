"""The built-in layers."""

import math
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from fuzzops import ops
from fuzzops.nn.cell import Cell
from fuzzops.nn.parameter import Parameter
from fuzzops.nn.tracing import read_parameters
from fuzzops.ops import dropout, dtypes, kinds
from fuzzops.ops.attributes import Attribute, Configured
from fuzzops.ops.base import Primitive
from fuzzops.ops.state import is_tensor
from fuzzops.ops.validation import Shape, Spec, check_rank, check_shape, exact_quotient, reported_as

_COUNT = kinds.int_from(1)
_FRACTION = kinds.FLOAT.where("in [0, 1]", lambda value: 0 <= value <= 1)
_NORMAL_SPREAD = 0.01


def _is_initialiser(value: Any) -> bool:
    return isinstance(value, str) or (is_tensor(value) and value.dtype in dtypes.NUM)


_INITIALISER: kinds.Kind[Any] = kinds.Kind(
    "a string or a tensor of numbers", _is_initialiser, read_parameters
).where(
    "'zeros', 'ones', 'normal' or a tensor",
    lambda value: not isinstance(value, str) or value in ("zeros", "ones", "normal"),
)


class Layer(Configured, Cell):
    """A network whose constructor takes `Attribute`s, and whose errors carry its name."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        with reported_as(self, any_error=True):
            self._configure(args, kwargs)
            self._build()
        # Compiled code depends on every attribute except the initial values.
        self._settings = [x for name, x in self._attributes.items() if not name.endswith("_init")]

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        with reported_as(self, any_error=True):
            return super().__call__(*inputs, **keywords)

    def _build(self) -> None:
        """Make the operators and Parameters."""

    def _parameter(self, name: str, attribute: str, shape: Shape) -> Parameter:
        initial = self._attributes[attribute]
        if not isinstance(initial, str):
            check_shape(attribute, Spec(initial.shape, initial.dtype), shape)
        elif initial == "normal":
            initial = dropout.STREAM.get().host.normal(0, _NORMAL_SPREAD, shape)
        else:
            initial = np.full(shape, initial == "ones")
        return Parameter(initial.astype(dtypes.FLOAT32), name)


class Conv2d(Layer):
    """Conv2D with its own `weight`, then BiasAdd with its own `bias` if has_bias."""

    in_channels = Attribute(_COUNT)
    out_channels = Attribute(_COUNT)
    kernel_size = Attribute(kinds.PAIR)
    stride = Attribute(kinds.PAIR, 1)
    pad_mode = Attribute(ops.Conv2D._declared["pad_mode"].kind, "same")
    padding = Attribute(ops.Conv2D._declared["pad"].kind, 0)
    dilation = Attribute(kinds.PAIR, 1)
    group = Attribute(_COUNT, 1)
    has_bias = Attribute(kinds.BOOL, False)
    weight_init = Attribute(_INITIALISER, "normal")
    bias_init = Attribute(_INITIALISER, "zeros")

    def _build(self) -> None:
        self.conv = ops.Conv2D(
            self.out_channels,
            self.kernel_size,
            pad_mode=self.pad_mode,
            pad=self.padding,
            stride=self.stride,
            dilation=self.dilation,
            group=self.group,
        )
        width = exact_quotient("in_channels, for group,", self.in_channels, self.group)
        exact_quotient("out_channels, for group,", self.out_channels, self.group)
        shape = (self.out_channels, width, *self.kernel_size)
        self.weight = self._parameter("weight", "weight_init", shape)
        bias = self._parameter("bias", "bias_init", (self.out_channels,))
        self.bias = bias if self.has_bias else None

    def construct(self, x: Any) -> Any:
        y = self.conv(x, self.weight)
        return y if self.bias is None else ops.BiasAdd()(y, self.bias)


@partial(jax.jit, static_argnums=(0, 1))
def _blend(momentum: float, correction: float, moving: Array, batch: Array) -> Array:
    return momentum * moving + (1 - momentum) * correction * batch


class BatchNorm2d(Layer):
    """Batch normalisation. Training uses the batch's statistics and updates the moving ones."""

    num_features = Attribute(_COUNT)
    eps = Attribute(ops.BatchNorm._declared["epsilon"].kind, 1e-5)
    momentum = Attribute(_FRACTION, 0.9)
    affine = Attribute(kinds.BOOL, True)
    gamma_init = Attribute(_INITIALISER, "ones")
    beta_init = Attribute(_INITIALISER, "zeros")
    moving_mean_init = Attribute(_INITIALISER, "zeros")
    moving_var_init = Attribute(_INITIALISER, "ones")

    def _build(self) -> None:
        shape = (self.num_features,)
        self.gamma = self._parameter("gamma", "gamma_init", shape)
        self.beta = self._parameter("beta", "beta_init", shape)
        self.moving_mean = self._parameter("moving_mean", "moving_mean_init", shape)
        self.moving_variance = self._parameter("moving_variance", "moving_var_init", shape)

    def construct(self, x: Any) -> Any:
        affine = self.gamma.value, self.beta.value
        inputs = (
            x,
            *(affine if self.affine else lax.stop_gradient(affine)),
            self.moving_mean,
            self.moving_variance,
        )
        y, mean, variance, *_ = ops.BatchNorm(self.training, self.eps)(*inputs)
        check_rank("x", Spec(y.shape, y.dtype), 4)
        if self.training:
            count = math.prod(y.shape) // self.num_features
            unbiasing = count / max(count - 1, 1)
            for moving, batch, correction in (
                (self.moving_mean, mean, 1.0),
                (self.moving_variance, variance, unbiasing),
            ):
                ops.Assign()(moving, _blend(self.momentum, correction, moving.value, batch))
        return y


class Dropout(Layer):
    """Returns x, or in training x / keep_prob with probability keep_prob and 0 otherwise."""

    keep_prob = Attribute(dropout.PROBABILITY, 0.5)

    def construct(self, x: Any) -> Any:
        drop = dropout.Dropout(self.keep_prob)
        if self.training:
            return drop(x)
        drop.check_call((x,), {}, accepts_structs=False)
        return x


class _OneOperator(Layer):
    operator: Primitive

    def construct(self, x: Any) -> Any:
        return self.operator(x)


class MaxPool2d(_OneOperator):
    """Takes the maximum of each window, as `ops.MaxPool` does."""

    kernel_size = Attribute(kinds.PAIR, 1)
    stride = Attribute(kinds.PAIR, 1)
    pad_mode = Attribute(kinds.mode("valid", "same"), "valid")

    def _build(self) -> None:
        self.operator = ops.MaxPool(self.kernel_size, self.stride, self.pad_mode)


class ReLU(_OneOperator):
    """max(x, 0)."""

    def _build(self) -> None:
        self.operator = ops.ReLU()


class Flatten(_OneOperator):
    """Merges all axes after the first."""

    def _build(self) -> None:
        self.operator = ops.Flatten()


class SoftmaxCrossEntropyWithLogits(Layer):
    """The cross-entropy of softmax(logits) against the labels, for each row."""

    def construct(self, logits: Any, labels: Any) -> Any:
        return ops.SoftmaxCrossEntropyWithLogits()(logits, labels)[0]
