"""A spawned executor, seen from its parent."""

import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from typing import Any

from fuzzops.core.errors import SetupError
from fuzzops.core.settings import Settings
from fuzzops.runner.entry import VARIABLE, Origin
from fuzzops.runner.journal import Death, Limits, Watch, scratch_file
from fuzzops.runner.memory import footprint

_POLL_SECONDS = 0.1
_WORTH_A_NOTICE = 2.0  # seconds in one phase, when a job is cut short
_START = Limits(*[600.0] * 5)
_OUTPUT_KEPT = 2**20  # bytes of each job
# Past these, a new process takes over. JAX never returns all that its compiles took.
_COMPILES_BETWEEN_LOOKS = 50
_MOST_BYTES, _LEAST_GROWTH = 1100 * 2**20, 400 * 2**20
_MOST_MAPS = 30_000
_MOST_COMPILES = 5000


def python_running(module: str) -> list[str]:
    """The command that calls a module's `main`, with this process's import path."""
    code = (
        f"import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]; import {module} as m; m.main()"
    )
    return [sys.executable, "-c", code, *map(os.path.abspath, sys.path)]


@dataclass
class Answer:
    """With neither a reply nor a death, the job was cut short."""

    reply: dict[str, Any] | None = None
    death: Death | None = None
    interim: str | None = None
    passed: list[str] = field(default_factory=list)
    unanswered: Death | None = None
    """What had long been going on when the job was cut short."""

    slowest: dict[str, float] = field(default_factory=dict)


class Child:
    def __init__(
        self,
        origin: Origin,
        settings: Settings,
        stop: threading.Event,
        echo: Callable[[str], object] | None,
    ) -> None:
        if os.name != "posix":
            raise SetupError("commands and fuzzops_targets need a POSIX system, such as WSL")
        self._stop, self._echo = stop, echo
        self._journal, self._output = scratch_file(), scratch_file()
        self._watch = Watch(self._journal.fileno())
        self._connection, theirs = Pipe()
        shared = {"connection": theirs.fileno(), "journal": self._journal.fileno()}
        stated = json.dumps({"parent": os.getpid(), **shared})
        with theirs:
            self._process = subprocess.Popen(
                python_running("fuzzops.runner.entry"),
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                cwd=origin.folder,
                env=os.environ | {VARIABLE: stated, "PYTHONUNBUFFERED": "1"},
                pass_fds=list(shared.values()),
                start_new_session=True,  # Ctrl-C is not a crash.
            )
        with suppress(ConnectionError):  # The first request will tell how it ended.
            self._connection.send_bytes(json.dumps(vars(origin)).encode())
        self._settings = settings
        self._ready = False
        self._compiles_seen = self._bytes_at_start = 0
        self.alive = True

    def ask(self, request: dict[str, Any], limits: Limits, cutoff: float = math.inf) -> Answer:
        """The child is ended unless it replies. Raises SetupError if it cannot start."""
        try:
            if not self._ready and not self._start(cutoff):
                return Answer()
            answer = self._exchange(request, limits, cutoff)
        except BaseException:
            self.close()
            raise
        answer.slowest, self._watch.slowest = self._watch.slowest, {}
        if answer.reply is None or self._worn_out(answer.reply.get("compiles", 0)):
            self.close()
        return answer

    def _start(self, cutoff: float) -> bool:
        answer = self._exchange(vars(self._settings), _START, cutoff)
        if death := answer.death:
            cause = death.cause or "it hung"
            raise SetupError(
                f"the process that loads the targets ended ({cause}): {death.last_words}"
            )
        if answer.reply is None:
            self.close()
        elif "refused" in answer.reply:
            raise SetupError(answer.reply["refused"])
        self._ready, self._bytes_at_start = True, footprint(self._process.pid)[0]
        return self.alive

    def _exchange(self, request: dict[str, Any], limits: Limits, cutoff: float) -> Answer:
        answer, hung_for = Answer(), None
        self._watch.restart()
        with suppress(EOFError, ConnectionError):
            self._connection.send_bytes(json.dumps(request).encode())
            while hung_for is None:
                if self._connection.poll(_POLL_SECONDS):
                    if self._receive(answer):
                        self._watch.overdue(limits)  # It sees the last check end.
                        self._take_output()
                        return answer
                elif self._process.poll() is not None:
                    break
                hung_for = self._watch.overdue(limits)
                if self._stop.is_set() or (time.time() > cutoff and hung_for is None):
                    answer.unanswered = self._watch.waiting(_WORTH_A_NOTICE)
                    return answer
                if os.fstat(self._output.fileno()).st_size > 16 * _OUTPUT_KEPT:
                    self._take_output()
        if hung_for is None:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)  # It closes its files before it has a status.
        self._kill()
        lines = [line for line in self._take_output().splitlines() if line.strip()]
        cause = "" if hung_for else _cause(self._process.returncode)
        # A service manager sends its SIGTERM to every process at once.
        if not (cause == "SIGTERM" and self._stop.wait(0.5)):
            answer.death = self._watch.death(cause, hung_for, "\n".join(lines[-4:])[-600:])
        return answer

    def _receive(self, answer: Answer) -> bool:
        try:
            message = json.loads(self._connection.recv_bytes())
        except OSError:
            raise EOFError from None  # It died in the middle of the message.
        if "interim" in message:
            answer.interim = message["interim"]
        elif "passed" in message:
            answer.passed.append(message["passed"])
        else:
            answer.reply = message
        return answer.reply is not None

    def _take_output(self) -> str:
        descriptor = self._output.fileno()
        if not (size := os.fstat(descriptor).st_size):
            return ""
        text = os.pread(descriptor, _OUTPUT_KEPT, max(size - _OUTPUT_KEPT, 0)).decode(
            errors="replace"
        )
        self._output.seek(0)
        self._output.truncate()
        if self._echo:
            self._echo(text)
        return text

    def _worn_out(self, compiles: int) -> bool:
        if compiles < self._compiles_seen + _COMPILES_BETWEEN_LOOKS:
            return False
        self._compiles_seen = compiles
        size, maps = footprint(self._process.pid)
        large = size > max(_MOST_BYTES, self._bytes_at_start + _LEAST_GROWTH)
        return large or maps > _MOST_MAPS or compiles > _MOST_COMPILES

    def _kill(self) -> None:
        """With whatever it has started."""
        if self.alive:
            self.alive = False
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def close(self) -> None:
        self._kill()
        for each in (self._connection, self._journal, self._output):
            each.close()


def _cause(status: int) -> str:
    with suppress(ValueError):
        return signal.Signals(-status).name
    return f"exit status {status}"
