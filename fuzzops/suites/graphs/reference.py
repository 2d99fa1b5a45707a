"""The reference of a graph: its operators' references, stage by stage."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from fuzzops.core.caching import by_signature
from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT16, FLOAT32, FLOAT64, Array, DType, finfo, is_float
from fuzzops.core.errors import unknown_name
from fuzzops.core.precision import precision_of
from fuzzops.oracle.reference import BoundReference, Reference
from fuzzops.reference.composition import Composition, Value
from fuzzops.reference.masks import masked
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.suites.graphs.nodes import NodeOperator, stand_ins


class Stages:
    """The references of one graph's nodes, and their composition."""

    def __init__(self, graph: Graph, operators: Mapping[str, NodeOperator]) -> None:
        self._graph = graph
        self._references = [operators[node.call.target].stage(node.call) for node in graph.nodes]
        calls = (node.call.with_arrays(stand_ins(node.call.arrays)) for node in graph.nodes)
        self.needs_x64 = any(operators[x.target].target.subject.needs_x64(x) for x in calls)
        types = graph.inputs | graph.constants
        types |= {name: each for node in graph.nodes for name, each in node.outputs.items()}
        self.result_dtypes = [types[name].dtype for name in graph.results]
        floats = [at for at, each in enumerate(graph.inputs.values()) if is_float(each.dtype)]
        has_vjp = any(each.vjp for each in self._references)
        is_wide = any(each.dtype == FLOAT64 for each in types.values())
        self.reference = BoundReference(
            self._forward,
            self._vjp,
            tuple(floats) if has_vjp and any(map(is_float, self.result_dtypes)) else (),
            precision_of(FLOAT64 if is_wide else FLOAT32),
            prescribed=True,
            exact=all(each.exact for each in self._references),
            authoritative=True,
        )

    def _evaluated(self, arrays: Sequence[Array]) -> tuple[Composition, dict[str, Value]]:
        graph, composition = self._graph, Composition()
        given = zip(graph.inputs.items(), arrays, strict=True)
        values = {name: composition.given(array, own.dtype) for (name, own), array in given}
        values |= {name: composition.given(x, x.dtype) for name, x in graph.constants.items()}
        for node, reference in zip(graph.nodes, self._references):
            operands = [values[name] for name in node.operands]
            dtypes = [each.dtype for each in node.outputs.values()]
            vjp = partial(_gradients_or_masks, reference)
            outputs = composition.step(
                reference.forward, vjp, operands, dtypes, reference.elementwise
            )
            if reference.exact:
                outputs = list(map(_within_range, outputs))
            values.update(zip(node.outputs, outputs, strict=True))
        return composition, values

    def _forward(self, arrays: Sequence[Array]) -> list[Array]:
        _, values = self._evaluated(arrays)
        return [values[name].data for name in self._graph.results]

    def _vjp(
        self, arrays: Sequence[Array], cotangents: Sequence[Array | None]
    ) -> list[Array | None]:
        composition, values = self._evaluated(arrays)
        seeds = [
            (values[name], x) for name, x in zip(self._graph.results, cotangents) if x is not None
        ]
        gradients = composition.gradients(
            [output for output, _ in seeds],
            [composition.given(x, output.dtype) for output, x in seeds],
            [values[name] for name in self._graph.inputs],
        )
        return [each.data for each in gradients]

    def computed(self, arrays: Sequence[Array]) -> dict[str, Array]:
        """Evaluate every value of the graph, each in its own dtype."""
        _, values = self._evaluated(arrays)
        return {name: np.asarray(each.data).astype(each.dtype) for name, each in values.items()}


def _within_range(value: Value) -> Value:
    """Mask what a dtype cannot hold. An exact operator works on bits, which know no such number."""
    if is_float(value.dtype):
        size, limits = np.abs(np.asarray(value.data)), finfo(value.dtype)
        least = limits.smallest_subnormal if value.dtype == FLOAT16 else limits.tiny
        outside = (size > float(limits.max)) | (size < float(least))
        value.data = masked(value.data, outside & (size > 0) & np.isfinite(size))
    return value


def _gradients_or_masks(
    reference: BoundReference, arrays: Sequence[Array], cotangents: Sequence[Array | None]
) -> list[Array | None]:
    """Apply a node's written rule. A gradient that it does not give is unspecified."""
    has_rule = reference.vjp is not None and reference.differentiable
    found = (
        reference.vjp(arrays, cotangents) if reference.vjp and has_rule else [None] * len(arrays)
    )
    return [
        masked(np.zeros(x.shape), True)
        if gradient is None or at not in reference.differentiable
        else gradient
        for at, (x, gradient) in enumerate(zip(arrays, found))
    ]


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
