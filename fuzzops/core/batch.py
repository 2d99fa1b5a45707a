"""The results of one step of a run, on their way to the report."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from fuzzops.core.finding import Finding, fault_key
from fuzzops.core.platform import Platform
from fuzzops.core.tally import Tally


@dataclass
class ResultBatch:
    """The counts, findings and messages that one step of a run produced for one target."""

    target: str
    """The target's name. Empty for notices and errors that concern the run as a whole."""

    tally: Tally = field(default_factory=Tally)
    findings: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Why some of the work could not be done."""

    platform: Platform | None = None
    """Where the step ran."""

    index: int | None = None
    """The index of the signature that this batch completes, if it completes one."""

    crashed: bool = False
    """Whether a case of that signature ended the process that ran it."""

    replaces: str | None = None
    """The id of an earlier finding that this batch's finding replaces, as after shrinking."""

    def redone(self, later: "ResultBatch") -> "ResultBatch":
        """Merge in another attempt at the same step, which may not have come as far."""
        seen = {fault_key(each.failure, each.reason) for each in later.findings}
        missed = [x for x in self.findings if fault_key(x.failure, x.reason) not in seen]
        tally = max(later.tally, self.tally, key=lambda each: each.cases)
        return replace(later, tally=tally, findings=[*later.findings, *missed])


Deliver: TypeAlias = Callable[[ResultBatch], list[Finding]]
"""A callback that takes a batch at once, and returns its findings that now represent a fault."""


class HeldBack(list[ResultBatch]):
    """A `Deliver` that only gathers the batches, so that nothing is stored or shrunk."""

    def __call__(self, batch: ResultBatch) -> list[Finding]:
        self.append(batch)
        return []
