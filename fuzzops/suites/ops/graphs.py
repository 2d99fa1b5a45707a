"""The target `graphs`: random graphs whose nodes are the built-in primitives."""

from dataclasses import replace

from fuzzops.engine.target import Target
from fuzzops.strategies.graphs.vocabulary import Core
from fuzzops.strategies.ops import OPERATORS
from fuzzops.suites.graphs.nodes import NodeOperator
from fuzzops.suites.graphs.target import graphs_of
from fuzzops.suites.ops.budget import BUDGET
from fuzzops.suites.ops.target import primitive_target

_SIGNATURES = 10  # in a default run
# The commonest operators in real programs, which are drawn more often. All others take part too.
_CORE = (
    *("Add", "Sub", "Mul", "Maximum", "MatMul", "MatMul", "ReduceSum", "Softmax"),
    *("ReLU", "Sigmoid", "Tanh", "Reshape", "Transpose", "Cast"),
)


def graph_target() -> Target:
    nodes = (NodeOperator(primitive_target(name)) for name in sorted(OPERATORS))
    return graphs_of("graphs", nodes, replace(BUDGET, signatures=_SIGNATURES), [Core(_CORE)])
