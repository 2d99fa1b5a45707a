"""Judges the output and the gradients of a 4096 x 4096 RMSNorm, sound and with one wrong element.

python -m benchmarks.full_size

Each run has a new process. Its time is also given in calls of the reference.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import jax
import numpy as np

import fuzzops

ELEMENT = (1234, 567)


def reference(x, scale):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * scale


def rms_norm(x, scale):
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * scale


def wrong_output(x, scale):
    return rms_norm(x, scale).at[ELEMENT].multiply(1.1)


@jax.custom_vjp
def one_wrong_slope(x):
    return x


one_wrong_slope.defvjp(lambda x: (x, None), lambda _, g: (g.at[ELEMENT].multiply(1.1),))


def wrong_gradient(x, scale):
    return rms_norm(one_wrong_slope(x), scale)


def run(name, size, seed):
    x = np.ones((size, size))
    started = time.time()
    reference(x, x[0])
    unit, started = time.time() - started, time.time()
    del x
    kernel = fuzzops.Kernel(
        globals()[name], reference, "n d, d -> n d", dims={"n": [size], "d": [size]}
    )
    report = fuzzops.fuzz(kernel, seed=seed, corpus=False, shrink=False)
    seconds, tally = time.time() - started, report.tallies[name]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    judged = {check: tally.ran[check] - tally.undecided[check] for check in ("output", "grad")}
    found = [(x.check, x.cause, x.failure.evidence.worst) for x in report.findings]
    cost = f"{seconds:.0f} s ({seconds / unit:.0f} calls), {memory:.1f} GB"
    return f"{name}: {cost}, cases {judged}, {found}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", default=["rms_norm", "wrong_output", "wrong_gradient"])
    options = parser.parse_args()
    for name in options.only:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(run, name, options.size, options.seed).result(), flush=True)


if __name__ == "__main__":
    main()
