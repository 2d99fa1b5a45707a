import sys

import jax
import numpy as np
import pytest

import fuzzops
from fuzzops.core.case import Case
from fuzzops.core.dtypes import BFLOAT16
from fuzzops.core.identity import case_id
from fuzzops.report.text import describe
from fuzzops.runner import journal
from fuzzops.runner.journal import Journal, Limits, Watch, scratch_file
from fuzzops.runner.record import describe_crash, record_of
from fuzzops.runner.recorder import Recorder


@pytest.fixture
def ends():
    with scratch_file() as file:
        yield Recorder(Journal(file.fileno())), Watch(file.fileno())


def death_during(ends, case):
    recorder, watch = ends

    def examine():
        recorder.entering("grad")
        return watch.death("SIGBUS")

    return recorder.run(case, ["output", "grad"], examine)


def test_the_running_case_is_recovered_bit_for_bit(ends):
    large = np.arange(200_000, dtype=np.float32).reshape(400, 500).T
    odd = np.array([np.nan, -0.0, np.inf], BFLOAT16)
    case = Case("k", ({"w": large}, odd, 2**70), {"axis": (0, -1)}, cotangents=(odd,), probe=9)
    finding = describe_crash(death_during(ends, case))
    assert (finding.id, finding.case.probe) == (case_id(case, "crash"), 9)
    assert (finding.failure.during, finding.failure.fatal) == ("grad", True)
    assert not ends[1].death().in_a_case


def test_a_case_is_not_mistaken_for_the_one_before(ends):
    first = Case("k", (np.zeros(2), np.float32(1)), {"axis": 0})
    for case in (first, first.with_arrays([np.ones(2)]), first.with_arrays([np.ones(3, "i1")])):
        assert describe_crash(death_during(ends, case)).id == case_id(case, "crash")


def test_a_case_that_cannot_be_stored_is_still_named(ends):
    first, second = (Case("k", (np.ones(2),), {"f": lambda: None}) for _ in range(2))
    assert record_of(first, []) == record_of(second, [])
    text = describe(describe_crash(death_during(ends, first)))
    assert "<lambda>" in text
    assert "NOT STORED" in text


def test_tracing_and_compiling_are_told_from_running(ends):
    recorder, watch = ends
    phases = []

    def traced(x):
        phases.append(watch.death().phase)
        return x

    def compiled(event, value, **details):
        if event.endswith("backend_compile_duration"):
            phases.append(watch.death().phase)

    with recorder.listening():
        jax.monitoring.register_scalar_listener(compiled)
        try:
            recorder.entering("output")
            jax.jit(lambda x: traced(x) + 1)(np.ones(3))
        finally:
            jax.monitoring.unregister_scalar_listener(compiled)
    assert [*phases, watch.death().phase] == ["tracing", "compiling", "running"]


@pytest.mark.parametrize(
    ("word", "limit"),
    [(None, 2), (journal.IN_TRACE, 10), (journal.IN_COMPILE, 60), (journal.IN_REFERENCE, 60)],
)
def test_each_phase_has_a_limit_of_its_own(word, limit, monkeypatch):
    clock = iter(range(1000))
    monkeypatch.setattr(journal, "monotonic", lambda: next(clock))
    with scratch_file() as file:
        writer, watch = Journal(file.fileno()), Watch(file.fileno())
        Recorder(writer).entering("output")
        if word is not None:
            writer.words[word] += 1
        looks = [watch.overdue(Limits.of(2)) for _ in range(limit + 2)]
    assert looks == [None] * (limit + 1) + [limit]


def test_sys_exit_is_a_crash_in_a_kernel_and_an_error_in_a_reference():
    def fuzz(*functions):
        kernel = fuzzops.Kernel(*functions, "1")
        return fuzzops.fuzz(kernel, max_examples=1, checks=["output"], shrink=False, seed=0)

    assert [each.check for each in fuzz(lambda x: sys.exit(3), np.negative).findings] == ["crash"]
    with pytest.raises(fuzzops.SetupError, match="the reference called"):
        fuzz(lambda x: -x, lambda x: sys.exit(3))
