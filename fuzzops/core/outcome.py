"""What checks made of one case, for each output and differentiated argument."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from fuzzops.core.case import Case
from fuzzops.core.failure import Failure

WHOLE = ""
"""The part of a check that gives one verdict for the whole call."""


class Unjudged(StrEnum):
    """Why a check that ran could not have failed."""

    UNDEFINED = "undefined"
    ILL_CONDITIONED = "ill-conditioned"
    NO_SLOPE = "no slope"
    COARSE = "coarse reference"
    TOO_LARGE = "too large"
    KNOWN = "known failure"


@dataclass(frozen=True)
class Outcome:
    """A part is an output or a differentiated argument, by its name. An empty one is left out."""

    parts: dict[str, Unjudged | None] = field(default_factory=dict)
    """By each part, why it was not judged, or None if it was."""

    failures: tuple[Failure, ...] = ()

    @property
    def conclusive(self) -> bool:
        """Some part was judged. Empty tensors have only their shapes, which always are."""
        return not self.parts or None in self.parts.values()

    def blaming(self, reason: Unjudged) -> "Outcome":
        """With this reason for each part that was not judged."""
        return replace(self, parts={part: why and reason for part, why in self.parts.items()})

    def shown_by(self, case: Case) -> "Outcome":
        """With the case that shows its failures again."""
        return replace(self, failures=tuple(replace(each, case=case) for each in self.failures))


def passed(part: str = WHOLE) -> Outcome:
    return Outcome({part: None})


def failed(failure: Failure, part: str = WHOLE) -> Outcome:
    return Outcome({part: None}, (failure,))


def unjudged(reason: Unjudged, parts: Iterable[str] = (WHOLE,)) -> Outcome:
    return Outcome(dict.fromkeys(parts, reason))


def combined(outcomes: Iterable[Outcome]) -> Outcome:
    """A part is judged if any of the outcomes judged it."""
    parts: dict[str, Unjudged | None] = {}
    failures: list[Failure] = []
    for outcome in outcomes:
        parts |= {part: parts.get(part, why) and why for part, why in outcome.parts.items()}
        failures += outcome.failures
    return Outcome(parts, tuple(failures))


@dataclass
class Verdict:
    """What all the checks that were due made of one case."""

    failures: list[Failure] = field(default_factory=list)
    """The new before the known, and the serious before the slight."""

    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """By each check that ran."""

    preempted: list[str] = field(default_factory=list)
    """The checks that did not run, since a known failure ended the case."""

    inapplicable: dict[str, str] = field(default_factory=dict)
    nearness: float = 0.0
    """If it was asked for, how much of their allowance the outputs used."""

    @property
    def failure(self) -> Failure | None:
        """The worst."""
        return next(iter(self.failures), None)

    @property
    def judged(self) -> dict[str, bool]:
        """By each check that ran, whether it judged any part."""
        return {check: outcome.conclusive for check, outcome in self.outcomes.items()}
