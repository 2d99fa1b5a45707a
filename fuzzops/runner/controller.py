"""Gathers what the workers find, as they find it. It alone reads and writes the corpus.

Workers reach its public methods through a `Link`, so those take and return plain data.
"""

import base64
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from fuzzops.corpus import store
from fuzzops.finding import Finding
from fuzzops.harvest import Harvest
from fuzzops.ledger import Report
from fuzzops.report.text import summary
from fuzzops.runner.pacing import GIVEN_UP, Pacing
from fuzzops.runner.selection import stored_cases
from fuzzops.settings import is_file
from fuzzops.tally import Tally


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
            if path.is_file()
        }

    def announce(self, count: int) -> None:
        self.planned(count)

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

    def begin(self, item: str, target: str, share: float | None) -> dict[str, Any]:
        """A slice's seconds, and how far it came before if its worker was lost."""
        seconds = None if share is None else self._pacing.grant(target, share)
        live = self._pacing.accounts[target].live
        return {"seconds": seconds, "reached": self._reached.get(item), "live": live}

    def lease(self, target: str, block: int) -> int:
        return self._pacing.lease(target, block)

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
        for line in summary(self.report):
            terminal.line(line)
