"""A run of one target for `check` and `fuzz`: in the caller's process, unless that would end it."""

import io
import itertools
import math
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from fuzzops.core.batch import Harvest
from fuzzops.core.claim import next_retry
from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.core.settings import Settings
from fuzzops.corpus import homes, store
from fuzzops.engine.case_runner import Examiner
from fuzzops.engine.guard import Guard
from fuzzops.engine.plan import claim_of
from fuzzops.engine.search import Search
from fuzzops.engine.target import Target
from fuzzops.execution import pickling as shipping
from fuzzops.plugin import RUNS
from fuzzops.report.results import Report
from fuzzops.runner.entry import SPAWNED, Origin
from fuzzops.runner.executor import profile_of
from fuzzops.runner.pacing import GIVEN_UP, Pacing
from fuzzops.runner.recorder import Recorder
from fuzzops.runner.supervised_search import Foreman
from fuzzops.runner.watchdog import Orders, sentinel

_NOT_RUN = (
    "not run again, since it could end this process, and nothing was searched. Once the kernel "
    "is mended, delete {path}"
)


class Call:
    def __init__(self, target: Target, settings: Settings, first_only: bool) -> None:
        """With `first_only`, the search ends at the first serious finding."""
        settings = replace(settings, shard=(1, 1))  # Shards divide the items of a run, not a call.
        if (claim := claim_of(target, settings)) is None:
            raise SetupError(f"{target.name} takes none of the dtypes {', '.join(settings.dtypes)}")
        self.report = Report(settings)
        self.report.claims[target.name] = self._claim = claim
        self._target, self._settings, self._first_only = target, settings, first_only
        self._run = RUNS[-1] if RUNS and RUNS[-1].test else None

    def make(self, stored: Sequence[Finding]) -> None:
        """Replay these cases of the target, and search it."""
        target = self._target
        # The package's own cases are mended, or else covered by a known failure.
        fatal = [
            x for x in stored if x.failure.fatal and not str(x.path).startswith(str(store.SHIPPED))
        ]
        if homes.is_anonymous(target.name):
            fatal = [each for each in fatal if target.declares(target.restored(each.case))]
        known = Examiner(target, self._settings).known_failures
        foreseen = any(each.fatal or each.check == "hang" for each in known)
        obstacle = self._make_elsewhere(stored) if fatal or foreseen else ""
        if obstacle is None:
            return
        for each in fatal:
            each.notes = [_NOT_RUN.format(path=each.path), obstacle]
        if fatal:
            self.report.add(Harvest(target.name, findings=fatal))
            return
        if obstacle:  # Now, since the call may never return.
            print(f"fuzzops: {obstacle}", file=sys.stderr)
        try:
            self._make_here(stored)
        finally:
            target.release()

    def _indices(self, until: float) -> Iterator[int]:
        """Those that there is time for, and past the time those that a pass is owed."""
        count, name = self._settings.max_examples, self._target.name
        for index in range(count) if count else itertools.count():
            owed = index < self._claim["signatures"]
            if self._done() or (time.time() >= until and not owed):
                break
            yield index
        used: set[int] = set()
        while (retry := next_retry(self.report.gaps(name), used)) is not None:
            yield retry

    def _done(self) -> bool:
        findings = self.report.findings
        return self._first_only and not all(x.known or x.failure.slight for x in findings)

    def _until(self) -> float:
        return time.time() + (self._settings.time or math.inf)

    @contextmanager
    def _guard(self) -> Iterator[Guard]:
        if os.name != "posix" or "pydevd" in sys.modules:  # In an IDE's debugger, a case may wait.
            yield Guard()
            return
        source = replace(self._target.source(), listing=None)
        # A notebook or a script is the user's to interrupt. A test run has nobody watching.
        orders = Orders(vars(self._settings), vars(source), end_hangs=self._run is not None)
        watcher = sentinel(self._run and self._run.stderr, os.getpid())
        with watcher.watching(orders, None if self._target.built_in else self._target) as journal:
            recorder = Recorder(journal)
            with recorder.listening():
                yield recorder

    def _make_here(self, stored: Sequence[Finding]) -> None:
        until, report = self._until(), self.report
        unshrunk: list[Finding] = []

        def shrink(slight_too: bool) -> None:
            for each in [x for x in unshrunk if slight_too or not x.failure.slight]:
                unshrunk.remove(each)
                if report.holds(each):
                    report.add(Harvest("", findings=[search.shrunk(each)], replaces=each.id))

        @contextmanager
        def harvested() -> Iterator[Harvest]:
            """Findings are stored before shrinking or the next step can end the process."""
            harvest = Harvest(self._target.name)
            try:
                yield harvest
            finally:
                report.add(harvest)
            if self._settings.shrink:
                unshrunk.extend(x for x in harvest.findings if x.order >= 0 and not x.known)
            shrink(slight_too=False)  # The time is better spent looking for a worse fault.

        with self._guard() as guard:
            search = Search(self._target, replace(self._settings, shrink=False), guard)
            with harvested() as harvest:
                for each in stored:
                    with _naming(each):
                        search.replay(each, harvest)
                search.run_written_cases(harvest)
            for index in self._indices(until):
                with harvested() as harvest:
                    search.run([index], harvest, until)
            shrink(slight_too=True)

    def _origin(self) -> Origin:
        if self._target.built_in:
            return Origin([self._target.name])
        try:
            shipping.pack(self._target, pickled := io.BytesIO())
        except SetupError:
            source = self._target.source()
            if not source.file or source.module == "__main__":
                raise  # Importing the main script would run this call again.
            return Origin([source.file])
        return Origin(pickled=shipping.as_text(pickled))

    def _make_elsewhere(self, stored: Sequence[Finding]) -> str | None:
        """Returns the obstacle, if no new process can reach the target."""
        name = self._target.name
        obstacle = f"no other process could run {name}"
        if os.name != "posix" or SPAWNED.is_set():
            return obstacle
        with ExitStack() as cleanup:
            try:
                foreman = cleanup.enter_context(closing(Foreman(self._origin(), self._settings)))
                reached = foreman.describe([name])
            except SetupError as error:
                return f"{obstacle}: {error}"
            if not reached:
                return f"{obstacle}: it cannot be pickled, and is not at the top of a file"
            self._make_through(foreman, stored)
        return None

    def _make_through(self, foreman: Foreman, stored: Sequence[Finding]) -> None:
        profile, pacing = profile_of(self._target, self._settings), Pacing((1, 1))

        def deliver(harvest: Harvest) -> list[Finding]:
            if harvest.errors:
                raise SetupError(harvest.errors[0])
            self.report.add(harvest)
            return list(filter(self.report.holds, harvest.findings))

        for each in stored:
            foreman.replay(profile, each, deliver)
        foreman.search(profile, None, deliver)
        foreman.shrink_all(deliver)
        foreman.until = until = self._until()
        for index in self._indices(until):
            outcome = foreman.search(profile, index, deliver)
            pacing.count(profile.name, self.report.tallies[profile.name], *outcome)
            foreman.shrink_all(deliver)
            if pacing.accounts[profile.name].deadly:
                deliver(Harvest("", notices=[f"{profile.name} {GIVEN_UP}"]))
                break


@contextmanager
def _naming(stored: Finding) -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise SetupError(
            f"{stored.path}: {error}. If that call is illegal now, delete the file"
        ) from error
