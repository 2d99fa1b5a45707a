"""Graphs over any set of targets, as one more target."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import jax

from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import NUM, DType
from fuzzops.core.errors import SetupError, unknown_name
from fuzzops.core.source import Listing, Source
from fuzzops.core.trees import Tensor
from fuzzops.engine.target import Model, Target
from fuzzops.strategies.graphs.graph import Graph, type_of
from fuzzops.strategies.graphs.strategy import GraphSpace
from fuzzops.suites.graphs.code import graph_listing
from fuzzops.suites.graphs.reference import Reference
from fuzzops.suites.graphs.shrinking import mended, plainer, with_fewer_nodes


class GraphsOf(Target):
    """A node's model needs a written `vjp` for gradients through that node to be judged."""

    built_in = True

    def __init__(
        self,
        name: str,
        nodes: Iterable[Target],
        core: Sequence[str] = (),
        dtypes: Sequence[DType] = NUM,
        most_elements: int = 5000,
        narrower: Sequence[Sequence[str]] = (),
    ) -> None:
        """`core` names the commonest nodes; repeat a name to give it more weight.

        All nodes, the core, and each `narrower` part of it make equally many graphs, so that
        the pairs of a few nodes are soon covered.
        """
        self.name = name
        self.nodes = {each.name: each for each in nodes}
        self.space = GraphSpace(name, self.nodes, core, dtypes, most_elements, narrower)
        self.validates = all(each.validates for each in self.nodes.values())
        self._last: tuple[str, Reference] | None = None

    def graph(self, case: Case) -> Graph:
        graph = Graph.of(case)
        for node in graph.nodes:
            if node.call.target not in self.nodes:
                raise unknown_name("operator", node.call.target, self.nodes)
        return graph

    def _reference(self, case: Case) -> Reference:
        if self._last is None or self._last[0] != case.signature:
            self._last = (case.signature, Reference(self.graph(case), self.nodes))
        return self._last[1]

    def function(self, case: Case) -> Callable[..., Any]:
        graph = self.graph(case)
        functions = [self.nodes[node.call.target].function(node.call) for node in graph.nodes]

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

    def ship(self, case: Case) -> Callable[..., Any]:
        program = jax.jit(self.function(case))
        if not self.is_wide(case):
            return program

        def in_64_bits(*arrays: Any) -> Any:
            with jax.enable_x64(True):
                return program(*arrays)

        return in_64_bits

    def infer(self, case: Case) -> list[Tensor]:
        graph = self.graph(case)
        types = {name: type_of(x) for name, x in (graph.inputs | graph.constants).items()}
        for node in graph.nodes:
            call = node.call.with_arrays(types[name] for name in node.operands)
            types.update(zip(node.outputs, self.nodes[call.target].infer(call), strict=True))
        return [types[name] for name in graph.results]

    def model(self, case: Case) -> Model:
        return self._reference(case).model

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        return self._reference(case).result_dtypes

    def is_wide(self, case: Case) -> bool:
        return self._reference(case).is_wide

    def layout(self, case: Case) -> Layout:
        """Axes of one size share the name of the first, since most have to shrink together."""
        names: dict[int, str | None] = {1: None}
        axes = [
            tuple(
                names.setdefault(size, f"x{at}.shape[{axis}]") for axis, size in enumerate(x.shape)
            )
            for at, x in enumerate(case.arrays)
        ]
        return Layout([f"x{at}" for at in range(len(axes))], axes)

    def source(self) -> Source:
        return Source(listing=self.listing)

    def listing(self, case: Case) -> Listing:
        return graph_listing(self.graph(case), self.nodes)

    def admit(self, case: Case) -> Case | None:
        try:
            graph = mended(self.graph(case), self.nodes)
        except SetupError:
            return None
        return None if graph is None else self._like(case, graph)

    def simpler_programs(self, case: Case) -> Iterator[Case]:
        values = self._reference(case).computed(case.arrays)
        return (self._like(case, each) for each in with_fewer_nodes(self.graph(case), values))

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        return (self._like(case, each) for each in plainer(self.graph(case), self.nodes))

    def _like(self, case: Case, graph: Graph) -> Case:
        return replace(graph.to_case(self.name), probe=case.probe)
