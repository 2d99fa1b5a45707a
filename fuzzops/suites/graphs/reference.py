"""The reference of a graph: its operators' references, stage by stage."""

from collections.abc import Mapping, Sequence

import numpy as np

from fuzzops.core.caching import by_signature
from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, DType
from fuzzops.core.errors import unknown_name
from fuzzops.oracle.flow import Flow
from fuzzops.oracle.reference import BoundReference, Reference
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.suites.graphs.nodes import NodeOperator, stand_ins


class Stages:
    """One graph as a `Flow`, with a stage for each node's reference."""

    def __init__(self, graph: Graph, operators: Mapping[str, NodeOperator]) -> None:
        self._flow = flow = Flow(graph.inputs.values())
        self._values = values = dict(zip(graph.inputs, flow.inputs))
        values |= {name: flow.constant(array) for name, array in graph.constants.items()}
        self.needs_x64 = False
        for node in graph.nodes:
            operator, operands = operators[node.call.target], [values[x] for x in node.operands]
            dtypes = [each.dtype for each in node.outputs.values()]
            values.update(zip(node.outputs, flow.add(operator.stage(node.call), operands, dtypes)))
            call = node.call.with_arrays(stand_ins(node.call.arrays))
            self.needs_x64 |= operator.target.subject.needs_x64(call)
        has_vjp = any(stage.reference.vjp for stage in flow.stages)
        results = [values[name] for name in graph.results]
        self.reference = flow.reference(results, None if has_vjp else ())
        self.result_dtypes = [each.dtype for each in flow.results]

    def computed(self, arrays: Sequence[Array]) -> dict[str, Array]:
        """Evaluate every value of the graph, each in its own dtype."""
        found = self._flow.evaluate(arrays)
        return {name: np.asarray(found[x]).astype(x.dtype) for name, x in self._values.items()}


class GraphReference(Reference):
    """The reference of a graph, composed of its nodes' references.

    A gradient through a node is judged only if the node's reference has a written `vjp`.
    """

    def __init__(self, operators: Mapping[str, NodeOperator]) -> None:
        self.operators = operators
        self.stages = by_signature(lambda case: Stages(self.graph(case), operators), kept=1)

    def graph(self, case: Case) -> Graph:
        """Read the case's graph, and raise SetupError if it calls an unknown operator."""
        graph = Graph.of(case)
        for node in graph.nodes:
            if node.call.target not in self.operators:
                raise unknown_name("operator", node.call.target, self.operators)
        return graph

    def bind(self, case: Case) -> BoundReference:
        return self.stages(case).reference

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        return self.stages(case).result_dtypes
