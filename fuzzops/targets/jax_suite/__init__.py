"""The suite `jax`: JAX's own functions under their public names. docs/jax.md describes it."""

from collections import defaultdict
from functools import cache

from fuzzops.report import listings
from fuzzops.targets.base import Target
from fuzzops.targets.jax_suite.fault import JaxFailure
from fuzzops.targets.jax_suite.faults import FAULTS
from fuzzops.targets.jax_suite.functions import FUNCTIONS
from fuzzops.targets.jax_suite.graphs import FunctionGraphs
from fuzzops.targets.jax_suite.target import FunctionTarget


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
