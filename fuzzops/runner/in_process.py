"""A run of one target for `check` and `fuzz`: in the caller's process, unless that would end it."""

import itertools
import math
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from fuzzops.corpus import store
from fuzzops.engine.examiner import Examiner
from fuzzops.engine.guard import Guard
from fuzzops.engine.plan import Plan
from fuzzops.engine.search import Search
from fuzzops.errors import SetupError
from fuzzops.finding import Finding
from fuzzops.harvest import Harvest
from fuzzops.isolation.entry import ASSIGNMENTS, SPAWNED, Origin
from fuzzops.isolation.executor import profile_of
from fuzzops.isolation.foreman import Foreman
from fuzzops.isolation.recorder import Recorder
from fuzzops.isolation.sentinel import Orders, sentinel
from fuzzops.ledger import Report
from fuzzops.plugin import RUNS
from fuzzops.runner.pacing import GIVEN_UP, Pacing
from fuzzops.settings import Settings
from fuzzops.tally import Tally
from fuzzops.targets.base import Target

_NOT_RUN = (
    "not run again, since it could end this process, and nothing was searched. Once the kernel "
    "is mended, delete {path}"
)


class Call:
    def __init__(self, target: Target, settings: Settings, first_only: bool) -> None:
        self.report = Report(settings)
        self.problems: list[str] = []
        self._target, self._settings, self._first_only = target, settings, first_only
        self._errors: list[str] = []
        self._run = RUNS[-1] if RUNS and RUNS[-1].test else None
        if self._run:
            self._run.calls.append(self)

    def make(self) -> None:
        if ASSIGNMENTS and self._run:
            self._follow(len(self._run.calls))
            return
        try:
            self._make()
        except SetupError as error:
            self._errors.append(str(error))
            raise

    def _outcome(self) -> Harvest:
        name, report = self._target.name, self.report
        return Harvest(
            name,
            tally=report.tallies.get(name, Tally()),
            findings=report.findings,
            notices=[*self.problems, *report.notices],
            errors=self._errors,
        )

    def _follow(self, number: int) -> None:
        """In a process spawned for one call of a test, those before it end as they first did."""
        origin = ASSIGNMENTS[0].origin
        if number == origin.call:
            ASSIGNMENTS.pop().serve(lambda: {self._target.name: self._target})
        outcome = Harvest.from_json(origin.earlier[number - 1])
        if outcome.errors:
            raise SetupError(outcome.errors[0])
        self.report = Report(replace(self._settings, corpus=None))
        self.report.add(outcome)

    def _make(self) -> None:
        target, settings = self._target, self._settings
        if Plan(target, settings).empty:
            raise SetupError(f"{target.name} takes none of the dtypes {', '.join(settings.dtypes)}")
        corpus = store.read([store.SHIPPED if target.built_in else None, settings.corpus])
        self.problems = corpus.problems
        stored = [each for each in corpus.findings if each.target == target.name]
        # The package's own cases are mended, or else covered by a known failure.
        fatal = [
            x for x in stored if x.failure.fatal and not str(x.path).startswith(str(store.SHIPPED))
        ]
        known = Examiner(target, settings).known_failures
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
        self._make_here(stored)

    def _indices(self, until: float) -> Iterator[int]:
        count = self._settings.max_examples
        indices: Iterable[int] = range(count) if count else itertools.count()
        return itertools.takewhile(lambda _: time.time() < until and not self._done(), indices)

    def _done(self) -> bool:
        return self._first_only and not all(each.known for each in self.report.findings)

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
        with sentinel(self._run and self._run.stderr, os.getpid()).watching(orders) as journal:
            recorder = Recorder(journal)
            with recorder.listening():
                yield recorder

    def _make_here(self, stored: list[Finding]) -> None:
        until = self._until()

        @contextmanager
        def harvested() -> Iterator[Harvest]:
            """Each step's findings are stored before the next can end the process."""
            harvest = Harvest(self._target.name)
            try:
                yield harvest
            finally:
                self.report.add(harvest)

        with self._guard() as guard:
            search = Search(self._target, self._settings, guard)
            with harvested() as harvest:
                for each in stored:
                    search.replay(each, harvest)
                search.run_written_cases(harvest)
            for index in self._indices(until):
                with harvested() as harvest:
                    search.run([index], harvest, until)

    def _origin(self) -> Origin | None:
        if self._run and self._run.test:
            calls = self._run.calls
            earlier = [each._outcome().to_json() for each in calls[: calls.index(self)]]
            return replace(self._run.origin(self._run.test), call=len(earlier) + 1, earlier=earlier)
        if self._target.built_in:
            return Origin([self._target.name])
        source = self._target.source()
        # Importing the main script would run this call again.
        return Origin([source.file]) if source.file and source.module != "__main__" else None

    def _make_elsewhere(self, stored: list[Finding]) -> str | None:
        """Returns the obstacle, if no new process can reach the target."""
        name = self._target.name
        obstacle = f"no other process could run {name}"
        if os.name != "posix" or SPAWNED.is_set():
            return obstacle
        if (origin := self._origin()) is not None:
            with closing(Foreman(origin, self._settings)) as foreman:
                try:
                    reached, _ = foreman.describe([name])
                except SetupError as error:
                    return f"{obstacle}: {error}"
                if reached:
                    self._make_through(foreman, stored)
                    return None
        return f"{obstacle}: that takes a pytest test, or a Kernel at the top of an imported file"

    def _make_through(self, foreman: Foreman, stored: list[Finding]) -> None:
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
