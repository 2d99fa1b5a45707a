"""Faults that need several functions in one program."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fuzzops.case import Call, Case
from fuzzops.dtypes import FLOAT16, FLOAT32, Array, is_float
from fuzzops.harm import Harm
from fuzzops.strategies.graph import Graph, Node, type_of
from fuzzops.targets.jax_suite.fault import Fault, Seen, f32, i8, i16, i32
from fuzzops.trees import Tensor

LARGE = 2048
"""XLA has other code for reductions of 4,096 elements, and `vmap` doubles their number."""

_EXTREMES = "maximum minimum max min clip relu relu6 cummax cummin"
_REDUCTIONS = "sum mean cumsum max min reduce_sum reduce_max reduce_min cummax cummin"
_SIGN_TESTS = """
    abs absolute remainder mod fmod rem floor_divide divmod div
    less less_equal greater greater_equal
"""
_POWERS = "power pow float_power"
_QUOTIENTS = "divide true_divide div reciprocal mean"

Step = tuple[str, str, dict[str, Any], Tensor]
"""A function's path within jax, its operands or dtypes by name, its attributes and its result."""


def _program(inputs: list[Array], *steps: Step, **constants: Array) -> Call:
    """The values are called x0, x1 and t0, t1, and the last is the result."""
    given = {f"x{at}": each for at, each in enumerate(inputs)}
    types, nodes = {name: type_of(each) for name, each in (given | constants).items()}, []
    for at, (function, operands, attrs, result) in enumerate(steps):
        args = tuple(types[x] if x in types else np.dtype(x) for x in operands.split())
        names = tuple(x for x in operands.split() if x in types)
        types[f"t{at}"] = result
        nodes.append(Node(Case(f"jax.{function}", args, attrs), names, {f"t{at}": result}))
    return Call(*Graph(given, constants, tuple(nodes), tuple(types)[-1:]).to_case("").args)


def _nodes(record: Any, names: str) -> Iterator[tuple[Graph, Node]]:
    graph = Graph.of(Case("", (record,), {}))
    return ((graph, x) for x in graph.nodes if _name(x) in names.split())


def _name(node: Node) -> str:
    return node.call.target.rpartition(".")[2]


def _before(graph: Graph, node: Node) -> Iterator[Node]:
    for earlier in graph.nodes:
        if not earlier.outputs.keys().isdisjoint(node.operands):
            yield earlier
            yield from _before(graph, earlier)


def _squares(node: Node) -> bool:
    twice = _name(node) == "multiply" and len(node.operands) == 2
    return twice or _name(node) in ("square", "power", "pow", "integer_pow")


def _asks_sign_of_a_square(record: Any) -> bool:
    """The compiler may see two values as one, so any product can be a square."""
    return any(
        node.call.arrays[0].dtype.kind == "i" and any(map(_squares, _before(graph, node)))
        for graph, node in _nodes(record, _SIGN_TESTS)
    )


def _compares_a_magnitude(record: Any) -> bool:
    return any(
        is_float(node.call.arrays[0].dtype)
        and any(_squares(x) or "abs" in _name(x) for x in _before(graph, node))
        for graph, node in _nodes(record, "greater_equal less_equal ge le")
    )


def _reduces_at_high_rank(record: Any) -> bool:
    """`vmap` adds an axis."""
    graph = Graph.of(Case("", (record,), {}))
    return any(
        is_float(result.dtype)
        and result.size < x.size
        and x.ndim >= 6
        and 1 in x.shape
        and x.size >= (4096 if x.ndim > 6 else 2048)
        for node in graph.nodes
        if _name(node) not in ("slice", "dynamic_slice", "pad")
        for x in node.call.arrays
        for result in node.outputs.values()
    )


def sums_many_extremes(record: Any) -> bool:
    """The operations before a reduction are fused into it, and a slice of a scan becomes one."""
    return any(
        _name(earlier) in _EXTREMES.split() and any(is_float(x.dtype) for x in earlier.call.arrays)
        for graph, node in _nodes(record, _REDUCTIONS)
        if node.call.arrays[0].size >= LARGE
        for earlier in (node, *_before(graph, node))
    )


def _divides_by_a_constant(record: Any) -> bool:
    """The `jit` check makes a constant of one input."""

    def inputs_behind(graph: Graph, name: str) -> set[str]:
        operands = (x for node in graph.nodes if name in node.outputs for x in node.operands)
        return (graph.inputs.keys() & {name}).union(*(inputs_behind(graph, x) for x in operands))

    return any(
        not any(is_float(each.dtype) for each in node.call.arrays)
        and len(inputs_behind(graph, node.operands[-1])) <= 1
        for graph, node in _nodes(record, "div rem floor_divide")
    )


def _scales_a_huge_value(record: Any) -> bool:
    """Many functions square their operand inside."""
    graph = Graph.of(Case("", (record,), {}))
    return any((np.isfinite(x) & (np.abs(x) > 1e19)).any() for x in graph.inputs.values()) and any(
        _name(earlier) in ("multiply", "divide", "div")
        and not graph.constants.keys().isdisjoint(earlier.operands)
        for node in graph.nodes
        for earlier in _before(graph, node)
    )


def _follows(record: Any, later: str, earlier: str) -> bool:
    return any(
        _name(each) in earlier.split()
        for graph, node in _nodes(record, later)
        for each in _before(graph, node)
    )


def _masks_narrowed_integers(record: Any) -> bool:
    def narrows(node: Node) -> bool:
        return any(
            {x.dtype.kind, y.dtype.kind} <= set("iu") and y.dtype.itemsize < x.dtype.itemsize
            for x in node.call.arrays
            for y in node.outputs.values()
        )

    return any(
        len(node.operands) == 2 and any(map(narrows, _before(graph, node)))
        for graph, node in _nodes(record, "bitwise_and bitwise_or")
    )


def _divides_twice(record: Any) -> bool:
    """Some value has to be far enough from 1 for the product of a few to leave the range."""

    def is_extreme(x: Array, limit: float) -> bool:
        sizes = np.abs(x[np.isfinite(x) & (x != 0)].astype(float))
        return bool((np.abs(np.log(sizes)) > np.log(limit)).any())

    for graph, node in _nodes(record, _QUOTIENTS):
        if any(_name(each) in _QUOTIENTS.split() for each in _before(graph, node)):
            limit = 4 if any(each.dtype == FLOAT16 for each in node.call.arrays) else 1e4
            return any(is_extreme(x, limit) for x in (graph.inputs | graph.constants).values())
    return False


_MANY, _ZERO = f32([np.nan] + [1] * 4095), i8([0])
SUM_OF_MAXIMA = _program(
    [_MANY, f32(0)],
    ("numpy.maximum", "x0 x1", {}, type_of(_MANY)),
    ("numpy.sum", "t0", {}, type_of(f32(0))),
)
_HIGH_RANK = np.ones((2, 1, 3, 2, 8, 8, 8), FLOAT32)

FAULTS = [
    Fault(
        "XLA takes an integer's square for non-negative although it may wrap, and drops its abs "
        "or a test of its sign",
        Seen(
            "jax.graphs",
            "output",
            _program(
                [i8([13])],
                ("numpy.multiply", "x0 x0", {}, type_of(i8([0]))),
                ("numpy.abs", "t0", {}, type_of(i8([0]))),
            ),
            _asks_sign_of_a_square,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA takes an absolute value or a square for non-negative in a comparison, even a NaN",
        Seen(
            "jax.graphs",
            "output",
            _program(
                [f32(np.nan)],
                ("numpy.abs", "x0", {}, type_of(f32(0))),
                ("numpy.greater_equal", "t0 c0", {}, type_of(np.array(True))),
                c0=f32(0),
            ),
            _compares_a_magnitude,
        ),
    ),
    Fault(
        "XLA takes a constant factor out of a square, and squares the rest, which overflows",
        Seen(
            "jax.graphs",
            "output",
            _program(
                [f32([3e19, 3e19])],
                ("numpy.multiply", "x0 c0", {}, type_of(f32([0, 0]))),
                ("numpy.asinh", "t0", {}, type_of(f32([0, 0]))),
                c0=f32([0.25, 0.125]),
            ),
            _scales_a_huge_value,
            harms=[Harm.NONFINITE],
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA rewrites log(pow(x, y)) as y log |x|, which is a number where that should be NaN",
        Seen(
            "jax.graphs",
            "output",
            _program(
                [f32(-2), f32(0.5)],
                ("numpy.power", "x0 x1", {}, type_of(f32(0))),
                ("numpy.log", "t0", {}, type_of(f32(0))),
            ),
            lambda record: _follows(record, "log log2 log10 xlogy", _POWERS),
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA rewrites pow(exp(x), y) as exp(x y), which is NaN for an infinite x and a y of 0",
        Seen(
            "jax.graphs",
            "output",
            _program(
                [f32(np.inf), f32(0)],
                ("numpy.exp", "x0", {}, type_of(f32(0))),
                ("numpy.power", "t0 x1", {}, type_of(f32(0))),
            ),
            lambda record: _follows(record, _POWERS, "exp exp2"),
            harms=[Harm.NONFINITE],
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA turns two divisions into one and a product, which leaves the range",
        Seen(
            "jax.graphs",
            "output",
            _program(
                [f32(1e30), f32(1e20), f32(1e20)],
                ("numpy.divide", "x0 x1", {}, type_of(f32(0))),
                ("numpy.divide", "t0 x2", {}, type_of(f32(0))),
            ),
            _divides_twice,
            jax="<0.12.2",
        ),
    ),
    Fault(
        "XLA's CPU backend segfaults on a fused reduction of high rank",
        Seen(
            "jax.graphs",
            "crash",
            _program(
                [_HIGH_RANK, _HIGH_RANK],
                ("numpy.multiply", "x0 x1", {}, type_of(_HIGH_RANK)),
                ("numpy.sum", "t0", {"axis": 3}, type_of(_HIGH_RANK.sum(3))),
            ),
            _reduces_at_high_rank,
            fatal=True,
            jax="<0.12.1",
            devices=("cpu",),
        ),
    ),
    Fault(
        "XLA's CPU backend segfaults on an `and` or an `or` of a vector of narrowed integers",
        Seen(
            "jax.graphs",
            "crash",
            _program(
                [i32([1, 1]), i32([1, 1])],
                ("numpy.astype", "x0 int16", {}, type_of(i16([0, 0]))),
                ("numpy.astype", "x1 int16", {}, type_of(i16([0, 0]))),
                ("numpy.bitwise_and", "t0 t1", {}, type_of(i16([0, 0]))),
            ),
            _masks_narrowed_integers,
            fatal=True,
            jax="<0.12.1",
            devices=("cpu",),
        ),
    ),
    Fault(
        "XLA dies of SIGFPE when it folds an integer constant's division by zero",
        Seen(
            "jax.graphs",
            "crash",
            _program([_ZERO], ("lax.div", "x0 x0", {}, type_of(_ZERO))),
            _divides_by_a_constant,
            during="jit",
            fatal=True,
            jax="<0.12.1",
        ),
    ),
]
