"""Programs that test operator signatures, Python scalars, and a data-dependent length."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzops.core.blueprint import Blueprint, Node, Step
from fuzzops.core.dtypes import ANY, BOOL, FLOAT, INT, NUM, DType
from fuzzops.core.trees import Tensor
from fuzzops.reference.conversion import convert
from fuzzops.strategies.calls import flag
from fuzzops.strategies.domain import EVERYTHING, MODERATE, Domain
from fuzzops.strategies.ops.conversion import python_int
from fuzzops.strategies.programs.family import Breach, Family
from fuzzops.strategies.programs.parts import starting_with
from fuzzops.strategies.programs.sketch import Sketch
from fuzzops.strategies.sizes import Draw, one_in, pick, rank, shuffled, size, sizes

_SCALARS = (3, 5.1, True, 0, -0.25, 100, False)  # Every dtype has room for them.


def small(draw: Draw, dtype: DType) -> Tensor:
    return Tensor(sizes(draw, rank(draw, 0, 3), 60), dtype)


def common_dtype(members: Sequence[Any]) -> DType:
    stand_ins = (np.zeros((), x.dtype) if isinstance(x, Tensor) else x for x in members)
    dtype: DType = convert(*stand_ins)[0].dtype
    return dtype


def _receiver(members: Sequence[Any], groups: str, writable: Sequence[int]) -> Node:
    names = [f"in{at}" if isinstance(x, Tensor) else x for at, x in enumerate(members)]
    attrs = {"groups": groups, "writable": tuple(writable)}
    others = tuple(f"out{at}" for at in range(1, len(members)))
    return Node("Receiver", "out0", tuple(names), attrs, others=others)


def _leaves(members: Sequence[Any], parameters: Sequence[int]) -> list[Node]:
    return [
        Node("Parameter" if at in parameters else "input", f"in{at}", value=each)
        for at, each in enumerate(members)
        if isinstance(each, Tensor)
    ]


def _signature(draw: Draw, dtype: DType) -> Blueprint:
    labelled: list[tuple[str, Any]] = [("a", small(draw, dtype))]
    for group in "aa"[: 1 + flag(draw)] + "bbcccde"[: pick(draw, range(8))]:
        tensor = small(draw, pick(draw, ANY))
        labelled.append((group, pick(draw, _SCALARS) if flag(draw) else tensor))
    groups, members = zip(*shuffled(draw, labelled))
    writable = [
        at
        for at, (group, each) in enumerate(zip(groups, members))
        if isinstance(each, Tensor)
        and each.dtype == common_dtype([x for label, x in labelled if label == group])
        and one_in(draw, 3)
    ]
    node = _receiver(members, "".join(groups), writable)
    return Sketch([*_leaves(members, writable), node]).finish(draw, node.name, *node.others)


def _breaking(members: Sequence[Any], writable: Sequence[int], held: Sequence[int]) -> Blueprint:
    node = _receiver(members, "a" * len(members), writable)
    return Blueprint((*_leaves(members, held), node), (node.name,), (Step("call"),))


def _plain_writable(draw: Draw, dtype: DType) -> Blueprint:
    return _breaking([small(draw, dtype), small(draw, dtype), True], [0], [])


def _cast_writable(draw: Draw, dtype: DType) -> Blueprint:
    higher = pick(draw, [5.1, *(small(draw, each) for each in FLOAT)])
    return _breaking([small(draw, pick(draw, INT)), higher, 3], [0], [0])


def _int_too_wide(draw: Draw, dtype: DType) -> Blueprint:
    narrow = pick(draw, INT)
    return _breaking([small(draw, narrow), int(np.iinfo(narrow).max) + 1], [], [])


def _scalar(draw: Draw, dtype: DType) -> Any:
    if dtype in INT and flag(draw):
        return python_int(draw, dtype)
    return pick(draw, [x for x in _SCALARS if dtype != BOOL or type(x) is not bool])


def _with_scalar(draw: Draw, net: Sketch, kind: str, x: str, scalar: Any) -> str:
    return net.call(kind, *shuffled(draw, [x, scalar]))


def _arithmetic(draw: Draw, dtype: DType) -> Blueprint:
    net, x = starting_with(small(draw, dtype))
    scalar = _scalar(draw, dtype)
    total, *terms = (_with_scalar(draw, net, each, x, scalar) for each in ("Add", "Mul", "Maximum"))
    # Without a 64-bit input, JAX's own `+` would narrow the int64 that a bool is converted to.
    style = pick(draw, ("infix", "")) if dtype != BOOL else ""
    for term in terms:
        total = net.put(Node("Add", inputs=(total, term), style=style))
    return net.finish(draw, total)


def _logic(draw: Draw, dtype: DType) -> Blueprint:
    net, x = starting_with(small(draw, dtype))
    low, high = (
        _with_scalar(draw, net, kind, x, _scalar(draw, dtype)) for kind in ("LessEqual", "Greater")
    )
    both = _with_scalar(draw, net, "LogicalAnd", low, not one_in(draw, 3))
    either = _with_scalar(draw, net, "LogicalOr", high, one_in(draw, 3))
    kind, y = pick(draw, ("LessEqual", "Greater")), net.input("y", net[x])
    compared = net.put(Node(kind, inputs=(x, y), style="infix"))
    return net.finish(draw, net.call("LogicalOr", both, either), compared)


def _unique(draw: Draw, dtype: DType) -> Blueprint:
    net, x = starting_with(Tensor((size(draw, 300),), dtype))
    distinct = net.put(Node("Unique", "distinct", (x,), others=("indices",)))
    outputs = (distinct, "indices", net.call("TensorShape", distinct))
    steps = net.steps(draw, outputs)
    return Blueprint(tuple(net.nodes), outputs, (*steps, Step("feed", tensors=(net[x],)), *steps))


FAMILIES = {
    "signatures": Family(
        _signature,
        ANY,
        EVERYTHING,
        [
            Breach("a writable input is a Parameter", TypeError, _plain_writable),
            Breach("a writable input needs no cast", TypeError, _cast_writable),
            Breach("an int fits the converted dtype", ValueError, _int_too_wide),
        ],
    ),
    "scalar-arithmetic": Family(_arithmetic, ANY, MODERATE),
    "scalar-logic": Family(_logic, NUM, EVERYTHING),
    "unique-shape": Family(_unique, NUM, Domain(special=(np.inf, -np.inf))),
}
