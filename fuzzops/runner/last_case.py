"""Stores the case that was running when the caller's own process died or hung."""

import sys
from contextlib import closing, suppress
from typing import Any

from fuzzops.core.batch import HeldBack, ResultBatch
from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.core.platform import Platform
from fuzzops.core.settings import Settings
from fuzzops.core.source import Source
from fuzzops.report.results import Report
from fuzzops.runner.journal import Death
from fuzzops.runner.origin import Origin
from fuzzops.runner.record import describe_crash, setup_crash
from fuzzops.runner.supervised_search import SupervisedSearch
from fuzzops.runner.supervisor import Supervisor


def store_last_case(
    death: Death, settings: Settings, source: dict[str, Any], platform: Platform, pickled: bytes
) -> None:
    """Store and print the case that was running when the watched process died or hung.

    With a pickled target, the case stays only if it fails again: `kill -9` leaves no trace.
    """
    if not death.in_a_case:
        _say(f"error: {setup_crash(death, 'the target')}")
        return
    finding, report = describe_crash(death, Source(**source)), Report(settings)
    finding.platform = platform
    finding.notes = ["not shrunk, since it stopped the caller's own process"]
    (finding,) = report.add(ResultBatch(finding.target, findings=[finding]))  # We may die next.
    if pickled and not finding.known and _passes(finding, settings, pickled):
        report.discard(finding)
        _say(f"{finding.target} was stopped from outside: its last case passes in a new process")
    else:
        _say(str(finding))


def _passes(finding: Finding, settings: Settings, pickled: bytes) -> bool:
    batches = HeldBack()
    with suppress(SetupError), closing(Supervisor(Origin(pickled=pickled), settings)) as supervisor:
        for profile in supervisor.describe():
            SupervisedSearch(supervisor, profile).replay(finding, batches)
    return any(each.tally.replayed and not each.findings for each in batches)


def _say(text: str) -> None:
    print(f"\nfuzzops: {text}", file=sys.stderr, flush=True)
