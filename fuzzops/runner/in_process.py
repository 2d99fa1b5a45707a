"""A run of one target for `check` and `fuzz`: in the caller's process, unless that would end it."""

import itertools
import math
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace

from fuzzops.core.batch import ResultBatch
from fuzzops.core.claim import next_retry
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.core.finding import Finding
from fuzzops.core.platform import Platform
from fuzzops.core.settings import Settings
from fuzzops.corpus import homes, store
from fuzzops.engine.claiming import claim_of
from fuzzops.engine.guard import DeviceLost, Guard
from fuzzops.engine.loop import SearchLoop
from fuzzops.engine.search import Search
from fuzzops.engine.target import Target
from fuzzops.execution.devices import claim_device, platform_of
from fuzzops.execution.pickling import pack
from fuzzops.oracle.baseline import accepted
from fuzzops.report.notebook import NotebookReport
from fuzzops.runner.origin import SPAWNED, Origin
from fuzzops.runner.recorder import Recorder
from fuzzops.runner.run import RUNS
from fuzzops.runner.supervised_search import SupervisedSearch
from fuzzops.runner.supervisor import Supervisor
from fuzzops.runner.watchdog import Orders, watchdog
from fuzzops.suites.registry import is_users

_NOT_RUN = (
    "not run again, since it could end this process, and nothing was searched. Once the kernel "
    "is fixed, delete {path}"
)


@dataclass
class _Device:
    """The device of this process."""

    why_lost: str = ""
    """Why it can run no more cases, once that is so."""

    def lose(self, failure: Failure) -> None:
        self.why_lost = f"{failure.case.target} has left this process's device unusable"


DEVICE = _Device()


class DirectRun:
    """Replays and searches one target without pytest items, and gathers the results in `report`."""

    def __init__(self, target: Target, settings: Settings, first_only: bool) -> None:
        """Set up the run. With `first_only`, the search ends at the first serious finding."""
        settings = replace(settings, shard=(1, 1))  # Shards divide the items of a run, not a call.
        if (claim := claim_of(target, settings)) is None:
            raise SetupError(f"{target.name} takes none of the dtypes {', '.join(settings.dtypes)}")
        self.report = NotebookReport(settings)
        self.report.claims[target.name] = self._claim = claim
        self._target, self._settings, self._first_only = target, settings, first_only
        self._run = RUNS[-1] if RUNS and RUNS[-1].test else None

    def search(self, stored: Sequence[Finding]) -> None:
        """Replay these cases of the target, and search it."""
        target = self._target
        # The package's own cases are fixed, or else covered by a known failure.
        fatal = [x for x in stored if x.failure.fatal and not store.is_shipped(x)]
        if homes.is_anonymous(target.name):
            fatal = [x for x in fatal if target.space.declares(target.space.restored(x.case))]
        known = [*target.known, *accepted(self._settings.baseline, target.name, target.space.site)]
        # Asking for the platform would start the backend, and keep a TPU from the other process.
        foreseen = any(x._ends_the_process and x._in_range() for x in known)
        is_risky = fatal or DEVICE.why_lost or (foreseen and self._settings.known)
        obstacle = self._search_elsewhere(stored) if is_risky else ""
        if obstacle is None:
            return
        for each in fatal:
            each.notes = [_NOT_RUN.format(path=each.path), obstacle]
        if fatal:
            self.report.add(ResultBatch(target.name, findings=fatal))
            return
        if DEVICE.why_lost:
            raise SetupError(f"{DEVICE.why_lost}, and {obstacle}")
        if obstacle:  # Print it now, since the call may never return.
            print(f"fuzzops: {obstacle}", file=sys.stderr)
        self._search_here(stored)

    def _search_here(self, stored: Sequence[Finding]) -> None:
        target, settings = self._target, self._settings
        platform = platform_of(claim_device(settings))
        try:
            with self._guard(platform) as guard:
                search = Search(target, settings, guard)
                self._search(search, stored)
        except DeviceLost as lost:
            DEVICE.lose(lost.failure)
            self._go_on_after(search.finding(lost.failure, 0), stored)
        finally:
            target.reference.release()

    def _go_on_after(self, lost: Finding, stored: Sequence[Finding]) -> None:
        """Keep the case that has lost the device. Shrink it, and search on, in a new process."""
        if replayed := next((each for each in stored if each.id == lost.id), None):
            lost = lost.as_replay_of(replayed)
        kept = self._deliver(ResultBatch(lost.target, findings=[lost], platform=lost.platform))
        unshrunk = [each for each in kept if not each.known and not replayed]
        others = [each for each in stored if each is not replayed]
        if obstacle := self._search_elsewhere(others, unshrunk):
            why = f"{DEVICE.why_lost}, and {obstacle}"
            self.report.notices.append(f"the search ended early: {why}")

    def _search(self, search: Search | SupervisedSearch, stored: Sequence[Finding]) -> None:
        name, settings = self._target.name, self._settings
        search.until = time.time() + (settings.time or math.inf)
        for each in stored:
            search.replay(each, self._deliver)
        loop = SearchLoop(name, search, settings.shrink, self._has_its_finding)
        loop.run(self._indices(search.until), self._deliver)

    def _deliver(self, batch: ResultBatch) -> list[Finding]:
        if batch.errors:
            raise SetupError(batch.errors[0])
        self.report.add(batch)
        return self.report.standing(batch)

    def _indices(self, until: float) -> Iterator[int]:
        """Yield the signatures that there is time for, and then those that a pass needs."""
        count = self._settings.max_examples
        for index in range(count) if count else itertools.count():
            if time.time() >= until and index >= self._claim["signatures"]:
                break
            yield index
        used: set[int] = set()
        while (retry := next_retry(self.report.gaps(self._target.name), used)) is not None:
            yield retry

    def _has_its_finding(self) -> bool:
        findings = self.report.findings
        return self._first_only and not all(x.known or x.failure.slight for x in findings)

    @contextmanager
    def _guard(self, platform: Platform) -> Iterator[Guard]:
        if os.name != "posix" or "pydevd" in sys.modules:  # In an IDE's debugger, a case may wait.
            yield Guard()
            return
        source, pickled = replace(self._target.subject.source(), listing=None, invariant=None), b""
        if is_users(self._target):
            with suppress(SetupError):
                pickled = pack(self._target)
        # A notebook or a script is the user's to interrupt. A test run has nobody watching.
        orders = Orders(self._settings, vars(source), platform, end_hangs=self._run is not None)
        watcher = watchdog(self._run and self._run.stderr, os.getpid())
        with watcher.watching(orders, pickled) as journal:
            recorder = Recorder(journal)
            with recorder.listening():
                yield recorder

    def _origin(self) -> Origin:
        if not is_users(self._target):
            return Origin([self._target.name])
        try:
            return Origin(pickled=pack(self._target))
        except SetupError:
            source = self._target.subject.source()
            if not source.file or source.module == "__main__":
                raise  # Importing the main script would run this call again.
            return Origin([source.file])

    def _search_elsewhere(
        self, stored: Sequence[Finding], unshrunk: Sequence[Finding] = ()
    ) -> str | None:
        """Search in a supervised process, or return why none can reach the target."""
        name = self._target.name
        obstacle = f"no other process could run {name}"
        if os.name != "posix" or SPAWNED.is_set():
            return obstacle
        with ExitStack() as cleanup:
            try:
                supervisor = Supervisor(self._origin(), self._settings)
                reached = cleanup.enter_context(closing(supervisor)).describe([name])
            except SetupError as error:
                return f"{obstacle}: {error}"
            if not reached:
                return f"{obstacle}: it cannot be pickled, and is not at the top of a file"
            search = SupervisedSearch(supervisor, reached[0])
            for each in unshrunk if self._settings.shrink else ():
                smaller = search.shrunk(each, self._deliver)
                self._deliver(ResultBatch(name, findings=[smaller], replaces=each.id))
            self._search(search, stored)
        return None
