"""The one loop over a target's signatures. `check`, `fuzz`, pytest and the commands all run it.

It imports no JAX, since the cases themselves may run in another process.
"""

import math
import time
from collections.abc import Callable, Iterable
from typing import Protocol

from fuzzops.core.batch import Deliver, ResultBatch
from fuzzops.core.finding import Finding, stands_for
from fuzzops.core.settings import BLOCK

# Each crash costs a new process, so a target that breaks this often is given up.
_MOST_ERRORS = 3
_LEAST_CRASHES, _CRASHING_SHARE = 8, 0.9
_GIVEN_UP = "was given up: it crashes or hangs on nearly every signature"


class Searcher(Protocol):
    """Runs the steps of a search, in this process or in a supervised one."""

    def replay(self, stored: Finding, deliver: Deliver) -> None:
        """Run one stored case."""

    def written_cases(self, deliver: Deliver) -> None:
        """Run the pinned case of each known failure, and the user's examples."""

    def signature(self, index: int, deliver: Deliver) -> None:
        """Run the cases of the plan's signature at this index."""

    def shrunk(self, finding: Finding, deliver: Deliver) -> Finding:
        """Return the smallest form of a finding. Other faults met on the way are delivered."""


class SearchLoop:
    """Searches one target. A finding is delivered, and so stored, before it is shrunk."""

    def __init__(
        self, name: str, searcher: Searcher, shrink: bool, is_over: Callable[[], bool]
    ) -> None:
        """Set up the loop, which calls `is_over` before each signature and stops if it is true."""
        self.searcher = searcher
        self._name, self._shrinks, self._is_over = name, shrink, is_over
        self._unshrunk: list[Finding] = []
        self._signatures = self._cases = self._crashes = self._errors = 0

    def run(self, indices: Iterable[int], deliver: Deliver, until: float = math.inf) -> None:
        """Try these signatures in order, and start none after `until`."""

        def counting(batch: ResultBatch) -> list[Finding]:
            self._count(batch)
            standing = deliver(batch)
            self._unshrunk = [
                each
                for each in self._unshrunk
                if each.id != batch.replaces and not any(stands_for(x, each) for x in standing)
            ]
            self._unshrunk += [each for each in standing if self._shrinks and not each.known]
            return standing

        remaining = iter(indices)
        while self._goes_on(until) and (index := next(remaining, None)) is not None:
            if index == 0:
                self.searcher.written_cases(counting)
                self._shrink(counting, deliver, slight_too=False)
                if self._is_over():
                    break
            self.searcher.signature(index, counting)
            if self._crashes_always:
                deliver(ResultBatch("", notices=[f"{self._name} {_GIVEN_UP}"]))
            # Slight findings wait: the time is better spent looking for a worse fault.
            self._shrink(counting, deliver, slight_too=False)
        self._shrink(counting, deliver, slight_too=True)

    def _shrink(self, counting: Deliver, deliver: Deliver, slight_too: bool) -> None:
        while due := [x for x in self._unshrunk if slight_too or not x.failure.slight]:
            self._unshrunk.remove(finding := due[0])
            smaller = self.searcher.shrunk(finding, counting)
            deliver(ResultBatch(finding.target, findings=[smaller], replaces=finding.id))

    def _count(self, batch: ResultBatch) -> None:
        self._cases += batch.tally.cases
        if batch.index is not None:
            self._signatures += 1
        if batch.crashed:
            self._crashes += 1
        if batch.errors:
            self._errors += 1

    @property
    def _crashes_always(self) -> bool:
        return self._crashes >= max(_LEAST_CRASHES, _CRASHING_SHARE * self._signatures)

    def _goes_on(self, until: float) -> bool:
        # A whole block without a case means that none of its dtypes or checks was selected.
        idle = self._signatures >= BLOCK and not self._cases
        given_up = idle or self._crashes_always or self._errors >= _MOST_ERRORS
        return not (given_up or time.time() >= until or self._is_over())
