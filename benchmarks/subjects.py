"""The benchmark's kernels as fuzzops targets, and a pool that gives each job one core."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import Any

import fuzzops
from benchmarks.kernels import REALISTIC, SUBJECTS, Subject
from fuzzops.core.settings import CHECKS
from fuzzops.core.tally import Tally

BY_NAME = {subject.name: subject for subject in (*SUBJECTS, *REALISTIC)}


def kernel(subject: Subject, fault: str | None = None, **overrides: Any) -> fuzzops.Kernel:
    domain = {name: fuzzops.Domain(**bounds) for name, bounds in subject.domains.items()}
    options = subject.options | {"domain": domain, "name": subject.name} | overrides
    return fuzzops.Kernel(subject.build(fault), subject.reference, subject.shapes, **options)


def judged_shares(tally: Tally) -> str:
    """For each check on values, the share of its cases that it judged."""
    checks = (each for each in CHECKS[CHECKS.index("output") :] if tally.ran[each])
    return "judged: " + ", ".join(
        f"{x} {1 - tally.undecided[x] / tally.ran[x]:.1%}" for x in checks
    )


def _take_a_core(cores: Any) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {cores.get()})


def on_cores(work: Callable[[Any], Any], jobs: Iterable[Any], workers: int) -> Iterator[Any]:
    """Results in order of completion. On one core, a second of wall time is one of CPU at most."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    context = multiprocessing.get_context("spawn")
    cores = context.Queue()
    available = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else [0]
    for worker in range(workers):
        cores.put(available[worker % len(available)])
    with ProcessPoolExecutor(workers, context, _take_a_core, (cores,)) as pool:
        yield from (each.result() for each in as_completed([pool.submit(work, x) for x in jobs]))
