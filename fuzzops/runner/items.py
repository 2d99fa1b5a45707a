"""The pytest items: one for each stored case, and one for each slice of a target."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pytest

from fuzzops.core.batch import Harvest
from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.corpus import store
from fuzzops.runner.jobs import Profile
from fuzzops.runner.slicing import Slice, in_shard, owed_indices, share_of, slices
from fuzzops.runner.supervised_search import Foreman
from fuzzops.runner.worker import Worker

_SPARE_SLICE_SECONDS = 2.0
_PLACES = pytest.StashKey[dict[pytest.Item, int]]()


class Failed(Exception):
    """Its message is the whole report."""


class FuzzItem(pytest.Item):
    def __init__(self, *, worker: Worker, foreman: Foreman, **node: Any) -> None:
        super().__init__(**node)
        self.worker, self.foreman = worker, foreman
        self.following: pytest.Item | None = None
        """The next item of this process."""

        self._trouble: dict[str, str] = {}
        self._notices: list[str] = []
        self._cases = 0

    def work(self) -> None:
        raise NotImplementedError

    def deliver(self, harvest: Harvest) -> list[Finding]:
        """A fault fails the one item that reported it first."""
        standing = self.worker.deliver(harvest)
        self._trouble.pop(harvest.replaces or "", None)
        self._trouble |= {each.id: str(each) for each in standing if not each.known}
        self._trouble |= {each: each for each in harvest.errors}
        self._notices += harvest.notices
        self._cases += harvest.tally.cases + harvest.tally.replayed
        return standing

    def runtest(self) -> None:
        self.worker.turn_to(self.foreman)
        try:
            if not self.worker.stop.is_set():
                self.work()
        except SetupError as error:
            self.deliver(Harvest("", errors=[str(error)]))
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
    def __init__(self, *, target: Profile, stored: Finding, **item: Any) -> None:
        super().__init__(**item)
        self.target, self.stored = target, stored

    def work(self) -> None:
        self.foreman.replay(self.target, self.stored, self.deliver)


@dataclass
class _Selected:
    """What pytest has kept of one target's items."""

    slices: list["SliceItem"] = field(default_factory=list)
    stored: set[str] = field(default_factory=set)


_SELECTED = pytest.StashKey[dict[str, _Selected]]()


class SliceItem(FuzzItem):
    def __init__(self, *, part: Slice, stored: Sequence[Finding], **item: Any) -> None:
        super().__init__(**item)
        self.part, self._stored = part, stored
        self._owed = owed_indices(part.target, self.worker.settings)

    @property
    def _selected(self) -> _Selected:
        if _SELECTED not in self.session.stash:
            by_target = self.session.stash[_SELECTED] = defaultdict(_Selected)
            for each in self.session.items:
                if isinstance(each, SliceItem):
                    by_target[each.part.target.name].slices.append(each)
                elif isinstance(each, ReplayItem):
                    by_target[each.target.name].stored.add(each.stored.id)
        return self.session.stash[_SELECTED][self.part.target.name]

    def _slices_left(self, item: pytest.Item | None) -> int:
        """From this item on, in all workers together."""
        if _PLACES not in self.session.stash:
            left, places = 0, {}
            for each in reversed(self.session.items):
                places[each] = left = left + isinstance(each, SliceItem)
            self.session.stash[_PLACES] = places
        return 0 if item is None else self.session.stash[_PLACES][item]

    def _time_left(self) -> float:
        return 0.0 if self.worker.stop.is_set() else self.worker.deadline() - time.time()

    def work(self) -> None:
        target, link = self.part.target, self.worker.link
        self.deliver(Harvest(target.name, target.by_user))
        if self is self._selected.slices[0]:
            # --lf knows a finding by the slice that found it, and deselects its stored case.
            for each in (x for x in self._stored if x.id not in self._selected.stored):
                self.foreman.replay(target, each, self.deliver)
        turns = max(self._slices_left(self) / self.worker.workers, 1)
        timed = self.worker.settings.time and (self.part.indices or [-1])[-1] not in self._owed
        share = max(self._time_left(), 0) / turns if timed else None
        granted = link.call("begin", self.nodeid, target.name, target.claim, share)
        seconds = math.inf if share is None else granted["seconds"]
        if self.part.indices is None:
            self._search_for(target, seconds)
        elif granted["live"]:
            start = (
                self.part.indices.start if granted["reached"] is None else granted["reached"] + 1
            )
            self._search_through(range(start, self.part.indices.stop), seconds)
        self._conclude()
        if self.part.indices is None and not self._slices_left(self.following):
            self._use_spare_time()

    def _search_through(self, indices: range, seconds: float) -> None:
        for index in indices:
            if (seconds <= 0 and index not in self._owed) or self._time_left() <= 0:
                return
            used, goes_on = self._try(self.part.target, index)
            if not goes_on:
                return
            seconds -= used

    def _conclude(self) -> None:
        """The slice that completes a target's plan tries to close its gaps, or fails for them."""
        target = self.part.target
        planned = sum(len(each.part.indices or ()) for each in self._selected.slices)
        if self.worker.settings.time:
            planned = min(planned, len(self._owed)) or 1
        while self._time_left() > 0:
            answer = self.worker.link.call("conclude", target.name, planned)
            if answer["retry"] is None:
                if self.part.indices is not None:
                    self._trouble |= {each: each for each in answer["errors"]}
                return
            self._try(target, answer["retry"])

    def _try(self, target: Profile, index: int) -> tuple[float, bool]:
        """The seconds that a signature took, less shrinking, and whether the slice goes on."""
        foreman, started = self.foreman, time.time()
        if index == 0:
            foreman.search(target, None, self.deliver)
        fatal, broken = foreman.search(target, index, self.deliver)
        used = time.time() - started
        live = self.worker.link.call("tried", self.nodeid, target.name, index, fatal, broken)
        foreman.shrink_all(self.deliver)
        return used, live and not broken

    def _search_for(self, target: Profile, seconds: float) -> None:
        """However short its time is, a slice that starts in time tries one signature."""
        index, used, goes_on = None, 0.0, True
        while goes_on and used < seconds and self._time_left() > 0:
            if index is None:
                owed = len(owed_indices(target, self.worker.settings))
                index = self.worker.link.call("lease", target.name, target.block, owed)
            took, goes_on = self._try(target, index)
            used += took
            index = index + 1 if (index + 1) % target.block else None
        if used:
            self.worker.link.tell("settle", target.name, seconds, used, index)

    def _use_spare_time(self) -> None:
        """The last item of a worker lasts until the end."""
        targets = {
            each.part.target.name: each.part.target
            for each in self.session.items
            if isinstance(each, SliceItem) and each.foreman is self.foreman
        }
        while self._time_left() > 0 and (name := self.worker.link.call("neediest", list(targets))):
            self._search_for(targets[name], _SPARE_SLICE_SECONDS)


class Items:
    """Makes the items of one collector."""

    def __init__(self, parent: pytest.Collector, worker: Worker, foreman: Foreman) -> None:
        self._parent, self._worker, self._foreman = parent, worker, foreman

    def _item(self, kind: type[FuzzItem], name: str, **fields: Any) -> FuzzItem:
        prefix = self._parent.nodeid if isinstance(self._parent, pytest.Module) else "fuzzops"
        shared = {"worker": self._worker, "foreman": self._foreman}
        return kind.from_parent(
            self._parent, name=name, nodeid=f"{prefix}::{name}", **shared, **fields
        )

    def _present(self, targets: Sequence[Profile]) -> list[Profile]:
        if absent := [each.name for each in targets if each.absent]:
            self._worker.link.tell("note_absent", absent)
        return [each for each in targets if not each.absent]

    def replays(self, targets: Sequence[Profile], corpus: store.Contents) -> Iterator[FuzzItem]:
        """The cases of these targets, and the problems of the whole corpus."""
        for target in self._present(targets):
            for stored in self._cases_of(target, corpus):
                name = f"{target.name}[case-{stored.id}]"
                yield self._item(ReplayItem, name, target=target, stored=stored)
        for number, problem in enumerate(corpus.problems):
            yield self._item(ProblemItem, f"corpus[unusable-{number}]", problem=problem)

    def _cases_of(self, target: Profile, corpus: store.Contents) -> list[Finding]:
        own = (each for each in corpus.findings if each.target == target.name)
        return [each for each in own if in_shard(each.id, self._worker.settings)]

    def searches(self, targets: Sequence[Profile], corpus: store.Contents) -> list[FuzzItem]:
        """Stored cases first, then the first slice of every target, then the second."""
        worker = self._worker
        targets = self._present(targets)
        worker.link.tell("enrol", {each.name: share_of(each, targets) for each in targets})
        # One finding's shrinking must leave time for the other targets.
        self._foreman.shrink_share = 1.0 if len(targets) == 1 else 0.5
        stored = {each.name: self._cases_of(each, corpus) for each in targets}
        return [
            *self.replays(targets, corpus),
            *(
                self._item(
                    SliceItem, f"{x.target.name}[{x.number}]", part=x, stored=stored[x.target.name]
                )
                for x in slices(targets, worker.settings, worker.workers)
            ),
        ]
