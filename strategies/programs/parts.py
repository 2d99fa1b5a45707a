"""Pieces that several families of networks are made of."""

from typing import Any

from fuzzops.core.blueprint import Node
from fuzzops.core.dtypes import FLOAT32, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import flag
from fuzzops.strategies.ops.windows import int_or_tuple
from fuzzops.strategies.programs.sketch import Sketch
from fuzzops.strategies.sizes import Draw, one_in, pick

_INITIALISERS = ("gamma_init", "beta_init", "moving_mean_init", "moving_var_init")


def image(draw: Draw, dtype: DType, least: int = 1) -> Tensor:
    """Draw an NCHW tensor. It is small, since a network makes many of them."""
    height, width = (pick(draw, range(least, 10)) for _ in range(2))
    return Tensor((pick(draw, (1, 2, 2, 3)), pick(draw, (1, 2, 3, 3, 4)), height, width), dtype)


def starting_with(tensor: Tensor) -> tuple[Sketch, str]:
    net = Sketch()
    return net, net.input("x", tensor)


def pair(draw: Draw, options: tuple[int, ...]) -> Any:
    return int_or_tuple(draw, (pick(draw, options), pick(draw, options)))


def conv(
    net: Sketch,
    x: str,
    filters: int,
    kernel: tuple[int, int],
    *,
    bias: bool = False,
    padding: Any = 0,
    **attrs: Any,
) -> str:
    """Add nn.Conv2d, or the primitives it is made of if the dtype is not its float32."""
    dtype, channels = net[x].dtype, net[x].shape[1]
    weight, offsets = Tensor((filters, channels, *kernel), dtype), Tensor((filters,), dtype)
    if dtype == FLOAT32:
        attrs |= {"padding": padding} if padding else {}
        attrs |= {"has_bias": True, "bias_init": offsets} if bias else {}
        sizes = {"in_channels": channels, "out_channels": filters, "kernel_size": kernel}
        return net.call("nn.Conv2d", x, **sizes, **attrs, weight_init=weight)
    attrs = {"out_channel": filters, "kernel_size": kernel, "pad_mode": "same", **attrs}
    y = net.call("Conv2D", x, net.parameter(weight), **attrs, **{"pad": padding} if padding else {})
    return net.call("BiasAdd", y, net.parameter(offsets)) if bias else y


def padded_conv(draw: Draw, net: Sketch, x: str) -> str:
    """Add a strided convolution with explicit padding, as in a ResNet's stem."""
    padding = pick(draw, (1, 2, 3))
    rows, columns = (pick(draw, range(1, min(n + 2 * padding, 8) + 1)) for n in net[x].shape[2:])
    stride, filters = pair(draw, (2, 2, 1, 3)), pick(draw, (2, 1, 3, 4))
    return conv(net, x, filters, (rows, columns), stride=stride, pad_mode="pad", padding=padding)


def norm_node(draw: Draw, channels: int, *inputs: str) -> Node:
    attrs: dict[str, Any] = dict.fromkeys(_INITIALISERS, Tensor((channels,), FLOAT32))
    if flag(draw):
        attrs |= {"eps": pick(draw, (1e-3, 0.1)), "momentum": pick(draw, (0.1, 0.5, 0.0, 0.99))}
    return Node("nn.BatchNorm2d", inputs=inputs, attrs={"num_features": channels, **attrs})


def norm(draw: Draw, net: Sketch, x: str) -> str:
    return net.put(norm_node(draw, net[x].shape[1], x))


def dense(draw: Draw, net: Sketch, x: str) -> str:
    flat = net.call("Flatten", x)
    dtype, classes = net[flat].dtype, pick(draw, (2, 1, 3, 10))
    product = net.call("MatMul", flat, net.parameter(Tensor((net[flat].shape[1], classes), dtype)))
    return net.call("BiasAdd", product, net.parameter(Tensor((classes,), dtype)))


def entropy(net: Sketch, logits: str) -> str:
    return net.call("nn.SoftmaxCrossEntropyWithLogits", logits, net.input("labels", net[logits]))


def virtual_loss(draw: Draw, net: Sketch, x: str) -> str:
    return net.call("VirtualLoss", x, slope=pick(draw, (1.0, 0.5, -2.0)))


def residual_block(draw: Draw, net: Sketch, x: str) -> str:
    projects = not one_in(draw, 3)
    filters = pick(draw, (4, 8, 5)) if projects else net[x].shape[1]
    middle, stride = max(filters // 4, 1), pick(draw, (1, 2)) if projects else 1
    y = net.call("nn.ReLU", norm(draw, net, conv(net, x, middle, (1, 1))))
    y = net.call("nn.ReLU", norm(draw, net, conv(net, y, middle, (3, 3), stride=stride)))
    y = norm(draw, net, conv(net, y, filters, (1, 1)))
    shortcut = norm(draw, net, conv(net, x, filters, (1, 1), stride=stride)) if projects else x
    return net.call("nn.ReLU", net.call("Add", y, shortcut))
