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
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from fuzzops.core.errors import SetupError
from fuzzops.core.settings import Settings
from fuzzops.execution import pickling as shipping
from fuzzops.runner.child import python_running
from fuzzops.runner.journal import TICK, Death, Journal, Limits, Watch, scratch_file

if TYPE_CHECKING:
    from fuzzops.engine.target import Target

_VARIABLE = "FUZZOPS_SENTINEL"
_POLL_SECONDS = 0.25
_OUTSIDE_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP")
_DEBUGGERS = ("bdb", "cmd")  # the modules that pdb, its kin and jax.debug.breakpoint build on


@dataclass
class Orders:
    settings: dict[str, Any]
    source: dict[str, Any]
    end_hangs: bool


class _Files(NamedTuple):
    """What the watched process leaves for its sentinel."""

    journal: IO[bytes]
    signalled: IO[bytes]
    """Not empty after a signal that asks a process to stop."""

    traceback: IO[bytes]
    """Not empty after a signal that only a fault raises, such as SIGSEGV."""

    pickled: IO[bytes]


class Sentinel:
    """The side of the process that is watched."""

    def __init__(self, stderr: int | None) -> None:
        self._files = _Files(*(scratch_file() for _ in _Files._fields))
        self._stderr = 2 if stderr is None else stderr
        self.journal = Journal(self._files.journal.fileno())
        theirs, self._connection = Pipe(duplex=False)
        shared = [theirs.fileno(), *(each.fileno() for each in self._files)]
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
    def watching(self, orders: Orders, target: "Target | None" = None) -> Iterator[Journal]:
        """With the target, a death that may have come from outside is tried again."""
        _, signalled, traceback_file, pickled = self._files
        with ExitStack() as cleanup:
            _empty(signalled, pickled)
            cleanup.callback(_empty, pickled)
            try:
                if target is not None:
                    shipping.pack(target, pickled)
            except SetupError:
                _empty(pickled)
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
        """A case that waits in a debugger has not hung."""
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
def sentinel(stderr: int | None, process: int) -> Sentinel:
    """One serves every call of a process."""
    return Sentinel(stderr)


def _store(death: Death, orders: Orders, pickled: str = "") -> None:
    from fuzzops.runner.last_case import store_last_case

    store_last_case(death, Settings.from_data(orders.settings), orders.source, pickled)


def main() -> None:
    parent, descriptor, *shared = json.loads(os.environ[_VARIABLE])
    journal, signalled, traceback_file, pickled = _Files(*(os.fdopen(x, "r+b", 0) for x in shared))
    # The caller may well live on after Ctrl-C, but if it is killed next, that is no crash.
    signal.signal(signal.SIGINT, lambda *_: signalled.write(b"SIGINT"))
    connection, orders = Connection(descriptor, writable=False), None
    watch = Watch(journal.fileno())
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
    traceback_file.seek(0)
    sys.stderr.buffer.write(last_words := traceback_file.read())
    stopped = os.fstat(signalled.fileno()).st_size
    if orders and not stopped and (death := watch.death()).phase != "between":
        _store(death, orders, "" if last_words else shipping.as_text(pickled))
