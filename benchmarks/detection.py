"""Faults caught, false alarms and time to the first finding, at equal CPU time per kernel.

python -m benchmarks.detection --seeds 1 2 3 --shrink
"""

import argparse
import fnmatch
import itertools
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jax

from benchmarks import baselines, released
from benchmarks.kernels import HELD_OUT, REALISTIC, SUBJECTS
from benchmarks.newcomers import first_try
from benchmarks.searching import searched
from benchmarks.subjects import BY_NAME, kernel, on_cores
from fuzzops.core.settings import Settings
from fuzzops.engine.search import Search
from fuzzops.report.text import describe

SECONDS = 10
BASELINES = {"fixed": baselines.fixed_shapes, "hypothesis": baselines.plain_hypothesis}
SETS = {
    "first": SUBJECTS,
    "held-out": HELD_OUT,
    "realistic": REALISTIC,
    "all": [*SUBJECTS, *REALISTIC],
}
_compiles = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, seconds, **_: event.endswith("backend_compile_duration") and _compiles.append(1)
)


@dataclass
class Job:
    method: str
    subject: str
    fault: str | None
    seed: int
    seconds: float
    shrink: bool
    strict: bool
    found_after: float | None = None
    refused: bool = False  # The method could not declare or run the kernel.
    took: float = 0.0
    signatures: int = 0
    detail: str = ""
    compiles: int | None = None
    minimal: bool | None = None


@cache
def _warm_up() -> None:
    """Start JAX's backend and Hypothesis on no kernel's clock."""
    searched(Search(first_try("tanh", "float32")._target, Settings()), range(1))


def run(job: Job) -> Job:
    if job.method == "released":
        answer = released.attempt(job.subject, job.fault, job.seed, job.seconds)
        job.took, job.signatures = answer["seconds"], answer["signatures"]
        job.found_after = job.took if answer["outcome"] == "failed" else None
        job.refused = answer["outcome"] == "refused"
        return job
    _warm_up()
    jax.clear_caches()
    subject, start = BY_NAME[job.subject], time.time()
    if job.method in BASELINES:
        try:
            BASELINES[job.method](subject, job.fault, job.seed, job.seconds)
        except Exception as error:
            job.found_after, job.detail = time.time() - start, type(error).__name__
        return job
    target = kernel(subject, job.fault)._target
    search = Search(target, Settings(job.seed, time=job.seconds, strict=job.strict))
    report = searched(search, itertools.count(), start + job.seconds, lambda x: x.findings)
    job.took, job.signatures = time.time() - start, report.signatures
    job.detail = f"{report.signatures} signatures, {report.compiled} compiled, {report.cases} cases"
    if report.findings:
        job.found_after, finding = time.time() - start, report.findings[0]
        if job.shrink:
            before = len(_compiles)
            finding = search.shrunk(finding)
            job.compiles = len(_compiles) - before
            job.minimal = job.fault is not None and _is_minimal(job, target, finding)
        job.detail += f"\n{describe(finding)}"
    return job


def _is_minimal(job: Job, target, finding) -> bool:
    """No dimension is larger than in the fault's smallest failing case."""
    smallest = next(x.smallest for x in BY_NAME[job.subject].faults if x.name == job.fault)
    return all(
        size <= smallest.get(name, (target.space.legal_sizes(finding.case, name) or [1])[0])
        for name, size in finding.layout.sizes(finding.case).items()
    )


def _row(label: str, jobs: list[Job]) -> str:
    faulty, correct = [x for x in jobs if x.fault], [x for x in jobs if not x.fault]
    rejected = {x.subject for x in correct if x.found_after is not None}
    # A compile that began in time may end late, and what it then shows does not count.
    caught = [x for x in faulty if x.found_after is not None and x.found_after <= x.seconds]
    median = f"{statistics.median(x.found_after for x in caught):.1f} s" if caught else "-"
    credible = sum(x.subject not in rejected for x in caught)
    passed = [x for x in correct if x.signatures and x.found_after is None]
    rate = (
        f"{sum(x.signatures for x in passed) / sum(x.took for x in passed):.1f}" if passed else "-"
    )
    return (
        f"{label:22} {len(caught):3}/{len(faulty):<5} {credible:10} "
        f"{len(rejected):8}/{len(correct):<5} {median:>10} {rate:>14}"
    )


def _print_table(jobs: list[Job]) -> None:
    print(
        f"{'method, time, seed':22} caught    and not its  false alarms   median time   signatures"
    )
    print(f"{'':32} correct twin{'':17}to a finding    a second")
    for method, seconds, seed in sorted({(x.method, x.seconds, x.seed) for x in jobs}):
        own = [x for x in jobs if (x.method, x.seconds, x.seed) == (method, seconds, seed)]
        print(_row(f"{method}, {seconds:g} s, {seed}", own))
        if refused := [x for x in own if x.refused]:
            faults, kernels = sum(bool(x.fault) for x in refused), {x.subject for x in refused}
            print(f"  it refused {len(kernels)} kernels, with {faults} of the faults")
    if shrunk := [x for x in jobs if x.fault and x.compiles is not None]:
        print(
            f"shrinking: a median of {statistics.median(x.compiles for x in shrunk):g} compiles; "
            f"{sum(x.minimal for x in shrunk)} of {len(shrunk)} findings have the smallest sizes"
        )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument(
        "--methods",
        nargs="+",
        default=["fuzzops", "released", *BASELINES],
        help=f"each may state its seconds for a kernel, as in fuzzops:2 (by default {SECONDS})",
    )
    parser.add_argument("--only", nargs="+", default=["*"], help="globs of kernel/fault")
    parser.add_argument("--set", choices=SETS, default="first")
    parser.add_argument("--variants", choices=("faulty", "correct"), help="by default, both")
    parser.add_argument("--shrink", action="store_true", help="also measure shrinking")
    parser.add_argument("--strict", action="store_true", help="count accuracy notes as findings")
    parser.add_argument("-n", type=int, default=2)
    options = parser.parse_args(arguments)
    methods = [each.partition(":") for each in options.methods]
    jobs = [
        Job(
            method,
            subject.name,
            fault,
            seed,
            float(seconds or SECONDS),
            options.shrink,
            options.strict,
        )
        for method, _, seconds in methods
        for seed in options.seeds
        for subject in SETS[options.set]
        for fault in (None, *(each.name for each in subject.faults))
        if any(fnmatch.fnmatch(f"{subject.name}/{fault or 'correct'}", x) for x in options.only)
        if options.variants in (None, "faulty" if fault else "correct")
    ]
    done = []
    for job in on_cores(run, jobs, options.n):
        done.append(job)
        name, found = f"{job.subject}/{job.fault or 'correct'}", job.found_after is not None
        if job.method == "fuzzops" and (found != bool(job.fault) or job.minimal is False):
            verdict = "missed" if not found else "not minimal" if job.fault else "FALSE ALARM"
            print(f"{verdict}: {name}, seed {job.seed}: {job.detail}", flush=True)
        elif job.method == "fuzzops" and found and job.found_after > job.seconds / 2:
            print(f"late: {name}, seed {job.seed}: {job.found_after:.1f} s", flush=True)
    _print_table(done)


if __name__ == "__main__":
    main()
