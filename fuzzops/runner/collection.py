"""Makes the pytest items of some targets and their stored cases."""

from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from fuzzops.core.finding import Finding
from fuzzops.corpus import store
from fuzzops.engine.loop import SearchLoop
from fuzzops.runner.items import FuzzItem, ProblemItem, ReplayItem, SliceItem
from fuzzops.runner.jobs import Profile
from fuzzops.runner.slicing import in_shard, slices
from fuzzops.runner.supervised_search import SupervisedSearch
from fuzzops.runner.supervisor import Supervisor
from fuzzops.runner.worker import Worker

_SHRINK_SHARE = 0.5  # of the time that is left, if other targets are waiting


class Collection:
    """Builds the pytest items of the targets that one supervisor runs."""

    def __init__(
        self,
        parent: pytest.Collector,
        worker: Worker,
        supervisor: Supervisor,
        targets: Sequence[Profile],
        corpus: store.Contents,
    ) -> None:
        self._parent, self._worker, self._supervisor = parent, worker, supervisor
        self._targets, self._problems = targets, corpus.problems
        self._present = [each for each in targets if not each.absent]
        self._loops = {each.name: self._loop(each) for each in self._present}
        self._stored: dict[str, list[Finding]] = {name: [] for name in self._loops}
        for each in corpus.findings:
            if each.target in self._stored and in_shard(each.id, worker.settings):
                self._stored[each.target].append(each)

    def _loop(self, target: Profile) -> SearchLoop:
        share = _SHRINK_SHARE if len(self._present) > 1 else 1.0
        search = SupervisedSearch(self._supervisor, target, share)
        return SearchLoop(
            target.name, search, self._worker.settings.shrink, self._supervisor.is_over
        )

    def items(self, search: bool = True) -> list[FuzzItem]:
        """List the stored cases first, then the first slice of every target, then the second."""
        items = [*self._replays(), *(self._slices() if search else ())]
        by_user = [each.name for each in self._targets if each.by_user]
        absent = [each.name for each in self._targets if each.absent]
        self._worker.link.call(
            "collected", len(self._targets if search else items), by_user, absent
        )
        return items

    def _replays(self) -> Iterator[FuzzItem]:
        for name, loop in self._loops.items():
            for stored in self._stored[name]:
                yield self._item(ReplayItem, f"{name}[case-{stored.id}]", loop=loop, stored=stored)
        for number, problem in enumerate(self._problems):
            yield self._item(ProblemItem, f"corpus[unusable-{number}]", problem=problem)

    def _slices(self) -> Iterator[FuzzItem]:
        for part in slices(self._present, self._worker.settings, self._worker.workers):
            name = part.target.name
            loop, stored = self._loops[name], self._stored[name]
            yield self._item(
                SliceItem, f"{name}[{part.number}]", loop=loop, part=part, stored=stored
            )

    def _item(self, kind: type[FuzzItem], name: str, **fields: Any) -> FuzzItem:
        prefix = self._parent.nodeid if isinstance(self._parent, pytest.Module) else "fuzzops"
        fields |= {"worker": self._worker, "supervisor": self._supervisor}
        return kind.from_parent(self._parent, name=name, nodeid=f"{prefix}::{name}", **fields)
