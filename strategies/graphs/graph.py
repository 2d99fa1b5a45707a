"""A graph of operators, and its conversion to and from the records of a case."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, parse_dtype
from fuzzops.core.errors import SetupError
from fuzzops.core.trees import Record, Tensor
from fuzzops.strategies.graphs.control import Control, Wrapper, is_counter

_DEEPEST = 2  # levels of control flow


def type_of(tensor: Any) -> Tensor:
    return Tensor(tuple(tensor.shape), tensor.dtype)


@dataclass(frozen=True)
class Node:
    """One call of an operator in a graph."""

    call: Case
    """The call, as a signature of the operator's own target."""

    operands: tuple[str, ...]
    """The name of the graph value that is passed as each tensor of the call."""

    outputs: dict[str, Tensor]

    enclosed: bool = False
    """Whether the graph's control flow runs it. Such nodes follow one another."""


@dataclass(frozen=True)
class Graph:
    """A dataflow graph of named values. `to_case` renames them in order: x0, c0, t0 and so on."""

    inputs: dict[str, Any] = field(default_factory=dict)
    constants: dict[str, Array] = field(default_factory=dict)
    nodes: tuple[Node, ...] = ()
    results: tuple[str, ...] = ()
    control: Control | None = None

    donates: bool = False
    """Whether the program may write its results over its inputs."""

    @property
    def used(self) -> set[str]:
        return {name for node in self.nodes for name in node.operands}

    @property
    def computed(self) -> dict[str, Tensor]:
        return {name: tensor for node in self.nodes for name, tensor in node.outputs.items()}

    @property
    def ingredients(self) -> set[str]:
        """The names of its operators, and of its kinds of control flow."""
        wrappers = self.control.wrappers if self.control else ()
        return {*(node.call.target for node in self.nodes), *(each.kind for each in wrappers)}

    def edges(self) -> list[tuple[int, int]]:
        """Return the (producer, consumer) pairs of node positions."""
        makers = {name: at for at, node in enumerate(self.nodes) for name in node.outputs}
        taken = ((name, at) for at, node in enumerate(self.nodes) for name in node.operands)
        return list(dict.fromkeys((makers[name], at) for name, at in taken if name in makers))

    def adjacent_pairs(self) -> list[tuple[str, str]]:
        return [(self.nodes[a].call.target, self.nodes[b].call.target) for a, b in self.edges()]

    def pruned(self) -> "Graph":
        """Return the graph without the nodes, inputs and constants that no result depends on."""
        needed, nodes = set(self.results), []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.operands)
                nodes.append(node)
        control = self.control if any(node.enclosed for node in nodes) else None
        needed.update([control.counter] if control else ())
        return replace(
            self,
            inputs={name: each for name, each in self.inputs.items() if name in needed},
            constants={name: each for name, each in self.constants.items() if name in needed},
            nodes=tuple(replace(x, enclosed=x.enclosed and bool(control)) for x in nodes[::-1]),
            control=control,
        )

    def to_case(self, target: str) -> Case:
        groups = {"x": self.inputs, "c": self.constants, "t": self.computed}
        names = {old: new for x, group in groups.items() for old, new in zip(group, _names(x))}

        def record(node: Node) -> Record:
            operands = (
                Record("value", {"name": names[name], "type": repr(tensor)})
                for name, tensor in zip(node.operands, node.call.arrays)
            )
            fields = {
                "operator": node.call.target,
                "attrs": node.call.attrs,
                "args": trees.with_tensors(node.call.args, operands),
                "outputs": list(map(repr, node.outputs.values())),
            }
            return Record("node", fields | {"enclosed": True} if node.enclosed else fields)

        fields: dict[str, Any] = {
            "inputs": list(self.inputs.values()),
            "constants": list(map(trees.baked, self.constants.values())),
            "nodes": list(map(record, self.nodes)),
            "results": [names[each] for each in self.results],
        }
        if control := self.control:
            fields["counter"] = names[control.counter]
            fields["control"] = [(each.kind, each.parameters) for each in control.wrappers]
        if self.donates:
            fields["donates"] = True
        return Case(target, (Record("graph", fields),), {})

    @classmethod
    def of(cls, case: Case) -> "Graph":
        """Read the graph in a case, or raise SetupError. Its values get generated names."""
        try:
            return _read(case)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise SetupError(f"the case is no graph of operators: {cause}") from None


def is_graph(case: Case) -> bool:
    return len(case.args) == 1 and _is_record(case.args[0], "graph")


def _is_record(value: Any, kind: str) -> bool:
    return isinstance(value, Record) and value.kind == kind


def _names(prefix: str) -> Iterator[str]:
    return (f"{prefix}{number}" for number in count())


def _read(case: Case) -> Graph:
    if not is_graph(case):
        raise ValueError("its one argument must be a record of kind 'graph'")
    fields = case.args[0].fields
    inputs = list(fields["inputs"])
    if not all(map(trees.is_tensor, inputs)) or len(inputs) != len(case.arrays):
        raise ValueError("its inputs, and nothing else, must be tensors")
    if not all(map(trees.is_baked, fields["constants"])):
        raise ValueError("its constants must be baked arrays")
    constants = (each.fields["array"] for each in fields["constants"])
    graph = Graph(dict(zip(_names("x"), inputs)), dict(zip(_names("c"), constants)))
    defined, fresh, nodes = {*graph.inputs, *graph.constants}, _names("t"), []
    for record in fields["nodes"]:
        nodes.append(_read_node(record.fields, fresh))
        _require_defined(nodes[-1].operands, defined)
        defined.update(nodes[-1].outputs)
    _require_defined(fields["results"], defined)
    if not fields["results"]:
        raise ValueError("it has no result")
    graph = replace(graph, nodes=tuple(nodes), results=tuple(fields["results"]))
    return replace(graph, control=_read_control(fields, graph), donates="donates" in fields)


def _read_control(fields: dict[str, Any], graph: Graph) -> Control | None:
    enclosed = [at for at, node in enumerate(graph.nodes) if node.enclosed]
    if not enclosed and "control" not in fields:
        return None
    if not enclosed or enclosed[-1] - enclosed[0] >= len(enclosed):
        raise ValueError("its control flow must enclose nodes that follow one another")
    if not is_counter((graph.inputs | graph.constants)[fields["counter"]]):
        raise ValueError("its counter must be an integer scalar")
    if not 0 < len(fields["control"]) <= _DEEPEST:
        raise ValueError(f"its control flow must have from 1 to {_DEEPEST} levels")
    return Control(fields["counter"], tuple(Wrapper(*each) for each in fields["control"]))


def _read_node(fields: dict[str, Any], fresh: Iterator[str]) -> Node:
    operands: list[str] = []

    def placed(tree: Any) -> Any:
        if type(tree) in (tuple, list):
            return type(tree)(map(placed, tree))
        if type(tree) is dict:
            return {key: placed(tree[key]) for key in sorted(tree)}
        if not _is_record(tree, "value"):
            return tree
        operands.append(tree.fields["name"])
        return _read_type(tree.fields["type"])

    call = Case(str(fields["operator"]), placed(tuple(fields["args"])), dict(fields["attrs"]))
    outputs = {next(fresh): _read_type(each) for each in fields["outputs"]}
    return Node(call, tuple(operands), outputs, "enclosed" in fields)


def _read_type(text: str) -> Tensor:
    if not (found := re.fullmatch(r"(\w+)\[([0-9, ]*)\]", text)):
        raise ValueError(f"{text!r:.40} is no type such as 'float32[2, 3]'")
    return Tensor(tuple(map(int, found[2].replace(",", " ").split())), parse_dtype(found[1]))


def _require_defined(names: Iterable[str], defined: set[str]) -> None:
    for name in names:
        if name not in defined:
            raise ValueError(f"the value {name!r:.40} is used before it is defined")
