"""A spawned executor, seen from its parent."""

import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from pathlib import Path

import psutil

from fuzzops.core.batch import ResultBatch
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import LOST_DEVICE
from fuzzops.core.platform import Platform
from fuzzops.core.settings import Settings
from fuzzops.runner import messages
from fuzzops.runner.jobs import LOST_DEVICE_STATUS, Job, Reply
from fuzzops.runner.journal import Death, Limits, Watch, scratch_file
from fuzzops.runner.origin import Origin
from fuzzops.runner.processes import spawn

_POLL_SECONDS = 0.1
_WORTH_A_NOTICE = 2.0  # seconds in one phase, from which a job that is cut short is reported
_START = Limits(*[600.0] * 5)  # seconds for a new process to load its targets
_OUTPUT_KEPT = 2**20  # bytes kept from the end of each job's output
# Past these limits a new process takes over, since JAX never frees all the memory of its compiles.
_COMPILES_BETWEEN_LOOKS = 50
_MOST_BYTES, _LEAST_GROWTH = 1100 * 2**20, 400 * 2**20
_MOST_MAPS = 30_000
_MOST_COMPILES = 5000


@dataclass
class Answer:
    """The result of a job. With neither a reply nor a death, the job was cut short."""

    reply: Reply | None = None
    death: Death | None = None
    latest: ResultBatch | None = None
    """The job's results as far as they came."""

    passed: list[str] = field(default_factory=list)
    unanswered: Death | None = None
    """The slow check that was still running when the job was cut short, if any."""

    slowest: dict[str, float] = field(default_factory=dict)


class Child:
    """One executor process: sends it jobs, and watches its journal for a crash or a hang."""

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
        with theirs:
            self._process = spawn(
                "fuzzops.runner.entry",
                [theirs.fileno(), self._journal.fileno()],
                stdout=self._output,
                stderr=self._output,
                cwd=origin.folder,
                start_new_session=True,  # Ctrl-C is not a crash.
            )
        self._assignment: tuple[Origin, Settings] | None = (origin, settings)
        self._compiles_seen = self._settled_bytes = 0
        self.alive = True
        self.platform: Platform | None = None

    def ask(self, job: Job, limits: Limits, cutoff: float = math.inf) -> Answer:
        """Run a job. The child is ended unless it replies. Raises SetupError if it cannot start."""
        try:
            if self._assignment and not self._start(cutoff):
                return Answer()
            answer = self._exchange(job, limits, cutoff)
        except BaseException:
            self.close()
            raise
        answer.slowest, self._watch.slowest = self._watch.slowest, {}
        if answer.reply is None or self._worn_out(answer.reply.compiles):
            self.close()
        return answer

    def _start(self, cutoff: float) -> bool:
        answer = self._exchange(self._assignment, _START, cutoff)
        if death := answer.death:
            cause = death.cause or "it hung"
            raise SetupError(
                f"the process that loads the targets ended ({cause}): {death.last_words}"
            )
        if answer.reply is None:
            self.close()
            return False
        if answer.reply.refusal:
            raise SetupError(answer.reply.refusal)
        self._assignment, self.platform = None, answer.reply.platform
        return True

    def _exchange(self, request: object, limits: Limits, cutoff: float) -> Answer:
        answer, hung_for = Answer(), None
        self._watch.restart()
        with suppress(EOFError, ConnectionError):
            self._connection.send(messages.dumps(request))
            while hung_for is None:
                if self._connection.poll(_POLL_SECONDS):
                    if self._receive(answer):
                        self._watch.overdue(limits)  # Records how long the last check took.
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
        """Add one reply to the answer, and return whether it was the job's last."""
        try:
            reply = messages.loads(self._connection.recv(), Reply)
        except OSError:
            raise EOFError from None  # The child died in the middle of the message.
        answer.latest = reply.batch or answer.latest
        if reply.passed:
            answer.passed.append(reply.passed)
        if reply.final:
            answer.reply = reply
        return reply.final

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
        resident = psutil.Process(self._process.pid).memory_info().rss
        # Growth counts from the first look: the libraries that a GPU loads may pass the limit.
        self._settled_bytes = self._settled_bytes or resident
        large = resident > max(_MOST_BYTES, self._settled_bytes + _LEAST_GROWTH)
        # Only Linux limits the number of memory maps.
        maps = Path(f"/proc/{self._process.pid}/maps")
        mapped = maps.exists() and maps.read_bytes().count(b"\n") > _MOST_MAPS
        return large or mapped or compiles > _MOST_COMPILES

    def _kill(self) -> None:
        """Kill the child and whatever it has started."""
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
    return LOST_DEVICE if status == LOST_DEVICE_STATUS else f"exit status {status}"
