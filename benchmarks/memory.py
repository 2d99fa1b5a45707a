"""The peak memory and memory maps of one worker, over a number of compiles. Linux only.

python -m benchmarks.memory --compiles 6000

The kernel is small, so that compiles come fast. `--suite jax` adds real targets, and gives each a
number of signatures.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.command import footprint, fuzzops, processes_in

# A new constant for each signature, so that no compile is shared.
KERNEL = """
import jax, jax.numpy as jnp, numpy as np, fuzzops
from hypothesis import strategies as st

def count(event, seconds, **details):
    if event.endswith("backend_compile_duration"):
        with open("compiles", "a") as log:
            log.write(".")

jax.monitoring.register_event_duration_secs_listener(count)
kernel = fuzzops.Kernel(
    lambda x, shift: jnp.sum(jnp.tanh(x + shift), -1),
    lambda x, shift: np.sum(np.tanh(x + shift), -1),
    "m n -> m",
    attrs={"shift": st.integers(0, 2**20).map(lambda bits: bits / 2**20)},
    dims={"m": range(1, 9), "n": range(1, 65)},
    dtypes=["float32"],
    domain=fuzzops.Domain(-3, 3),
    name="small",
)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiles", type=int, default=6000)
    parser.add_argument("--suite", help="a suite to run in place of the small kernel")
    parser.add_argument("--per-target", type=int, default=40, help="signatures, with --suite")
    parser.add_argument("--folder", help="to run in, and to keep the report in")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    words = ["kernel.py", "--checks", "output", "--max-examples", options.compiles]
    if options.suite:
        words = [options.suite, "kernel.py", "--max-examples", options.per_target]
    samples, seen = [], set()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or scratch
        Path(folder, "kernel.py").write_text(KERNEL)
        counter = Path(folder, "compiles")
        counter.touch()

        def look(_: int) -> None:
            seen.update(processes := processes_in(folder))
            if prints := list(map(footprint, processes)):
                sizes, maps = zip(*prints)
                samples.append((counter.stat().st_size, sum(sizes), max(maps)))

        env = {"JAX_ENABLE_COMPILATION_CACHE": "false"}
        run = fuzzops(folder, "run", *words, "--seed", options.seed, env=env, meanwhile=look)
    print("share of the run   compiles   peak MiB, all processes   most maps in one")
    for tenth in range(10):
        if part := samples[len(samples) * tenth // 10 : len(samples) * (tenth + 1) // 10]:
            compiles, size, maps = map(max, zip(*part))
            print(f"{10 * tenth + 10:15}% {compiles or '':>10} {size / 2**20:25.0f} {maps:18}")
    print(
        f"{run.report['signatures']} signatures in {run.cpu_seconds:.0f} s of CPU, status "
        f"{run.status}; the process with JAX was renewed {len(seen) - 2} times"
    )


if __name__ == "__main__":
    main()
