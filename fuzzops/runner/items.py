"""The pytest items: one for each stored case, and one for each slice of a target."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pytest

from fuzzops.corpus import store
from fuzzops.engine.devices import require_device
from fuzzops.engine.plan import BLOCK, default_signatures
from fuzzops.engine.search import Search
from fuzzops.errors import SetupError
from fuzzops.finding import Finding
from fuzzops.harvest import Harvest
from fuzzops.settings import Settings, share_accelerators
from fuzzops.targets import registry
from fuzzops.targets.base import Target

_SLICE_SECONDS = 10  # of a timed run, so that progress shows and workers end together
_SHRINK_GRACE = 3.0


@dataclass
class Schedule:
    """What the items of one process share."""

    settings: Settings
    workers: int
    started: float | None
    """When the time began to count. None: with the first item."""

    searches: dict[str, Search] = field(default_factory=dict)
    kernels: dict[str, Target] = field(default_factory=dict)

    def search(self, target: Target) -> Search:
        if target.name not in self.searches:
            share_accelerators()
            require_device(self.settings.device)
            self.searches[target.name] = Search(target, self.settings)
        return self.searches[target.name]

    def deadline(self) -> float:
        if self.settings.time is None:
            return math.inf
        self.started = self.started or time.time()
        # The last compile and the report need a moment too.
        return self.started + self.settings.time - min(1.5, self.settings.time / 10)

    def signatures(self, target: Target) -> int | None:
        """How many the target gets. None: as many as there is time for."""
        if self.settings.max_examples or self.settings.time:
            return self.settings.max_examples
        return default_signatures(target)

    def slices(self, target: Target, targets: int) -> int:
        count = self.signatures(target)
        if count is None:
            assert self.settings.time is not None
            each = math.ceil(self.settings.time / _SLICE_SECONDS / targets * self.workers)
            return (
                max(1, each)
                if targets >= 2 * self.workers
                else self.workers * math.ceil(each / self.workers)
            )
        for_every_worker = min(math.ceil(2 * self.workers / targets), math.ceil(count / 3))
        return max(math.ceil(count / BLOCK), for_every_worker if self.workers > 1 else 1)


class Failed(Exception):
    """Its message is the whole report."""


class FuzzItem(pytest.Item):
    def __init__(self, *, schedule: Schedule, target: Target | None, **node: Any) -> None:
        super().__init__(**node)
        self.schedule = schedule
        self.target = target
        self.harvest = Harvest(target.name, not target.built_in) if target else Harvest("")

    def work(self) -> None:
        raise NotImplementedError

    def runtest(self) -> None:
        harvest = self.harvest
        try:
            self.work()
        except SetupError as error:
            harvest.errors.append(str(error))
        if trouble := [*(str(x) for x in harvest.findings if not x.known), *harvest.errors]:
            raise Failed("\n\n".join(trouble))
        if not harvest.tally.cases + harvest.tally.replayed:
            pytest.skip(
                "; ".join(harvest.notices) or "no case ran within the budget and the selection"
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
        super().__init__(target=None, **item)
        self._problem = problem

    def work(self) -> None:
        raise SetupError(self._problem)


class ReplayItem(FuzzItem):
    def __init__(self, *, stored: Finding, **item: Any) -> None:
        super().__init__(**item)
        self._stored = stored

    def work(self) -> None:
        assert self.target is not None
        if time.time() > self.schedule.deadline():
            self.harvest.notices.append("time ran out before every stored case was replayed")
            return
        try:
            self.schedule.search(self.target).replay(self._stored, self.harvest)
        except SetupError as error:
            raise SetupError(f"{self._stored.path}: {error}") from error


class SliceItem(FuzzItem):
    def __init__(self, *, number: int, of: int, **item: Any) -> None:
        super().__init__(**item)
        self._number = number
        self._of = of

    def _indices(self, target: Target) -> Iterator[int]:
        count = self.schedule.signatures(target)
        if count is not None:
            return iter(
                range(count * self._number // self._of, count * (self._number + 1) // self._of)
            )
        blocks = itertools.count(self._number, self._of)
        return (block * BLOCK + offset for block in blocks for offset in range(BLOCK))

    def work(self) -> None:
        assert self.target is not None
        search, deadline, now = (
            self.schedule.search(self.target),
            self.schedule.deadline(),
            time.time(),
        )
        slices = [each for each in self.session.items if isinstance(each, SliceItem)]
        turns = max((len(slices) - slices.index(self)) / self.schedule.workers, 1)
        search.shrink_until = deadline + _SHRINK_GRACE
        if self._number == 0 and now < deadline:
            search.run_written_cases(self.harvest)
        try:
            # However short its share is, a slice that starts in time tries one signature.
            indices = self._indices(self.target)
            search.run(itertools.islice(indices, 1), self.harvest, deadline)
            search.run(indices, self.harvest, now + (deadline - now) / turns)
        finally:
            search.examiner.forget_programs()


def _item(kind: type[FuzzItem], parent: pytest.Collector, name: str, **fields: Any) -> FuzzItem:
    prefix = parent.nodeid if isinstance(parent, pytest.Module) else "fuzzops"
    return kind.from_parent(parent, name=name, nodeid=f"{prefix}::{name}", **fields)


def replay_items(
    parent: pytest.Collector,
    schedule: Schedule,
    targets: Sequence[Target],
    corpus: store.Contents,
    every: bool,
) -> Iterator[FuzzItem]:
    """With `every`, a case of some other target is a problem; without, it is passed over."""
    by_name = {each.name: each for each in targets}
    problems = list(corpus.problems)
    for stored in corpus.findings:
        if target := by_name.get(stored.target):
            name = f"{target.name}[case-{stored.id}]"
            yield _item(ReplayItem, parent, name, schedule=schedule, target=target, stored=stored)
        elif every:
            problems.append(f"{stored.path}: {registry.not_found(stored.target)}")
    for number, problem in enumerate(problems):
        yield _item(
            ProblemItem, parent, f"corpus[unusable-{number}]", schedule=schedule, problem=problem
        )


def fuzz_items(
    parent: pytest.Collector, schedule: Schedule, targets: Sequence[Target]
) -> list[FuzzItem]:
    """Stored cases first, then the first slice of every target, then the second."""
    for target in targets:
        if not target.built_in:
            registry.claim(schedule.kernels, target)
    corpus = store.read([schedule.settings.corpus, store.SHIPPED])
    items = list(replay_items(parent, schedule, targets, corpus, every=False))
    counts = [schedule.slices(target, len(targets)) for target in targets]
    for number in range(max(counts, default=0)):
        items += [
            _item(
                SliceItem,
                parent,
                f"{target.name}[{number}]",
                schedule=schedule,
                target=target,
                number=number,
                of=count,
            )
            for target, count in zip(targets, counts)
            if number < count
        ]
    return items
