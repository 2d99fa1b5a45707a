"""Networks that are chains of steps, and their results by the operators' references."""

import numpy as np

from fuzzops import nn, ops
from fuzzops.reference import REFERENCES
from tests.nn.network_tools import Sequence, ones


class Bound(nn.Cell):
    """A step whose other inputs are fixed."""

    def __init__(self, step, *others):
        self.step, self.others = step, others

    def construct(self, x):
        return self.step(x, *self.others)


class Block(nn.Cell):
    def __init__(self, cin, cout, stride=1, down_sample=False):
        mid = cout // 4
        self.body = Sequence(
            *normalised(cin, mid, 1, 1),
            nn.ReLU(),
            *normalised(mid, mid, 3, stride),
            nn.ReLU(),
            *normalised(mid, cout, 1, 1),
        )
        self.shortcut = Sequence(*(normalised(cin, cout, 1, stride) if down_sample else ()))

    def construct(self, x):
        return ops.ReLU()(ops.Add()(self.body(x), self.shortcut(x)))


def normalised(cin, cout, size, stride):
    return nn.Conv2d(cin, cout, size, stride), nn.BatchNorm2d(cout)


def dense(features):
    weight, bias = nn.Parameter(ones(features, 10), "w"), nn.Parameter(ones(10), "b")
    return nn.Flatten(), Bound(ops.MatMul(), weight), Bound(ops.BiasAdd(), bias)


def stem():
    return nn.Conv2d(3, 64, 7, stride=2, pad_mode="pad", padding=3)


def reference_calls(step):
    """A network as a flat list of (operator, further inputs, attributes)."""
    match step:
        case Sequence():
            return [call for each in step.steps for call in reference_calls(each)]
        case nn.Conv2d():
            attrs = {"pad_mode": step.pad_mode, "pad": step.padding, "stride": step.stride}
            attrs |= {"out_channel": step.out_channels, "kernel_size": step.kernel_size}
            bias = [("BiasAdd", [step.bias], {})] if step.has_bias else []
            return [("Conv2D", [step.weight], attrs), *bias]
        case nn.BatchNorm2d():
            state = [step.gamma, step.beta, step.moving_mean, step.moving_variance]
            return [("BatchNorm", state, {"is_training": step.training})]
        case nn.MaxPool2d():
            attrs = {"kernel_size": step.kernel_size, "strides": step.stride}
            return [("MaxPool", [], attrs | {"pad_mode": step.pad_mode})]
        case Bound(step=ops.DepthwiseConv2dNative()):
            attrs = {"channel_multiplier": 3, "kernel_size": 3}
            return [("DepthwiseConv2dNative", step.others, attrs)]
        case Bound():
            return [(type(step.step).__name__, step.others, {})]
    return [(type(step).__name__, [], {})]


@np.errstate(all="ignore")
def expected(network, x):
    """The output and the gradient of a chain of steps, by the references in float64."""
    x, tape = np.float64(x), []
    for name, others, attrs in reference_calls(network):
        inputs = (x, *(np.asarray(each, np.float64) for each in others))
        outputs = REFERENCES[name].forward(*inputs, **attrs)
        tape.append((REFERENCES[name], inputs, attrs, outputs))
        x = outputs[0] if isinstance(outputs, tuple) else outputs
    gradient = np.ones_like(x)
    for reference, inputs, attrs, outputs in reversed(tape):
        if isinstance(outputs, tuple):
            gradient = (gradient, *map(np.zeros_like, outputs[1:]))
        gradient = reference.vjp(gradient, *inputs, **attrs)[0]
    return np.asarray(x), np.asarray(gradient)


def expected_block(block, x):
    return np.maximum(expected(block.body, x)[0] + expected(block.shortcut, x)[0], 0)
