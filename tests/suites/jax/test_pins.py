"""Each known failure is real where it says so.

The fatal pins take a process each, so only a few run here, in test_runs.py.
"""

from importlib.metadata import version

import numpy as np
import pytest

from fuzzops.core.batch import HeldBack
from fuzzops.core.settings import Settings
from fuzzops.corpus import store
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.search import Search
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.suites import registry
from fuzzops.suites.jax.graphs.target import graph_target
from fuzzops.suites.jax.known import TRIAGED

pytestmark = pytest.mark.slow

# Functions that share a pinned case mostly share their code, so the first stands for them.
PINS = [
    pytest.param(target, known, id=f"{name}-{number}")
    for name, target in registry.library().items()
    for number, known in enumerate(target.known)
    if known._in_range("cpu")
    and not target.subject.is_absent()
    and known.seen.targets.split()[0] == name
    if not known.fatal and known.check != "hang"
]


@pytest.mark.parametrize(("target", "known"), PINS)
def test_the_pinned_case_fails_as_stated(target, known):
    runner = CaseRunner(target, Settings())
    failure = runner.examine(
        target.space.written(known.pinned), known._checks(), thorough=True
    ).failure
    if failure is None and version("jax") not in TRIAGED:
        pytest.xfail(f"fixed in this release, so its range can end: {known.reason}")
    assert failure is not None, known.reason
    assert failure.check == known.check
    assert runner.triage.reason(failure) is not None
    assert np.any(known._explains(failure))


STORED = [
    each
    for each in store.read([store.SHIPPED]).findings
    if each.target.startswith("jax.") and not registry.library()[each.target].subject.is_absent()
    if not registry.library()[each.target].subject.absent_from(each.case)
]


@pytest.mark.parametrize("stored", STORED, ids=lambda each: f"{each.target}-{each.id}")
def test_a_stored_case_passes(stored):
    Search(registry.one(stored.target), Settings()).replay(stored, batches := HeldBack())
    (batch,) = batches
    assert (batch.tally.replayed, batch.findings) == (1, [])


def test_a_stored_graph_of_an_absent_function_is_passed_over_with_a_notice(monkeypatch):
    stored = next(each for each in STORED if each.target == "jax.graphs")
    lacking = Graph.of(stored.case).nodes[0].call.target
    monkeypatch.delattr(lacking)
    Search(graph_target({}), Settings()).replay(stored, batches := HeldBack())
    (batch,) = batches
    assert (batch.tally.replayed, batch.findings) == (0, [])
    assert batch.notices == [f"{stored.path} was not replayed: the installed JAX lacks {lacking}"]
