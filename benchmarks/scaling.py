"""Two workers on two cores over one on one, and a cold replay over a warm one. Linux only.

python -m benchmarks.scaling
"""

import argparse
import itertools
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.command import fuzzops
from fuzzops.core.failure import Failure
from fuzzops.core.settings import Settings
from fuzzops.corpus import store
from fuzzops.engine.filling import any_case
from fuzzops.engine.plan import Plan
from fuzzops.engine.search import Search
from fuzzops.suites import registry


def workers(folder: str, options: argparse.Namespace) -> None:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        print("There is one core only, so both workers share it.")
    common = ("run", *options.targets, "--time", options.seconds, "--seed", 1)
    env = {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    one, two = (fuzzops(folder, *common, "-n", n, cores=cores[:n], env=env).report for n in (1, 2))
    for unit in ("signatures", "cases"):
        print(f"{unit}: {two[unit]:,} over {one[unit]:,} = {two[unit] / max(one[unit], 1):.2f}")


def _store_cases(corpus: Path, count: int) -> None:
    """Passing cases of the primitives in turn, as a corpus holds them once faults are fixed."""
    settings, targets = Settings(seed=1), registry.select(["ops"])
    pairs = ((index, target) for index in itertools.count() for target in targets)
    for index, target in itertools.islice(pairs, count):
        plan = Plan(target, settings)
        step = plan.step(index)
        # Stored cases have been shrunk, so take the smallest of the signatures that were drawn.
        signature = min([step.signature, *step.spares], key=plan.weight)
        failure = Failure("output", any_case(target, signature), "")
        store.save(Search(target, settings).finding(failure, index), corpus)


def replays(folder: str, options: argparse.Namespace) -> None:
    _store_cases(Path(folder, "stored"), options.cases)
    env = {"XDG_CACHE_HOME": str(Path(folder, "cache"))}
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    cold, warm = (fuzzops(folder, "replay", "stored", env=env) for _ in range(2))
    print(f"replay of {warm.report['cases']} cases, status {warm.status}, cold over warm:")
    for name, unit in (("seconds", "wall"), ("cpu_seconds", "CPU")):
        first, second = getattr(cold, name), getattr(warm, name)
        print(f"  {unit}: {first:.1f} s over {second:.1f} s = {first / second:.2f}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["workers", "replays"])
    parser.add_argument("--seconds", type=float, default=120, help="of each run with workers")
    parser.add_argument("--targets", nargs="+", default=["Softmax", "MatMul", "Conv2D"])
    parser.add_argument("--cases", type=int, default=200, help="to replay")
    options = parser.parse_args(arguments)
    for part in (workers, replays):
        if options.only in (None, part.__name__):
            with tempfile.TemporaryDirectory() as folder:
                part(folder, options)


if __name__ == "__main__":
    main()
