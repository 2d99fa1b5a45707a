"""A short way to write the pinned graph of a known fault."""

from ast import literal_eval
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import Array
from fuzzops.core.trees import Tensor
from fuzzops.strategies.graphs.control import Control, Wrapper
from fuzzops.strategies.graphs.graph import Graph, Node, type_of

Step = tuple[str, str, dict[str, Any], Tensor]
"""A function's path within jax, its arguments as words, its attributes and its result."""


def program(inputs: list[Array], *steps: Step, **constants: Array) -> Call:
    """Build a pinned graph of inputs x0, x1, ... and values t0, t1, ..., returning the last."""
    given = {f"x{at}": each for at, each in enumerate(inputs)}
    types, nodes = {name: type_of(each) for name, each in (given | constants).items()}, []
    for at, (function, operands, attrs, result) in enumerate(steps):
        args = tuple(types[x] if x in types else _constant(x) for x in operands.split())
        names = tuple(x for x in operands.split() if x in types)
        types[f"t{at}"] = result
        nodes.append(Node(Case(f"jax.{function}", args, attrs), names, {f"t{at}": result}))
    return Call(*Graph(given, constants, tuple(nodes), tuple(types)[-1:]).to_case("").args)


def _constant(word: str) -> Any:
    """Read an argument that is the name of a dtype, or a literal without spaces."""
    return np.dtype(word) if word.isidentifier() else literal_eval(word)


def within(wrappers: Sequence[Wrapper], counter: str, pinned: Call) -> Call:
    """Put control flow around all of a pinned graph."""
    graph = Graph.of(Case("", pinned.args, {}))
    nodes = tuple(replace(node, enclosed=True) for node in graph.nodes)
    control = Control(counter, tuple(wrappers))
    return Call(*replace(graph, nodes=nodes, control=control).to_case("").args)
