"""Builds a valid blueprint node by node, running the reference to learn each value's shape."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core.blueprint import Blueprint, Node, Step
from fuzzops.core.dtypes import is_float
from fuzzops.core.trees import Tensor
from fuzzops.reference.composition import Composition
from fuzzops.reference.network import Network, ones, type_of
from fuzzops.strategies.calls import flag
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled

_STEMS = {
    "SoftmaxCrossEntropyWithLogits": "entropy",
    "DepthwiseConv2dNative": "conv",
    "BatchNorm2d": "norm",
    "MaxPool2d": "pool",
    "Conv2d": "conv",
    "Conv2D": "conv",
}


class Sketch:
    """A network under construction. `sketch[name]` gives the shape and dtype of a value."""

    def __init__(self, nodes: Sequence[Node] = ()) -> None:
        self.nodes: list[Node] = []
        self._network = Network(ones, Composition())
        for node in nodes:
            self.put(node)

    def __getitem__(self, name: str) -> Tensor:
        return type_of(self._network[name])

    def put(self, node: Node) -> str:
        """Add a node and return its name, which is generated if it has none."""
        if not node.name:
            kind = node.kind.removeprefix("nn.")
            stem = _STEMS.get(kind, kind.lower())
            count = sum(each.name.rstrip("0123456789") == stem for each in self.nodes)
            node = replace(node, name=f"{stem}{count + 1}")
        self.nodes.append(node)
        self._network.declare(node)
        if node.runs:
            with np.errstate(all="ignore"):
                self._network.execute(node)
        return node.name

    def resize(self, leaf: Node, shape: tuple[int, ...]) -> None:
        resized = replace(leaf, value=replace(leaf.value, shape=shape))
        self.nodes[self.nodes.index(leaf)] = resized
        self._network.declare(resized)

    def input(self, name: str, tensor: Tensor) -> str:
        return self.put(Node("input", name, value=tensor))

    def parameter(self, tensor: Tensor | str, name: str = "") -> str:
        return self.put(Node("Parameter", name, value=tensor))

    def call(self, kind: str, /, *inputs: Any, **attrs: Any) -> str:
        return self.put(Node(kind, inputs=inputs, attrs=attrs))

    def gradient_step(self, draw: Draw, outputs: Sequence[str], compiled: bool) -> Step:
        """Draw a gradient step, for the first input or for all, with or without a sensitivity."""
        first = next(each for each in self.nodes if each.kind == "input")
        get_all = not is_float(first.value.dtype) or not one_in(draw, 3)
        if one_in(draw, 4):
            return Step("grad", compiled, get_all)
        sensitivities = (
            Tensor((1,), each.dtype) if each.shape == () and flag(draw) else each
            for each in map(self.__getitem__, outputs)
        )
        return Step("grad", compiled, get_all, tuple(sensitivities))

    def is_differentiable(self, outputs: Sequence[str]) -> bool:
        inputs = (each.value.dtype for each in self.nodes if each.kind == "input")
        return any(map(is_float, inputs)) and all(is_float(self[x].dtype) for x in outputs)

    def steps(self, draw: Draw, outputs: Sequence[str], repeats: int = 0) -> list[Step]:
        """Draw a call and a gradient, one eager and one compiled: each way has its own compiles.

        Then come `repeats` more of the same steps, which need no new compile.
        """
        ways = shuffled(draw, [False, True])
        if self.is_differentiable(outputs):
            steps = [Step("call", ways[0]), self.gradient_step(draw, outputs, ways[1])]
        else:
            steps = [Step("call", compiled) for compiled in ways]
        steps = shuffled(draw, steps)
        return [*steps, *(pick(draw, [*steps, *steps, Step("infer")]) for _ in range(repeats))]

    def finish(
        self, draw: Draw, *outputs: str, training: bool = False, repeats: int = 0
    ) -> Blueprint:
        steps = [Step("set_train", mode=True)] * training + self.steps(draw, outputs, repeats)
        return Blueprint(tuple(self.nodes), outputs, tuple(steps))
