"""A supervised search whose processes are played by a script, so that no death costs anything."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fuzzops.core.batch import ResultBatch
from fuzzops.core.case import Case
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.core.settings import Settings
from fuzzops.core.tally import Tally
from fuzzops.corpus import store
from fuzzops.report.results import Report
from fuzzops.runner import journal
from fuzzops.runner.child import Answer
from fuzzops.runner.jobs import Profile, Reply
from fuzzops.runner.journal import Death, Journal, Limits, Watch, scratch_file
from fuzzops.runner.origin import Origin
from fuzzops.runner.record import describe_crash, record_of
from fuzzops.runner.supervised_search import SupervisedSearch
from fuzzops.runner.supervisor import Supervisor

CASE = Case("k", (np.ones(7, np.float32),), {})
RECORD = record_of(CASE, ["output"])
CRASH = Death("running", "output", RECORD, "SIGSEGV")


def done(**fields):
    return Answer(Reply(batch := ResultBatch("k", **fields)), latest=batch)


@pytest.fixture
def stage(monkeypatch, tmp_path):
    """`search` takes the answers of the processes in turn, each of which may be a function."""
    settings = Settings(corpus=str(tmp_path))
    supervisor, report = Supervisor(Origin(), settings), Report(settings)
    supervised, script, limits_asked = SupervisedSearch(supervisor, Profile("k", 1)), [], []

    def ask(job, limits, cutoff):
        limits_asked.append(limits)
        return answer() if callable(answer := script.pop(0)) else answer

    def deliver(batch):
        report.add(batch)
        return report.standing(batch)

    def search(*answers):
        script[:] = answers
        supervised.signature(0, deliver)

    child = SimpleNamespace(platform=None, alive=True, ask=ask)
    monkeypatch.setattr("fuzzops.runner.supervisor.Child", lambda *arguments: child)
    return SimpleNamespace(search=search, report=report, limits=limits_asked, stop=supervisor.stop)


def test_a_fatal_case_is_stored_before_another_process_has_to_start(stage, tmp_path):
    def fail_to_start():
        assert [each.check for each in store.read([tmp_path]).findings] == ["crash"]
        raise SetupError("out of memory")

    with pytest.raises(SetupError, match="out of memory"):
        stage.search(Answer(death=CRASH), fail_to_start, fail_to_start)
    (finding,) = stage.report.findings
    assert ([finding.path], stage.report.cases) == (list(map(str, tmp_path.iterdir())), 1)


def test_a_known_crash_stays_known_when_the_run_is_interrupted(stage, tmp_path):
    def die():
        stage.stop.set()
        return Answer(death=replace(CRASH, record=record_of(CASE, [], {"crash": "upstream"})))

    stage.search(die)
    assert [each.reason for each in stage.report.findings] == ["upstream"]
    assert not list(tmp_path.iterdir())


def test_a_retry_that_is_cut_short_loses_nothing_of_the_first_attempt(stage):
    crash = describe_crash(CRASH)
    wrong = replace(crash, failure=Failure("output", CASE, "wrong"))
    interim = ResultBatch("k", tally=Tally(cases=9), findings=[wrong])
    stage.search(Answer(death=CRASH, latest=interim), done(findings=[crash]), done())
    assert [each.check for each in stage.report.findings] == ["crash", "output"]
    assert stage.report.cases == 9


def test_after_a_hang_slow_healthy_cases_get_their_time(stage):
    hang = Death("running", "output", RECORD, "", hung_for=30.0)
    stage.search(Answer(death=hang, slowest={"running": 3.0}), Answer(), done())
    assert not stage.report.notices
    stage.search(Answer(death=replace(hang, hung_for=9.0)), done())
    assert [each.running for each in stage.limits] == [30, 30, 30, 9, 9]
    (notice,) = stage.report.notices
    assert "not judged" in notice


@pytest.mark.parametrize(
    ("word", "doing"),
    [
        (None, "running"),
        (journal.IN_TRACE, "tracing"),
        (journal.IN_COMPILE, "compiling"),
        (journal.IN_REFERENCE, "in the reference"),
    ],
)
def test_a_case_that_outlasts_the_run_is_named(stage, monkeypatch, word, doing):
    clock = iter(range(1000))
    monkeypatch.setattr(journal, "monotonic", lambda: next(clock))
    with scratch_file() as file:
        writer, watch = Journal(file.fileno()), Watch(file.fileno())
        writer.write(RECORD)
        writer.words[journal.STAGE] = journal.STAGES["output"]
        if word is not None:
            writer.words[word] += 1
        for _ in range(9):
            watch.overdue(Limits.of(math.inf))
        assert (watch.waiting(longer_than=8), watch.slowest) == (None, {})
        stage.search(Answer(unanswered=watch.waiting(longer_than=2)))
        writer.words[journal.TICK] += 1
        watch.overdue(Limits.of(math.inf))
    # A compile or a reference may well take that long.
    (message,) = stage.report.errors if doing in ("running", "tracing") else stage.report.notices
    assert f"k: {CASE.summary()} had been {doing} for 8 s" in message
    assert list(watch.slowest.values()) == [8]
