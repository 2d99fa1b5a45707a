"""Builds a target of random graphs whose nodes are calls of other targets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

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
from fuzzops.strategies.graphs.vocabulary import Core, Vocabulary
from fuzzops.suites.graphs.code import graph_listing
from fuzzops.suites.graphs.nodes import NodeOperator
from fuzzops.suites.graphs.program import function_of
from fuzzops.suites.graphs.reference import GraphReference
from fuzzops.suites.graphs.shrinking import plainer, refitted, with_fewer_nodes, with_only


class GraphSubject(Subject):
    """Calls the nodes' own subjects one after another, in one program."""

    def __init__(self, name: str, reference: GraphReference) -> None:
        self.name = name
        self.graph, self._stages = reference.graph, reference.stages
        self.subjects = {name: x.target.subject for name, x in reference.operators.items()}
        self.validates = all(each.validates for each in self.subjects.values())
        self.has_every_rule = all(each.has_every_rule for each in self.subjects.values())

    def function(self, case: Case) -> Callable[..., Any]:
        return function_of(
            self.graph(case), lambda x: self.subjects[x.call.target].function(x.call)
        )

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

    def site(self, case: Case) -> str:
        return " ".join(sorted(self._reference.graph(case).ingredients))

    def cut_to(self, case: Case, site: str) -> Case | None:
        graph, wanted = self._reference.graph(case), set(site.split())
        if not wanted <= graph.ingredients:
            return None
        values = self._reference.stages(case).computed(case.arrays)
        return self._like(case, with_only(graph, wanted, values))

    def _like(self, case: Case, graph: Graph) -> Case:
        return replace(graph.to_case(self.name), probe=case.probe)


def graphs_of(
    name: str,
    nodes: Iterable[NodeOperator],
    budget: Budget,
    cores: Sequence[Core] = (),
    dtypes: Sequence[DType] = NUM,
    subject: Callable[[str, GraphReference], Subject] = GraphSubject,
    trusts_rules: bool = False,
    **limits: Any,
) -> Target:
    """Make the target of random graphs over these nodes.

    Equally many graphs are drawn from all nodes and from each of the `cores`, so that all pairs
    within a small set are soon covered. The first core names the commonest nodes. `limits` are
    fields of `Vocabulary`, and `BoundReference` explains `trusts_rules`.
    """
    reference = GraphReference({each.target.name: each for each in nodes}, trusts_rules)
    vocabulary = Vocabulary(reference.operators, **limits)
    space = GraphSpace(name, GraphStrategy(name, vocabulary, cores, dtypes), reference)
    return Target(name, space, subject(name, reference), reference, budget)
