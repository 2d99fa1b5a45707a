"""The target `jax.graphs`: random graphs of JAX's own functions, each compiled as one program."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import ORDERED, Array, DType, is_wide
from fuzzops.core.source import Listing
from fuzzops.core.trees import Tensor
from fuzzops.engine.target import Model
from fuzzops.oracle.extent import SIGN_OF_ZERO
from fuzzops.reference.masks import masked
from fuzzops.report.literals import literal
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.strategies.jax.ufuncs import has_lone_exponent
from fuzzops.suites.graphs import GraphsOf
from fuzzops.suites.jax import code
from fuzzops.suites.jax.fault import JaxFailure
from fuzzops.suites.jax.regions import jnp
from fuzzops.suites.jax.target import FunctionTarget
from fuzzops.suites.jax.traced import Traced


def _paths(names: str, lax: str = "") -> tuple[str, ...]:
    return tuple(jnp(names, lax).split())


# A repeat gives more weight.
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
# What the compiler lays out, what it fuses into loops, and what it rewrites by pairs.
_CORES = (CORE, _ALGEBRA + _REDUCTIONS, _ALGEBRA)
_MOST_ELEMENTS = 40_000
# In the place of a result that a fault's region is stated by.
_WRONG_RESULTS = (np.nan, np.inf, -np.inf, 0.0)
# As near as float64 comes. No sample bounds a function whose operand may lie on either side.
_POLES = {"jax.numpy.tan": lambda x: np.abs(np.cos(x)) < np.abs(x) * 2.0**-50}


def _needs_tracing(case: Case) -> bool:
    """Any operand may be a constant, whose value JAX would check, or choose a dtype by."""
    if case.target in ("jax.numpy.power", "jax.numpy.pow"):
        return has_lone_exponent(case)
    return not np.all(case.attrs.get("allow_negative_indices", True))


class _Node(FunctionTarget):
    """A function inside a graph, where its own known faults would only show again."""

    def infer(self, case: Case) -> list[Tensor]:
        """One program has one setting for 64 bits, and its allowance follows real floats alone."""
        if Traced(self.declared, case).is_wide:
            raise ValueError(f"{self.name} cannot be a node in 64 bits")
        modelled = self._modelled(case)
        unfit = modelled.results is None or modelled.is_complex
        if unfit or modelled.model.converted or self._ends_badly(case) or _needs_tracing(case):
            raise ValueError(f"{self.name} cannot be a node with this call")
        return super().infer(case)

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        return [each.dtype for each in self.infer(case)]

    def gives_one_array(self, case: Case) -> bool:
        modelled = self._modelled(case)
        return modelled.results is None or not isinstance(modelled.shapes(), tuple | list)

    def _ends_badly(self, case: Case) -> bool:
        ones = case.with_arrays(np.ones(each.shape, each.dtype) for each in case.arrays)
        return any(
            each._is_unsafe(ones) or (each.seen.saying and each.when(ones)) for each in self.known
        )

    def model(self, case: Case) -> Model:
        model = replace(super().model(case), wavy=True)
        faults = [
            each.seen
            for each in self.known
            if each.check in ("output", "jit") and each.seen.extent != SIGN_OF_ZERO
        ]

        if at_a_pole := _POLES.get(self.name):
            plain = model.forward
            model = replace(model, forward=lambda x: [masked(plain(x)[0], at_a_pole(x[0]))])

        def forward(arrays: Sequence[Array]) -> list[Array]:
            outputs = model.forward(arrays)
            typed = case.with_arrays(np.asarray(x, y.dtype) for x, y in zip(arrays, case.arrays))
            return [masked(each, spoilt(typed, np.asarray(each))) for each in outputs]

        def spoilt(typed: Case, expected: Array) -> Array:
            regions = [
                seen.region(typed, (np.asarray(got), expected))
                for seen in faults
                for got in ((*_WRONG_RESULTS, -expected) if seen.needs_evidence else (0.0,))
            ]
            each = (x if model.elementwise else x.any() for x in regions)
            return np.asarray(reduce(np.logical_or, each))

        return replace(model, forward=forward) if faults else model


class FunctionGraphs(GraphsOf):
    name = "jax.graphs"
    in_library = True
    choosy = False
    share = 120

    def __init__(self, functions: Iterable[FunctionTarget], known: Sequence[JaxFailure]) -> None:
        self._functions = {
            each.name: _Node(each.declared, each.known)
            for each in functions
            if each.declared.in_graphs or each.name in CORE
        }
        present = {name: each for name, each in self._functions.items() if not each.absent}
        core, *narrower = [[name for name in each if name in present] for each in _CORES]
        dtypes = [each for each in ORDERED if not is_wide(each)]
        super().__init__(self.name, present.values(), core, dtypes, _MOST_ELEMENTS, narrower)
        self.known = known

    def absent_from(self, case: Case) -> list[str]:
        called = {node.call.target for node in Graph.of(case).nodes}
        return sorted(name for name in called & set(self._functions) if name not in self.nodes)

    def default_signatures(self) -> int:
        return 120

    def listing(self, case: Case) -> Listing:
        graph = self.graph(case)
        declared = [self._functions[node.call.target].declared for node in graph.nodes]
        constants = [f"{name} = {literal(each)}" for name, each in graph.constants.items()]
        lines = [f"def program({', '.join(graph.inputs)}):"]
        for node, function in zip(graph.nodes, declared):
            call = code.written_call(function, node.call, node.operands)
            if not self._functions[function.name].gives_one_array(node.call):
                call = f"jax.tree.leaves({call})" + "[0]" * (len(node.outputs) == 1)
            types = ", ".join(dict.fromkeys(map(repr, node.outputs.values())))
            lines.append(f"    {', '.join(node.outputs)} = {call}  # {types}")
        lines.append(f"    return {', '.join(graph.results)}")
        blocks = (code.preamble(declared), "\n".join(constants), "\n".join(lines))
        return Listing("\n\n\n".join(filter(None, blocks)), precise=True)
