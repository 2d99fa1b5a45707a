"""Fuzzes each third-party function as a new user would, and prints all that fuzzops reports.

python -m benchmarks.libraries --seeds 1 2 3
"""

import argparse
import fnmatch
import warnings
from collections import Counter

import jax

import fuzzops
from benchmarks.subjects import judged_shares, on_cores
from benchmarks.third_party import KERNELS
from fuzzops.core.tally import Tally

BY_NAME = {each.name: each for each in KERNELS}


def run(job: tuple[str, int, float]) -> tuple[str, list[str], int, Tally]:
    name, seed, seconds = job
    jax.clear_caches()
    try:
        with warnings.catch_warnings(action="ignore"):
            options = {"seconds": seconds, "seed": seed, "shrink": False}
            report = fuzzops.fuzz(BY_NAME[name], corpus=False, **options)
    except fuzzops.SetupError as error:
        return name, [f"ERROR {name}: {error}"], 0, Tally()
    return name, list(map(str, report.findings)), len(report.notes), report.tallies[name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--only", nargs="+", default=["*"], help="globs of names")
    parser.add_argument("-n", type=int, default=2)
    options = parser.parse_args()
    names = [x for x in BY_NAME if any(fnmatch.fnmatch(x, glob) for glob in options.only)]
    for seed in options.seeds:
        total, counts, flagged = Tally(), Counter(), []
        jobs = [(name, seed, options.seconds) for name in names]
        for name, reports, notes, tally in on_cores(run, jobs, options.n):
            total.add(tally)
            counts["notes"] += bool(notes)
            if reports:
                flagged.append(name)
                print(*reports, sep="\n", flush=True)
        print(f"seed {seed}: {len(flagged)} of {len(names)} flagged: {', '.join(sorted(flagged))}")
        print(f"  {counts['notes']} with notes; {total.cases:,} cases; {judged_shares(total)}")


if __name__ == "__main__":
    main()
