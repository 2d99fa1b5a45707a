"""A graph's intermediate values, in terms of which the faults of graphs state their regions."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array
from fuzzops.execution.applicability import steps_of
from fuzzops.strategies.graphs.graph import Graph, Node
from fuzzops.strategies.graphs.unrolling import unrolled
from fuzzops.suites.graphs.nodes import NodeOperator, stand_ins
from fuzzops.suites.graphs.reference import Stages
from fuzzops.suites.jax.catalog import FUNCTIONS
from fuzzops.suites.jax.graphs.nodes import FunctionNode

Marks = Mapping[str, Array]
"""Boolean masks over some of a graph's values, by the values' names."""

_ELEMENTWISE = {each.name for each in FUNCTIONS if each.elementwise}
_NOWHERE = np.zeros((), bool)


@cache
def _operators() -> dict[str, NodeOperator]:
    return {each.name: FunctionNode.of(each) for each in FUNCTIONS}


def name_of(node: Node) -> str:
    return node.call.target.rpartition(".")[2]


def is_elementwise(node: Node) -> bool:
    return node.call.target in _ELEMENTWISE


def all_of(node: Node) -> Marks:
    """Mark every element of the node's outputs."""
    return dict.fromkeys(node.outputs, np.ones((), bool))


class GraphValues:
    """Evaluates a graph with its references, and follows marked elements through it."""

    def __init__(self, record: Any) -> None:
        self.written = Graph.of(Case("", (record,), {}))
        self.graph, _ = unrolled(self.written, self.written.inputs)

    @cached_property
    def _values(self) -> dict[str, Array]:
        return Stages(self.graph, _operators()).computed(list(self.graph.inputs.values()))

    def nodes(self, names: str) -> Iterator[Node]:
        return (each for each in self.graph.nodes if name_of(each) in names.split())

    def before(self, node: Node) -> Iterator[Node]:
        """Yield each node on which this one depends, once for every path from it."""
        for earlier in self.graph.nodes:
            if not earlier.outputs.keys().isdisjoint(node.operands):
                yield earlier
                yield from self.before(earlier)

    def primitives(self, node: Node) -> set[str]:
        """Name the primitives of which the node's function is made."""
        call = node.call.with_arrays(stand_ins(node.call.arrays))
        return set(steps_of(_operators()[call.target].target.subject, call))

    def operands(self, node: Node) -> list[Array]:
        return [self._values[name] for name in node.operands]

    def result(self, node: Node) -> Array:
        return self._values[next(iter(node.outputs))]

    def having(self, node: Node, test: Callable[[Array], Array]) -> Marks:
        """Mark the node's output elements that depend on an operand element that passes `test`."""
        return _passed_on(node, [test(each) for each in self.operands(node)])

    def reaching(self, node: Node, *causes: Marks) -> Marks:
        """Mark the node's output elements that depend on a marked element."""
        marks = self._spread(causes)
        return {name: marks[name] for name in node.outputs}

    def region(self, *causes: Marks) -> Array:
        """Mark the results' elements that depend on a marked element.

        If the results differ in shape, return one bool: whether any element does.
        """
        marks = self._spread(causes)
        reached = [marks[name] for name in self.graph.results]
        if len({each.shape for each in reached}) > 1:
            reached = [np.asarray(each.any()) for each in reached]
        return np.asarray(reduce(np.logical_or, reached))

    def after_control_flow(self) -> Array:
        """Like `region`, for the results that depend on an enclosed node."""
        reached: set[str] = set()
        for node in self.written.nodes:
            if node.enclosed or not reached.isdisjoint(node.operands):
                reached.update(node.outputs)
        return np.asarray(not reached.isdisjoint(self.written.results))

    def _spread(self, causes: tuple[Marks, ...]) -> dict[str, Array]:
        marks = dict.fromkeys((*self.graph.inputs, *self.graph.constants), _NOWHERE)
        for node in self.graph.nodes:
            for name, passed in _passed_on(node, [marks[x] for x in node.operands]).items():
                marks[name] = reduce(np.logical_or, (x.get(name, _NOWHERE) for x in causes), passed)
        return marks


def _passed_on(node: Node, operands: list[Array]) -> Marks:
    if not is_elementwise(node):
        operands = [np.asarray(each.any()) for each in operands]
    marked = reduce(np.logical_or, operands, _NOWHERE)
    return {name: np.broadcast_to(marked, each.shape) for name, each in node.outputs.items()}
