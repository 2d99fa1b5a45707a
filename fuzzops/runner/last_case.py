"""Stores the case that was running when the caller's own process died or hung."""

import sys
from contextlib import closing, suppress
from typing import Any

from fuzzops.core.batch import Harvest
from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.core.settings import Settings
from fuzzops.core.source import Source
from fuzzops.report.results import Report
from fuzzops.runner.entry import Origin
from fuzzops.runner.journal import Death
from fuzzops.runner.record import finding_of, mishap
from fuzzops.runner.supervised_search import Foreman


def store_last_case(death: Death, settings: Settings, source: dict[str, Any], pickled: str) -> None:
    """With a pickled target, the case stays only if it fails again: `kill -9` leaves no trace."""
    if not death.in_a_case:
        _say(f"error: {mishap(death, 'the target')}")
        return
    finding, report = finding_of(death, Source(**source)), Report(settings)
    finding.notes = ["not shrunk, since it stopped the caller's own process"]
    report.add(Harvest(finding.target, findings=[finding]))  # First: we may be killed next.
    if pickled and not finding.known and _passes(finding, settings, pickled):
        report.discard(finding)
        _say(f"{finding.target} was stopped from outside: its last case passes in a new process")
    else:
        _say(str(finding))


def _passes(finding: Finding, settings: Settings, pickled: str) -> bool:
    results: list[Harvest] = []

    def hold(harvest: Harvest) -> list[Finding]:
        results.append(harvest)
        return []

    with suppress(SetupError), closing(Foreman(Origin(pickled=pickled), settings)) as foreman:
        for profile in foreman.describe():
            foreman.replay(profile, finding, hold)
    return any(each.tally.replayed and not each.findings for each in results)


def _say(text: str) -> None:
    print(f"\nfuzzops: {text}", file=sys.stderr, flush=True)
