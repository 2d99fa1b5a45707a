"""A small process that stores the running case if the caller's own process dies of it or hangs.

It imports NumPy only when it has something to store, and never JAX.
"""

import atexit
import faulthandler
import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from fuzzops.isolation.child import python_running
from fuzzops.isolation.journal import TICK, Death, Journal, Limits, Watch, scratch_file
from fuzzops.settings import Settings

_VARIABLE = "FUZZOPS_SENTINEL"
_POLL_SECONDS = 0.25
_OUTSIDE_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP")
_DEBUGGERS = ("bdb", "cmd")  # the modules that pdb, its kin and jax.debug.breakpoint build on


@dataclass
class Orders:
    settings: dict[str, Any]
    source: dict[str, Any]
    end_hangs: bool


class Sentinel:
    """The side of the process that is watched."""

    def __init__(self, stderr: int | None) -> None:
        self._file, self._signalled = scratch_file(), scratch_file()
        self.journal = Journal(self._file.fileno())
        theirs, self._connection = Pipe(duplex=False)
        shared = [theirs.fileno(), self._file.fileno(), self._signalled.fileno()]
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

    def _order(self, orders: Orders | None) -> None:
        with suppress(OSError):
            self._connection.send_bytes(json.dumps(orders and vars(orders)).encode())

    @contextmanager
    def watching(self, orders: Orders) -> Iterator[Journal]:
        with ExitStack() as cleanup:
            self._signalled.seek(0)
            self._signalled.truncate()
            for number in (signal.Signals[name] for name in _OUTSIDE_SIGNALS):
                if signal.getsignal(number) == signal.SIG_DFL:  # A handler's exception unwinds.
                    # This writes to the file without the GIL, and then lets the signal act.
                    faulthandler.register(number, self._signalled, all_threads=False, chain=True)
                    cleanup.callback(faulthandler.unregister, number)
            ended = threading.Event()
            cleanup.callback(ended.set)
            threading.Thread(target=self._excuse_debugging, args=[ended], daemon=True).start()
            cleanup.callback(self._order, None)
            self._order(orders)
            yield self.journal

    def _excuse_debugging(self, ended: threading.Event) -> None:
        """A case that waits in a debugger has not hung."""
        while not ended.wait(_POLL_SECONDS):
            if _in_a_debugger():
                self.journal.words[TICK] += 1

    def _dismiss(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        self._file.close()
        self._signalled.close()


def _in_a_debugger() -> bool:
    return any(
        frame.f_globals.get("__name__") in _DEBUGGERS
        for innermost in sys._current_frames().values()
        for frame, _ in traceback.walk_stack(innermost)
    )


@cache
def sentinel(stderr: int | None, process: int) -> Sentinel:
    """One serves every call of a process."""
    return Sentinel(stderr)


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
    parent, descriptor, journal, signalled = json.loads(os.environ[_VARIABLE])
    # The caller may well live on after Ctrl-C, but if it is killed next, that is no crash.
    signal.signal(signal.SIGINT, lambda *_: os.write(signalled, b"SIGINT"))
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
    if orders and not os.fstat(signalled).st_size and (death := watch.death()).phase != "between":
        _store(death, orders)
