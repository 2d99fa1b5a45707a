"""The NumPy evaluation of a blueprint, which describes a network and the steps that drive it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.blueprint import SUMMARIES, Blueprint, Node, Step
from fuzzops.core.dtypes import BOOL, FLOAT32, INT32, Array, is_float
from fuzzops.core.trees import Tensor
from fuzzops.reference.composition import Composition, Value
from fuzzops.reference.defined import DEFINED
from fuzzops.reference.layers import LAYERS, Conv2d, Layer
from fuzzops.reference.shapes import require, require_shape
from fuzzops.reference.state import WRITERS

_FILLS = {"zeros": 0.0, "ones": 1.0}


class Network:
    """The state of one network. `fetch` gives the values of a blueprint's tensor."""

    def __init__(self, fetch: Callable[[Any], Array], composition: Composition) -> None:
        self._fetch = fetch
        self._composition = composition
        self._initial: dict[str, Tensor] = {}
        self._inputs: dict[str, Value] = {}
        self._parameters: dict[str, Value] = {}
        self._layers: dict[str, Layer] = {}
        self._values: dict[str, Value] = {}
        self._training = False
        self.summaries: list[Value] = []
        self.sites: list[Sequence[int]] = []

    def _given(self, tensor: Tensor) -> Value:
        return self._composition.given(self._fetch(tensor), tensor.dtype)

    def __getitem__(self, name: str) -> Value:
        return self._parameters.get(name) or self._values[name]

    def declare(self, node: Node) -> None:
        """Create a node's input, Parameter or layer, as the network's constructor does."""
        if node.kind == "input":
            self._values[node.name] = self._inputs[node.name] = self._given(node.value)
        elif node.kind == "Parameter":
            shared = isinstance(node.value, str)
            self._initial[node.name] = self._initial[node.value] if shared else node.value
            self._parameters[node.name] = self._given(self._initial[node.name])
        elif node.is_layer and not node.reuses:
            layer = self._layers[node.name] = LAYERS[node.kind](self._composition, node.attrs, {})
            for name, (shape, initialiser) in layer.initialisers().items():
                source: Any = node.loaded.get(name, initialiser)
                named = isinstance(source, str)
                values = np.full(shape, _FILLS[source]) if named else self._fetch(source)
                require_shape(values, shape)
                layer.parameters[name] = self._composition.given(values, FLOAT32)

    def execute(self, node: Node) -> None:
        """Evaluate a node, as the network's `construct` does."""
        operands = [self[each] if isinstance(each, str) else each for each in node.inputs]
        if node.style == "infix" and self._parameters.keys().isdisjoint(node.reads):
            dtypes = {each.dtype for each in operands}
            require(len(dtypes) == 1 and BOOL not in dtypes, "JAX's own rules would apply")
        if node.kind in WRITERS:
            results = [self._write(node.kind, node.inputs, operands, node.attrs)]
        elif node.kind in SUMMARIES:
            shape = operands[0].data.shape
            require(shape in ((), (1,)) if node.kind == "ScalarSummary" else shape, "wrong shape")
            self.summaries.append(operands[0])
            results = []
        elif node.kind == "depend":
            require(node.inputs[0] not in self._parameters, "when it is read would be open")
            results = operands[:1]
        elif node.is_layer:
            layer = self._layers[node.reuses or node.name]
            results = [layer(self._training, *operands)]
            self.sites += [layer.pad_list(*operands)] if isinstance(layer, Conv2d) else []
        elif node.kind in DEFINED:
            results = DEFINED[node.kind](self._composition, *operands, **node.attrs)
            self.sites += [operands[1].data.shape] if node.kind == "Probe" else []
        else:
            results = self._composition.apply(node.kind, *operands, **node.attrs)
        self._values.update(zip((node.name, *node.others), results))

    def _write(self, kind: str, names: Any, operands: list[Any], attrs: dict[str, Any]) -> Value:
        stored = WRITERS[kind](self._composition, *operands, **attrs)
        for name, value in zip(names, stored):
            require(name in self._parameters, "only a Parameter can be written")
            # What the call returns is not the Parameter, and so has a gradient of its own.
            self._parameters[name] = value.detached()
        return stored[0]

    def _call(self, blueprint: Blueprint) -> list[Value]:
        self._composition.forget()
        self._values = dict(self._inputs)
        for node in blueprint.operators:
            if node.runs:
                self.execute(node)
        return [self[name] for name in blueprint.outputs]

    def _gradients(self, blueprint: Blueprint, step: Step, inputs: list[Value]) -> list[Value]:
        outputs = self._call(blueprint)
        require(any(is_float(each.dtype) for each in inputs), "nothing has a gradient")
        require(all(is_float(each.dtype) for each in outputs), "the outputs must be floats")
        ones = [self._composition.given(np.ones(x.data.shape), x.dtype) for x in outputs]
        sensitivities = list(map(self._given, step.tensors)) or ones
        for output, given in zip(outputs, sensitivities, strict=True):
            require(given.dtype == output.dtype, "a sensitivity has its output's dtype")
            if (output.data.shape, given.data.shape) == ((), (1,)):
                given.data = given.data.reshape(())
            require_shape(given.data, output.data.shape)
        return self._composition.gradients(outputs, sensitivities, inputs)

    def _infer(self, blueprint: Blueprint) -> None:
        """Model `infer`: run the network, then undo all its effects except the call sites."""
        states = [self._parameters, *(each.parameters for each in self._layers.values())]
        before, summaries = list(map(dict, states)), list(self.summaries)
        self._call(blueprint)
        self.summaries = summaries
        for state, old in zip(states, before):
            state.update(old)

    def step(self, blueprint: Blueprint, step: Step) -> list[Value]:
        """Run one step, and return its results."""
        if step.kind == "call":
            return self._call(blueprint)
        if step.kind == "grad":
            inputs = list(self._inputs.values())
            return self._gradients(blueprint, step, inputs if step.get_all else inputs[:1])
        if step.kind == "optimise":
            variable, accumulation, rate, momentum = step.operands
            (gradient,) = self._gradients(blueprint, step, [self[variable]])
            operands = [self[variable], self[accumulation], rate, gradient, momentum]
            return [self._write("ApplyMomentum", step.operands, operands, step.attrs)]
        if step.kind == "set_train":
            self._training = step.mode
        elif step.kind == "feed":
            self._inputs[blueprint.inputs[0].name] = self._given(step.tensors[0])
        elif blueprint.records_sites:
            self._infer(blueprint)
        return []

    def state(self) -> list[Value]:
        """The network's own Parameters, and then those of its layers that a call may write."""
        moving = (x.parameters[name] for x in self._layers.values() for name in x.changing)
        return [*self._parameters.values(), *moving]


def evaluate(
    blueprint: Blueprint, fetch: Callable[[Any], Array], composition: Composition
) -> list[Value]:
    """Run a blueprint. Return the steps' results, the state, summaries and derived attributes."""
    network = Network(fetch, composition)
    for node in blueprint.nodes:
        network.declare(node)
    returned = [value for step in blueprint.steps for value in network.step(blueprint, step)]
    sites = (
        composition.given(np.array(x), INT32) for x in network.sites if blueprint.records_sites
    )
    return [*returned, *network.state(), *network.summaries, *sites]


def ones(tensor: Tensor) -> Array:
    """A `fetch` for when only shapes and dtypes matter."""
    return np.ones(tensor.shape)


def type_of(value: Value) -> Tensor:
    return Tensor(value.data.shape, value.dtype)
