"""Many cases on correct kernels. Every finding is printed and stored, and is a false alarm.

python -m benchmarks.false_alarms --cases 1000000 --density 24
python -m benchmarks.false_alarms --first-tries --cases 100000
"""

import argparse
import itertools
import time

import jax

from benchmarks.newcomers import FIRST_TRIES, first_try
from benchmarks.searching import searched
from benchmarks.subjects import BY_NAME, judged_shares, kernel, on_cores
from fuzzops.core.batch import ResultBatch
from fuzzops.core.settings import DEFAULT_CORPUS, Settings
from fuzzops.core.tally import Tally
from fuzzops.engine.search import Search


def run(job: tuple[str, str | None, int, int, int]) -> ResultBatch:
    name, dtype, seed, cases, density = job
    jax.clear_caches()
    target = (first_try(name, dtype) if dtype else kernel(BY_NAME[name]))._target
    search = Search(target, Settings(seed, corpus=DEFAULT_CORPUS))
    search.plan.density = density
    report = searched(search, itertools.count(), enough=lambda report: report.cases >= cases)
    (tally,) = report.tallies.values()
    return ResultBatch(f"{name} {dtype or ''}", tally, notices=list(map(str, report.findings)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--density", type=int, default=1, help="times the usual cases of a light signature"
    )
    parser.add_argument("--first-tries", action="store_true")
    parser.add_argument("--only", nargs="+")
    parser.add_argument("-n", type=int, default=2)
    options = parser.parse_args()
    subjects = [(name, None) for name in BY_NAME]
    if options.first_tries:
        subjects = list(itertools.product(FIRST_TRIES, ("float32", "bfloat16")))
    subjects = [each for each in subjects if not options.only or each[0] in options.only]
    share = -(-options.cases // len(subjects))
    jobs = [(*each, options.seed, share, options.density) for each in subjects]
    start, done = time.time(), []
    for batch in on_cores(run, jobs, options.n):
        done.append(batch)
        tally = batch.tally
        print(
            f"{time.time() - start:5.0f} s  {batch.target:24} {tally.cases:7} cases, "
            f"{tally.signatures:4} signatures, {tally.inconclusive:5} inconclusive",
            *batch.notices,
            sep="\n",
            flush=True,
        )
    alarms, cases = sum(len(x.notices) for x in done), sum(x.tally.cases for x in done)
    signatures = sum(x.tally.signatures for x in done)
    gradients = sum(x.tally.ran["grad"] for x in done)
    total = Tally()
    for batch in done:
        total.add(batch.tally)
    print(judged_shares(total))
    print(
        f"{alarms} false alarms in {cases:,} cases of {signatures:,} signatures; "
        f"{gradients:,} of the cases checked gradients too"
    )


if __name__ == "__main__":
    main()
