"""The target `graphs`: every built-in primitive as a node."""

from fuzzops.strategies.ops import OPERATORS
from fuzzops.suites.graphs.target import GraphsOf
from fuzzops.suites.ops.target import PrimitiveTarget

# What most real programs are made of. An operator needs no entry here to take part.
_CORE = (
    *("Add", "Sub", "Mul", "Maximum", "MatMul", "MatMul", "ReduceSum", "Softmax"),
    *("ReLU", "Sigmoid", "Tanh", "Reshape", "Transpose", "Cast"),
)


class GraphTarget(GraphsOf):
    name = "graphs"

    def __init__(self) -> None:
        nodes = map(PrimitiveTarget, sorted(OPERATORS))
        super().__init__(self.name, nodes, _CORE)

    def default_signatures(self) -> int:
        return 10
