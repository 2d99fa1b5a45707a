"""The suite `jax`: JAX's own functions under their public names. docs/jax.md describes it."""

from collections import defaultdict
from functools import cache

from fuzzops.engine.target import Target
from fuzzops.report import listings
from fuzzops.suites.jax.catalog import FUNCTIONS
from fuzzops.suites.jax.fault import JaxFailure
from fuzzops.suites.jax.graphs.target import FunctionGraphs
from fuzzops.suites.jax.known import FAULTS
from fuzzops.suites.jax.target import FunctionTarget


@cache
def targets() -> dict[str, Target]:
    known: defaultdict[str, list[JaxFailure]] = defaultdict(list)
    for fault in FAULTS:
        for name, failure in fault.failures():
            known[name].append(failure)
    functions = [FunctionTarget(each, known[each.name]) for each in FUNCTIONS]
    graphs = FunctionGraphs(functions, known[FunctionGraphs.name])
    return {each.name: each for each in (*functions, graphs)}


for _each in targets().values():
    listings.register(_each.name, _each.listing)
