"""Keeps an executor process at hand, and starts a new one after a crash. It imports no JAX."""

import math
import threading
import time
from collections.abc import Callable, Iterable

from fuzzops.core.platform import Platform
from fuzzops.core.settings import Settings
from fuzzops.runner.child import Answer, Child
from fuzzops.runner.jobs import Job, Profile
from fuzzops.runner.journal import Limits
from fuzzops.runner.origin import Origin


class Supervisor:
    """Runs jobs in an executor process, which it starts on demand and replaces when it ends."""

    def __init__(
        self,
        origin: Origin,
        settings: Settings,
        stop: threading.Event | None = None,
        echo: Callable[[str], object] | None = None,
    ) -> None:
        """Set up without starting a process. `echo` is called with what the executor prints."""
        self.origin, self.settings = origin, settings
        self.stop = stop or threading.Event()
        self.limits = Limits.of(settings.timeout)
        self.deadline = math.inf
        """When all work ends, shrinking too, by `time.time`."""

        self._echo = echo
        self._child: Child | None = None

    @property
    def platform(self) -> Platform | None:
        """Where the latest executor ran its cases."""
        return self._child.platform if self._child else None

    def is_over(self) -> bool:
        return self.stop.is_set() or time.time() >= self.deadline

    def ask(self, job: Job, limits: Limits | None = None, cutoff: float = math.inf) -> Answer:
        """Run one job, which counts as hung past its limits, and is cut short at `cutoff`."""
        if self.stop.is_set() or time.time() > cutoff:
            return Answer()
        if self._child is None or not self._child.alive:
            self._child = Child(self.origin, self.settings, self.stop, self._echo)
        return self._child.ask(job, limits or self.limits, cutoff)

    def describe(self, names: Iterable[str] | None = None) -> list[Profile]:
        """Return the profiles of the named targets that exist, or of all if `names` is None."""
        reply = self.ask(Job("describe", names=None if names is None else list(names))).reply
        return reply.profiles if reply else []

    def missing(self, names: Iterable[str]) -> list[str]:
        """List the names that stand for no target, whether or not the run selects it."""
        reply = self.ask(Job("missing", names=list(names))).reply
        return reply.missing if reply else []

    def close(self) -> None:
        if self._child is not None:
            self._child.close()
