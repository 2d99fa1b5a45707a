"""Gathers what the workers find, as they find it. It alone reads and writes the corpus.

Workers reach its public methods through a `Link`, so those take and return plain data.
"""

import base64
import os
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from fuzzops.core.batch import Harvest
from fuzzops.core.claim import Claim, next_retry
from fuzzops.core.finding import Finding
from fuzzops.core.settings import is_file
from fuzzops.core.tally import Tally
from fuzzops.corpus import store
from fuzzops.corpus.census import Census
from fuzzops.report.results import Report
from fuzzops.report.text import summary
from fuzzops.runner.pacing import GIVEN_UP, Pacing
from fuzzops.runner.selection import stored_cases


class Controller:
    def __init__(self, report: Report, words: list[str], replay: bool) -> None:
        self.report = report
        self.listeners: list[Callable[[list[Finding]], None]] = []
        self.used = False
        self.refusal: str | None = None
        self.planned: Callable[[int], None] = lambda count: None
        self._words, self._replay = words, replay
        self._pacing = Pacing(report.settings.shard)
        self._reached: dict[str, int] = {}
        self._retries: defaultdict[str, set[int]] = defaultdict(set)
        self.census = Census()
        # Read once: every worker must collect the same tests, also one that starts late.
        self.stored = cache(self._stored)

    def _stored(self) -> str:
        """Without the package's own cases, unless they are named: each worker has those."""
        settings = self.report.settings
        named = self._replay and not all(map(is_file, self._words))
        corpus = stored_cases(self._words, settings) if named else store.read([settings.corpus])
        return Harvest("", findings=corpus.findings, errors=corpus.problems).to_json()

    def files(self) -> dict[str, list[str]]:
        """By each file among the words, its whole path and its content."""
        paths = {word: Path(word).resolve() for word in filter(is_file, self._words)}
        return {
            word: [str(path), base64.b64encode(path.read_bytes()).decode()]
            for word, path in paths.items()
            if os.path.isfile(path)
        }

    def announce(self, count: int) -> None:
        self.planned(count)

    def count(self, census: dict[str, Any]) -> None:
        self.census.add(Census(**census))

    def refuse(self, reason: str) -> None:
        """A worker cannot load the targets."""
        self.refusal = self.refusal or reason

    def enrol(self, shares: dict[str, int]) -> None:
        self._pacing.enrol(shares)

    def note_absent(self, targets: list[str]) -> None:
        self.report.absent.update(targets)
        self.add(Harvest("", notices=[f"absent from the installed JAX: {', '.join(targets)}"]))

    def deliver(self, payload: str) -> list[str]:
        """The ids of the findings that now stand for their fault."""
        harvest = Harvest.from_json(payload)
        self.add(harvest)
        return [each.id for each in harvest.findings if self.report.holds(each)]

    def add(self, harvest: Harvest) -> None:
        self.used = True
        new = self.report.add(harvest)
        for listener in self.listeners:
            listener(new)

    def _tally(self, target: str) -> Tally:
        return self.report.tallies.get(target, Tally())

    def begin(
        self, item: str, target: str, claim: Claim | None, share: float | None
    ) -> dict[str, Any]:
        """A slice's seconds, and how far it came before if its worker was lost."""
        if claim is not None:
            self.report.claims[target] = claim
        seconds = None if share is None else self._pacing.grant(target, share)
        live = self._pacing.accounts[target].live
        return {"seconds": seconds, "reached": self._reached.get(item), "live": live}

    def lease(self, target: str, block: int, done: int) -> int:
        return self._pacing.lease(target, block, done)

    def conclude(self, target: str, planned: int) -> dict[str, Any]:
        """Once so many signatures are done: one more to try, or else the gaps that remain."""
        account = self._pacing.accounts[target]
        gaps = self.report.gaps(target) if account.tried >= planned else []
        if account.live and (index := next_retry(gaps, self._retries[target])) is not None:
            return {"retry": index, "errors": []}
        return {"retry": None, "errors": [f"{target}: {x.text}" for x in gaps if x.fails_the_run]}

    def tried(self, item: str, target: str, index: int, fatal: bool, broken: bool) -> bool:
        """Whether the target should go on."""
        self._reached[item] = index
        self._pacing.count(target, self._tally(target), fatal, broken)
        account = self._pacing.accounts[target]
        if account.deadly:
            self.add(Harvest("", notices=[f"{target} {GIVEN_UP}"]))
        return account.live

    def settle(self, target: str, granted: float, used: float, resume: int | None) -> None:
        self._pacing.settle(target, self._tally(target), granted, used, resume)

    def neediest(self, targets: list[str]) -> str | None:
        return self._pacing.neediest(targets)

    def summarize(self, terminal: Any) -> None:
        terminal.section("fuzzops")
        for finding in self.report.findings:
            where = (
                f"known: {finding.reason}"
                if finding.known
                else finding.replay or finding.unstorable
            )
            terminal.line(f"{finding!r} {where}")
        *lines, total = summary(self.report)
        for line in [*lines, total] if self.report.tallies else lines:
            terminal.line(line)
