"""`check` and `fuzz` in the caller's process: when they leave it, and what its watchdog stores."""

import bdb
import json
import signal
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import fuzzops
from fuzzops.core.case import Case
from fuzzops.core.settings import Settings
from fuzzops.corpus import store
from fuzzops.runner import in_process
from fuzzops.runner.journal import Death
from fuzzops.runner.record import describe_crash, record_of
from fuzzops.suites import registry

QUICK = {"max_examples": 1, "checks": ["infer"], "shrink": False}
ONES = np.ones(1, np.float32)
WATCHED = """
    import io, os, pdb, signal, time
    import numpy as np
    from fuzzops.core.case import Case
    from fuzzops.core.settings import Settings
    from fuzzops.runner.journal import STAGE, STAGES
    from fuzzops.runner.record import record_of
    from fuzzops.runner.watchdog import Orders, Watchdog

    class SlowUser(io.StringIO):
        def readline(self):
            time.sleep(3.5)
            return "continue"

    signal.signal(signal.{0}, signal.SIG_DFL)
    orders = Orders(Settings(corpus="corpus", case_timeout=2), dict(), None, end_hangs=True)
    with Watchdog(None).watching(orders) as journal:
        journal.write(record_of(Case("k", (np.ones(1),), dict()), ["output"]))
        journal.words[STAGE] = STAGES["output"]
        if {1}:
            pdb.Pdb(stdin=SlowUser(), stdout=io.StringIO(), nosigint=True).set_trace()
        os.kill(os.getpid(), signal.{0})
"""


@pytest.mark.parametrize(
    ("name", "debugged", "blamed"),
    [("SIGTERM", True, False), ("SIGHUP", False, False), ("SIGUSR1", False, True)],
)
def test_a_debugger_and_an_outside_signal_are_no_fault_of_the_case(project, name, debugged, blamed):
    project.write("watched.py", WATCHED.format(name, debugged))
    result = project.python("watched.py")  # It lasts until the watchdog has closed its stderr.
    assert result.returncode == -signal.Signals[name], result.stderr
    assert (project.path / "corpus").exists() == blamed


@pytest.fixture
def no_process_starts(monkeypatch):
    def describe(names):
        raise fuzzops.SetupError("a fixture failed")

    supervisor = SimpleNamespace(describe=describe, close=lambda: None)
    monkeypatch.setattr(in_process, "Supervisor", lambda *arguments: supervisor)


def test_a_stored_case_that_cannot_be_run_says_why_and_what_to_delete(no_process_starts, tmp_path):
    record = record_of(Case("k", (ONES,), {}), ["output"])
    path = store.save(describe_crash(Death("running", "output", record, "SIGBUS")), tmp_path)
    kernel = fuzzops.Kernel(lambda x: -x, np.negative, "1", name="k")
    with pytest.raises(AssertionError) as raised:
        fuzzops.check(kernel, corpus=tmp_path, **QUICK)
    assert f"delete {path}" in str(raised.value)
    assert "a fixture failed" in str(raised.value)


@pytest.mark.parametrize(
    ("known", "spawns"),
    [
        ({"check": "crash"}, False),
        ({"check": "hang", "jax": "<0.1"}, False),
        ({"check": "hang"}, True),
        ({"check": "crash", "fatal": True}, True),
    ],
)
def test_only_a_known_failure_that_is_fatal_spawns(no_process_starts, capsys, known, spawns):
    def raises(x):
        raise RuntimeError("unsupported")

    failure = fuzzops.KnownFailure("old", when=bool, pinned=fuzzops.Call(ONES), **known)
    report = fuzzops.fuzz(fuzzops.Kernel(raises, np.negative, "1", known=[failure]), **QUICK)
    assert ("a fixture failed" in capsys.readouterr().err) == spawns
    assert [each.known for each in report.findings] == [known == {"check": "crash"}]


@pytest.mark.parametrize(("check", "spawns"), [("hang", True), ("output", False)])
def test_only_a_fatal_finding_of_the_baseline_spawns(no_process_starts, capsys, check, spawns):
    footprint = {
        "case": None,
        "errors": {},
        "least_size": 0,
        "elementwise": False,
        "spared_values": [],
        "spared_dtypes": [],
        "key": check,
        "stage": "output",
    }
    baseline = json.dumps({"k": [{"id": "0", "check": check, "footprint": footprint}]})
    settings = Settings(baseline=baseline, max_examples=1, checks=("infer",), shrink=False)
    target = registry.one(fuzzops.Kernel(lambda x: -x, np.negative, "1", name="k"))
    in_process.DirectRun(target, settings, first_only=False).search([])
    assert ("a fixture failed" in capsys.readouterr().err) == spawns


def test_a_wrong_value_cannot_be_fatal():
    with pytest.raises(fuzzops.SetupError, match="only a crash can be fatal"):
        fuzzops.KnownFailure("old", "output", bool, fuzzops.Call(ONES), fatal=True)


def test_a_breakpoint_without_a_terminal_is_no_finding(monkeypatch):
    def without_a_terminal():
        raise bdb.BdbQuit

    monkeypatch.setattr(sys, "breakpointhook", without_a_terminal)
    with pytest.raises(fuzzops.SetupError, match="To debug it"):
        fuzzops.check(lambda x: sys.breakpointhook(), np.negative, "1", **QUICK)
