"""A small process that stores the running case if the caller's own process dies of it or hangs.

It imports NumPy only when it has something to store, and never JAX.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from fuzzops.isolation.child import python_running
from fuzzops.isolation.journal import Death, Journal, Limits, Watch, scratch_file
from fuzzops.settings import Settings

_VARIABLE = "FUZZOPS_SENTINEL"
_POLL_SECONDS = 0.25


@dataclass
class Orders:
    settings: dict[str, Any]
    source: dict[str, Any]
    end_hangs: bool


class Sentinel:
    """The side of the process that is watched."""

    def __init__(self, stderr: int | None) -> None:
        self._file = scratch_file()
        self.journal = Journal(self._file.fileno())
        theirs, self._connection = Pipe(duplex=False)
        shared = [theirs.fileno(), self._file.fileno()]
        with theirs:
            self._process = subprocess.Popen(
                python_running(__name__),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                env=os.environ | {_VARIABLE: json.dumps([os.getpid(), *shared])},
                pass_fds=shared,
            )
        atexit.register(self._dismiss)

    def order(self, orders: Orders | None) -> None:
        with suppress(OSError):
            self._connection.send_bytes(json.dumps(orders and vars(orders)).encode())

    @contextmanager
    def watching(self, orders: Orders) -> Iterator[Journal]:
        self.order(orders)
        try:
            yield self.journal
        finally:
            self.order(None)

    def _dismiss(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        self._file.close()


POSTED: list[Sentinel] = []


@cache
def sentinel(stderr: int | None, process: int) -> Sentinel:
    """One serves every call of a process."""
    POSTED.append(Sentinel(stderr))
    return POSTED[-1]


def _store(death: Death, orders: Orders) -> None:
    from fuzzops.harvest import Harvest
    from fuzzops.isolation.record import finding_of, mishap
    from fuzzops.ledger import Report
    from fuzzops.source import Source

    if not death.in_a_case:
        print(f"\nfuzzops: error: {mishap(death, 'the target')}", file=sys.stderr, flush=True)
        return
    finding = finding_of(death, Source(**orders.source))
    finding.notes = ["not shrunk, since it stopped the caller's own process"]
    Report(Settings.from_data(orders.settings)).add(Harvest(finding.target, findings=[finding]))
    print(f"\nfuzzops: {finding}", file=sys.stderr, flush=True)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The caller may well live on.
    parent, descriptor, journal = json.loads(os.environ[_VARIABLE])
    connection, watch, orders = Connection(descriptor, writable=False), Watch(journal), None
    with suppress(EOFError):
        while True:
            if connection.poll(_POLL_SECONDS if orders else 5):
                stated = json.loads(connection.recv_bytes())
                orders = stated and Orders(**stated)
                watch.restart()
            elif os.getppid() != parent:
                break
            elif orders:
                limits = Limits.of(Settings.from_data(orders.settings).timeout)
                if limit := watch.overdue(replace(limits, between=float("inf"))):
                    _store(watch.death(hung_for=limit), orders)
                    if orders.end_hangs:
                        os.kill(parent, signal.SIGKILL)
                    orders = None
    if orders and (death := watch.death()).phase != "between":
        _store(death, orders)
