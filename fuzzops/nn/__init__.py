"""Networks, their state and gradients, and the means to define a primitive."""

from fuzzops.nn.cell import Cell
from fuzzops.nn.compilation import jit
from fuzzops.nn.effects import depend, record, seeded
from fuzzops.nn.gradients import GradOperation
from fuzzops.nn.layers import (
    BatchNorm2d,
    Conv2d,
    Dropout,
    Flatten,
    MaxPool2d,
    ReLU,
    SoftmaxCrossEntropyWithLogits,
)
from fuzzops.nn.parameter import Parameter
from fuzzops.nn.tracing import infer
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.inputs import Constant, Tensor
from fuzzops.ops.validation import Spec

__all__ = [
    "Attribute",
    "BatchNorm2d",
    "Cell",
    "Constant",
    "Conv2d",
    "Dropout",
    "Flatten",
    "GradOperation",
    "MaxPool2d",
    "Parameter",
    "Primitive",
    "ReLU",
    "SoftmaxCrossEntropyWithLogits",
    "Spec",
    "Tensor",
    "depend",
    "infer",
    "jit",
    "record",
    "seeded",
]
