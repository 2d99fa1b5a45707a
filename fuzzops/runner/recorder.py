"""The guard that writes the running case and its phase to a journal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import jax

from fuzzops.core.case import Case
from fuzzops.core.outcome import Verdict
from fuzzops.engine.guard import Guard
from fuzzops.runner.journal import IN_COMPILE, IN_REFERENCE, IN_TRACE, STAGE, STAGES, TICK, Journal
from fuzzops.runner.record import record_of

T = TypeVar("T")

_COMPILE = "/jax/core/compile/backend_compile_duration"
_EVENTS = {
    "/jax/core/compile/jaxpr_trace_duration": IN_TRACE,
    "/jax/core/compile/jaxpr_to_mlir_module_duration": IN_COMPILE,
    _COMPILE: IN_COMPILE,
}


class Recorder(Guard):
    """A guard that journals each case, so that another process can tell where it died or hung."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.compiles = 0

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Record JAX's tracing and compiling in the journal, while the context is open.

        JAX reports the start of each phase as a scalar, and its end as a duration.
        """

        def started(event: str, value: float, **details: Any) -> None:
            if event in _EVENTS:
                self._journal.words[_EVENTS[event]] += 1

        def ended(event: str, duration_secs: float, **details: Any) -> None:
            if event in _EVENTS:
                self._journal.words[_EVENTS[event]] -= 1
            if event == _COMPILE:
                self.compiles += 1

        jax.monitoring.register_scalar_listener(started)
        jax.monitoring.register_event_duration_secs_listener(ended)
        try:
            yield
        finally:
            jax.monitoring.unregister_scalar_listener(started)
            jax.monitoring.unregister_event_duration_listener(ended)

    def run(self, case: Case, checks: Sequence[str], examine: Callable[[], Verdict]) -> Verdict:
        return self._recorded(record_of(case, checks), examine)

    def _recorded(self, record: bytes, examine: Callable[[], Verdict]) -> Verdict:
        self._journal.write(record)
        try:
            return examine()
        finally:
            words = self._journal.words
            words[STAGE] = 0
            words[TICK] += 1

    def entering(self, check: str) -> None:
        words = self._journal.words
        words[TICK] += 1
        words[STAGE] = STAGES[check]

    def watch(self, function: Callable[..., T]) -> Callable[..., T]:
        words = self._journal.words

        def marked(*arguments: Any) -> T:
            words[IN_REFERENCE] += 1
            try:
                return function(*arguments)
            finally:
                words[IN_REFERENCE] -= 1
                words[TICK] += 1  # A check that still asks the reference has not hung.

        return marked
