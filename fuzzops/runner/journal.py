"""What a process is doing, in memory that another can read after its death.

Writing takes no system call, and reading needs nothing of the writer, not even its GIL.
"""

import mmap
import os
import struct
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from time import monotonic
from typing import IO

from fuzzops.core.settings import CHECKS

# Indices of the header's 64-bit words. STAGE is 0 between cases. The IN_ words count nested calls.
TICK, STAGE, IN_REFERENCE, IN_TRACE, IN_COMPILE, LENGTH = range(6)
STAGES = {check: number for number, check in enumerate(CHECKS, 1)}
_HEADER = struct.Struct("6q")
_LONGEST_STEP = 1.0  # seconds between two polls; more means that the reader was suspended too


def scratch_file() -> IO[bytes]:
    """Open a file without a name, which on Linux needs no room on any disk."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("fuzzops"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


class Journal:
    """The side of the journal that the working process writes."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._map = mmap.mmap(-1, _HEADER.size)
        self.words = memoryview(self._map).cast("q")
        self._grow(mmap.PAGESIZE)

    def _grow(self, size: int) -> None:
        # Under a limit on the size of files, the run goes on without its larger records.
        with suppress(OSError):
            os.ftruncate(self._descriptor, size)
            self._map = mmap.mmap(self._descriptor, size)
            self.words = memoryview(self._map).cast("q")

    def write(self, record: bytes) -> None:
        end = _HEADER.size + len(record)
        if end > len(self._map):
            self._grow(1 << end.bit_length())
        fits = end <= len(self._map)
        if fits:
            self._map[_HEADER.size : end] = record
        self.words[LENGTH] = len(record) if fits else 0


@dataclass(frozen=True)
class Limits:
    """The seconds that one check of one case may spend in each phase."""

    running: float
    tracing: float
    compiling: float
    reference: float
    between: float

    @classmethod
    def of(cls, timeout: float) -> "Limits":
        patient = max(10 * timeout, 60.0)
        return cls(timeout, max(5 * timeout, 10.0), patient, patient, patient)


@dataclass(frozen=True)
class Death:
    """Where a process was when it crashed or hung."""

    phase: str
    """What the process was doing, as the name of a field of Limits."""

    check: str
    record: bytes
    cause: str
    """A signal's name or an exit status. Empty if it is not known, or for a hang."""

    hung_for: float | None = None
    last_words: str = ""

    @property
    def in_a_case(self) -> bool:
        """Whether the code under test is to blame."""
        return self.phase not in ("reference", "between") and bool(self.record)


class Watch:
    """The reading side of a journal. It times each phase by polling."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.slowest: dict[str, float] = {}
        """The most seconds that any finished check spent in each phase."""

        self.restart()

    def restart(self) -> None:
        self._tick, self._looked = -1, monotonic()
        self._spent: dict[str, float] = {}

    def _words(self) -> tuple[int, ...]:
        return _HEADER.unpack(
            os.pread(self._descriptor, _HEADER.size, 0).ljust(_HEADER.size, b"\0")
        )

    def overdue(self, limits: Limits) -> float | None:
        """Poll the journal, and return the time limit that the running check has passed, if any."""
        words, now = self._words(), monotonic()
        step, self._looked = min(now - self._looked, _LONGEST_STEP), now
        if words[TICK] != self._tick:
            self.slowest = longest(self.slowest, self._spent)
            self._tick, self._spent = words[TICK], {}
            return None
        phase = _phase(words)
        self._spent[phase] = self._spent.get(phase, 0.0) + step
        limit: float = getattr(limits, phase)
        return limit if self._spent[phase] > limit else None

    def waiting(self, longer_than: float) -> Death | None:
        """Describe the running check as a hang, if it has spent that long in some phase."""
        phase, seconds = max(self._spent.items(), key=lambda each: each[1], default=("", 0.0))
        return replace(self.death(hung_for=seconds), phase=phase) if seconds > longer_than else None

    def death(self, cause: str = "", hung_for: float | None = None, last_words: str = "") -> Death:
        words = self._words()
        record = os.pread(self._descriptor, words[LENGTH], _HEADER.size) if words[STAGE] else b""
        return Death(_phase(words), CHECKS[words[STAGE] - 1], record, cause, hung_for, last_words)


def longest(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
    return first | {phase: max(x, first.get(phase, 0.0)) for phase, x in second.items()}


def _phase(words: tuple[int, ...]) -> str:
    if not words[STAGE]:
        return "between"
    if words[IN_REFERENCE] > 0:
        return "reference"
    return "compiling" if words[IN_COMPILE] > 0 else "tracing" if words[IN_TRACE] > 0 else "running"
