"""The reference of a graph: its operators' references, stage by stage."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

import numpy as np

from fuzzops.core.caching import by_signature
from fuzzops.core.case import Case
from fuzzops.core.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    Array,
    DType,
    finfo,
    is_float,
    is_inexact,
    part_dtype,
)
from fuzzops.core.errors import unknown_name
from fuzzops.core.parts import flushed
from fuzzops.core.precision import precision_of
from fuzzops.oracle.reference import BoundReference, Reference
from fuzzops.reference.composition import Composition, Value
from fuzzops.reference.masks import masked
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.strategies.graphs.unrolling import unrolled
from fuzzops.suites.graphs.nodes import NodeOperator, stand_ins
from fuzzops.suites.graphs.opinions import OPINIONS, Opinion

_TAME = 2.0**30  # A value beyond this, or below its inverse, may leave the range in a derivative.


class Stages:
    """The references of one graph's nodes, and their composition."""

    def __init__(
        self, graph: Graph, operators: Mapping[str, NodeOperator], trusts_rules: bool = False
    ) -> None:
        self._graph = graph
        # These are built on first use, since only a dispute needs them.
        self._alone = {
            id(node.call): cache(partial(alone, node.call))
            for node in graph.nodes
            if (alone := operators[node.call.target].alone)
        }
        opinions = OPINIONS if all(id(x.call) in self._alone for x in graph.nodes) else ()
        self._references = {id(x.call): operators[x.call.target].stage(x.call) for x in graph.nodes}
        calls = (node.call.with_arrays(stand_ins(node.call.arrays)) for node in graph.nodes)
        self.needs_x64 = any(operators[x.target].target.subject.needs_x64(x) for x in calls)
        types = graph.inputs | graph.constants | graph.computed
        self.result_dtypes = [types[name].dtype for name in graph.results]
        varying = [at for at, each in enumerate(graph.inputs.values()) if is_inexact(each.dtype)]
        has_rules = trusts_rules or any(each.vjp for each in self._references.values())
        is_wide = any(part_dtype(each.dtype) == FLOAT64 for each in types.values())
        self.reference = BoundReference(
            self._forward,
            None if trusts_rules else self._vjp,
            tuple(varying) if has_rules and any(map(is_inexact, self.result_dtypes)) else (),
            precision_of(FLOAT64 if is_wide else FLOAT32),
            prescribed=True,
            exact=all(each.exact for each in self._references.values()),
            authoritative=True,
            second_opinions=[partial(self._forward, opinion=each) for each in opinions],
            trusts_rules=trusts_rules,
            lacks_derivative=self._is_wild if trusts_rules else lambda arrays: False,
        )

    def _evaluated(
        self, arrays: Sequence[Array], opinion: Opinion | None = None
    ) -> tuple[Composition, dict[str, Value]]:
        """Evaluate every value, by each operator's reference or else by another opinion."""
        types, composition = self._graph.inputs, Composition()
        given = dict(zip(types, arrays, strict=True))
        graph, renamed = unrolled(self._graph, given)
        values = {name: composition.given(x, types[name].dtype) for name, x in given.items()}
        values |= {name: composition.given(x, x.dtype) for name, x in graph.constants.items()}
        for node in graph.nodes:
            reference = self._references[id(node.call)]
            operands = [values[name] for name in node.operands]
            dtypes = [each.dtype for each in node.outputs.values()]
            vjp = partial(_gradients_or_masks, reference)
            forward, elementwise = reference.forward, reference.elementwise
            outputs = composition.step(forward, vjp, operands, dtypes, elementwise)
            if opinion:
                others = opinion(self._alone[id(node.call)](), _plain(operands), _plain(outputs))
                for output, other in zip(outputs, others, strict=True):
                    output.data = masked(other, output.unspecified)
            if reference.exact:
                outputs = list(map(_within_range, outputs))
            values.update(zip(node.outputs, outputs, strict=True))
        return composition, values | {old: values[new] for old, new in renamed.items()}

    def _forward(self, arrays: Sequence[Array], opinion: Opinion | None = None) -> list[Array]:
        _, values = self._evaluated(arrays, opinion)
        return [values[name].data for name in self._graph.results]

    def _is_wild(self, arrays: Sequence[Array]) -> bool:
        """Whether some value is unspecified or extreme, which a backward pass spreads anywhere."""
        for value in self._evaluated(arrays)[1].values():
            size = np.abs(np.asarray(value.data)) if is_inexact(value.dtype) else np.ones(())
            is_tame = (size == 0) | ((size > 1 / _TAME) & (size < _TAME))
            if np.ma.is_masked(value.data) or not is_tame.all():
                return True
        return False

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
        """Evaluate every value of the graph, each as the device holds it."""
        _, values = self._evaluated(arrays)
        return {name: flushed(np.asarray(x.data).astype(x.dtype)) for name, x in values.items()}


def _plain(values: Sequence[Value]) -> list[Array]:
    return [np.asarray(each.data) for each in values]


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

    Without `trusts_rules`, a gradient is judged only through nodes with a written `vjp`.
    """

    def __init__(self, operators: Mapping[str, NodeOperator], trusts_rules: bool) -> None:
        self.operators = operators
        self.stages = by_signature(lambda x: Stages(self.graph(x), operators, trusts_rules), kept=1)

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
