"""Cases and signatures per CPU second beside plain Hypothesis, and where fuzzops's time goes.

python -m benchmarks.throughput
"""

import argparse
import itertools
import signal
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from traceback import walk_stack

import jax

from benchmarks import baselines
from benchmarks.newcomers import first_try
from benchmarks.searching import searched
from benchmarks.subjects import on_cores
from fuzzops.core.settings import Settings
from fuzzops.engine.search import Search

OPERATORS = ("softmax", "gelu", "matmul", "cumsum", "var", "logsumexp", "tanh", "max")
OVERHEAD = "judging and the rest"
# The innermost of these functions on the stack tells what a moment was spent on.
_ACTIVITIES = {
    "Jitted.__call__": "tracing, compiling and running on the device",
    "to_numpy": "tracing, compiling and running on the device",
    "Jitted._result_types": "tracing and lowering for the shadow",
    "Jitted._lowered": "tracing and lowering for the shadow",
    "Jitted.shadow": "running the shadow",
    "KernelReference._bind.<locals>.forward": "references",
    "CaseStrategy.fill": "filling arrays",
    "Plan.step": "choosing signatures",
}


@contextmanager
def _sampled(split: Counter[str]) -> Iterator[None]:
    """A signal waits for native code to return, so each sample weighs the time since the last."""
    last = time.process_time()

    def sample(number, frame) -> None:
        nonlocal last
        names = (each.f_code.co_qualname for each, _ in walk_stack(frame))
        activity = next((_ACTIVITIES[x] for x in names if x in _ACTIVITIES), OVERHEAD)
        split[activity] += (now := time.process_time()) - last
        last = now

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, 0.004, 0.004)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _fuzzops(name: str, seed: int, seconds: float) -> Counter[str]:
    counts = Counter()
    search = Search(
        first_try(name, "float32")._target, Settings(seed, time=seconds, checks=("output", "grad"))
    )
    with _sampled(counts):
        report = searched(search, itertools.count(), time.time() + seconds)
    (tally,) = report.tallies.values()
    counts.update(cases=tally.ran["grad"] - tally.undecided["grad"], signatures=tally.signatures)
    return counts


def _hypothesis(name: str, seed: int, seconds: float) -> Counter[str]:
    kernel, signatures, cases = first_try(name, "float32"), set(), itertools.count()
    test = baselines.with_jitted_vjp(kernel)

    def counted(case) -> None:
        with suppress(AssertionError):  # Its false alarms do not end the measurement.
            test(case)
        signatures.add(case.signature)
        next(cases)

    baselines.hypothesis_search(kernel, counted, seed, seconds)
    return Counter(cases=next(cases), signatures=len(signatures))


METHODS = {"fuzzops": _fuzzops, "hypothesis": _hypothesis}


def run(job: tuple[str, str, int, float]) -> tuple[str, Counter[str]]:
    jax.clear_caches()
    start = time.process_time()
    counts = METHODS[job[0]](*job[1:])
    counts["seconds"] = time.process_time() - start
    return job[0], counts


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=6, help="per operator and method")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=OPERATORS, default=OPERATORS)
    parser.add_argument("-n", type=int, default=2)
    options = parser.parse_args(arguments)
    jobs = [(x, name, options.seed, options.seconds) for name in options.only for x in METHODS]
    totals = {method: Counter() for method in METHODS}
    for method, counts in on_cores(run, jobs, options.n):
        totals[method] += counts
    ours, theirs = totals.values()
    print(f"{'per CPU second':48} fuzzops  hypothesis  ratio")
    for key, label in (("cases", "cases with output and gradient judged"), ("signatures",) * 2):
        left, right = (each[key] / each["seconds"] for each in (ours, theirs))
        print(f"{label:48} {left:7.1f} {right:11.1f} {left / right:6.2f}")
    print("fuzzops's time")
    for activity in (*dict.fromkeys(_ACTIVITIES.values()), OVERHEAD):
        print(f"  {activity:46} {ours[activity] / ours['seconds']:7.0%}")


if __name__ == "__main__":
    main()
