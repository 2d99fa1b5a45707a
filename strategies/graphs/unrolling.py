"""The state that control flow carries through a graph's enclosed nodes, and its unrolling."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.strategies.graphs.graph import Graph, Node, type_of


class Slot(NamedTuple):
    """One value of the state."""

    before: str | None
    """The value that it starts as, and by whose name the body reads it. None: zeros, never read."""

    after: str
    """The value that one run of the body leaves in it."""


def state_of(graph: Graph) -> list[Slot]:
    """List the state's slots. Each output replaces the first free operand of its type, if any.

    Stored graphs depend on this rule.
    """
    assert graph.control is not None
    inside = [node for node in graph.nodes if node.enclosed]
    made = {name: tensor for node in inside for name, tensor in node.outputs.items()}
    fixed = {*made, *graph.constants, graph.control.counter}
    operands = dict.fromkeys(x for node in inside for x in node.operands if x not in fixed)
    needed = {*graph.results, *(x for y in graph.nodes if not y.enclosed for x in y.operands)}
    outputs, types = [name for name in made if name in needed], graph.inputs | graph.computed
    slots = []
    for name in operands:
        after = next((each for each in outputs if made[each] == type_of(types[name])), name)
        outputs = [each for each in outputs if each != after]
        slots.append(Slot(name, after))
    return [*slots, *(Slot(None, each) for each in outputs)]


def unrolled(graph: Graph, inputs: Mapping[str, Array]) -> tuple[Graph, dict[str, str]]:
    """Return the same function without control flow, for the counter's value in these inputs.

    Also return the new name of each value that has one. An enclosed value is that of the last run.
    """
    if (control := graph.control) is None:
        return graph, {}
    start, slots = {**inputs, **graph.constants}[control.counter], state_of(graph)
    inside = [node for node in graph.nodes if node.enclosed]
    first = next(at for at, node in enumerate(graph.nodes) if node.enclosed)
    constants, nodes = dict(graph.constants), list(graph.nodes[:first])
    names: dict[str, str] = {}
    for name, tensor in (each for node in inside for each in node.outputs.items()):
        names[name] = f"{name}.zeros"
        constants[names[name]] = np.zeros(tensor.shape, tensor.dtype)
    state = [slot.before or names[slot.after] for slot in slots]
    for run, count in enumerate(control.counts(int(start))):
        names = {name: f"{name}.{run}" for name in names}
        counter = f"{control.counter}.{run}"
        constants[counter] = np.asarray(count).astype(start.dtype)
        scope = names | {slot.before: x for slot, x in zip(slots, state) if slot.before}
        nodes += [_renamed(node, scope | {control.counter: counter}) for node in inside]
        state = [scope[slot.after] for slot in slots]
    names |= {slot.after: x for slot, x in zip(slots, state) if slot.after in names}
    nodes += [_renamed(node, names) for node in graph.nodes[first + len(inside) :]]
    results = tuple(names.get(each, each) for each in graph.results)
    flat = replace(graph, constants=constants, nodes=tuple(nodes), results=results, control=None)
    return flat, names


def _renamed(node: Node, names: dict[str, str]) -> Node:
    operands = tuple(names.get(each, each) for each in node.operands)
    return Node(node.call, operands, {names.get(x, x): y for x, y in node.outputs.items()})
