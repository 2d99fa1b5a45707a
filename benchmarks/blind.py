"""Which of JAX's known faults a run finds without their pinned cases, and how soon.

python -m benchmarks.blind --minutes 60

The faults' regions only put a name to what the run has found.
"""

import argparse
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks.command import fuzzops
from fuzzops.core.settings import Settings
from fuzzops.corpus import store
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.suites import registry


def first_sightings(folder: Path, report: dict) -> tuple[dict[str, tuple[float, str]], list[str]]:
    """By each fault's reason, when and where it first showed; and the other findings."""
    times = {each["id"]: each["found_after"] for each in report["findings"]}
    sightings, others = {}, []
    stored = [x for x in store.read([folder / "fuzzops-corpus"]).findings if x.id in times]
    for finding in sorted(stored, key=lambda each: times[each.id]):
        runner = CaseRunner(registry.one(finding.target), Settings())
        if (reason := runner.triage.reason(finding.failure)) is None:
            others.append(f"{finding.target}: {finding.check} [{finding.id}]")
        else:
            sightings.setdefault(reason, (times[finding.id], finding.target))
    return sightings, others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=["jax"])
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("-n", type=int, default=2)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="fuzzops-blind-"))
    (folder / "pyproject.toml").write_text("[tool.fuzzops]\nshrink = false\n")
    budget = ("--time", 60 * options.minutes, "--case-timeout", 5, "-n", options.n)
    run = fuzzops(folder, "run", *options.words, "--no-known", "--seed", options.seed, *budget)
    sightings, others = first_sightings(folder, run.report)
    present = {
        known.reason
        for target in registry.select(options.words)
        for known in CaseRunner(target, Settings()).declared
        if not target.subject.is_absent()
    }
    for reason, (seconds, target) in sightings.items():
        print(f"{seconds:7.0f} s  {target}: {reason}")
    print(*(f"   missed  {reason}" for reason in sorted(present - sightings.keys())), sep="\n")
    print(*(f"  unknown  {each}" for each in others), sep="\n")
    print(
        f"JAX {version('jax')}: {len(sightings)} of {len(present)} faults in {run.seconds:.0f} s "
        f"({run.cpu_seconds:.0f} s of CPU, {run.report['signatures']} signatures); see {folder}"
    )


if __name__ == "__main__":
    main()
