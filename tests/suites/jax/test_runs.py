"""The suite as a user meets it."""

from importlib.metadata import version

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings

import fuzzops
from fuzzops.core.finding import fault_key
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.runner.journal import Death
from fuzzops.runner.record import describe_crash, record_of
from fuzzops.runner.serving import profile_of
from fuzzops.runner.slicing import slices
from fuzzops.suites import registry

OLD = version("jax") == "0.10.2"

PLANTED = """
    import jax.numpy as jnp

    cumsum = jnp.cumsum
    jnp.cumsum = lambda a, *args, **kwargs: cumsum(a, *args, **kwargs) + (a.size > 4)
    del jnp.flip
"""


def test_a_planted_fault_is_shrunk_and_scripted_and_a_missing_function_is_absent(project):
    project.write("sitecustomize.py", PLANTED)
    clean = dict(project.env)
    project.env["PYTHONPATH"] = ":".join(filter(None, [str(project.path), clean.get("PYTHONPATH")]))
    words = ("jax.numpy.cumsum", "jax.numpy.flip", "--checks", "output", "--dtypes", "int32")
    status, report = project.report("run", *words, "--seed", 1)
    (finding,) = [each for each in report["findings"] if not each["known"]]
    assert (status, finding["target"], finding["harm"]) == (1, "jax.numpy.cumsum", "wrong value")
    assert "jax.numpy.cumsum(a" in finding["text"]
    assert report["absent"] == ["jax.numpy.flip"]
    script = project.fuzzops("show", finding["id"], "--script").stdout
    assert "import fuzzops" not in script
    assert "elements are wrong" in project.python("-c", script).stderr
    project.env = clean
    assert project.python("-c", script).stdout == "passed\n"


def test_known_failures_are_listed_and_fail_no_run(project):
    words = ("jax.numpy.arcsinh", "jax.numpy.gcd", "jax.graphs", "--max-examples", 2, "--seed", 1)
    status, report = project.report("run", *words)
    assert status == 0
    assert report["findings"]
    assert all(each["known"] and each["reason"] for each in report["findings"])
    assert not [each for each in report["notices"] if "passes now" in each]
    if OLD:
        assert {"hang", "crash"} <= {each["check"] for each in report["findings"]}


def test_a_blind_run_finds_a_fault_of_jax_without_its_pinned_case(project):
    words = ("jax.scipy.special.erfcx", "--max-examples", 1, "--seed", 1)
    status, report = project.report("run", *words, "--no-known")
    assert not any(each["known"] or each["flaky"] for each in report["findings"])
    assert any("got 0.0, expected 0.0" in each["text"] for each in report["findings"]) == OLD
    assert status == bool(report["findings"])


@pytest.mark.skipif(not OLD, reason="later releases have no known crash in a graph")
def test_two_segfaults_of_one_target_stay_apart_when_they_count_as_new():
    target, counted_as_new = registry.one("jax.graphs"), Settings(known=False)
    triage = CaseRunner(target, counted_as_new).triage
    keys = set()
    for known in (each for each in target.known if "segfaults" in each.reason):
        case = target.space.written(known.pinned)
        record = record_of(case, ["output"], triage.foreseen_endings(case), excused=False)
        finding = describe_crash(Death("compiling", "output", record, "SIGSEGV"))
        assert finding.failure.fatal
        assert not finding.known
        keys.add(fault_key(finding.failure, finding.reason))
    assert len(keys) == 2


def test_words_pick_functions_without_changing_what_older_words_pick():
    def names(*words):
        return [each.name for each in registry.select(words)]

    assert {"jax.graphs", "jax.numpy.cumsum"} <= set(names("jax"))
    assert not any(each.startswith("jax.") for each in names("*", "ops", "programs"))
    assert names("*.cumsum") == ["jax.lax.cumsum", "jax.numpy.cumsum"]
    with pytest.raises(fuzzops.SetupError, match=r"did you mean jax\.numpy\.cumsum"):
        names("jax.numpy.cumsun")


def test_a_kernel_may_have_the_name_of_a_function():
    kernel = fuzzops.Kernel(jnp.negative, np.negative, "n", name="jax.numpy.negative")
    assert fuzzops.fuzz(kernel, max_examples=1, seed=0, checks=["output"]).cases


def test_graphs_get_many_slices_but_at_most_half():
    def shares(*words):
        timed = Settings(time=600)
        cut = slices([profile_of(x, timed) for x in registry.select(words)], timed, 2)
        return np.mean([each.target.name == "jax.graphs" for each in cut if each.indices is None])

    assert 0.1 < shares("jax") < 0.3
    assert shares("jax.graphs", "jax.numpy.sin") == 0.5


@settings(max_examples=3, deadline=None, derandomize=True, database=None)
@given(fuzzops.strategies.cases("jax.numpy.transpose"))
def test_plain_hypothesis_draws_calls_of_a_function(case):
    fuzzops.verify(case)
    assert case.target == "jax.numpy.transpose"
