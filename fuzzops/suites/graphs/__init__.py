"""Random graphs of operators, each compiled as one program. docs/graphs.md describes them."""

from fuzzops.report import listings
from fuzzops.suites.graphs.target import GraphsOf
from fuzzops.suites.ops.graphs import GraphTarget

__all__ = ["GraphTarget", "GraphsOf"]

listings.register(GraphTarget.name, lambda case: GraphTarget().listing(case))
