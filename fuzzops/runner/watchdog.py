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
from typing import IO, Any, NamedTuple

from fuzzops.core.platform import Platform
from fuzzops.core.settings import Settings
from fuzzops.runner.journal import TICK, Death, Journal, Limits, Watch, scratch_file
from fuzzops.runner.processes import INHERITED, spawn

_POLL_SECONDS = 0.25
_OUTSIDE_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP")
_DEBUGGERS = ("bdb", "cmd")  # the modules that pdb, its kin and jax.debug.breakpoint build on


@dataclass
class Orders:
    """What the watchdog needs to store a case, and whether it kills a process that hangs."""

    settings: Settings
    source: dict[str, Any]
    platform: Platform
    end_hangs: bool


class _Files(NamedTuple):
    """What the watched process leaves for its watchdog."""

    journal: IO[bytes]
    signalled: IO[bytes]
    """A file that is not empty after a signal that asks a process to stop."""

    traceback: IO[bytes]
    """A file that is not empty after a signal that only a fault raises, such as SIGSEGV."""

    pickled: IO[bytes]


class Watchdog:
    """The watchdog process, as the watched process sees it."""

    def __init__(self, stderr: int | None) -> None:
        self._files = _Files(*(scratch_file() for _ in _Files._fields))
        self._stderr = 2 if stderr is None else stderr
        self.journal = Journal(self._files.journal.fileno())
        theirs, self._connection = Pipe(duplex=False)
        with theirs:
            shared = [theirs.fileno(), *(each.fileno() for each in self._files)]
            self._process = spawn(__name__, shared, stdout=subprocess.DEVNULL, stderr=stderr)
        atexit.register(self._dismiss)

    def _order(self, orders: Orders | None) -> None:
        with suppress(OSError):
            self._connection.send(orders)

    @contextmanager
    def watching(self, orders: Orders, target: bytes = b"") -> Iterator[Journal]:
        """Have the watchdog watch this process while the context is open, and yield the journal.

        Given the pickled target, it reruns a case whose death may have come from outside.
        """
        _, signalled, traceback_file, pickled = self._files
        with ExitStack() as cleanup:
            _empty(signalled, pickled)
            cleanup.callback(_empty, pickled)
            with suppress(OSError):  # The pickle is needed only to confirm a death.
                pickled.write(target)
            if faulthandler.is_enabled():
                cleanup.callback(faulthandler.enable, self._stderr)
            else:
                cleanup.callback(faulthandler.disable)
            faulthandler.enable(traceback_file)
            for number in (signal.Signals[name] for name in _OUTSIDE_SIGNALS):
                if signal.getsignal(number) == signal.SIG_DFL:  # A handler's exception unwinds.
                    # This writes to the file without the GIL, and then lets the signal act.
                    faulthandler.register(number, signalled, all_threads=False, chain=True)
                    cleanup.callback(faulthandler.unregister, number)
            ended = threading.Event()
            cleanup.callback(ended.set)
            threading.Thread(target=self._excuse_debugging, args=[ended], daemon=True).start()
            cleanup.callback(self._order, None)
            self._order(orders)
            yield self.journal

    def _excuse_debugging(self, ended: threading.Event) -> None:
        """Keep resetting the timer for hangs while a debugger is open: such a case has not hung."""
        while not ended.wait(_POLL_SECONDS):
            if _in_a_debugger():
                self.journal.words[TICK] += 1

    def _dismiss(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        for each in self._files:
            each.close()


def _empty(*files: IO[bytes]) -> None:
    for each in files:
        each.seek(0)
        each.truncate()


def _in_a_debugger() -> bool:
    return any(
        frame.f_globals.get("__name__") in _DEBUGGERS
        for innermost in sys._current_frames().values()
        for frame, _ in traceback.walk_stack(innermost)
    )


@cache
def watchdog(stderr: int | None, process: int) -> Watchdog:
    """Return the one watchdog that serves every call in this process."""
    return Watchdog(stderr)


def _store(death: Death, orders: Orders, pickled: bytes = b"") -> None:
    from fuzzops.runner.last_case import store_last_case  # It imports NumPy.

    store_last_case(death, orders.settings, orders.source, orders.platform, pickled)


def main() -> None:
    parent, descriptor, *shared = json.loads(os.environ.pop(INHERITED))
    journal, signalled, traceback_file, pickled = _Files(*(os.fdopen(x, "r+b", 0) for x in shared))
    # The caller may well live on after Ctrl-C, but if it is killed next, that is no crash.
    signal.signal(signal.SIGINT, lambda *_: signalled.write(b"SIGINT"))
    connection, orders = Connection(descriptor, writable=False), None
    watch = Watch(journal.fileno())
    with suppress(EOFError):
        while True:
            if connection.poll(_POLL_SECONDS if orders else 5):
                orders = connection.recv()
                watch.restart()
            elif os.getppid() != parent:
                break
            elif orders:
                limits = Limits.of(orders.settings.timeout)
                if limit := watch.overdue(replace(limits, between=float("inf"))):
                    _store(watch.death(hung_for=limit), orders)
                    if orders.end_hangs:
                        os.kill(parent, signal.SIGKILL)
                    orders = None
    traceback_file.seek(0)
    sys.stderr.buffer.write(last_words := traceback_file.read())
    stopped = os.fstat(signalled.fileno()).st_size
    if orders and not stopped and (death := watch.death()).phase != "between":
        pickled.seek(0)
        _store(death, orders, b"" if last_words else pickled.read())
