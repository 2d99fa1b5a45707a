"""Gathers what the items bring back. It alone writes to the corpus."""

from collections.abc import Callable
from typing import Any

import pytest

from fuzzops.finding import Finding
from fuzzops.harvest import Harvest
from fuzzops.ledger import Report
from fuzzops.report.text import summary


class Controller:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.listeners: list[Callable[[list[Finding]], None]] = []

    def receive(self, test: pytest.TestReport, payload: str | None) -> None:
        harvest = Harvest("") if payload is None else Harvest.from_json(payload)
        if test.failed and not harvest.errors and all(each.known for each in harvest.findings):
            # The worker died, or fuzzops itself raised.
            harvest.errors.append(f"{test.nodeid} did not finish: {test.longreprtext}")
        new = self.report.add(harvest)
        for listener in self.listeners:
            listener(new)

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
