"""Fuzzes the functions that are declared as they come, each sound and with planted faults.

python -m benchmarks.declarations --seed 1
"""

import argparse
import contextlib
import fnmatch
import functools
import io
import warnings

import jax
import jax.numpy as jnp

import fuzzops
from benchmarks.subjects import judged_shares, on_cores
from benchmarks.third_party.as_they_come import TARGETS

ERROR = 1.03


def wrong_last_element(y):
    if not y.size:
        return y
    last = y.ravel()[-1]
    wrong = last * ERROR if jnp.issubdtype(y.dtype, jnp.inexact) else last + 1
    return y.ravel().at[-1].set(wrong).reshape(y.shape)


@jax.custom_jvp
def wrong_slope(y):
    return y


wrong_slope.defjvp(lambda primals, tangents: (primals[0], ERROR * tangents[0]))
FAULTS = {"sound": None, "output": wrong_last_element, "grad": wrong_slope}


def planted(implementation, fault):
    @functools.wraps(implementation)
    def faulty(*args, **attrs):
        (first, *rest), structure = jax.tree.flatten(implementation(*args, **attrs))
        is_idle = fault is wrong_slope and not jnp.issubdtype(first.dtype, jnp.inexact)
        return structure.unflatten([first if is_idle else fault(first), *rest])

    return faulty if fault else implementation


def run(job):
    """Return the job, whether it went as it should, and what to print."""
    name, fault, seed, seconds = job
    implementation, reference, options = TARGETS[name]
    jax.clear_caches()
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            kernel = fuzzops.Kernel(
                planted(implementation, FAULTS[fault]), reference, name=name, **options
            )
            run = fuzzops.check if FAULTS[fault] else fuzzops.fuzz
            report = run(kernel, seconds=seconds, seed=seed, shrink=False, corpus=False)
    except fuzzops.SetupError as error:
        return job, False, f"ERROR {error}"
    except AssertionError as finding:
        return job, f"FAILED {name}: {fault} [" in str(finding), str(finding)
    tally = report.tallies[name]
    text = "\n".join(
        [f"{report.cases:,} cases; {judged_shares(tally)}", *map(str, report.findings)]
    )
    has_no_gradient = fault == "grad" and "grad" in report.inapplicable
    return job, None if has_no_gradient else fault == "sound" and not report.findings, text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--only", nargs="+", default=["*"], help="globs of names")
    parser.add_argument("--faults", nargs="+", default=list(FAULTS), choices=list(FAULTS))
    parser.add_argument("-n", type=int, default=2)
    options = parser.parse_args()
    names = [x for x in TARGETS if any(fnmatch.fnmatch(x, glob) for glob in options.only)]
    jobs = [(x, fault, options.seed, options.seconds) for fault in options.faults for x in names]
    results = {fault: [] for fault in options.faults}
    for (name, fault, *_), is_right, text in on_cores(run, jobs, options.n):
        results[fault] += [] if is_right is None else [is_right]
        if fault == "sound" or is_right is False:
            print(f"{'ok' if is_right else 'WRONG'}: {name}, {fault}: {text}", flush=True)
    for fault, rights in results.items():
        print(f"{fault}: {sum(rights)} of {len(rights)} {'caught' if FAULTS[fault] else 'pass'}")


if __name__ == "__main__":
    main()
