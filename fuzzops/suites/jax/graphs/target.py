"""The target `jax.graphs`: random graphs of JAX's own functions, each compiled as one program."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax

from fuzzops.core.case import Case
from fuzzops.core.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX64,
    EVERY,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    SIGNED,
    UNSIGNED,
    DType,
    is_complex,
    needs_x64,
)
from fuzzops.core.source import Listing
from fuzzops.core.trees import Tensor
from fuzzops.engine.budget import CheckSet
from fuzzops.engine.target import Target
from fuzzops.execution.jitted import Jitted
from fuzzops.report.literals import literal
from fuzzops.strategies.graphs.graph import Graph, Node
from fuzzops.suites.graphs.program import source_of, wrappers_of
from fuzzops.suites.graphs.target import GraphSubject, graphs_of
from fuzzops.suites.jax import code
from fuzzops.suites.jax.budget import BUDGET
from fuzzops.suites.jax.catalog import FUNCTIONS
from fuzzops.suites.jax.fault import JaxFailure
from fuzzops.suites.jax.graphs.cores import CORES
from fuzzops.suites.jax.graphs.nodes import FunctionNode, hangs_on_some_values, raises_alone
from fuzzops.suites.jax.target import JaxSubject, signature_of

NAME = "jax.graphs"
_DECLARED = {each.name: each for each in FUNCTIONS}
_MOST_ELEMENTS, _MOST_NODES = 400_000, 12
_SINGLE, _HALF, _WIDE = (FLOAT32,), (BFLOAT16, FLOAT16), tuple(filter(needs_x64, EVERY))
_SIGNED, _UNSIGNED = (tuple(x for x in each if x not in _WIDE) for each in (SIGNED, UNSIGNED))
_FORWARD = [CheckSet(dtypes=x) for x in (_SINGLE, _SIGNED, _HALF, (*_UNSIGNED, BOOL), _SINGLE)]
# A derivative takes about three times as long. The 64-bit graphs follow one another, since each
# switch clears JAX's caches.
_SCHEDULE = [
    CheckSet(("grad",), dtypes=_SINGLE),
    CheckSet(("jit",), dtypes=_SIGNED, op_by_op=False),
    CheckSet(dtypes=(COMPLEX64,)),
    CheckSet(("vmap",), dtypes=_HALF),
    *_FORWARD,
    CheckSet(("grad", "grad2"), dtypes=_SINGLE),
    *_FORWARD,
    CheckSet(("grad", "jvp"), dtypes=(*_SINGLE, *_HALF, COMPLEX64)),
    CheckSet(("jit",), dtypes=_SINGLE, op_by_op=False),
    *_FORWARD,
    CheckSet(dtypes=_WIDE),
    CheckSet(("grad",), dtypes=(FLOAT64,)),
]
_BUDGET = replace(
    BUDGET,
    schedule=_SCHEDULE,
    signatures=120,
    time_share=120,
    candidates=1,  # Growing a graph is slow, so the first that is drawn is taken.
    most_output_cases=8,
    most_checked_cases=4,
    failures_per_check=1,
    telling_signatures=0,
)


class _FunctionGraphSubject(GraphSubject, JaxSubject):
    def absent_from(self, case: Case) -> list[str]:
        called = {node.call.target for node in Graph.of(case).nodes}
        return sorted(name for name in called & set(_DECLARED) if name not in self.subjects)

    def is_complex(self, case: Case) -> bool:
        dtypes = [*(each.dtype for each in case.arrays), *self._stages(case).result_dtypes]
        return any(map(is_complex, dtypes))

    def lacks_rule(self, case: Case, check: str) -> str | None:
        for call in (node.call for node in self.graph(case).nodes):
            if raises_alone(self.subjects[call.target].function(call), call, check):
                return f"{call.target} raises on its own"
        return None

    def ship(self, case: Case) -> Callable[..., Any]:
        donated = len(case.arrays) if self.graph(case).donates else 0
        return Jitted(self.function(case), lambda: self.scope(case), donated)

    def listing(self, case: Case) -> Listing:
        graph = self.graph(case)
        declared = [_DECLARED[node.call.target] for node in graph.nodes]
        blocks = (
            code.preamble(declared, wrappers_of(graph)),
            "\n".join(f"{name} = {literal(each)}" for name, each in graph.constants.items()),
            "\n".join(source_of(graph, "program", _statement)),
        )
        text = "\n\n\n".join(filter(None, blocks))
        return Listing(text, complex=self.is_complex(case), precise=True, donates=graph.donates)


def _statement(node: Node) -> str:
    function = _DECLARED[node.call.target]
    call = code.written_call(function, node.call, node.operands)
    signature = signature_of(function, node.call)
    if signature.results is not None and not isinstance(signature.shapes(), jax.ShapeDtypeStruct):
        call = f"jax.tree.leaves({call}){'[0]' if len(node.outputs) == 1 else ''}"
    return f"{', '.join(node.outputs)} = {call}"


def _cast(tensor: Tensor, dtype: DType) -> Case:
    return Case("jax.numpy.astype", (tensor, dtype), {})


def graph_target(known: Mapping[str, Sequence[JaxFailure]]) -> Target:
    """Make the target from the known failures of each function, and from its own."""
    # Any value may reach a node, also one on which its function is known to hang.
    names = (x for x in sorted(_DECLARED) if not any(map(hangs_on_some_values, known.get(x, ()))))
    nodes = (FunctionNode.of(_DECLARED[name], known.get(name, ())) for name in names)
    present = {each.target.name: each for each in nodes if not each.target.subject.is_absent()}
    graphs = graphs_of(
        NAME,
        present.values(),
        _BUDGET,
        CORES,
        EVERY,
        _FunctionGraphSubject,
        trusts_rules=True,
        most_elements=_MOST_ELEMENTS,
        most_nodes=_MOST_NODES,
        cast=_cast,
        may_donate=True,
    )
    return replace(graphs, known=known.get(NAME, ()))
