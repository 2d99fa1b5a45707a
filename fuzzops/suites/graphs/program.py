"""A graph as one traceable function, and the same function as Python source."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import jax
import jax.numpy as jnp

from fuzzops.strategies.graphs.graph import Graph, Node
from fuzzops.strategies.graphs.unrolling import state_of
from fuzzops.suites.graphs.wrappers import BY_KIND

_INDENT = "    "


def _stretches(graph: Graph) -> list[tuple[bool, list[Node]]]:
    return [(key, list(nodes)) for key, nodes in groupby(graph.nodes, lambda x: x.enclosed)]


def function_of(
    graph: Graph, operator: Callable[[Node], Callable[..., Any]]
) -> Callable[..., list[Any]]:
    """Return the function from the graph's inputs to its results."""
    operators = {id(node): operator(node) for node in graph.nodes}

    def run(nodes: Sequence[Node], values: dict[str, Any]) -> dict[str, Any]:
        for node in nodes:
            outputs = operators[id(node)](*(values[name] for name in node.operands))
            values = values | dict(zip(node.outputs, jax.tree.leaves(outputs), strict=True))
        return values

    def run_enclosed(nodes: Sequence[Node], values: dict[str, Any]) -> dict[str, Any]:
        assert graph.control is not None
        counter, slots, types = graph.control.counter, state_of(graph), graph.computed

        def body(count: Any, state: Any) -> Any:
            given = {slot.before: x for slot, x in zip(slots, state) if slot.before}
            inner = run(nodes, values | given | {counter: count})
            return tuple(inner[slot.after] for slot in slots)

        wrapped = body
        for wrapper in reversed(graph.control.wrappers):
            wrapped = partial(BY_KIND[wrapper.kind], wrapped, **wrapper.parameters)
        state = tuple(
            values[before] if before else jnp.zeros(types[after].shape, types[after].dtype)
            for before, after in slots
        )
        final = zip(slots, wrapped(values[counter], state))
        return values | {slot.after: x for slot, x in final if slot.after != slot.before}

    def program(*arrays: Any) -> list[Any]:
        values = dict(zip(graph.inputs, arrays)) | graph.constants
        for enclosed, nodes in _stretches(graph):
            values = (run_enclosed if enclosed else run)(nodes, values)
        return [values[name] for name in graph.results]

    return program


def wrappers_of(graph: Graph) -> list[Callable[..., Any]]:
    """List the functions that the graph's source calls for its control flow."""
    return [BY_KIND[each.kind] for each in graph.control.wrappers] if graph.control else []


def source_of(graph: Graph, name: str, statement: Callable[[Node], str]) -> Iterator[str]:
    """Yield the lines that define the graph's function. `statement` writes one node."""
    yield f"def {name}({', '.join(graph.inputs)}):"
    for enclosed, nodes in _stretches(graph):
        lines = [f"{statement(x)}  # {_types(x)}" for x in nodes]
        yield from (_INDENT + each for each in (_enclosing(graph, lines) if enclosed else lines))
    yield f"{_INDENT}return {', '.join(graph.results)}"


def _types(node: Node) -> str:
    return ", ".join(dict.fromkeys(map(repr, node.outputs.values())))


def _enclosing(graph: Graph, lines: Sequence[str]) -> Iterator[str]:
    assert graph.control is not None
    counter, slots, types = graph.control.counter, state_of(graph), graph.computed
    yield f"def body({counter}, state):"
    yield f"{_INDENT}{_tuple([slot.before or '_' for slot in slots])} = state"
    yield from (_INDENT + each for each in lines)
    yield f"{_INDENT}return {_tuple([slot.after for slot in slots])}"
    zeros = {x: f"jnp.zeros({y.shape}, {y.dtype.name!r})" for x, y in types.items()}
    state, body = _tuple([before or zeros[after] for before, after in slots]), "body"
    for depth, wrapper in reversed(list(enumerate(graph.control.wrappers))):
        arguments = [body, counter, "state" if depth else state]
        arguments += [f"{name}={value}" for name, value in wrapper.parameters.items()]
        call = f"{wrapper.kind}({', '.join(arguments)})"
        body = f"lambda {counter}, state: {call}"
    yield f"{_tuple(['_' if x.after == x.before else x.after for x in slots])} = {call}"


def _tuple(names: Sequence[str]) -> str:
    return f"({', '.join(names)}{',' if len(names) == 1 else ''})"
