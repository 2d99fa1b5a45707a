"""Many cases on correct kernels. Every finding is printed and stored, and is a false alarm.

python -m benchmarks.false_alarms --cases 1000000 --density 24
python -m benchmarks.false_alarms --first-tries --cases 100000
"""

import argparse
import itertools
import time
from pathlib import Path

import jax

from benchmarks.newcomers import FIRST_TRIES, first_try
from benchmarks.subjects import BY_NAME, kernel, on_cores
from fuzzops.core.batch import Harvest
from fuzzops.core.settings import DEFAULT_CORPUS, Settings
from fuzzops.corpus import store
from fuzzops.engine.search import Search


def run(job: tuple[str, str | None, int, int, int]) -> Harvest:
    name, dtype, seed, cases, density = job
    jax.clear_caches()
    target = (first_try(name, dtype) if dtype else kernel(BY_NAME[name]))._target
    search, harvest = Search(target, Settings(seed, shrink=False)), Harvest(f"{name} {dtype or ''}")
    search.plan.density = density
    search.run(
        itertools.takewhile(lambda _: harvest.tally.cases < cases, itertools.count()), harvest
    )
    for finding in harvest.findings:
        finding.path = str(store.save(finding, Path(DEFAULT_CORPUS)))
    harvest.notices, harvest.findings = list(map(str, harvest.findings)), []
    return harvest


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
    for harvest in on_cores(run, jobs, options.n):
        done.append(harvest)
        tally = harvest.tally
        print(
            f"{time.time() - start:5.0f} s  {harvest.target:24} {tally.cases:7} cases, "
            f"{tally.signatures:4} signatures, {tally.inconclusive:5} inconclusive",
            *harvest.notices,
            sep="\n",
            flush=True,
        )
    alarms, cases = sum(len(x.notices) for x in done), sum(x.tally.cases for x in done)
    signatures = sum(x.tally.signatures for x in done)
    gradients = sum(x.tally.ran["grad"] for x in done)
    print(
        f"{alarms} false alarms in {cases:,} cases of {signatures:,} signatures; "
        f"{gradients:,} of the cases checked gradients too"
    )


if __name__ == "__main__":
    main()
