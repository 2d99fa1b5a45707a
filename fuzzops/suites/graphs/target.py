"""Builds a target of random graphs whose nodes are calls of other targets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import jax

from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import NUM, DType
from fuzzops.core.errors import SetupError
from fuzzops.core.source import Listing, Source
from fuzzops.core.trees import Tensor
from fuzzops.engine.budget import Budget
from fuzzops.engine.space import CaseSpace
from fuzzops.engine.target import Target
from fuzzops.execution.subject import Subject
from fuzzops.strategies.graphs.graph import Graph, type_of
from fuzzops.strategies.graphs.strategy import GraphStrategy
from fuzzops.suites.graphs.code import graph_listing
from fuzzops.suites.graphs.nodes import NodeOperator
from fuzzops.suites.graphs.reference import GraphReference
from fuzzops.suites.graphs.shrinking import plainer, refitted, with_fewer_nodes


class GraphSubject(Subject):
    """Calls the nodes' own subjects one after another, in one program."""

    def __init__(self, name: str, reference: GraphReference) -> None:
        self.name = name
        self.graph, self._stages = reference.graph, reference.stages
        self.subjects = {name: x.target.subject for name, x in reference.operators.items()}
        self.validates = all(each.validates for each in self.subjects.values())
        self.has_every_rule = all(each.has_every_rule for each in self.subjects.values())

    def function(self, case: Case) -> Callable[..., Any]:
        graph = self.graph(case)
        functions = [self.subjects[node.call.target].function(node.call) for node in graph.nodes]

        def program(*arrays: Any) -> list[Any]:
            values = dict(zip(graph.inputs, arrays)) | graph.constants
            for node, function in zip(graph.nodes, functions):
                outputs = function(*(values[name] for name in node.operands))
                values.update(zip(node.outputs, jax.tree.leaves(outputs), strict=True))
            return [values[name] for name in graph.results]

        return program

    def construct(self, case: Case) -> Callable[..., Any]:
        program = self.function(case)
        return lambda record: program(*record.fields["inputs"])

    def infer(self, case: Case) -> list[Tensor]:
        graph = self.graph(case)
        types = {name: type_of(x) for name, x in (graph.inputs | graph.constants).items()}
        for node in graph.nodes:
            call = node.call.with_arrays(types[name] for name in node.operands)
            types.update(zip(node.outputs, self.subjects[call.target].infer(call), strict=True))
        return [types[name] for name in graph.results]

    def needs_x64(self, case: Case) -> bool:
        return self._stages(case).needs_x64

    def source(self) -> Source:
        return Source(listing=self.listing)

    def listing(self, case: Case) -> Listing:
        return graph_listing(self.graph(case), self.subjects)


class GraphSpace(CaseSpace):
    """The legal graphs over a set of nodes, and the ways to shrink one."""

    def __init__(self, name: str, strategy: GraphStrategy, reference: GraphReference) -> None:
        self.name, self.strategy, self._reference = name, strategy, reference

    def layout(self, case: Case) -> Layout:
        """Name the inputs and their axes.

        Axes of equal size share the name of the first, since most have to shrink together.
        """
        names: dict[int, str | None] = {1: None}
        axes = [
            tuple(
                names.setdefault(size, f"x{at}.shape[{axis}]") for axis, size in enumerate(x.shape)
            )
            for at, x in enumerate(case.arrays)
        ]
        return Layout([f"x{at}" for at in range(len(axes))], axes)

    def admit(self, case: Case) -> Case | None:
        try:
            graph = refitted(self._reference.graph(case), self._reference.operators)
        except SetupError:
            return None
        return None if graph is None else self._like(case, graph)

    def simpler_programs(self, case: Case) -> Iterator[Case]:
        values = self._reference.stages(case).computed(case.arrays)
        graphs = with_fewer_nodes(self._reference.graph(case), values)
        return (self._like(case, each) for each in graphs)

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        graphs = plainer(self._reference.graph(case), self._reference.operators)
        return (self._like(case, each) for each in graphs)

    def _like(self, case: Case, graph: Graph) -> Case:
        return replace(graph.to_case(self.name), probe=case.probe)


def graphs_of(
    name: str,
    nodes: Iterable[Target],
    budget: Budget,
    core: Sequence[str] = (),
    dtypes: Sequence[DType] = NUM,
    most_elements: int = 5000,
    narrower: Sequence[Sequence[str]] = (),
    subject: Callable[[str, GraphReference], Subject] = GraphSubject,
) -> Target:
    """Make the target of random graphs over these nodes.

    `core` names the commonest nodes; repeat a name to give it more weight. Equally many graphs
    are drawn from all nodes, from the core, and from each `narrower` subset of the core, so that
    all pairs within a small set are soon covered.
    """
    reference = GraphReference({each.name: NodeOperator(each) for each in nodes})
    strategy = GraphStrategy(name, reference.operators, core, dtypes, most_elements, narrower)
    space = GraphSpace(name, strategy, reference)
    return Target(name, space, subject(name, reference), reference, budget)
