"""Gradients through networks."""

from collections.abc import Callable
from dataclasses import replace

from fuzzops.core.blueprint import Blueprint, Node, Step
from fuzzops.core.dtypes import NUM, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import axis, flag
from fuzzops.strategies.ops import OPERATORS
from fuzzops.strategies.ops.tensor_rules import other_shapes
from fuzzops.strategies.programs import parts
from fuzzops.strategies.programs.family import Breach, Family
from fuzzops.strategies.programs.parts import image, starting_with
from fuzzops.strategies.programs.sketch import Sketch
from fuzzops.strategies.sizes import Draw, one_in, pick, rank, sizes


def _softmax(draw: Draw, dtype: DType) -> Blueprint:
    net, x = starting_with(Tensor(sizes(draw, rank(draw, 1, 4), 600), dtype))
    y = net.call("Softmax", x, axis=axis(draw, net[x].ndim))
    loss = parts.virtual_loss(draw, net, y)
    # The loss alone has the gradient 0, as would a network that ignored its input.
    return net.finish(draw, loss) if one_in(draw, 3) else net.finish(draw, loss, y)


def _batchnorm(draw: Draw, dtype: DType) -> Blueprint:
    net, x = starting_with(image(draw, dtype))
    return net.finish(draw, parts.norm(draw, net, x), training=flag(draw), repeats=1)


def _conv_bn_dense(draw: Draw, dtype: DType) -> Blueprint:
    net, x = starting_with(image(draw, dtype, 3))
    y = parts.dense(draw, net, parts.norm(draw, net, parts.padded_conv(draw, net, x)))
    loss = net.call("SmoothL1Loss", y, net.input("labels", net[y]), beta=pick(draw, (1.0, 8.0)))
    return net.finish(draw, loss, training=not one_in(draw, 4))


def _stem(draw: Draw, dtype: DType) -> Blueprint:
    net, x = starting_with(image(draw, dtype, 2))
    y = parts.padded_conv(draw, net, x)
    net.put(parts.norm_node(draw, net[y].shape[1]))
    net.put(Node("nn.MaxPool2d", attrs={"kernel_size": 3, "stride": 2}))
    return net.finish(draw, parts.entropy(net, y), training=True)


def _compiled_gradient(draw: Draw, net: Sketch, output: str) -> Blueprint:
    """Finish a network, usually with only a compiled gradient step.

    Eager steps are the exception, since they compile each operator of a deep network separately.
    """
    training = not one_in(draw, 3)
    if one_in(draw, 4):
        return net.finish(draw, output, training=training)
    steps = [Step("set_train", mode=True)] * training + [net.gradient_step(draw, [output], True)]
    return Blueprint(tuple(net.nodes), (output,), tuple(steps))


def _residual_block(draw: Draw, dtype: DType) -> Blueprint:
    net, x = starting_with(image(draw, dtype, 3))
    return _compiled_gradient(draw, net, parts.residual_block(draw, net, x))


def _stem_and_block(draw: Draw, dtype: DType) -> Blueprint:
    net, x = starting_with(image(draw, dtype, 6))
    y = net.call("nn.ReLU", parts.norm(draw, net, parts.padded_conv(draw, net, x)))
    mode = pick(draw, ("same", "valid")) if min(net[y].shape[2:]) >= 3 else "same"
    y = net.call("nn.MaxPool2d", y, kernel_size=3, stride=2, pad_mode=mode)
    y = parts.dense(draw, net, parts.residual_block(draw, net, y))
    return _compiled_gradient(draw, net, y)


def _classified(draw: Draw, net: Sketch, features: str) -> Blueprint:
    return net.finish(draw, parts.entropy(net, net.call("Flatten", features)), training=True)


def _pointwise(draw: Draw, dtype: DType) -> Blueprint:
    net, x = starting_with(image(draw, dtype))
    return _classified(
        draw, net, parts.conv(net, x, pick(draw, (2, 1, 5)), (1, 1), bias=flag(draw))
    )


def _depthwise(draw: Draw, dtype: DType) -> Blueprint:
    net, x = starting_with(image(draw, dtype, 3))
    multiplier, kernel = pick(draw, (3, 1, 2)), (pick(draw, (3, 1, 2)), pick(draw, (3, 1, 2)))
    weight = Tensor((pick(draw, (1, multiplier)), net[x].shape[1], *kernel), dtype)
    attrs = {"pad_mode": pick(draw, ("valid", "same")), "stride": pick(draw, (1, 1, 2))}
    y = net.call(
        "DepthwiseConv2dNative",
        x,
        net.parameter(weight),
        channel_multiplier=multiplier,
        kernel_size=kernel,
        **attrs,
    )
    return _classified(draw, net, y)


def _one_of(*operators: str) -> Callable[[Draw, DType], Blueprint]:
    """Return a drawer of programs that call one of the operators, as its own strategy does."""

    def program(draw: Draw, dtype: DType) -> Blueprint:
        net, kind = Sketch(), pick(draw, operators)
        call = OPERATORS[kind].call(draw, dtype)
        inputs = [
            net.input(name, each) if isinstance(each, Tensor) else each
            for name, each in zip("xy", call.args)
        ]
        return net.finish(draw, net.call(kind, *inputs, **call.attrs))

    return program


def _wrong_sensitivity(
    rule: str, error: type[Exception], wrong: Callable[[Tensor], list[Tensor]]
) -> Breach:
    def program(draw: Draw, dtype: DType) -> Blueprint:
        net, x = starting_with(Tensor(sizes(draw, rank(draw, 1, 3), 60), dtype))
        y = net.call(pick(draw, ("Sign", "Round")), x)
        step = Step("grad", flag(draw), flag(draw), (pick(draw, wrong(net[y])),))
        return Blueprint(tuple(net.nodes), (y,), (step,))

    return Breach(f"the sensitivity has the output's {rule}", error, program)


def _recast(tensor: Tensor) -> list[Tensor]:
    return [replace(tensor, dtype=each) for each in NUM if each != tensor.dtype]


def _reshaped(tensor: Tensor) -> list[Tensor]:
    return [replace(tensor, shape=each) for each in other_shapes(tensor.shape)]


FAMILIES = {
    "softmax-grad": Family(_softmax),
    "batchnorm-sens": Family(_batchnorm),
    "conv-bn-dense": Family(_conv_bn_dense),
    "stem-grad": Family(_stem),
    "residual-block": Family(_residual_block),
    "stem-and-block": Family(_stem_and_block),
    "pointwise-conv-grad": Family(_pointwise),
    "depthwise-grad": Family(_depthwise),
    "unfold-sens": Family(_one_of("Unfold")),
    "sensitivities": Family(
        _one_of("ReduceSum", "ReduceSum", "Sign", "Round", "Atan2", "BiasAdd"),
        breaches=[
            _wrong_sensitivity("dtype", TypeError, _recast),
            _wrong_sensitivity("shape", ValueError, _reshaped),
        ],
    ),
}
