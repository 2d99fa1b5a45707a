"""Runs the released fuzzops on a benchmark kernel, in a process of its own.

As a program, it answers each line of JSON with another, and uses only the public interface.
"""

import io
import json
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import jax
import numpy as np

import fuzzops
from benchmarks import kernels

COMMIT = "25e769b"
_ROOT = Path(__file__).parents[1]


@cache
def _server() -> tuple[subprocess.Popen, tempfile.TemporaryDirectory]:
    folder = tempfile.TemporaryDirectory()
    files = ["git", "-C", _ROOT, "archive", COMMIT, "fuzzops", "strategies", "corpus"]
    subprocess.run(["tar", "-xC", folder.name], input=subprocess.check_output(files), check=True)
    Path(folder.name, "benchmarks").symlink_to(_ROOT / "benchmarks")
    command, pipe = [sys.executable, "-m", "benchmarks.released"], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=folder.name), folder


def attempt(subject: str, fault: str | None, seed: int, seconds: float) -> dict:
    """Return a `check`'s `seconds`, `signatures` and `outcome`: passed, failed or refused."""
    server, _ = _server()
    print(json.dumps([subject, fault, seed, seconds]), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())


def _checked(name: str, fault: str | None, seed: int, seconds: float) -> dict:
    subject = next(each for each in (*kernels.SUBJECTS, *kernels.REALISTIC) if each.name == name)
    try:
        domain = {name: fuzzops.Domain(**bounds) for name, bounds in subject.domains.items()}
        options = subject.options | {"domain": domain, "name": name}
        kernel = fuzzops.Kernel(subject.build(fault), subject.reference, subject.shapes, **options)
    except (TypeError, ValueError, fuzzops.SetupError):
        return {"outcome": "refused", "seconds": 0.0, "signatures": 0}
    jax.clear_caches()
    start, signatures = time.time(), 0
    try:
        report = fuzzops.check(kernel, seconds=seconds, seed=seed, shrink=False, corpus=False)
        outcome, signatures = "passed", report.signatures
    except AssertionError:
        outcome = "failed"
    except fuzzops.SetupError:
        outcome = "refused"
    return {"outcome": outcome, "seconds": time.time() - start, "signatures": signatures}


def main() -> None:
    answers = sys.stdout
    with redirect_stdout(io.StringIO()):  # Its notices would pass for answers.
        fuzzops.check(jax.numpy.negative, np.negative, "n", max_examples=1, corpus=False)  # warm-up
        for line in sys.stdin:
            print(json.dumps(_checked(*json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main()
