"""The layers, in terms of the operators' references."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from fuzzops.core.dtypes import FLOAT32
from fuzzops.reference.composition import Composition, Value
from fuzzops.reference.shapes import ints, require
from fuzzops.reference.windows import pair

Initialisers = dict[str, tuple[tuple[int, ...], Any]]
"""Maps each Parameter's name to its shape and its initialiser."""


@dataclass
class Layer:
    composition: Composition
    attrs: dict[str, Any]
    parameters: dict[str, Value]

    changing: ClassVar[tuple[str, ...]] = ()
    """The Parameters that a call may write."""

    def initialisers(self) -> Initialisers:
        return {}

    def __call__(self, training: bool, *inputs: Value) -> Value:
        raise NotImplementedError


class Conv2d(Layer):
    def initialisers(self) -> Initialisers:
        attrs = self.attrs
        filters, reads = int(attrs["out_channels"]), attrs["in_channels"] // attrs.get("group", 1)
        shape = (filters, int(reads), *pair(attrs["kernel_size"]))
        bias = {"bias": ((filters,), attrs.get("bias_init", "zeros"))}
        return {"weight": (shape, attrs.get("weight_init", "normal"))} | (
            bias if attrs.get("has_bias") else {}
        )

    def __call__(self, training: bool, *inputs: Value) -> Value:
        attrs, (x,) = self.attrs, inputs
        require(x.dtype == FLOAT32, "x must have the weight's dtype")
        (y,) = self.composition.apply(
            "Conv2D",
            x,
            self.parameters["weight"],
            out_channel=attrs["out_channels"],
            pad_mode=attrs.get("pad_mode", "same"),
            pad=attrs.get("padding", 0),
            **{k: attrs[k] for k in ("kernel_size", "stride", "dilation", "group") if k in attrs},
        )
        bias = self.parameters.get("bias")
        return y if bias is None else self.composition.apply("BiasAdd", y, bias)[0]

    def pad_list(self, x: Value) -> tuple[int, ...]:
        """Return the padding applied to x, as (top, bottom, left, right)."""
        if self.attrs.get("pad_mode", "same").lower() != "same":
            return (ints(self.attrs.get("padding", 0)) * 4)[:4]
        steps = (pair(self.attrs.get(name, 1)) for name in ("kernel_size", "stride", "dilation"))
        totals = (
            max((size - 1) // stride * stride + dilation * (kernel - 1) + 1 - size, 0)
            for size, kernel, stride, dilation in zip(x.data.shape[2:], *steps)
        )
        return tuple(side for total in totals for side in (total // 2, total - total // 2))


class BatchNorm2d(Layer):
    changing = ("moving_mean", "moving_variance")

    def initialisers(self) -> Initialisers:
        shape, stated = (int(self.attrs["num_features"]),), self.attrs.get
        return {
            "gamma": (shape, stated("gamma_init", "ones")),
            "beta": (shape, stated("beta_init", "zeros")),
            "moving_mean": (shape, stated("moving_mean_init", "zeros")),
            "moving_variance": (shape, stated("moving_var_init", "ones")),
        }

    def __call__(self, training: bool, *inputs: Value) -> Value:
        (x,), epsilon = inputs, self.attrs.get("eps", 1e-5)
        require(x.data.ndim == 4, "x must have rank 4")
        y, mean, variance, *_ = self.composition.apply(
            "BatchNorm", x, *self.parameters.values(), is_training=training, epsilon=epsilon
        )
        if training:
            count = x.data.size // x.data.shape[1]
            self._move("moving_mean", mean, 1)
            self._move("moving_variance", variance, count / max(count - 1, 1))
        return y

    def _move(self, name: str, batch: Value, correction: float) -> None:
        momentum, apply = float(self.attrs.get("momentum", 0.9)), self.composition.apply
        kept = apply("Mul", self.parameters[name], momentum)
        added = apply("Mul", batch, (1 - momentum) * correction)
        self.parameters[name] = apply("Add", *kept, *added)[0].detached()


def _wrapping(operator: str, renamed: Callable[[str], str] = str) -> type[Layer]:
    class Wrapper(Layer):
        def __call__(self, training: bool, *inputs: Value) -> Value:
            attrs = {renamed(name): value for name, value in self.attrs.items()}
            return self.composition.apply(operator, *inputs, **attrs)[0]

    return Wrapper


LAYERS: dict[str, type[Layer]] = {
    "nn.Conv2d": Conv2d,
    "nn.BatchNorm2d": BatchNorm2d,
    "nn.MaxPool2d": _wrapping("MaxPool", lambda name: name.replace("stride", "strides")),
    "nn.ReLU": _wrapping("ReLU"),
    "nn.Flatten": _wrapping("Flatten"),
    "nn.SoftmaxCrossEntropyWithLogits": _wrapping("SoftmaxCrossEntropyWithLogits"),
}
