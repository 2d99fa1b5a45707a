"""A fault that a run found, with all that a report says about it."""

from dataclasses import dataclass, field
from functools import cached_property

from fuzzops.core.case import Case, Layout
from fuzzops.core.failure import Failure
from fuzzops.core.identity import case_id
from fuzzops.core.source import Source

SHRINK_SECONDS = 60.0
OUT_OF_TIME = "shrinking ran out of time; `fuzzops shrink` takes it further"
FLAKY = "flaky: the same case did not fail every time that it was run again"


def fault_key(failure: Failure, reason: str | None) -> tuple[str, ...]:
    """Internal: equal for failures that are taken to be one fault."""
    if reason is not None:
        return (failure.case.target, "known", reason)
    return (failure.case.target, failure.check, failure.symptom)


@dataclass(eq=False, repr=False)
class Finding:
    """`id`, `target`, `check`, `known`, `flaky`, `case`, `message` and `script()` are public."""

    failure: Failure
    layout: Layout
    source: Source
    notes: list[str] = field(default_factory=list)
    reason: str | None = None
    """Why the failure is known, if it is."""

    order: int = -1
    """The index of the signature that led to it, or -1 if it was replayed."""

    found_after: float | None = None
    """The seconds of the run after which its fault first showed."""

    path: str | None = None
    unstorable: str = ""
    """Why it has no path, if storing it failed."""

    replay: str = ""
    """The command that runs it again."""

    @cached_property
    def id(self) -> str:
        return case_id(self.case, self.check)

    @property
    def case(self) -> Case:
        return self.failure.case

    @property
    def target(self) -> str:
        return self.case.target

    @property
    def check(self) -> str:
        return self.failure.check

    @property
    def message(self) -> str:
        return self.failure.message

    @property
    def known(self) -> bool:
        return self.reason is not None

    @property
    def flaky(self) -> bool:
        return FLAKY in self.notes

    def script(self) -> str:
        """A program that fails while the fault is there, and needs only the code under test."""
        from fuzzops.report.script import script

        return script(self)

    def __str__(self) -> str:
        from fuzzops.report.text import describe

        return describe(self)

    def __repr__(self) -> str:
        return f"<Finding {self.id}: {self.target}, {self.check}>"
