"""What becomes of each pinned fault of JAX if it counts as new: a finding, a note, or nothing.

python -m benchmarks.pins
"""

import json
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.subjects import on_cores
from fuzzops.core.harm import Harm
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.report.text import element_text
from fuzzops.suites import registry
from tools.jax_fault_records import FOLDER, sightings

RECORDS = json.loads(Path(FOLDER, f"{version('jax')}-cpu.json").read_text())


def run(job):
    key, name, number = job
    target = registry.library()[name]
    known = target.known[number]
    runner = CaseRunner(target, Settings(known=False))
    verdict = runner.examine(target.space.written(known.pinned), known._checks(), thorough=True)
    shown = [x for x in (*verdict.failures, *verdict.notes) if np.any(known._explains(x))]
    other = next(iter([*verdict.failures, *verdict.notes]), None)
    if (failure := next(iter(shown), other)) is None:
        return key, "missed", ""
    values = element_text(failure.evidence) if failure.evidence else ()
    outcome = "as another fault" if not shown else "note" if failure.is_note else "finding"
    return key, outcome, f"{failure.cause} {' for '.join(values)}"


def main():
    jobs = [
        (key, target.name, [each.seen is known.seen for each in target.known].index(True))
        for key, known, target in sightings()
        if RECORDS.get(key) and not known._ends_the_process and known._in_range("cpu")
    ]
    counts, causes = Counter(), Counter()
    for key, outcome, detail in sorted(on_cores(run, jobs, 2)):
        is_grave = RECORDS[key]["harm"] < Harm.ACCURACY
        counts[is_grave, outcome] += 1
        causes[detail.partition(" ")[0]] += 1
        if outcome != "finding" and (is_grave or outcome != "note"):
            print(f"{outcome}: {key}: {detail}; recorded {RECORDS[key]}")
    for is_grave, label in (
        (True, "above lost accuracy"),
        (False, "lost accuracy or sign of zero"),
    ):
        print(label, {outcome: n for (grave, outcome), n in counts.items() if grave == is_grave})
    print("causes", dict(causes))


if __name__ == "__main__":
    main()
