"""Smaller and simpler graphs, for the shrinker to try."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, widen
from fuzzops.core.trees import Tensor
from fuzzops.strategies.graphs.control import is_counter
from fuzzops.strategies.graphs.graph import Graph, Node, type_of
from fuzzops.strategies.graphs.refit import refits
from fuzzops.suites.graphs.nodes import NodeOperator, stand_ins


def with_fewer_nodes(graph: Graph, values: Mapping[str, Array]) -> Iterator[Graph]:
    """Yield graphs with fewer nodes or results, the largest cuts first.

    `values` holds the reference's result for each computed value.
    """
    positions = range(len(graph.nodes))
    if control := graph.control:
        yield replace(graph, control=None).pruned()
        for wrapper in control.wrappers if len(control.wrappers) > 1 else ():
            yield replace(graph, control=replace(control, wrappers=(wrapper,)))
    if len(graph.results) > 1:
        alone = (replace(graph, results=(name,)).pruned() for name in graph.results)
        yield from sorted(alone, key=lambda each: len(each.nodes))
    if len(positions) > 3:
        yield from (_part(graph, edge, values) for edge in graph.edges())
    for dropped in positions if len(positions) > 1 else ():
        yield _part(graph, [at for at in positions if at != dropped], values)
    if len(graph.results) > 2:
        for name in graph.results:
            yield replace(graph, results=tuple(x for x in graph.results if x != name)).pruned()
    for node in graph.nodes:
        if node.operands and graph.used.issuperset(node.outputs):
            yield _bypassing(graph, node)


def with_only(graph: Graph, ingredients: Collection[str], values: Mapping[str, Array]) -> Graph:
    """Return the part of the graph that is made of these operators and kinds of control flow."""
    if graph.control and not any(each.kind in ingredients for each in graph.control.wrappers):
        graph = replace(graph, control=None)
    kept = [at for at, node in enumerate(graph.nodes) if node.call.target in ingredients]
    return _part(graph, kept, values)


def _part(graph: Graph, kept: Collection[int], values: Mapping[str, Array]) -> Graph:
    """Return the subgraph of the `kept` nodes.

    Outputs of dropped nodes become inputs, and values that only dropped nodes used become results.
    """
    part = replace(graph, nodes=tuple(graph.nodes[at] for at in sorted(kept)))
    given = {name: values[name] for name in graph.computed if name not in part.computed}
    ends = graph.used - part.used
    results = tuple(name for name in part.computed if name in graph.results or name in ends)
    return replace(part, inputs=graph.inputs | given, results=results).pruned()


def _bypassing(graph: Graph, skipped: Node) -> Graph:
    """Remove a node, and use its first operand in place of its outputs.

    The nodes after it may need refitting.
    """

    def rewired(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(skipped.operands[0] if each in skipped.outputs else each for each in names)

    nodes = tuple(replace(each, operands=rewired(each.operands)) for each in graph.nodes)
    return replace(graph, nodes=nodes, results=rewired(graph.results)).pruned()


def plainer(graph: Graph, operators: Mapping[str, NodeOperator]) -> Iterator[Graph]:
    """Yield the graph with one constant, attribute or axis simplified."""
    if graph.donates:
        yield replace(graph, donates=False)
    if control := graph.control:
        for at, wrapper in enumerate(control.wrappers):
            for plain in wrapper.plainer():
                wrappers = (*control.wrappers[:at], plain, *control.wrappers[at + 1 :])
                yield replace(graph, control=replace(control, wrappers=wrappers))
    if len(graph.constants) > 1:
        yield replace(graph, inputs=graph.inputs | graph.constants, constants={})
    for name, array in graph.constants.items():
        others = {key: each for key, each in graph.constants.items() if key != name}
        yield replace(graph, inputs=graph.inputs | {name: array}, constants=others)
        if (array != 1).any():
            for rounded in (np.ones_like(array), np.rint(widen(array))):
                changed = np.asarray(rounded).astype(array.dtype)
                yield replace(graph, constants=graph.constants | {name: changed})
    for at, node in enumerate(graph.nodes):
        operator = operators[node.call.target]
        for call in operator.target.space.simpler_constants(node.call):
            if len(call.arrays) == len(node.operands) and operator.accepts(call):
                simpler = replace(node, call=call)
                yield replace(graph, nodes=(*graph.nodes[:at], simpler, *graph.nodes[at + 1 :]))
    # The shrinker shrinks axes of equal size together, so also try each of them alone.
    for name, array in graph.inputs.items():
        for axis, size in enumerate(array.shape):
            if size > 1 and array.shape.count(size) > 1:
                yield replace(graph, inputs=graph.inputs | {name: array.take([0], axis)})


def refitted(graph: Graph, operators: Mapping[str, NodeOperator]) -> Graph | None:
    """Refit each node's call to the operands that it now gets, or return None if one cannot be."""
    given = graph.inputs | graph.constants
    settled: dict[str, Tensor] = {}
    nodes: list[Node] = []
    x64_settings = set()
    for node in graph.nodes:
        now = [settled.get(name) or type_of(given[name]) for name in node.operands]
        operator = operators[node.call.target]
        for call in _calls(node, now, settled):
            outcome = operator.accepts(call) and operator.tried(call, stand_ins(call.arrays))
            if outcome and len(outcome[0]) == len(node.outputs):
                break
        else:
            return None
        nodes.append(replace(node, call=call, outputs=dict(zip(node.outputs, outcome[0]))))
        x64_settings.add(operator.x64_setting(call))
        settled |= dict(zip(node.operands, call.arrays)) | nodes[-1].outputs
    given = {name: _resized(each, settled.get(name, type_of(each))) for name, each in given.items()}
    inputs, constants = ({x: given[x] for x in group} for group in (graph.inputs, graph.constants))
    if len(x64_settings) > 1 or (graph.control and not is_counter(given[graph.control.counter])):
        return None
    return replace(graph, inputs=inputs, constants=constants, nodes=tuple(nodes))


def _calls(node: Node, now: list[Tensor], settled: Collection[str]) -> Iterator[Case]:
    """Yield versions of the node's call that fit the operand types `now`.

    An operand is adapted to the others unless it changed itself, or an earlier node fixed its type.
    """
    before = node.call.arrays
    changed = [at for at in range(len(now)) if now[at] != before[at]]
    if not changed:
        yield node.call
        return
    first = changed[0]
    fixed = {name for at, name in enumerate(node.operands) if at in changed or name in settled}
    recast = {before[first].dtype: now[first].dtype}
    for call in refits(node.call, first, now[first].shape):
        types = {
            name: given if name in fixed else Tensor(x.shape, recast.get(x.dtype, x.dtype))
            for name, given, x in zip(node.operands, now, call.arrays)
        }
        if all(types[name].size <= given.size for name, given in zip(node.operands, now)):
            yield call.with_arrays(types[name] for name in node.operands)


def _resized(array: Array, tensor: Tensor) -> Array:
    if type_of(array) == tensor:
        return array
    return np.resize(array, tensor.shape).astype(tensor.dtype)
