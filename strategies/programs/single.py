"""A stateful operator or a layer as a program.

A case is an ordinary call, followed by the layer's initial tensors and by the steps that use it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fuzzops.core import trees
from fuzzops.core.blueprint import STEPS, SUMMARIES, Blueprint, Node, Step, with_slots
from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import FLOAT32, DType
from fuzzops.core.trees import Record, Tensor
from fuzzops.reference.composition import Composition
from fuzzops.reference.layers import LAYERS
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.ops.operator import Operator, OperatorStrategy
from fuzzops.strategies.ops.slots import Input
from fuzzops.strategies.programs.family import domains_of
from fuzzops.strategies.programs.sketch import Sketch
from fuzzops.strategies.sizes import Draw, pick

_OPERATOR = "operator"


def parameter(tensor: Any) -> Record:
    return Record("Parameter", {"value": tensor})


def is_a(kinds: Sequence[str], value: Any) -> bool:
    return isinstance(value, Record) and value.kind in kinds


@dataclass(frozen=True)
class Writable(Input):
    """An input that is a Parameter. It lets the rules on tensors reach the tensor inside."""

    def get(self, call: Call) -> Any:
        return super().get(call).fields["value"]

    def put(self, call: Call, value: Any) -> Call:
        return super().put(call, parameter(value))


class SingleStrategy(OperatorStrategy):
    """Draws programs of one stateful operator or layer, with the steps that use it."""

    def __init__(self, name: str, operator: Operator, floats: Domain) -> None:
        super().__init__(name, operator)
        self._floats = floats
        self._names = [each.partition(":")[0].strip() for each in operator.inputs.split(",")]

    def _network(self, args: Sequence[Any], attrs: dict[str, Any]) -> Blueprint:
        leaves, inputs = [], []
        for name, operand in zip(self._names, args):
            held = is_a(["Parameter"], operand)
            if held or trees.is_tensor(operand):
                (tensor,) = trees.tensors(operand)
                leaves.append(Node("Parameter" if held else "input", name, value=tensor))
                operand = name
            inputs.append(operand)
        initial: dict[str, Any] = next((x.fields for x in args if is_a(["initial"], x)), {})
        attrs = attrs | initial.get("attrs", {})
        node = Node(self.name, _OPERATOR, tuple(inputs), attrs, loaded=initial.get("loaded", {}))
        if self.name in SUMMARIES:
            node = replace(node, inputs=node.inputs[1:], value=args[0])
        steps = tuple(Step.of(each) for each in args if is_a(STEPS, each))
        output = leaves[0] if self.name in SUMMARIES else node
        return Blueprint((*leaves, node), (output.name,), steps)

    def blueprint(self, case: Case) -> Blueprint:
        """Return the case's blueprint, with a `Slot` in the place of each tensor."""
        return self._network(with_slots(case), case.attrs)

    def case(self, blueprint: Blueprint) -> Case:
        *leaves, node = blueprint.nodes
        given = {x.name: parameter(x.value) if x.kind == "Parameter" else x.value for x in leaves}
        args = [node.value] if self.name in SUMMARIES else []
        args += [given[each] if isinstance(each, str) else each for each in node.inputs]
        tensors = {name: each for name, each in node.attrs.items() if trees.is_tensor(each)}
        if tensors or node.loaded:
            args.append(Record("initial", {"attrs": tensors, "loaded": node.loaded}))
        attrs = {name: each for name, each in node.attrs.items() if name not in tensors}
        return Case(self.name, (*args, *(each.record() for each in blueprint.steps)), attrs)

    def _valid(self, draw: Draw, dtype: DType | None) -> Case:
        call = super()._valid(draw, dtype)
        blueprint = self._network(call.args, call.attrs)
        *leaves, node = blueprint.nodes
        net = Sketch([*leaves, replace(node, loaded=_random_parameters(node))])
        steps = net.steps(draw, blueprint.outputs, repeats=1)
        if node.is_layer:
            # Training starts at once, or midway, or never.
            at = pick(draw, (0, 0, 1, len(steps)))
            if at < len(steps):
                steps.insert(at, Step("set_train", mode=True))
        return self.case(Blueprint(tuple(net.nodes), blueprint.outputs, tuple(steps)))

    def domains(self, case: Case) -> Sequence[Domain]:
        return domains_of(self.blueprint(case), self._floats)


def _random_parameters(node: Node) -> dict[str, Tensor]:
    layer = LAYERS[node.kind](Composition(), node.attrs, {}) if node.is_layer else None
    initialisers = layer.initialisers().items() if layer else ()
    return {name: Tensor(shape, FLOAT32) for name, (shape, x) in initialisers if x == "normal"}
