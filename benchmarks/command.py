"""The real command, as the benchmarks of whole runs call it."""

import json
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass
class Outcome:
    status: int
    report: dict
    seconds: float
    cpu_seconds: float


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def fuzzops(folder, *arguments, cores=None, env=None, meanwhile=None) -> Outcome:
    """Runs it in the folder. `meanwhile` gets its process id twice a second."""
    report = Path(folder, "report.json")
    command = [sys.executable, "-m", "fuzzops", *map(str, arguments), "--json", report]
    started, cpu = time.time(), _cpu_of_children()
    with (
        Path(folder, "output.txt").open("w") as output,
        subprocess.Popen(
            command,
            cwd=folder,
            stdout=output,
            env=os.environ | (env or {}),
            preexec_fn=cores and (lambda: os.sched_setaffinity(0, cores)),
        ) as process,
    ):
        while meanwhile and process.poll() is None:
            meanwhile(process.pid)
            time.sleep(0.5)
    seconds, cpu = time.time() - started, _cpu_of_children() - cpu
    return Outcome(process.returncode, json.loads(report.read_text()), seconds, cpu)


def processes_in(folder) -> list[int]:
    """The live processes that work in this folder. Linux only."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):  # It has ended, or is another user's.
            if os.readlink(f"/proc/{name}/cwd") == os.path.realpath(folder):
                found.append(int(name))
    return found


def footprint(process: int | str) -> tuple[int, int]:
    """Return a process's resident bytes and its number of memory maps, or zeros if it is gone."""
    try:
        maps = Path(f"/proc/{process}/maps").read_bytes().count(b"\n")
        return psutil.Process(int(process)).memory_info().rss, maps
    except (OSError, psutil.Error):
        return 0, 0
