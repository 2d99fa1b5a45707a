"""The targets of the suite `jax`, each with its known faults."""

from collections import defaultdict

from fuzzops.engine.target import Target
from fuzzops.suites.jax.catalog import FUNCTIONS
from fuzzops.suites.jax.fault import JaxFailure
from fuzzops.suites.jax.graphs.target import graph_target
from fuzzops.suites.jax.known import FAULTS
from fuzzops.suites.jax.target import function_target


def targets() -> list[Target]:
    known: defaultdict[str, list[JaxFailure]] = defaultdict(list)
    for fault in FAULTS:
        for name, failure in fault.failures():
            known[name].append(failure)
    return [*(function_target(each, known[each.name]) for each in FUNCTIONS), graph_target(known)]
