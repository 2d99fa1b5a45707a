"""Random graphs of operators, each compiled as one program. docs/graphs.md describes them."""

from fuzzops.report import listings
from fuzzops.targets.graphs.primitives import GraphTarget
from fuzzops.targets.graphs.target import GraphsOf

__all__ = ["GraphTarget", "GraphsOf"]

listings.register(GraphTarget.name, lambda case: GraphTarget().listing(case))
