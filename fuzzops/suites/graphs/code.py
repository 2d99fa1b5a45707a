"""Writes a graph as Python source. All names are generated, and all other values are literals."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import jax

from fuzzops.core import trees
from fuzzops.core.source import Listing
from fuzzops.execution.subject import Subject
from fuzzops.report.calls import written_arguments
from fuzzops.report.literals import literal
from fuzzops.strategies.graphs.graph import Graph, Node
from fuzzops.suites.graphs.program import source_of


def graph_listing(graph: Graph, subjects: Mapping[str, Subject]) -> Listing:
    sources = [subjects[node.call.target].source() for node in graph.nodes]
    lines = sorted({_import(each.module) for each in sources})
    if graph.constants:
        lines += ["", *(f"{name} = {literal(each)}" for name, each in graph.constants.items())]
    lines += ["", "", *_function(graph, subjects, inferring=False)]
    infers = all(each.constructed for each in sources)
    inference = _function(graph, subjects, inferring=True) if infers else ()
    return Listing("\n".join(lines), inference="\n".join(inference))


def _import(module: str) -> str:
    package, _, name = module.rpartition(".")
    return f"from {package} import {name}" if package else f"import {name}"


def _function(graph: Graph, subjects: Mapping[str, Subject], inferring: bool) -> Iterator[str]:
    def statement(node: Node) -> str:
        subject = subjects[node.call.target]
        names, call = ", ".join(node.outputs), _call(node, subject, inferring)
        result = _traced(node, subject)
        if isinstance(result, tuple) and all(isinstance(each, int) for each in result):
            call = call if inferring else f"np.array({call}, np.int64)"
        elif isinstance(result, tuple | list) and len(node.outputs) == 1:
            names = f"({names},)"
        return f"{names} = {call}"

    return source_of(graph, "inferred" if inferring else "program", statement)


def _traced(node: Node, subject: Subject) -> Any:
    """Trace the node and return its result, whose structure says how to unpack it.

    Return None if the operator raises.
    """
    returned: list[Any] = [None]

    def trace(*arrays: Any) -> None:
        returned[0] = subject.construct(node.call)(*trees.with_tensors(node.call.args, arrays))

    with suppress(Exception), jax.enable_x64(True):
        jax.eval_shape(trace, *(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in node.call.arrays))
    return returned[0]


def _call(node: Node, subject: Subject, inferring: bool) -> str:
    source = subject.source()
    written = written_arguments(subject.name, node.call.args, node.call.attrs, iter(node.operands))
    args, attrs = written[: len(node.call.args)], written[len(node.call.args) :]
    function = f"{source.module.rpartition('.')[2]}.{source.attribute}"
    if source.constructed:
        return f"{function}({', '.join(attrs)}){'.infer' if inferring else ''}({', '.join(args)})"
    return f"{function}({', '.join([*args, *attrs])})"
