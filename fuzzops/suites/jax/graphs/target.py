"""The target `jax.graphs`: random graphs of JAX's own functions, each compiled as one program."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import ORDERED, Array, DType, needs_x64
from fuzzops.core.source import Listing
from fuzzops.core.trees import Tensor
from fuzzops.engine.target import Target
from fuzzops.oracle.extent import SIGN_OF_ZERO
from fuzzops.oracle.reference import BoundReference
from fuzzops.reference.masks import masked
from fuzzops.report.literals import literal
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.strategies.jax.ufuncs import has_lone_exponent
from fuzzops.suites.graphs.target import GraphSubject, graphs_of
from fuzzops.suites.jax import code
from fuzzops.suites.jax.budget import BUDGET
from fuzzops.suites.jax.catalog import FUNCTIONS
from fuzzops.suites.jax.fault import JaxFailure
from fuzzops.suites.jax.function import Function
from fuzzops.suites.jax.regions import jnp
from fuzzops.suites.jax.target import (
    FunctionReference,
    FunctionSubject,
    function_target,
    signature_of,
)
from fuzzops.suites.jax.traced import Traced


def _paths(names: str, lax: str = "") -> tuple[str, ...]:
    return tuple(jnp(names, lax).split())


# A repeated name is drawn more often.
_ALGEBRA = _paths(
    """add subtract multiply multiply multiply divide negative abs square maximum minimum power
    exp log sqrt sign floor_divide remainder clip where less equal
    bitwise_and left_shift right_shift astype astype astype""",
    lax="div rem",
)
_REDUCTIONS = _paths("sum sum sum max min mean prod cumsum")
_DOTS_AND_MOVES = _paths(
    "matmul reshape transpose broadcast_to concatenate flip",
    lax="dot_general pad slice dynamic_slice dynamic_update_slice",
)
CORE = _ALGEBRA + _REDUCTIONS + _DOTS_AND_MOVES
# Nested sets of nodes, aimed at the compiler's layouts, its loop fusion and its pairwise rewrites.
_CORES = (CORE, _ALGEBRA + _REDUCTIONS, _ALGEBRA)
NAME = "jax.graphs"
_NODES = {each.name: each for each in FUNCTIONS if each.in_graphs or each.name in CORE}
# Growing a graph is slow, so the first candidate that is drawn is taken.
_BUDGET = replace(BUDGET, signatures=120, time_share=120, candidates=1, telling_signatures=0)
_MOST_ELEMENTS = 40_000
# Stand-ins for `got`, for a fault whose region depends on the actual result.
_WRONG_RESULTS = (np.nan, np.inf, -np.inf, 0.0)


def _needs_tracing(case: Case) -> bool:
    """Whether the call is valid only if its operands are traced.

    In a graph any operand may be a constant, whose value JAX would check, or choose a dtype by.
    """
    if case.target in ("jax.numpy.power", "jax.numpy.pow"):
        return has_lone_exponent(case)
    return not np.all(case.attrs.get("allow_negative_indices", True))


class _NodeSubject(FunctionSubject):
    """A function inside a graph. Its inference refuses the calls that cannot be nodes."""

    def __init__(self, function: Function, known: Sequence[JaxFailure]) -> None:
        super().__init__(function)
        self.known = known

    def infer(self, case: Case) -> list[Tensor]:
        """Infer the results' types, and raise ValueError for a call that cannot be a node.

        A graph has one x64 setting for all its nodes, and its allowance tracks only real floats.
        """
        if Traced(self.declared, case).needs_x64:
            raise ValueError(f"{self.name} cannot be a node in 64 bits")
        signature = signature_of(self.declared, case)
        unfit = signature.results is None or signature.is_complex
        if unfit or signature.reference.converts or self._ends_badly(case) or _needs_tracing(case):
            raise ValueError(f"{self.name} cannot be a node with this call")
        return super().infer(case)

    def _ends_badly(self, case: Case) -> bool:
        ones = case.with_arrays(np.ones(each.shape, each.dtype) for each in case.arrays)
        return any(
            each._is_unsafe(ones) or (each.seen.saying and each.when(ones)) for each in self.known
        )


class _NodeReference(FunctionReference):
    """A function's reference inside a graph. It masks what the function's own faults spoil."""

    def __init__(self, subject: _NodeSubject) -> None:
        super().__init__(subject.declared)
        self._subject = subject

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        return [each.dtype for each in self._subject.infer(case)]

    def bind(self, case: Case) -> BoundReference:
        reference = super().bind(case)
        faults = [
            each.seen
            for each in self._subject.known
            if each.check in ("output", "jit") and each.seen.extent != SIGN_OF_ZERO
        ]

        def forward(arrays: Sequence[Array]) -> list[Array]:
            outputs = reference.forward(arrays)
            typed = case.with_arrays(np.asarray(x, y.dtype) for x, y in zip(arrays, case.arrays))
            return [masked(each, spoilt(typed, np.asarray(each))) for each in outputs]

        def spoilt(typed: Case, expected: Array) -> Array:
            regions = [
                seen.region(typed, (np.asarray(got), expected))
                for seen in faults
                for got in ((*_WRONG_RESULTS, -expected) if seen.needs_evidence else (0.0,))
            ]
            each = (x if reference.elementwise else x.any() for x in regions)
            return np.asarray(reduce(np.logical_or, each))

        return replace(reference, forward=forward) if faults else reference


class _FunctionGraphSubject(GraphSubject):
    def absent_from(self, case: Case) -> list[str]:
        called = {node.call.target for node in Graph.of(case).nodes}
        return sorted(name for name in called & set(_NODES) if name not in self.subjects)

    def listing(self, case: Case) -> Listing:
        graph = self.graph(case)
        declared = [_NODES[node.call.target] for node in graph.nodes]
        constants = [f"{name} = {literal(each)}" for name, each in graph.constants.items()]
        lines = [f"def program({', '.join(graph.inputs)}):"]
        for node, function in zip(graph.nodes, declared):
            call = code.written_call(function, node.call, node.operands)
            signature = signature_of(function, node.call)
            if signature.results is not None and isinstance(signature.shapes(), tuple | list):
                call = f"jax.tree.leaves({call}){'[0]' if len(node.outputs) == 1 else ''}"
            types = ", ".join(dict.fromkeys(map(repr, node.outputs.values())))
            lines.append(f"    {', '.join(node.outputs)} = {call}  # {types}")
        lines.append(f"    return {', '.join(graph.results)}")
        blocks = (code.preamble(declared), "\n".join(constants), "\n".join(lines))
        return Listing("\n\n\n".join(filter(None, blocks)), precise=True)


def node_target(function: Function, known: Sequence[JaxFailure]) -> Target:
    subject = _NodeSubject(function, known)
    return replace(function_target(function), subject=subject, reference=_NodeReference(subject))


def graph_target(known: Mapping[str, Sequence[JaxFailure]]) -> Target:
    """Make the target from the known failures of each function, and from its own."""
    nodes = (node_target(_NODES[name], known.get(name, ())) for name in sorted(_NODES))
    present = {each.name: each for each in nodes if not each.subject.is_absent()}
    core, *narrower = [[name for name in each if name in present] for each in _CORES]
    dtypes = [each for each in ORDERED if not needs_x64(each)]
    graphs = graphs_of(
        NAME,
        present.values(),
        _BUDGET,
        core,
        dtypes,
        _MOST_ELEMENTS,
        narrower,
        _FunctionGraphSubject,
    )
    return replace(graphs, known=known.get(NAME, ()))
