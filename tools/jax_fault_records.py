"""Runs the pinned cases on the installed JAX, and writes what they give to jax-fault-records/.

python tools/jax_fault_records.py

It runs only those that have no record yet: delete a file to measure all of it again. A case counts
only if its standalone script fails too. On a GPU, or on a release that is not triaged, it runs
just the faults that the triaged releases lack on the CPU.
"""

import contextlib
import io
import json
import signal
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import jax
import numpy as np

from fuzzops.core.failure import DIED, Failure
from fuzzops.core.harm import Harm
from fuzzops.core.identity import case_id
from fuzzops.core.settings import Settings
from fuzzops.engine.search import Search
from fuzzops.report.script import script
from fuzzops.report.text import element_text
from fuzzops.strategies.graphs.graph import is_graph
from fuzzops.suites import registry
from fuzzops.suites.jax.known import FAULTS, TRIAGED

FOLDER = Path(__file__).with_name("jax-fault-records")
# Seconds of CPU, counted from the end of the imports, which can be slow enough to pass for a hang.
_LIMIT = """\
import resource, time, jax, jax.scipy.special, mpmath, scipy.special
limit = int(time.process_time()) + 6
resource.setrlimit(resource.RLIMIT_CPU, (limit, limit + 4))
"""


def _fatal_row(search, case, seen):
    symptom = DIED if seen.fatal else ""
    failure = Failure(seen.check, case, "", symptom=symptom, during=seen.during)
    command = [sys.executable, "-c", _LIMIT + script(search.finding(failure, 0))]
    status = subprocess.run(command, capture_output=True).returncode
    if status >= 0:
        return None
    got = "no return" if -status == signal.SIGXCPU else signal.Signals(-status).name
    return {"got": got, "expected": "a result", "harm": Harm.ENDING}


def _script_fails(script):
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec(script, {})
    except Exception as error:
        if isinstance(error, NameError | SyntaxError):
            raise
        return True
    finally:
        jax.config.update("jax_enable_x64", False)
    return False


def measure(known, target):
    """What the pinned case gives here, or None if it is right."""
    search = Search(target, Settings(known=False, strict=True))  # Some faults are only notes.
    case = target.space.written(known.pinned)
    if known.fatal or known.check == "hang":
        return _fatal_row(search, case, known.seen)

    def failure_of(case):
        failures = search.runner.examine(case, known._checks()[-1:], thorough=True).failures
        return next((each for each in failures if np.any(known._explains(each))), None)

    if (failure := failure_of(case)) is None:
        return None
    weighted = False
    if cotangents := failure.case.cotangents:
        ones = tuple(x if x is None else np.ones_like(x) for x in cotangents)
        summed = failure_of(replace(case, cotangents=ones))
        failure, weighted = summed or failure, summed is None
    if not _script_fails(script(search.finding(failure, 0))):
        print(f"the script of {target.name} passes: {known.reason}", file=sys.stderr)
        return None
    if (evidence := failure.evidence) is None:
        got, _, expected = failure.message.removeprefix("returned ").partition(", expected ")
        return {
            "got": got.split()[0] if failure.check == "crash" else got,
            "expected": expected or "a result",
            "harm": failure.harm,
        }
    got, expected = element_text(evidence)
    exact = (
        not is_graph(case)
        and failure.check != "grad2"
        and target.subject.declared.mpmath
        and np.isfinite(evidence.expected[evidence.worst])
    )
    part = " (imaginary part)" if ".imag" in failure.message else ""
    return {
        "got": got + part,
        "expected": expected + " †" * bool(exact) + " ‡" * weighted,
        "harm": failure.harm,
    }


def sightings():
    """Each way in which a fault shows: its key, and its first function that is installed."""
    for fault in FAULTS:
        listed = list(fault.failures())
        for seen in fault.seen:
            own = [(x, registry.library()[name]) for name, x in listed if x.seen is seen]
            first = own[0][1]
            pinned = case_id(first.space.written(seen.pinned), seen.during)
            key = f"{first.name} {seen.check} {pinned}"
            yield key, *min(own, key=lambda each: each[1].subject.is_absent())


def _is_due(known, platform):
    if platform == "cpu" and version("jax") in TRIAGED:
        return "cpu" in (known.devices or ["cpu"])
    usual = any(known._in_range("cpu", release=each) for each in TRIAGED)
    return known._in_range(platform) and not usual


def _attributed(known, target, platform):
    """Outside its range, a pinned case may fail by the same cause's wider form, or by another."""
    case = target.space.written(known.pinned)
    hangs = (x for x in target.known if x.check == "hang" and x._in_range(platform))
    if not known._in_range(platform) and any(each.when(case) for each in hangs):
        return None
    row = measure(known, target)
    if bool(row) == known._in_range(platform):
        return row
    present = (x for x in target.known if x._in_range(platform) and x.check == known.check)
    reasons = {each.reason for each in present if row and each.when(case)}
    if not reasons:
        print(f"the range of versions is wrong for {target.name}: {known.reason}", file=sys.stderr)
    return None if reasons and known.reason not in reasons else row


def _record(known, target, platform):
    """Return what the pinned case gives. None: it passes. False: it cannot show the fault here."""
    if target.subject.is_absent():
        return False
    if row := _attributed(known, target, platform):
        return row
    if known.fatal or known.check == "hang":
        return None
    case, runner = target.space.written(known.pinned), Search(target, Settings(known=False)).runner
    if runner.triage.foreseen_endings(case):
        return False
    check = known._checks()[-1]
    verdict = runner.examine(case, [check], thorough=True)
    return None if verdict.judged.get(check) and not verdict.failures else False


def main():
    platform = jax.default_backend()
    path = FOLDER / f"{version('jax')}-{platform}.json"
    old, records = json.loads(path.read_text()) if path.exists() else {}, {}
    for key, known, target in sightings():
        if not _is_due(known, platform):
            continue
        records[key] = old[key] if key in old else _record(known, target, platform)
    lines = (json.dumps({key: records[key]}, ensure_ascii=False)[1:-1] for key in sorted(records))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
