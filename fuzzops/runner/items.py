"""The pytest items: one for each stored case, and one for each slice of a target."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from fuzzops.core.batch import ResultBatch
from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.engine.loop import SearchLoop
from fuzzops.report.text import describe
from fuzzops.runner.slicing import OWED_SLICES, Slice, owed_indices
from fuzzops.runner.supervisor import Supervisor
from fuzzops.runner.worker import Worker


class Failed(Exception):
    """An item's failure. The message is the whole report."""


class FuzzItem(pytest.Item):
    """The base of fuzzops's pytest items. A new finding or an error fails the item."""

    def __init__(self, *, worker: Worker, supervisor: Supervisor, **node: Any) -> None:
        super().__init__(**node)
        self.worker, self.supervisor = worker, supervisor
        self.following: pytest.Item | None = None
        """The item that this process runs next."""

        self._trouble: dict[str, str] = {}
        self._notices: list[str] = []
        self._cases = 0

    def work(self) -> None:
        raise NotImplementedError

    def deliver(self, batch: ResultBatch) -> list[Finding]:
        """Send results to the controller. A fault fails only the item that reported it first."""
        standing = self.worker.deliver(batch)
        self._trouble.pop(batch.replaces or "", None)
        self._trouble |= {each.id: describe(each) for each in standing if not each.known}
        self._trouble |= {each: each for each in batch.errors}
        self._notices += batch.notices
        self._cases += batch.tally.cases + batch.tally.replayed
        return standing

    def runtest(self) -> None:
        self.worker.turn_to(self.supervisor)
        try:
            if not self.worker.stop.is_set():
                self.work()
        except SetupError as error:
            self.deliver(ResultBatch("", errors=[str(error)]))
        if self.worker.stop.is_set():
            self.session.shouldstop = "the run was interrupted"
        if self._trouble:
            raise Failed("\n\n".join(self._trouble.values()))
        if not self._cases:
            pytest.skip(
                "; ".join(self._notices) or "no case ran within the budget and the selection"
            )

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return (
            str(excinfo.value)
            if excinfo.errisinstance(Failed)
            else super().repr_failure(excinfo, style)
        )

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name


class ProblemItem(FuzzItem):
    """A stored case that cannot be run, and so must not count as passed."""

    def __init__(self, *, problem: str, **item: Any) -> None:
        super().__init__(**item)
        self._problem = problem

    def work(self) -> None:
        raise SetupError(self._problem)


class ReplayItem(FuzzItem):
    """Runs one stored case again."""

    def __init__(self, *, loop: SearchLoop, stored: Finding, **item: Any) -> None:
        super().__init__(**item)
        self._loop, self.stored = loop, stored

    def work(self) -> None:
        self._loop.searcher.replay(self.stored, self.deliver)


class _Selection:
    """What pytest has kept of our items, after -k, --lf and the like."""

    def __init__(self, items: Sequence[pytest.Item]) -> None:
        self.stored = {each.stored.id for each in items if isinstance(each, ReplayItem)}
        self.slices: defaultdict[str, list[Slice]] = defaultdict(list)
        self.slices_from: dict[pytest.Item | None, int] = {None: 0}
        """How many slices there are from each item on, in all workers together."""

        left = sum(isinstance(each, SliceItem) for each in items)
        for each in items:
            self.slices_from[each] = left
            if isinstance(each, SliceItem):
                self.slices[each.part.target.name].append(each.part)
                left -= 1


_SELECTION = pytest.StashKey[_Selection]()


class SliceItem(FuzzItem):
    """Runs one slice of a target's search."""

    def __init__(
        self, *, loop: SearchLoop, part: Slice, stored: Sequence[Finding], **item: Any
    ) -> None:
        super().__init__(**item)
        self._loop, self.part, self._stored = loop, part, stored
        self._name, self._owed = part.target.name, owed_indices(part.target, self.worker.settings)

    @property
    def _selection(self) -> _Selection:
        if _SELECTION not in self.session.stash:
            self.session.stash[_SELECTION] = _Selection(self.session.items)
        return self.session.stash[_SELECTION]

    def work(self) -> None:
        part, loop, planned = self.part, self._loop, self.part.indices or range(0)
        begin = (self._name, part.target.claim, planned.start, planned.stop)
        untried = self.worker.link.call("begin", *begin)
        if part is self._selection.slices[self._name][0]:
            # --lf knows a finding by the slice that found it, and deselects its stored case.
            for each in (x for x in self._stored if x.id not in self._selection.stored):
                loop.searcher.replay(each, self.deliver)
        if part.indices is None:
            loop.run(self._leased(), self.deliver, self._end_of_share())
            return
        scouts, until = (
            part.target.claim["scouts"] if part.target.claim else (),
            self._end_of_share(),
        )
        owed = (x for x in untried if x in self._owed and (x not in scouts or time.time() < until))
        loop.run(owed, self.deliver)
        loop.run([x for x in untried if x not in self._owed], self.deliver, self._end_of_share())
        loop.run(self._retries(), self.deliver)

    def _end_of_share(self) -> float:
        """Return when this slice's equal share of the time left ends. A worker's last gets all."""
        later = self._selection.slices_from[self.following] / self.worker.workers
        now = time.time()
        return now + (self.worker.deadline() - now) / (1 + later)

    def _leased(self) -> Iterator[int]:
        while True:
            yield from self.worker.link.call("lease", self.worker.id, self._name, self._owed.stop)

    def _retries(self) -> Iterator[int]:
        """Yield signatures that may close the target's gaps, once its planned slices are done."""
        planned = self._selection.slices[self._name]
        if self.worker.settings.time:  # The later slices may never get their turn.
            planned = [each for each in planned if each.number < OWED_SLICES]
        while self.part in planned:
            answer = self.worker.link.call("conclude", self._name, self.part.number, len(planned))
            if answer["retry"] is None:
                self._trouble |= {each: each for each in answer["errors"]}
                return
            yield answer["retry"]
