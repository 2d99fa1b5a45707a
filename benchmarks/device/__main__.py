"""Tries a device in under 9 minutes, and prints findings, false alarms and the judged share.

python -m benchmarks.device --device cuda -n 8 --keep DIR

Its status is 1 if sound code fails, or the planted access is not found. Only a person can tell
whether a finding in the suite `jax` is a fault of the backend, so those are just listed.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.command import fuzzops
from benchmarks.subjects import BY_NAME
from fuzzops.suites.jax.catalog import FUNCTIONS

_HERE = Path(__file__).parent
_ROOT = _HERE.parents[1]
_SECONDS = {"tutorial": 80, "operators": 75, "jax": 90, "kernels": 230, "overrun": 45}  # at most
_EVERY_NTH_FUNCTION = 20
_BROKEN = re.compile("fuzzops failed|the reference of")  # Other errors are for lack of time.
_REFUSED = re.compile("NotImplementedError|LoweringError|Triton lowering|Mosaic")


def _tutorial(folder: Path, device: str | None) -> bool:
    text = (_ROOT / "docs" / "tutorial.md").read_text()
    (folder / "tutorial.py").write_text("\n".join(re.findall(r"(?s)```python\n(.*?)```", text)))
    (folder / "pyproject.toml").write_text(f"[tool.fuzzops]\ndevice = {device!r}" * bool(device))
    command, started = [sys.executable, "tutorial.py"], time.time()
    with (folder / "output.txt").open("w") as output:
        try:
            status = subprocess.call(
                command, cwd=folder, stdout=output, stderr=output, timeout=_SECONDS["tutorial"]
            )
        except subprocess.TimeoutExpired:
            status = "out of time"
    print(f"tutorial: {f'FAILED ({status})' if status else 'ran'}, {time.time() - started:.0f} s")
    return not status


def _judged(report: dict) -> str:
    ran, inconclusive = Counter(), Counter()
    for check, counts in (x for each in report["targets"] for x in each["checks"].items()):
        ran[check] += counts["cases"]
        inconclusive[check] += counts["inconclusive"]
    shares = (f"{x} {1 - inconclusive[x] / ran[x]:.1%}" for x in ("output", "grad") if ran[x])
    return ", ".join(shares)


def _new_findings(part: str, folder: Path, *arguments: object) -> list[dict]:
    """Run one part as a command, and print its totals."""
    paths = os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")]))
    run = fuzzops(folder, "run", *arguments, "--time", _SECONDS[part], env={"PYTHONPATH": paths})
    report = run.report
    reached = sum(bool(each.get("executed")) for each in report["targets"])
    platforms = ("{kind}, jax {jax}".format(**each) for each in report.get("platforms", ()))
    print(
        f"{part}: {report['cases']:,} cases of {reached} targets in {run.seconds:.0f} s on "
        f"{' and '.join(platforms) or 'nothing'}; judged: {_judged(report)}"
    )
    for error in report["errors"]:
        if _BROKEN.match(error):
            raise SystemExit(f"FAILED: {error}")
        print(f"  not done: {error:.150}")
    return [each for each in report["findings"] if not each["known"]]


def _listed(label: str, findings: list[dict]) -> None:
    print(f"  {label}: {len(findings)}")
    for each in findings:
        print(f"    {each['target']}: {each['check']}, {each['cause']}: {each['message']!r:.150}")


def _kernels(findings: list[dict]) -> list[dict]:
    """Print what came of the benchmark's kernels, and return the false alarms."""
    refused = [x for x in findings if x["check"] == "crash" and _REFUSED.search(x["message"])]
    ran = [each for each in findings if each not in refused]
    caught = {each["target"] for each in ran if each["target"].startswith("faulty")}
    print(f"  faults caught: {len(caught)} of {len(BY_NAME)}")
    _listed("refused by the device's Pallas", refused)
    return [each for each in ran if each["target"].startswith("correct")]


def try_device(root: Path, device: str | None, workers: int, seed: int) -> bool:
    """Run every part in a folder of its own, and return whether all went as it should."""
    folders = {part: root / part for part in _SECONDS}
    for each in folders.values():
        each.mkdir(parents=True)
    alone = ("--seed", seed, *(("--device", device) if device else ()))
    shared = (*alone, "-n", workers if workers > 1 else 0)

    def found(part: str, *arguments: object) -> list[dict]:
        return _new_findings(part, folders[part], *arguments)

    tutorial_ran = _tutorial(folders["tutorial"], device)
    _listed("findings", in_operators := found("operators", "ops", "--max-examples", 3, *shared))
    functions = [each.name for each in FUNCTIONS[seed % _EVERY_NTH_FUNCTION :: _EVERY_NTH_FUNCTION]]
    _listed("findings", found("jax", *functions, "jax.graphs", "--max-examples", 4, *shared))
    (folders["kernels"] / "pyproject.toml").write_text("[tool.fuzzops]\nshrink = false\n")
    checks = ("--checks", "output,grad")
    alarms = _kernels(found("kernels", _HERE / "kernels.py", *checks, *shared))
    _listed("false alarms", alarms)
    only_outputs = ("--checks", "output", "--max-examples", 2)
    overruns = found("overrun", _HERE / "overrun.py", *only_outputs, *alone)
    _listed("findings", overruns)
    is_found = [(x["target"], x["dims"]) for x in overruns] == [("a: overrun", {"n": 32})]
    print(f"  the access was {'' if is_found else 'NOT '}found alone, and shrunk")
    return tutorial_ran and is_found and not in_operators and not alarms


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="by default, JAX's own")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder for the runs' files")
    parser.add_argument("-n", type=int, default=2, help="workers; 1 on a TPU")
    options, started = parser.parse_args(), time.time()
    with tempfile.TemporaryDirectory() as temporary:
        root = (options.keep or Path(temporary)).absolute()
        went_well = try_device(root, options.device, options.n, options.seed)
    print(f"{'passed' if went_well else 'FAILED'} in {time.time() - started:.0f} s")
    return int(not went_well)


if __name__ == "__main__":
    sys.exit(main())
